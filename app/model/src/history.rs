//! Asking about many runs: pages, counts and graphs.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use crate::run::Run;
use crate::time::{DAY, HOUR, MINUTE, SECOND};
use crate::{Error, Result, RunId, State, Timestamp};

pub const MAX_PAGE_RUNS: usize = 500;

words! {
    /// How far a search that no index serves goes in one request.
    Effort as "effort" {
        Usual = "usual",
        More = "more",
        Most = "most",
    }
}

impl Effort {
    /// About how many runs are looked at.
    pub fn runs(self) -> usize {
        match self {
            Self::Usual => 40_000,
            Self::More => 1_000_000,
            Self::Most => 100_000_000,
        }
    }

    pub fn next(self) -> Option<Self> {
        Self::ALL.get(self as usize + 1).copied()
    }
}

/// The last run of a page. The next page starts just below it, however many runs arrive meanwhile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub scheduled_at: Timestamp,
    pub id: RunId,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}-{}", self.scheduled_at.0, self.id)
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text.split_once('-').and_then(|(time, id)| Some((time.parse().ok()?, id.parse().ok()?)));
        let cursor = parts.map(|(time, id)| Self { scheduled_at: Timestamp(time), id });
        cursor
            .filter(|cursor| cursor.scheduled_at < Timestamp::MAX)
            .ok_or_else(|| Error::invalid("The cursor is not one that Runboard gave out."))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedRun {
    pub job: String,
    pub run: Run,
}

#[derive(Clone, Debug, Default)]
pub struct RunPage {
    pub runs: Vec<NamedRun>,
    pub next: Option<Cursor>,
    /// The page is short because the search stopped at `next`, and older runs were not looked at.
    pub is_partial: bool,
}

/// Counts for a filter with conditions.
#[derive(Clone, Debug)]
pub struct Survey {
    pub tally: Tally,
    pub histogram: Histogram,
    /// Set if the runs before this were not counted.
    pub stopped_at: Option<Timestamp>,
}

/// An address of History, under a name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SavedView {
    pub name: String,
    pub query: String,
    pub saved_by: String,
}

words! {
    /// Where something is saved: the filters of History, or the text of a query.
    Shelf as "kind of saved item" {
        View = "view",
        Query = "query",
    }
}

/// Numbers of runs. A state with none is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally(pub BTreeMap<State, i64>);

impl Tally {
    pub fn add(&mut self, state: State, runs: i64) {
        if runs != 0 {
            *self.0.entry(state).or_default() += runs;
        }
    }

    pub fn count(&self, admits: impl Fn(State) -> bool) -> i64 {
        self.0.iter().filter(|(state, _)| admits(**state)).map(|(_, runs)| runs).sum()
    }

    pub fn total(&self) -> i64 {
        self.count(|_| true)
    }
}

/// Equal buckets that cover a range. They start on multiples of `step`, so that stored totals fit them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Buckets {
    pub start: Timestamp,
    pub step: i64,
    pub count: usize,
}

impl Buckets {
    /// The finest round step, not under `least_step`, that covers the range in about `most` buckets.
    pub fn covering(from: Timestamp, to: Timestamp, most: i64, least_step: i64) -> Self {
        const STEPS: [(i64, &[i64]); 3] =
            [(SECOND, &[1, 5, 10]), (MINUTE, &[1, 2, 5, 10, 15, 30]), (HOUR, &[1, 2, 3, 4, 6, 8, 12])];
        let needed = (to.since(from) / most).max(least_step);
        let mut steps =
            STEPS.iter().flat_map(|(unit, multiples)| multiples.iter().map(move |multiple| multiple * unit));
        let step = steps.find(|step| *step >= needed).unwrap_or(Timestamp(needed).ceil(DAY).0);
        let start = from.floor(step);
        Self { start, step, count: (to.ceil(step).since(start) / step).max(1) as usize }
    }

    pub fn start_of(&self, index: usize) -> Timestamp {
        self.start + self.step * index as i64
    }

    pub fn end(&self) -> Timestamp {
        self.start_of(self.count)
    }

    pub fn index_of(&self, at: Timestamp) -> Option<usize> {
        (self.start..self.end()).contains(&at).then(|| (at.since(self.start) / self.step) as usize)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Histogram {
    pub buckets: Buckets,
    pub tallies: Vec<Tally>,
}

words! {
    GraphSpan as "graph span" {
        Day = "24h",
        Week = "7d",
        SinceStart = "all",
    }
}

/// A job's events over time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Graph {
    pub buckets: Buckets,
    /// Items of runs that did not fail; or runs, for a job that reports no items.
    pub values: Vec<i64>,
    pub counts_items: bool,
}
