//! How one job has behaved over time.

use crate::history::Buckets;

/// A series has a value for each bucket in which a run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timings {
    pub buckets: Buckets,
    /// The median and the 95th percentile, of runs that finished.
    pub exec_ms: [Vec<Option<i64>>; 2],
    pub wait_ms: [Vec<Option<i64>>; 2],
    /// The most that due work was behind.
    pub backlog_ms: Vec<Option<i64>>,
    /// Set if some bucket has more runs than this, and only its latest were read.
    pub sampled: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StageTime {
    /// The stage, or the name of a step that has none.
    pub stage: String,
    pub average_ms: i64,
}

/// The nearest rank, so always a time that some run really took.
pub fn percentile(values: &mut [i64], percent: usize) -> Option<i64> {
    let rank = (values.len() * percent).div_ceil(100).checked_sub(1)?;
    Some(*values.select_nth_unstable(rank).1)
}
