//! The row that is kept for each job, so that the Jobs page reads no runs.

use crate::job::JobStatus;
use crate::run::{Run, RunKind};
use crate::usual::{Profile, Shortfall};
use crate::{Outcome, RunId, State, Status, Timestamp};

pub const RECENT_RUNS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecentRun {
    pub id: RunId,
    pub scheduled_at: Timestamp,
    pub state: State,
    pub exec_ms: Option<i64>,
    pub has_rejected: bool,
    /// `None` also for an empty run of a job which says that this is fine.
    pub items: Option<i64>,
    /// The start of its window, or else when it was due.
    pub data_at: Timestamp,
}

impl RecentRun {
    fn order(&self) -> (Timestamp, RunId) {
        (self.scheduled_at, self.id)
    }

    pub fn of(run: &Run) -> Self {
        let is_empty = run.state() == State::Ended(Outcome::NoData);
        Self {
            id: run.id,
            scheduled_at: run.scheduled_at,
            state: run.state(),
            exec_ms: run.execution.exec_ms(),
            has_rejected: run.execution.counts.rejected.is_some_and(|rejected| rejected > 0),
            items: if is_empty { (!run.empty_is_fine).then_some(0) } else { run.execution.counts.items },
            data_at: run.data_at(),
        }
    }

    /// An open or cancelled run says nothing about its job.
    fn is_telling(&self) -> bool {
        self.state.outcome().is_some_and(|outcome| outcome != Outcome::Cancelled)
    }

    pub fn has_failed(&self) -> bool {
        self.is_telling() && self.state.has_failed()
    }

    /// What went wrong although it did not fail, as the end of a sentence about it.
    pub fn flaw(&self) -> Option<&'static str> {
        let had_errors = (self.state == State::Ended(Outcome::WithErrors)).then_some("finished with errors");
        had_errors.or(self.has_rejected.then_some("rejected some items"))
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
    /// How many runs have finished since `usual` was learned.
    pub unlearned: i64,
    pub usual: Option<Box<Profile>>,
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

    pub fn shortfall(&self, run: &RecentRun) -> Option<Shortfall> {
        let items = run.items.filter(|_| run.state.status() == Status::Finished)?;
        self.usual.as_deref().unwrap_or(&Profile::default()).shortfall(run.data_at, items)
    }

    pub fn health(&self) -> JobStatus {
        match self.deciding {
            Some(run) if run.has_failed() => JobStatus::Failed,
            Some(run) if run.flaw().is_some() || self.shortfall(&run).is_some() => JobStatus::Warnings,
            _ => JobStatus::Running,
        }
    }

    pub fn record(&mut self, run: &Run) {
        let entry = RecentRun::of(run);
        self.unlearned += i64::from(run.state().status() == Status::Finished);
        self.first_at = crate::execution::earliest([self.first_at, Some(run.scheduled_at)]);
        self.reports_items |= run.execution.counts.items.is_some();

        self.recent.retain(|recent| recent.id != run.id);
        let place = self.recent.partition_point(|recent| recent.order() < entry.order());
        if place == self.recent.len() && run.agent.is_some() {
            self.last_agent.clone_from(&run.agent);
        }
        self.recent.insert(place, entry);

        let earlier = self.deciding.filter(|deciding| deciding.id != run.id);
        let telling = self.recent.iter().copied().filter(RecentRun::is_telling);
        self.deciding = telling.chain(earlier).max_by_key(RecentRun::order);
        self.recent.drain(..self.recent.len().saturating_sub(RECENT_RUNS));
    }
}
