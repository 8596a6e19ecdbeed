use serde::{Deserialize, Serialize};

use super::Level;
use crate::{Error, Result, Timestamp};

/// A log keeps its first `HEAD_BYTES` and its last `TAIL_BYTES`.
pub const HEAD_BYTES: i64 = 40 << 20;
pub const TAIL_BYTES: i64 = 8 << 20;
pub const CHUNK_BYTES: usize = 128 << 10;
/// A longer line is kept whole, in pieces that each show as a line.
pub const LINE_BYTES: usize = 16 << 10;

words! {
    Stream as "stream" {
        Stdout = "stdout",
        Stderr = "stderr",
        /// Runboard's own remarks.
        System = "system",
    }
}

/// Lines that arrived together. The bytes are as written, valid UTF-8 or not. A last line without a newline is a
/// piece of a long line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Burst {
    /// `None` where a reporter gave no time: it is then the time of arrival.
    pub at: Option<Timestamp>,
    pub stream: Stream,
    /// `None` to take each line's level from its text.
    pub level: Option<Level>,
    #[serde(with = "as_base64")]
    pub bytes: Vec<u8>,
}

impl Burst {
    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        self.bytes.split_inclusive(|byte| *byte == b'\n')
    }

    pub fn level_of(&self, line: &[u8]) -> Level {
        self.level.unwrap_or_else(|| Level::of(line))
    }
}

/// How much of the log came before. The difference between two chunks' places is exactly what was cut between them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogPlace {
    pub lines: i64,
    pub bytes: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogChunk {
    /// `None` for the end of the log.
    pub place: Option<LogPlace>,
    pub step: Option<String>,
    pub bursts: Vec<Burst>,
}

impl LogChunk {
    pub fn byte_count(&self) -> i64 {
        self.bursts.iter().map(|burst| burst.bytes.len() as i64).sum()
    }

    pub fn line_count(&self) -> i64 {
        self.bursts.iter().map(|burst| burst.lines().count() as i64).sum()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogUpdate {
    pub chunks: Vec<LogChunk>,
    /// Lines that are still being written, such as a progress bar. They replace those sent before.
    pub unfinished: Option<LogChunk>,
}

impl LogUpdate {
    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty() && self.unfinished.is_none()
    }

    pub(crate) fn check(&self) -> Result<()> {
        const FARTHEST: i64 = 1 << 60;
        for chunk in self.chunks.iter().chain(&self.unfinished) {
            chunk.step.as_deref().map_or(Ok(()), |step| crate::report::check_name("a log line's step", step))?;
            let LogPlace { lines, bytes } = chunk.place.unwrap_or_default();
            let long_line = chunk.bursts.iter().flat_map(Burst::lines).any(|line| line.len() > LINE_BYTES);
            if !(0..=bytes).contains(&lines) || bytes > FARTHEST || chunk.byte_count() > CHUNK_BYTES as i64 || long_line
            {
                return Err(Error::invalid("a captured log chunk is too large or has an impossible place"));
            }
        }
        Ok(())
    }
}

/// Splits text into lines with their newlines, and lines into pieces of at most [`LINE_BYTES`].
pub fn pieces(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let window = &text[..piece_length(text)];
        let length = window.iter().position(|byte| *byte == b'\n').map_or(window.len(), |newline| newline + 1);
        text.split_off(..length).filter(|piece| !piece.is_empty())
    })
}

/// As much of `line` as fits a piece without splitting a character.
pub fn piece_length(line: &[u8]) -> usize {
    if line.len() <= LINE_BYTES {
        return line.len();
    }
    let starts_character = |index: &usize| line[*index] & 0b1100_0000 != 0b1000_0000;
    (LINE_BYTES - 3..=LINE_BYTES).rev().find(starts_character).unwrap_or(LINE_BYTES)
}

mod as_base64 {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
