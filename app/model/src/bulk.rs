//! One action on many runs.

use serde::{Deserialize, Serialize};

use crate::action::Action;
use crate::filter::RunFilter;
use crate::{JobId, RunId, Timestamp};

pub const MAX_RUNS: usize = 250_000;
/// Restarts begin with this many. The rest wait until those have succeeded.
pub const TRIAL_RUNS: usize = 3;
pub const RESTARTS_AT_ONCE: usize = 16;
/// After the trial, restarts stop when this many of the last `JUDGED` have failed again.
pub const TOLERATED: usize = 3;
const JUDGED: usize = 10;
const PROBLEMS_KEPT: usize = 50;

#[derive(Clone, Debug)]
pub enum Pick {
    Runs(Vec<RunId>),
    Matching(RunFilter),
}

words! {
    /// Which parked runs go on. The rest are cancelled, but never the run of a window.
    Backlog as "choice" {
        All = "all",
        /// Of each job.
        Latest = "latest",
        Skip = "skip",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Order {
    pub action: Action,
    /// A repeat with the same key starts nothing, and gives the first one's bulk action.
    pub key: Option<String>,
    /// From the preview, so that runs which have come to match since are left alone.
    pub up_to: Option<String>,
    /// Restart from the first step, not from the one that failed.
    #[serde(default)]
    pub whole: bool,
    /// For unpark. Default: `all`.
    pub backlog: Option<Backlog>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Share {
    pub name: String,
    pub runs: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Preview {
    pub matched: i64,
    /// Those that will be acted on.
    pub chosen: i64,
    pub job_count: i64,
    /// The jobs with most of them.
    pub jobs: Vec<Share>,
    /// Of them, those that are in progress.
    pub running: i64,
    /// For unpark: how many would go on under `latest`, and under `skip`.
    pub kept: [i64; 2],
    pub recovered: i64,
    /// The others, by the reason.
    pub left_out: Vec<Share>,
    pub up_to: String,
}

words! {
    BulkState as "state of a bulk action" {
        Running = "running",
        /// Restarts failed again. It can be told to go on.
        Stopped = "stopped",
        Aborted = "aborted",
        Done = "done",
    }
}

/// A run that has been acted on, and whose result is not known yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Flight {
    pub run: RunId,
    pub job_id: JobId,
    pub since: Timestamp,
    pub restarted_as: Option<RunId>,
    /// Another system took the restart, and did not name the new run. That is the job's next after this one.
    pub awaits_after: Option<RunId>,
}

impl Flight {
    /// Its system has yet to answer.
    pub fn is_unanswered(&self) -> bool {
        self.restarted_as.or(self.awaits_after).is_none()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Problem {
    pub run: RunId,
    pub why: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Bulk {
    pub id: i64,
    pub order: Order,
    pub incident: Option<i64>,
    pub by: String,
    pub created_at: Timestamp,
    pub state: BulkState,
    pub aborted_by: Option<String>,
    pub total: i64,
    /// For unpark: so many of the first are cancelled.
    pub dropped: i64,
    /// How many have had their turn. Each is in `flying`, or in one of the counts below.
    pub begun: i64,
    pub flying: Vec<Flight>,
    pub done: i64,
    pub failed_again: i64,
    /// Restarts that another system took, of which no result came within a minute.
    pub unconfirmed: i64,
    /// They had recovered or changed by their turn, or were refused.
    pub left_out: i64,
    /// The first 50.
    pub problems: Vec<Problem>,
    /// Whether each of the latest restarts went well, since it began or was told to go on.
    pub verdicts: Vec<bool>,
    /// The latest restarts that failed. Going on gives them another turn, after the rest.
    pub to_retry: Vec<RunId>,
    /// Those that are waiting for that turn, which is their last.
    pub retried: Vec<RunId>,
}

impl Bulk {
    pub fn is_active(&self) -> bool {
        self.state == BulkState::Running || !self.flying.is_empty()
    }

    pub fn is_on_trial(&self) -> bool {
        self.order.action == Action::Restart && self.verdicts.len() < TRIAL_RUNS
    }

    /// How many more runs may have their turn now.
    pub fn room(&self) -> usize {
        let at_once = match self.order.action {
            _ if self.state != BulkState::Running || self.flying.iter().any(Flight::is_unanswered) => 0,
            _ if self.is_on_trial() => TRIAL_RUNS - self.verdicts.len(),
            Action::Restart => RESTARTS_AT_ONCE,
            _ => 500,
        };
        at_once.saturating_sub(self.flying.len()).min((self.total - self.begun) as usize)
    }

    /// Takes in how a restart went.
    pub fn judge(&mut self, went_well: bool) {
        let tolerated = if self.is_on_trial() { 1 } else { TOLERATED };
        self.verdicts.push(went_well);
        self.verdicts.drain(..self.verdicts.len().saturating_sub(JUDGED));
        let failures = self.verdicts.iter().filter(|went_well| !**went_well).count();
        if self.state == BulkState::Running && failures >= tolerated && self.begun < self.total {
            self.state = BulkState::Stopped;
        }
    }

    pub fn note(&mut self, run: RunId, why: &str) {
        if self.problems.len() < PROBLEMS_KEPT {
            self.problems.push(Problem { run, why: crate::text::shorten(why, 300).into_owned() });
        }
    }

    pub fn leave_out(&mut self, run: RunId, why: &str) {
        self.left_out += 1;
        self.note(run, why);
    }

    /// `12 restarted and succeeded, 3 in progress, 40 to go`
    pub fn progress_in_words(&self) -> String {
        let done = match self.order.action {
            Action::Restart => "restarted and succeeded",
            Action::Unpark if self.dropped > 0 => "unparked or skipped",
            action => action.done(),
        };
        let rest = if self.state == BulkState::Running { "to go" } else { "not begun" };
        let parts = [
            (self.failed_again, "failed again"),
            (self.unconfirmed, "asked for, with no result heard"),
            (self.left_out, "left out"),
            (self.flying.len() as i64, "in progress"),
            (self.total - self.begun, rest),
        ];
        let parts = [(self.done, done)].into_iter().chain(parts.into_iter().filter(|(count, _)| *count > 0));
        parts.map(|(count, words)| format!("{} {words}", crate::text::grouped(count))).collect::<Vec<_>>().join(", ")
    }
}
