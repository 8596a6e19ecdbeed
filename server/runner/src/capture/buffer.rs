use std::collections::{BTreeMap, VecDeque};

use model::Timestamp;
use model::log::{Burst, CHUNK_BYTES, HEAD_BYTES, Level, LogChunk, LogPlace, LogUpdate, Stream, TAIL_BYTES, pieces};

/// How much of a log's head may wait to be stored before the step is made to wait.
const FULL_BYTES: i64 = 4 << 20;
const UNFINISHED_LINES: usize = 8;

/// A run's log lines that are not yet reported. Past the head of the log it holds only the latest tail's worth,
/// so a flood costs neither memory nor database writes.
#[derive(Default)]
pub struct LogBuffer {
    head: Vec<LogChunk>,
    tail: VecDeque<LogChunk>,
    /// The chunk being filled.
    open: Option<LogChunk>,
    end: LogPlace,
    unfinished: BTreeMap<(String, Stream), Burst>,
    unfinished_changed: bool,
}

fn start(chunk: &LogChunk) -> i64 {
    chunk.place.unwrap_or_default().bytes
}

impl LogBuffer {
    pub fn going_on_from(end: LogPlace) -> Self {
        Self { end, ..Self::default() }
    }

    /// Adds one line, or one piece of a long line.
    pub(super) fn push(&mut self, step: &str, at: Timestamp, stream: Stream, level: Option<Level>, line: &[u8]) {
        let end = LogPlace { lines: self.end.lines + 1, bytes: self.end.bytes + line.len() as i64 };
        if self
            .open
            .as_ref()
            .is_some_and(|open| end.bytes - start(open) > CHUNK_BYTES as i64 || open.step.as_deref() != Some(step))
        {
            self.seal();
        }
        let open = self.open.get_or_insert_with(|| LogChunk {
            place: Some(self.end),
            step: Some(step.to_owned()),
            bursts: Vec::new(),
        });
        let goes_on = |burst: &&mut Burst| {
            (burst.at, burst.stream, burst.level) == (Some(at), stream, level) && burst.bytes.ends_with(b"\n")
        };
        match open.bursts.last_mut().filter(goes_on) {
            Some(burst) => burst.bytes.extend_from_slice(line),
            None => open.bursts.push(Burst { at: Some(at), stream, level, bytes: line.to_vec() }),
        }
        self.end = end;
    }

    /// Adds a line in Runboard's own voice.
    pub fn remark(&mut self, step: &str, level: Level, text: &str) {
        pieces(format!("{text}\n").as_bytes())
            .for_each(|line| self.push(step, crate::now(), Stream::System, Some(level), line));
    }

    pub(super) fn set_unfinished(&mut self, step: &str, at: Timestamp, stream: Stream, line: &[u8]) {
        let key = (step.to_owned(), stream);
        self.unfinished_changed |=
            self.unfinished.remove(&key).is_some_and(|shown| shown.bytes != line) || !line.is_empty();
        if !line.is_empty() {
            self.unfinished.insert(key, Burst { at: Some(at), stream, level: None, bytes: line.to_vec() });
        }
    }

    fn seal(&mut self) {
        match self.open.take() {
            Some(chunk) if start(&chunk) < HEAD_BYTES => self.head.push(chunk),
            Some(chunk) => self.tail.push_back(chunk),
            None => {}
        }
        while self.tail.pop_front_if(|chunk| start(chunk) < self.end.bytes - TAIL_BYTES).is_some() {}
    }

    pub fn is_full(&self) -> bool {
        self.head.first().is_some_and(|oldest| self.end.bytes - start(oldest) > FULL_BYTES)
    }

    pub fn is_past_head(&self) -> bool {
        self.end.bytes > HEAD_BYTES
    }

    pub fn take(&mut self) -> LogUpdate {
        self.seal();
        let unfinished = std::mem::take(&mut self.unfinished_changed).then(|| LogChunk {
            place: Some(self.end),
            step: self.unfinished.keys().next().map(|(step, _)| step.clone()),
            bursts: self.unfinished.values().take(UNFINISHED_LINES).cloned().collect(),
        });
        LogUpdate { chunks: self.head.drain(..).chain(self.tail.drain(..)).collect(), unfinished }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_keeps_its_head_and_tail_with_exact_places() {
        let (mut log, line) = (LogBuffer::default(), [vec![b'x'; 9999], vec![b'\n']].concat());
        (0..10_000).for_each(|_| log.push("step", Timestamp(0), Stream::Stdout, None, &line));
        let chunks = log.take().chunks;
        let kept: i64 = chunks.iter().map(LogChunk::byte_count).sum();
        assert!((kept - HEAD_BYTES - TAIL_BYTES).abs() < CHUNK_BYTES as i64);
        let gaps: Vec<_> = chunks
            .windows(2)
            .map(|pair| start(&pair[1]) - start(&pair[0]) - pair[0].byte_count())
            .filter(|gap| *gap != 0)
            .collect();
        assert_eq!(gaps, [100_000_000 - kept]);
        assert!(chunks.iter().all(|chunk| start(chunk) == chunk.place.unwrap().lines * 10_000));
    }
}
