//! The row that is kept for each job, so that the Jobs page reads no runs.

use crate::job::JobStatus;
use crate::run::{Run, RunKind};
use crate::{Outcome, RunId, State, Timestamp};

pub const RECENT_RUNS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecentRun {
    pub id: RunId,
    pub scheduled_at: Timestamp,
    pub state: State,
    pub exec_ms: Option<i64>,
    /// It rejected rows, or found no data where some was expected.
    pub warned: bool,
}

impl RecentRun {
    fn order(&self) -> (Timestamp, RunId) {
        (self.scheduled_at, self.id)
    }

    /// What the run says about its job. An open or cancelled run says nothing.
    pub fn health(&self) -> Option<JobStatus> {
        match self.state.outcome()? {
            Outcome::Cancelled => None,
            Outcome::Success | Outcome::NoData if !self.warned => Some(JobStatus::Running),
            Outcome::Success | Outcome::NoData | Outcome::WithErrors => Some(JobStatus::Warnings),
            _ => Some(JobStatus::Failed),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct JobSummary {
    pub activity: Activity,
    pub waiting: Waiting,
}

/// Follows from the runs that have begun, one change at a time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Activity {
    pub first_at: Option<Timestamp>,
    /// Oldest first.
    pub recent: Vec<RecentRun>,
    /// The newest run that says something about the job's health.
    pub deciding: Option<RecentRun>,
    pub reports_items: bool,
    /// The agent or host of the newest run that named one.
    pub last_agent: Option<String>,
    /// The time up to which the reporter says that the data is processed.
    pub watermark: Option<Timestamp>,
}

/// What the job's open runs add up to. The times are the `scheduled_at` of the oldest run in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Waiting {
    pub scheduled: Option<Timestamp>,
    pub queued: Option<Timestamp>,
    pub parked: Option<Timestamp>,
    /// An automatic retry is waiting or in progress.
    pub retrying: bool,
    /// Some run's write was held, and the run has not ended.
    pub holding: bool,
}

impl Waiting {
    pub fn oldest(&self) -> Option<Timestamp> {
        crate::execution::earliest([self.scheduled, self.queued, self.parked])
    }
}

impl Activity {
    /// Whether a run has a place in its job's activity. One that was cancelled before it began has none.
    pub fn counts(run: &Run) -> bool {
        let never_began =
            run.state().is_waiting() || (run.execution.started_at.is_none() && run.cancelled_by.is_some());
        RunKind::WHOLE.contains(&run.kind) && (run.attempt > 0 || !never_began)
    }

    pub fn record(&mut self, run: &Run) {
        let entry = RecentRun {
            id: run.id,
            scheduled_at: run.scheduled_at,
            state: run.state(),
            exec_ms: run.execution.exec_ms(),
            warned: run.execution.counts.rejected.is_some_and(|rejected| rejected > 0)
                || (run.state() == State::Ended(Outcome::NoData) && !run.empty_is_fine),
        };
        self.first_at = crate::execution::earliest([self.first_at, Some(run.scheduled_at)]);
        self.reports_items |= run.execution.counts.items.is_some();

        self.recent.retain(|recent| recent.id != run.id);
        let place = self.recent.partition_point(|recent| recent.order() < entry.order());
        if place == self.recent.len() && run.agent.is_some() {
            self.last_agent.clone_from(&run.agent);
        }
        self.recent.insert(place, entry);

        let earlier = self.deciding.filter(|deciding| deciding.id != run.id);
        let telling = self.recent.iter().copied().filter(|recent| recent.health().is_some());
        self.deciding = telling.chain(earlier).max_by_key(RecentRun::order);
        self.recent.drain(..self.recent.len().saturating_sub(RECENT_RUNS));
    }
}
