//! Turns what a process prints into log lines and counts.

mod buffer;
mod directive;
mod last_words;
mod lines;

pub use last_words::is_filler;

pub use buffer::LogBuffer;
use model::log::{Level, Stream};
use model::step::Step;

use self::directive::Totals;
use self::lines::Lines;
use crate::secrets::{Mask, MaskedStream};

const REMEMBERED_BYTES: usize = 4 << 10;

/// The output of one step.
pub struct Capture {
    step: String,
    streams: [Captured; 2],
    totals: Totals,
    least_level: Level,
    mask: Mask,
}

#[derive(Default)]
struct Captured {
    masked: MaskedStream,
    lines: Lines,
    /// Whether the long line that is being read in pieces is kept.
    keeps_rest: Option<bool>,
    /// The latest lines, in which to look for the cause of a failure.
    latest: Vec<u8>,
}

impl Capture {
    pub fn new(step: &str) -> Self {
        Self {
            step: step.to_owned(),
            streams: Default::default(),
            totals: Totals::default(),
            least_level: Level::Debug,
            mask: Mask::default(),
        }
    }

    pub fn keeping(self, least_level: Level, mask: Mask) -> Self {
        Self { least_level, mask, ..self }
    }

    pub fn feed(&mut self, stream: Stream, bytes: &[u8], log: &mut LogBuffer) {
        if bytes.is_empty() {
            return;
        }
        let (Captured { masked, lines, keeps_rest, latest }, at) = (&mut self.streams[stream as usize], crate::now());
        let is_kept = |line: &[u8]| self.least_level == Level::Debug || Level::of(line) >= self.least_level;
        lines.feed(&masked.feed(&self.mask, bytes), |line| {
            let fault = match self.totals.read(line) {
                Some(Ok(())) => return,
                Some(Err(fault)) => Some(fault),
                None => None,
            };
            let kept = keeps_rest.unwrap_or_else(|| is_kept(line));
            *keeps_rest = (!line.ends_with(b"\n")).then_some(kept);
            kept.then(|| log.push(&self.step, at, stream, None, line));
            latest.extend_from_slice(line);
            if let Some(fault) = fault {
                log.remark(&self.step, Level::Warn, &format!("That line was not counted: {fault}"));
            }
        });
        latest.drain(..latest.len().saturating_sub(REMEMBERED_BYTES));
        log.set_unfinished(
            &self.step,
            at,
            stream,
            Some(lines.unfinished()).filter(|line| is_kept(line)).unwrap_or_default(),
        );
    }

    /// Ends the lines that lack a newline.
    pub fn finish(&mut self, log: &mut LogBuffer) {
        for stream in [Stream::Stdout, Stream::Stderr] {
            let Captured { masked, lines, .. } = &self.streams[stream as usize];
            if masked.keeps_back() || !lines.unfinished().is_empty() {
                self.feed(stream, b"\n", log);
            }
        }
    }

    /// Copies the counts that the step has printed into it, and says whether they were new.
    pub fn update(&self, step: &mut Step) -> bool {
        let Totals { counts, progress } = self.totals;
        let changed = (counts, progress) != (step.execution.counts, step.progress);
        (step.execution.counts, step.progress) = (counts, progress);
        changed
    }

    /// The line most likely to say why the step failed: its last error, or else its last line on stderr.
    pub fn last_words(&self) -> Option<String> {
        let [stdout, stderr] = [Stream::Stdout, Stream::Stderr].map(|stream| &self.streams[stream as usize].latest);
        last_words::of(stdout, stderr)
    }
}
