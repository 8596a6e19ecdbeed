//! Work in progress, and what is in the way of the rest.

use std::collections::BTreeMap;

use crate::history::NamedRun;
use crate::queue::{QueueLoad, Wait};
use crate::run::Run;
use crate::summary::Activity;
use crate::text::{counted, duration, grouped, rough_duration, shorten};
use crate::time::{MINUTE, SECOND};
use crate::{RunId, State, Status, Timestamp};

/// So that a job which takes milliseconds is not flagged for a hiccup.
const OVERLONG_MARGIN_MS: i64 = 10 * SECOND;
const SILENT_MS: i64 = 5 * MINUTE;

/// How long a job's runs take: the latest ones, and those of the same weekday.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usual {
    pub median_ms: i64,
    pub longest_ms: i64,
}

impl Usual {
    pub fn of(activity: &Activity, run: &Run) -> Option<Self> {
        let finished = activity.recent.iter().filter(|run| run.state.status() == Status::Finished);
        let mut times: Vec<i64> = finished.filter_map(|run| run.exec_ms).collect();
        times.sort_unstable();
        let norm = activity.usual.as_ref().and_then(|usual| usual.at(run.data_at())).filter(|norm| norm.longest_ms > 0);
        Some(Self {
            longest_ms: times.last().copied().max(norm.map(|norm| norm.longest_ms))?,
            median_ms: norm.map_or_else(|| times[times.len() / 2], |norm| norm.median_ms),
        })
    }

    pub fn is_overlong(self, elapsed_ms: i64) -> bool {
        elapsed_ms > 2 * self.longest_ms + OVERLONG_MARGIN_MS
    }
}

#[derive(Clone, Debug)]
pub struct ActiveRun {
    pub job: String,
    /// With its job's queue, if it has not begun.
    pub run: Run,
    /// The steps at work.
    pub steps: Vec<String>,
    pub wait: Option<Wait>,
    pub usual: Option<Usual>,
    pub why_not_cancelled: Option<&'static str>,
}

impl ActiveRun {
    pub fn elapsed_ms(&self, now: Timestamp) -> Option<i64> {
        self.run.execution.started_at.filter(|_| self.run.state() == State::Running).map(|started| now.since(started))
    }

    pub fn is_overlong(&self, now: Timestamp) -> bool {
        self.elapsed_ms(now).zip(self.usual).is_some_and(|(elapsed, usual)| usual.is_overlong(elapsed))
    }

    /// Silence counts only once it is longer than a whole run usually takes: some jobs never print.
    pub fn silent_ms(&self, now: Timestamp) -> Option<i64> {
        let quiet = self.elapsed_ms(now)?.min(self.run.heard_at.map_or(i64::MAX, |heard| now.since(heard)));
        let is_silent = quiet >= SILENT_MS && self.usual.is_none_or(|usual| quiet > usual.longest_ms);
        (is_silent && !self.run.is_split()).then_some(quiet)
    }

    pub fn looks_stuck(&self, now: Timestamp) -> bool {
        self.is_overlong(now) || self.silent_ms(now).is_some() || self.run.cancelled_by.is_some()
    }
}

#[derive(Clone, Debug)]
pub struct ActiveGroup {
    /// The run that has been in progress or has waited longest.
    pub lead: ActiveRun,
    /// Only the states that have runs.
    pub counts: BTreeMap<State, i64>,
}

#[derive(Clone, Debug)]
pub struct Active {
    pub groups: Vec<ActiveGroup>,
    pub has_more: bool,
}

#[derive(Clone, Debug)]
pub struct Completed {
    pub named: NamedRun,
    /// Both over the job's latest runs.
    pub average_exec_ms: Option<i64>,
    pub average_wait_ms: Option<i64>,
}

/// Arrivals against completions, over the last `span_ms`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flow {
    pub span_ms: i64,
    pub arrived: i64,
    pub completed: i64,
    /// The part of the span from the start of the first run that it counts as completed.
    pub busy_ms: i64,
}

#[derive(Clone, Debug)]
pub struct QueueReport {
    pub load: QueueLoad,
    pub flow: Flow,
    /// Why the first in line waits; `None` if nothing is queued.
    pub wait: Option<Wait>,
    /// The runs whose ending would let it start, oldest first.
    pub blockers: Vec<ActiveRun>,
    /// How long the queued runs of the job that is first in line would take, by that job's usual time and its limits.
    pub first_job_ms: i64,
}

impl QueueReport {
    /// At the present pace. If runs arrive as fast as they complete, the flag is set and it assumes that no more do.
    pub fn drain_ms(&self, now: Timestamp) -> Option<(i64, bool)> {
        let (Flow { span_ms, arrived, completed, busy_ms }, queued) = (self.flow, self.load.queued);
        let is_blocked = match self.wait {
            Some(Wait::QueuePaused { .. } | Wait::NoAgent { .. } | Wait::ClusterStopped { .. }) => true,
            _ => !self.blockers.is_empty() && self.blockers.iter().all(|active| active.looks_stuck(now)),
        };
        let (by_pace, is_hopeful) = match completed - arrived {
            _ if is_blocked || (completed == 0 && self.first_job_ms == 0) => return None,
            gained @ 1.. => (queued * span_ms / gained, false),
            _ => ((queued * busy_ms).checked_div(completed).unwrap_or(0), true),
        };
        let usually_left = |active: &ActiveRun| Some(active.usual?.median_ms - active.elapsed_ms(now)?);
        let until_first = self.blockers.iter().map(|active| usually_left(active).unwrap_or(0).max(0)).min();
        // The pace may be that of quick jobs, while slow ones wait or hold the slots.
        Some((by_pace.max(until_first.unwrap_or(0) + self.first_job_ms), is_hopeful))
    }

    /// Those that look stuck or, if none does, the oldest.
    pub fn culprits(&self, now: Timestamp) -> Vec<&ActiveRun> {
        let stuck: Vec<_> = self.blockers.iter().filter(|active| active.looks_stuck(now)).collect();
        if stuck.is_empty() { self.blockers.iter().take(1).collect() } else { stuck }
    }

    /// One sentence that names the blocker.
    pub fn sentence(&self, now: Timestamp) -> String {
        let (QueueLoad { queue, running, .. }, culprits) = (&self.load, self.culprits(now));
        let slots = format!("{} of {} held", grouped(*running), counted(queue.limit, "slot"));
        let (first, lead) = match (&self.wait, culprits.first(), &queue.paused_by) {
            (.., Some(who)) => return format!("Paused by {who}, so no run starts."),
            (None, ..) => return format!("Nothing is waiting; {slots}."),
            (Some(Wait::InLine { .. }), ..) => return "The next run is about to start.".into(),
            (Some(Wait::AgentsBusy { cluster }), ..) => {
                return format!("Only {slots}, but the agents of the cluster “{cluster}” have no room.");
            }
            (Some(wait), None, _) => return wait.to_string(),
            (Some(Wait::JobBusy { limit, .. }), Some(first), _) => {
                (first, format!("The next job in line runs {limit} at a time, and is held up"))
            }
            (_, Some(first), _) => (
                first,
                format!(
                    "{slots}; {}",
                    if first.looks_stuck(now) { grouped(culprits.len() as i64) } else { "the oldest".into() }
                ),
            ),
        };
        let others = if culprits.len() > 1 { " and others" } else { "" };
        let agent = first.run.agent.as_ref().map(|agent| format!(" on agent {agent}")).unwrap_or_default();
        let facts = [
            first.elapsed_ms(now).map(|elapsed| format!("running for {}", rough_duration(elapsed))),
            first.usual.map(|usual| format!("usually {}", duration(usual.median_ms))),
            first.silent_ms(now).map(|quiet| format!("silent for {}", rough_duration(quiet))),
            first.run.cancelled_by.as_ref().map(|_| "cancelled but not yet gone".into()),
        ];
        let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        format!("{lead} by {} #{}{agent}{others}, {facts}.", shorten(&first.job, 60), first.run.id)
    }
}

#[derive(Clone, Debug)]
pub struct QueueDetail {
    pub report: QueueReport,
    pub holders: Vec<ActiveRun>,
    /// The first few, oldest first.
    pub waiting: Vec<ActiveRun>,
    /// Newest first.
    pub log: Vec<QueueEvent>,
}

#[derive(Clone, Debug)]
pub struct QueueEvent {
    pub at: Timestamp,
    pub text: String,
    pub run: Option<RunId>,
}

/// Why work stands still.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stall {
    /// Or soon will.
    Disk(String),
    /// What fell due at this time has not been queued.
    Scheduler {
        since: Timestamp,
    },
    NoAgent {
        queue: String,
        cluster: String,
        stopped_by: Option<String>,
    },
}
