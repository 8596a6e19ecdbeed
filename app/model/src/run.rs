use serde::{Deserialize, Serialize};

use crate::agent::{AgentName, Attempt, Turn};
use crate::definition::Method;
use crate::execution::{Execution, earliest};
use crate::report::RunUpdate;
use crate::watched::Outside;
use crate::{JobId, Outcome, RunId, State, Timestamp};

words! {
    /// What made a run.
    Trigger as "trigger" {
        Manual = "manual",
        Scheduled = "scheduled",
        Api = "api",
        Webhook = "webhook",
        Message = "message",
        /// Another run: one that called this job, was split into shards, or was followed with `after`.
        Parent = "parent",
        External = "external",
    }
}

words! {
    /// Lists and counts cover `Main` runs unless others are asked for.
    RunKind as "kind of run" {
        Main = "main",
        /// Called by a run of another job, or reported as a part of one.
        Child = "child",
        Shard = "shard",
        Debug = "debug",
    }
}

impl RunKind {
    /// The kinds that make a job's status and graphs.
    pub const WHOLE: [Self; 2] = [Self::Main, Self::Child];
}

/// The span of data that a run covers. `end` is not in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Window {
    pub start: Timestamp,
    pub end: Timestamp,
}

/// A series of windows, each begun when the one before has finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lane {
    /// The job's own progress.
    Live,
    Backfill {
        until: Timestamp,
    },
}

/// Where a run stands with a write that was held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Writes {
    Held,
    Released,
}

/// The parts of a run that Runboard filled in for want of a report. A report replaces them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Presumed {
    pub scheduled_at: bool,
    pub started_at: bool,
    pub finished_at: bool,
    pub ending: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub id: RunId,
    pub job_id: JobId,
    pub kind: RunKind,
    pub trigger: Trigger,
    /// A webhook's.
    pub method: Option<Method>,
    /// Who triggered it.
    pub actor: Option<String>,
    /// The reporter's id for a watched run; `None` for Runboard's own.
    pub external_id: Option<String>,
    #[serde(skip)]
    pub outside: Outside,
    pub parent_id: Option<RunId>,
    /// The run that it restarts, retries or debugs.
    pub restart_of: Option<RunId>,
    /// It reuses the steps that `restart_of` finished.
    pub resumes: bool,
    /// Which automatic retry it is, from 1; otherwise 0.
    pub retry: i64,
    /// The path of the one step that a debug run executes.
    pub debug_step: Option<String>,
    /// A job has one run at most for each.
    pub idempotency_key: Option<String>,
    pub window: Option<Window>,
    pub lane: Option<Lane>,
    /// From 0.
    pub shard: Option<i64>,
    /// Set on shards, and on the run that was split into them.
    pub total_shards: Option<i64>,
    /// The schedule's slot that this run fills. A slot has at most one run.
    pub slot: Option<Timestamp>,
    pub scheduled_at: Timestamp,
    pub execution: Execution,
    pub presumed: Presumed,
    /// The version of the definition, fixed when an agent takes the run.
    pub job_version: Option<i64>,
    /// Fixed then too.
    pub queue: Option<String>,
    pub cluster: Option<String>,
    /// How many times an agent has taken the run. Only the latest taker may end it.
    pub attempt: i64,
    pub agent: Option<String>,
    /// The check-in that it was given to its agent in.
    pub claimed_in: Option<Turn>,
    /// When the run counts as lost unless its agent or reporter is heard from.
    pub lease_until: Option<Timestamp>,
    /// Roughly when it last printed or reported anything, while it is in progress.
    pub heard_at: Option<Timestamp>,
    pub cancelled_by: Option<String>,
    /// Who stopped its cluster while it was in progress.
    pub halted_by: Option<String>,
    pub parked_by: Option<String>,
    /// It was parked along with its job, and is unparked with it.
    pub parked_with_job: bool,
    pub writes: Option<Writes>,
    /// If it found no data, its job said that this is no cause for a warning.
    pub empty_is_fine: bool,
    /// Made up by `runboard demo`; it never executed.
    pub generated: bool,
    /// It is history from a file, so nothing follows from it.
    #[serde(skip)]
    pub imported: bool,
}

impl Run {
    /// A run that waits for `scheduled_at`, or for an agent if that time has come.
    pub fn waiting(id: RunId, job_id: JobId, trigger: Trigger, scheduled_at: Timestamp, now: Timestamp) -> Self {
        Self {
            id,
            job_id,
            kind: RunKind::Main,
            trigger,
            method: None,
            actor: None,
            external_id: None,
            outside: Outside::default(),
            parent_id: None,
            restart_of: None,
            resumes: false,
            retry: 0,
            debug_step: None,
            idempotency_key: None,
            window: None,
            lane: None,
            shard: None,
            total_shards: None,
            slot: None,
            scheduled_at,
            execution: Execution { state: waiting_state(scheduled_at, now), ..Execution::default() },
            presumed: Presumed::default(),
            job_version: None,
            queue: None,
            cluster: None,
            attempt: 0,
            agent: None,
            claimed_in: None,
            lease_until: None,
            heard_at: None,
            cancelled_by: None,
            halted_by: None,
            parked_by: None,
            parked_with_job: false,
            writes: None,
            empty_is_fine: false,
            generated: false,
            imported: false,
        }
    }

    /// A watched run of which nothing is known yet: the starting point for its first report.
    pub fn unreported(id: RunId, job_id: JobId, id_scope: i64, external_id: String, now: Timestamp) -> Self {
        Self {
            outside: Outside { id_scope, ..Outside::default() },
            external_id: Some(external_id),
            execution: Execution::default(),
            presumed: Presumed { scheduled_at: true, ..Presumed::default() },
            ..Self::waiting(id, job_id, Trigger::External, now, now)
        }
    }

    pub fn state(&self) -> State {
        self.execution.state
    }

    /// Its shards do its work, and no agent holds it.
    pub fn is_split(&self) -> bool {
        self.total_shards.is_some() && self.shard.is_none()
    }

    pub fn current_attempt(&self) -> Attempt {
        Attempt { run: self.id, number: self.attempt }
    }

    pub fn is_watched(&self) -> bool {
        self.external_id.is_some()
    }

    /// It happened, or is made to seem to have happened, before it was stored.
    pub fn is_backdated(&self) -> bool {
        self.generated || self.imported
    }

    pub fn is_failed_debug(&self) -> bool {
        self.kind == RunKind::Debug && self.state().has_failed() && self.state() != State::Ended(Outcome::Cancelled)
    }

    /// When the data that it handles is from.
    pub fn data_at(&self) -> Timestamp {
        self.window.map_or(self.scheduled_at, |window| window.start)
    }

    pub fn wait_ms(&self) -> Option<i64> {
        Some(self.execution.started_at?.since(self.scheduled_at))
    }

    pub fn was_given_to(&self, agent: &AgentName) -> bool {
        self.cluster.as_ref() == Some(&agent.cluster) && self.agent == Some(agent.to_string())
    }

    pub fn is_held_by(&self, attempt: i64) -> bool {
        self.state() == State::Running && self.attempt == attempt
    }

    /// Folds a report into the run. `now` only stands in for times that no report has given.
    pub fn merge(&mut self, update: &RunUpdate, now: Timestamp) {
        let stand_in = self.forget_presumed();
        self.execution.merge(&update.execution);
        self.agent = self.agent.take().max(update.agent.clone());
        self.empty_is_fine |= update.empty_is_fine;
        if update.parent_id.is_some() {
            (self.parent_id, self.kind) = (self.parent_id.max(update.parent_id), RunKind::Child);
        }

        let execution = &mut self.execution;
        if execution.state.has_ended() && execution.finished_at.is_none() {
            execution.finished_at = stand_in.finished_at.or(Some(now));
            self.presumed.finished_at = true;
        }
        if execution.started_at.is_none() {
            let heard_running = (update.execution.state == State::Running).then_some(now);
            execution.started_at = stand_in.started_at.or(heard_running);
            self.presumed.started_at = execution.started_at.is_some();
        }
        if let Some(reported) = update.scheduled_at {
            self.scheduled_at = if self.presumed.scheduled_at { reported } else { self.scheduled_at.min(reported) };
            self.presumed.scheduled_at = false;
        } else if self.presumed.scheduled_at {
            let known = earliest([execution.started_at, execution.finished_at]);
            self.scheduled_at = known.map_or(self.scheduled_at, |known| known.min(self.scheduled_at));
        }
        if execution.state.has_ended() {
            self.lease_until = None;
        } else if let Some(lease_ms) = update.lease_ms {
            self.lease_until = Some(now + lease_ms);
        }
    }

    /// For an own run the time is rounded, so that its row is seldom written however much it prints.
    pub fn hear(&mut self, now: Timestamp) {
        let at = if self.is_watched() { now } else { now.floor(10 * crate::time::SECOND) };
        self.heard_at = (self.state() == State::Running).then_some(at);
    }

    /// Takes the presumed values out of the run, and returns them.
    fn forget_presumed(&mut self) -> Execution {
        let Presumed { scheduled_at, started_at, finished_at, ending } = self.presumed;
        self.presumed = Presumed { scheduled_at, ..Presumed::default() };
        if ending {
            self.execution.state = self.execution.started_at.map_or(State::Scheduled, |_| State::Running);
            self.execution.finished_at = None;
            self.execution.error = None;
        }
        Execution {
            started_at: self.execution.started_at.take_if(|_| started_at),
            finished_at: self.execution.finished_at.take_if(|_| finished_at),
            ..Execution::default()
        }
    }

    /// Takes back a run that has come to a write which must wait. One that is being cancelled ends instead.
    pub fn hold_writes(&mut self, now: Timestamp) {
        self.lease_until = None;
        if self.cancelled_by.is_some() {
            return self.execution.end(Outcome::Cancelled, now, None);
        }
        (self.execution.state, self.execution.started_at) = (State::Parked, None);
        self.writes = Some(Writes::Held);
    }

    pub fn release_writes(&mut self) {
        (self.execution.state, self.writes) = (State::Queued, Some(Writes::Released));
    }

    pub fn has_held_writes(&self) -> bool {
        self.writes == Some(Writes::Held) && self.state() == State::Parked
    }

    /// Undoes a claim whose answer never reached the agent.
    pub fn take_back(&mut self, now: Timestamp) {
        (self.execution.state, self.execution.started_at) = (State::Queued, None);
        (self.agent, self.claimed_in, self.lease_until, self.attempt) = (None, None, None, self.attempt - 1);
        if self.cancelled_by.is_some() {
            self.execution.end(Outcome::Cancelled, now, None);
        }
    }

    /// Nobody knows how far it came, nor perhaps whether it has stopped.
    pub fn was_lost(&self) -> bool {
        matches!(self.state(), State::Ended(Outcome::AgentKilled | Outcome::Runtime))
    }

    /// Ends a run whose agent or reporter has vanished. A watched run's reporter may still correct this.
    pub fn lose(&mut self, now: Timestamp, why: String) {
        self.end_unreported(Outcome::AgentKilled, now, why);
    }

    /// Ends a run whose ending nobody will report.
    pub fn end_unreported(&mut self, outcome: Outcome, now: Timestamp, why: String) {
        let outcome = if self.cancelled_by.is_some() { Outcome::Cancelled } else { outcome };
        self.execution.end(outcome, now, Some(why));
        self.presumed.ending = self.is_watched();
        self.lease_until = None;
    }
}

pub(crate) fn waiting_state(scheduled_at: Timestamp, now: Timestamp) -> State {
    if scheduled_at > now { State::Scheduled } else { State::Queued }
}
