//! What is usual for a job, so that a green run which did far too little stands out.

use std::collections::BTreeSet;

use crate::Timestamp;
use crate::stats::percentile;
use crate::text::{counted, rough_count};
use crate::time::{DAY, HOUR};

/// Of all days together; a weekday needs this many of its dates.
const LEAST_RUNS: usize = 5;
const LEAST_DATES: usize = 3;
/// "Far too few" is under this fraction of what a slow day brings.
const FAR_FEWER: i64 = 5;

pub const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// A finished run.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// The start of its window, or else when it was due, on the clock of its job's zone.
    pub local: Timestamp,
    pub items: Option<i64>,
    pub exec_ms: Option<i64>,
}

/// Figures over some runs. One that none of them gave is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Norm {
    /// The median, and a low mark that few runs fall under. Both leave out empty runs.
    pub items: i64,
    pub low_items: i64,
    pub is_often_empty: bool,
    pub median_ms: i64,
    pub longest_ms: i64,
}

impl Norm {
    /// It is often empty if `one_in` so many of the runs are.
    fn of(samples: &[&Sample], one_in: usize) -> Self {
        let counts = samples.iter().filter_map(|sample| sample.items);
        let (mut items, empty): (Vec<i64>, Vec<i64>) = counts.partition(|items| *items > 0);
        let mut times: Vec<i64> = samples.iter().filter_map(|sample| sample.exec_ms).collect();
        items.sort_unstable();
        // Two bad runs must not make a third seem normal.
        let low = (items.len() / 20).max(2.min(items.len() / 2));
        Self {
            low_items: items.get(low).copied().unwrap_or(0),
            is_often_empty: empty.len() >= 2 && empty.len() * one_in >= empty.len() + items.len(),
            items: percentile(&mut items, 50).unwrap_or(0),
            median_ms: percentile(&mut times, 50).unwrap_or(0),
            longest_ms: percentile(&mut times, 99).unwrap_or(0),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    /// Of the job's zone, when this was learned.
    pub offset_ms: i64,
    /// A bit for each hour of the day in which most runs are empty.
    pub idle_hours: i64,
    pub overall: Option<Norm>,
    /// From Monday.
    pub weekdays: [Option<Norm>; 7],
}

fn weekday(local: Timestamp) -> usize {
    (local.0.div_euclid(DAY) + 3).rem_euclid(7) as usize
}

fn hour(local: Timestamp) -> i64 {
    local.0.rem_euclid(DAY) / HOUR
}

impl Profile {
    pub fn learn(mut samples: Vec<Sample>, offset_ms: i64) -> Self {
        samples.sort_by_key(|sample| sample.local);
        // A stretch of empty runs that has not ended may be the very fault to show.
        if samples.iter().filter(|sample| sample.items > Some(0)).count() >= LEAST_RUNS {
            while samples.pop_if(|sample| sample.items == Some(0)).is_some() {}
        }
        let overall = (samples.len() >= LEAST_RUNS).then(|| Norm::of(&Vec::from_iter(&samples), 4));
        // Among a few dates, two outages are no habit.
        let one_in = if overall.is_some_and(|norm| norm.is_often_empty) { 4 } else { 2 };
        let is_idle = |wanted: &i64| {
            let samples = Vec::from_iter(samples.iter().filter(|sample| hour(sample.local) == *wanted));
            let empty_dates = BTreeSet::from_iter(
                samples.iter().filter(|sample| sample.items == Some(0)).map(|sample| sample.local.floor(DAY)),
            );
            empty_dates.len() >= LEAST_DATES && Norm::of(&samples, 2).is_often_empty
        };
        let idle_hours = (0..24).filter(is_idle).map(|hour| 1 << hour).sum();
        let of_weekday = |day: usize| {
            let samples: Vec<_> = samples.iter().filter(|sample| weekday(sample.local) == day).collect();
            let dates: BTreeSet<_> = samples.iter().map(|sample| sample.local.floor(DAY)).collect();
            (dates.len() >= LEAST_DATES).then(|| Norm::of(&samples, one_in))
        };
        Self { offset_ms, idle_hours, overall, weekdays: std::array::from_fn(of_weekday) }
    }

    pub fn at(&self, at: Timestamp) -> Option<Norm> {
        self.weekdays[weekday(at + self.offset_ms)].or(self.overall)
    }

    pub fn shortfall(&self, at: Timestamp, items: i64) -> Option<Shortfall> {
        let norm = self.at(at).unwrap_or_default();
        let is_idle = self.idle_hours >> hour(at + self.offset_ms) & 1 == 1;
        let is_short = !norm.is_often_empty && !is_idle && (items == 0 || items * FAR_FEWER < norm.low_items);
        is_short.then_some(Shortfall { items, usual: Some(norm.items).filter(|usual| *usual > 0) })
    }
}

/// No items, or far too few.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shortfall {
    pub items: i64,
    pub usual: Option<i64>,
}

impl std::fmt::Display for Shortfall {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.items {
            0 => f.write_str("No data")?,
            items => write!(f, "Only {}", counted(items, "item"))?,
        }
        self.usual.map_or(Ok(()), |usual| write!(f, ", usually about {}", rough_count(usual)))
    }
}
