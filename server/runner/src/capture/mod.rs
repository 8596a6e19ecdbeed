//! Turns what a process prints into log lines and counts.

mod buffer;
mod directive;
mod lines;

pub use buffer::LogBuffer;
use model::log::{Level, Stream, plain};
use model::step::Step;

use self::directive::Totals;
use self::lines::Lines;

const REMEMBERED_BYTES: usize = 4 << 10;

/// The output of one step.
pub struct Capture {
    step: String,
    streams: [Captured; 2],
    totals: Totals,
}

#[derive(Default)]
struct Captured {
    lines: Lines,
    /// The latest lines, in which to look for the cause of a failure.
    latest: Vec<u8>,
}

impl Capture {
    pub fn new(step: &str) -> Self {
        Self { step: step.to_owned(), streams: Default::default(), totals: Totals::default() }
    }

    pub fn feed(&mut self, stream: Stream, bytes: &[u8], log: &mut LogBuffer) {
        if bytes.is_empty() {
            return;
        }
        let (Captured { lines, latest }, at) = (&mut self.streams[stream as usize], crate::now());
        lines.feed(bytes, |line| {
            let fault = match self.totals.read(line) {
                Some(Ok(())) => return,
                Some(Err(fault)) => Some(fault),
                None => None,
            };
            log.push(&self.step, at, stream, None, line);
            latest.extend_from_slice(line);
            if let Some(fault) = fault {
                log.remark(&self.step, Level::Warn, &format!("That line was not counted: {fault}"));
            }
        });
        latest.drain(..latest.len().saturating_sub(REMEMBERED_BYTES));
        log.set_unfinished(&self.step, at, stream, lines.unfinished());
    }

    /// Ends the lines that lack a newline.
    pub fn finish(&mut self, log: &mut LogBuffer) {
        for stream in [Stream::Stdout, Stream::Stderr] {
            if !self.streams[stream as usize].lines.unfinished().is_empty() {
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
        let newest_first = |stream: Stream| self.streams[stream as usize].latest.rsplit(|byte| *byte == b'\n');
        let last_error = |stream| newest_first(stream).find(|line| Level::of(line) == Level::Error);
        let last_complaint = || newest_first(Stream::Stderr).find(|line| !line.trim_ascii().is_empty());
        let line = last_error(Stream::Stderr).or_else(|| last_error(Stream::Stdout)).or_else(last_complaint)?;
        Some(plain(line).trim().to_owned())
    }
}
