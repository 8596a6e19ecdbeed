//! What runs and steps have in common, and the one rule by which two accounts of it combine.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::{Outcome, State, Timestamp};

/// The most items, rejected rows or bytes that one run may count. Sums over millions of runs still fit an `i64`.
pub const MAX_COUNT: i64 = 1_000_000_000_000;
pub const MAX_ERROR_CHARS: usize = 8000;

/// Totals so far. `None` is "not reported", which is not zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub items: Option<i64>,
    pub rejected: Option<i64>,
    pub bytes: Option<i64>,
}

impl Counts {
    /// For work done side by side, as by shards or the items of a loop.
    pub fn plus(self, other: Self) -> Self {
        let sum = |a: Option<i64>, b: Option<i64>, most: i64| {
            a.into_iter().chain(b).reduce(|a, b| a.saturating_add(b).min(most))
        };
        Self {
            items: sum(self.items, other.items, MAX_COUNT),
            rejected: sum(self.rejected, other.rejected, MAX_COUNT),
            bytes: sum(self.bytes, other.bytes, i64::MAX),
        }
    }

    pub fn minus(self, other: Self) -> Self {
        let less = |a: Option<i64>, b: Option<i64>| a.map(|a| (a - b.unwrap_or(0)).max(0));
        Self {
            items: less(self.items, other.items),
            rejected: less(self.rejected, other.rejected),
            bytes: less(self.bytes, other.bytes),
        }
    }

    /// Steps hand the same records on, so the items are those of the last step that counted any, not a sum.
    pub fn then(self, next: Self) -> Self {
        Self { items: next.items.or(self.items), bytes: self.bytes.max(next.bytes), ..self.plus(next) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Execution {
    pub state: State,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    pub counts: Counts,
    pub error: Option<String>,
}

impl Execution {
    pub fn started(at: Timestamp) -> Self {
        Self { state: State::Running, started_at: Some(at), ..Self::default() }
    }

    pub fn end(&mut self, outcome: Outcome, at: Timestamp, error: Option<String>) {
        self.state = State::Ended(outcome);
        self.finished_at = Some(at);
        self.error = error.map(|error| crate::text::shorten(&error, MAX_ERROR_CHARS).into_owned());
    }

    pub fn exec_ms(&self) -> Option<i64> {
        Some(self.finished_at?.since(self.started_at?))
    }

    /// Commutative, associative and idempotent, so neither the order of reports nor repeats matter.
    pub fn merge(&mut self, other: &Self) {
        match other.state.cmp(&self.state) {
            Ordering::Less => {}
            Ordering::Equal => {
                self.finished_at = self.finished_at.max(other.finished_at);
                if other.error > self.error {
                    self.error.clone_from(&other.error);
                }
            }
            Ordering::Greater => {
                self.state = other.state;
                self.finished_at = other.finished_at;
                self.error.clone_from(&other.error);
            }
        }
        self.started_at = earliest([self.started_at, other.started_at]);
        self.counts = Counts {
            items: self.counts.items.max(other.counts.items),
            rejected: self.counts.rejected.max(other.counts.rejected),
            bytes: self.counts.bytes.max(other.counts.bytes),
        };
    }
}

pub fn earliest(times: impl IntoIterator<Item = Option<Timestamp>>) -> Option<Timestamp> {
    times.into_iter().flatten().min()
}
