use serde::{Deserialize, Serialize};

use super::{Level, LogPlace, Stream};

pub const MAX_PAGE_LINES: usize = 2000;

/// Which lines to show. An empty filter shows all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LogFilter {
    pub levels: Vec<Level>,
    pub step: Option<String>,
    /// Text to look for, in any letter case, ignoring colour codes.
    pub text: Option<String>,
}

/// Where a page of lines lies. Lines are numbered from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LogWindow {
    After(i64),
    Before(i64),
}

impl LogWindow {
    pub const START: Self = Self::After(0);
    pub const END: Self = Self::Before(i64::MAX);
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogPage {
    pub lines: Vec<LogLine>,
    /// Lines still being written, on the page that reaches the end. Their numbers are 0.
    pub unfinished: Vec<LogLine>,
    /// More lines match in the direction of reading.
    pub more: bool,
    /// The last line that was looked at, matching or not: where following goes on.
    pub read_to: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogLine {
    pub number: i64,
    /// Milliseconds since 1970: a number, which keeps date code out of the browser.
    pub at: i64,
    pub level: Level,
    pub stream: Stream,
    pub step: Option<String>,
    pub spans: Vec<Span>,
    /// The line is too long to show at once, and goes on in the next.
    pub continues: bool,
    /// What the size cap dropped just before this line.
    pub cut: Option<LogPlace>,
}

impl LogLine {
    pub fn text(&self) -> String {
        self.spans.iter().map(|span| span.text.as_str()).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub text: String,
    /// One of the 8 ANSI colours.
    pub colour: Option<u8>,
    pub bold: bool,
    /// It is what the search looked for.
    pub found: bool,
}

/// The words that mark a cut, in the viewer and in downloads.
pub fn describe_cut(cut: LogPlace) -> String {
    use crate::text::counted;
    format!("{} ({}) dropped here: the log passed its size cap", counted(cut.bytes, "byte"), counted(cut.lines, "line"))
}
