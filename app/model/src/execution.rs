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
