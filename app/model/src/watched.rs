//! Runs that other programs execute: what a source says of one, and how that is folded in.

use serde::{Deserialize, Serialize};

use crate::definition::Endpoint;
use crate::execution::{Execution, earliest};
use crate::report::RunUpdate;
use crate::run::{Run, RunKind, Window};
use crate::snapshot::Json;
use crate::source::{IdsAreUnique, Source};
use crate::{Outcome, RunId, State, Timestamp};

/// Names a job, and says how to make it if it is new.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobKey {
    pub source: Source,
    pub namespace: String,
    pub name: String,
    /// For a source that makes names up.
    pub family: Option<Family>,
    /// How long a run in progress may be silent, unless someone sets that for the job.
    pub silence_ms: Option<i64>,
}

/// Names that differ only in a number or an id. Once `most` of them are jobs, the rest share the job named `pattern`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Family {
    pub pattern: String,
    pub most: i64,
}

impl JobKey {
    pub fn new(source: Source, namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self { source, namespace: namespace.into(), name: name.into(), family: None, silence_ms: None }
    }

    /// Within what the ids of its runs are unique, if that is wider than the job. It is negative, and so no job's id.
    pub fn id_scope(&self) -> Option<i64> {
        // FNV-1a, because the result is stored.
        let hash = |parts: &[&str]| {
            parts
                .join("/")
                .bytes()
                .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
        };
        match self.source.ids {
            IdsAreUnique::InJob => None,
            IdsAreUnique::InNamespace => Some(-2 - i64::from(hash(&[self.source.word, &self.namespace]))),
            IdsAreUnique::Everywhere => Some(-2 - i64::from(hash(&[self.source.word]))),
        }
    }
}

/// What is needed to act on a run in the system that executes it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Handle {
    /// Its reporter looks out for a cancel.
    Cancellable,
    /// Spark calls it complete, whatever became of its parts.
    SparkApplication,
    Airflow(AirflowRun),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AirflowRun {
    pub dag: String,
    pub run: String,
    pub task: Option<AirflowTask>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AirflowTask {
    pub id: String,
    /// -1 unless the task is mapped.
    pub map_index: i64,
    pub try_number: i64,
    /// For a task within a loop, its region and its index there.
    pub pass: Option<(String, i64)>,
    /// How many lines of its log have been fetched, and whether those are all.
    pub fetched: (usize, bool),
}

/// What only a watched run has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outside {
    /// See [`JobKey::id_scope`]; otherwise its job's id.
    pub id_scope: i64,
    pub handle: Option<Handle>,
    /// The source's id for its parent, until that parent is known.
    pub awaited_parent: Option<String>,
    /// The job that its source named, if it was put in another.
    pub reported_as: Option<String>,
}

/// What some sources know of a run, beyond what any reporter can say.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub window: Option<Window>,
    pub queue: Option<String>,
    pub cluster: Option<String>,
    /// Its number, and how many there are.
    pub shard: Option<(i64, i64)>,
    pub handle: Option<Handle>,
    /// The source's id for the run that started it.
    pub parent: Option<String>,
    /// The run that it restarts, and who asked for that.
    pub restart: Option<(RunId, String)>,
    pub is_debug: bool,
    /// The ending is a guess, which any later report replaces.
    pub is_presumed: bool,
    pub input: Option<Json>,
    pub watermark: Option<Timestamp>,
    /// What its job reads and writes, as of a time.
    pub endpoints: [Option<(Timestamp, Endpoint)>; 2],
}

/// An update to a run that another program executes.
#[derive(Clone, Debug)]
pub struct WatchedUpdate {
    pub job: JobKey,
    pub external_id: String,
    pub update: RunUpdate,
    pub facts: Facts,
}

impl WatchedUpdate {
    pub fn new(job: JobKey, external_id: impl Into<String>, execution: Execution) -> Self {
        let update = RunUpdate { execution, ..RunUpdate::default() };
        Self { job, external_id: external_id.into(), update, facts: Facts::default() }
    }
}

impl Run {
    /// Order and repeats do not change the result, but for what was presumed.
    pub fn merge_watched(&mut self, source: Source, update: &RunUpdate, facts: &Facts, now: Timestamp) {
        let is_later_guess = self.presumed.ending && update.execution.finished_at > self.execution.finished_at;
        if facts.is_presumed && self.state().has_ended() && !is_later_guess {
            self.execution.started_at = earliest([self.execution.started_at, update.execution.started_at]);
            return;
        }
        let was_waiting = self.state().is_waiting();
        self.merge(update, now);
        if was_waiting && !self.state().is_waiting() && update.lease_ms.is_none() {
            self.lease_until = None;
        }
        if source.gives_times && std::mem::take(&mut self.presumed.started_at) {
            self.execution.started_at = None;
        }
        self.presumed.ending = facts.is_presumed;
        self.window = self.window.max(facts.window);
        self.queue = self.queue.take().max(facts.queue.clone());
        self.cluster = self.cluster.take().max(facts.cluster.clone());
        (self.shard, self.total_shards) = self.shard.zip(self.total_shards).max(facts.shard).unzip();
        self.outside.handle = self.outside.handle.take().max(facts.handle.clone());
        if let Some((original, who)) = &facts.restart {
            (self.restart_of, self.actor) = (Some(*original), Some(who.clone()));
        }
        if facts.is_debug {
            self.kind = RunKind::Debug;
        }
        self.imported = source.is_import;
        self.honour_cancel();
        self.hear(now);
    }

    /// To most systems, a run that they were told to stop has simply failed.
    pub fn honour_cancel(&mut self) {
        if self.cancelled_by.is_some() && matches!(self.state(), State::Ended(Outcome::Error | Outcome::AgentKilled)) {
            self.execution.state = State::Ended(Outcome::Cancelled);
        }
    }

    pub fn adopt(&mut self, source: Source, parent: RunId) {
        (self.parent_id, self.outside.awaited_parent) = (Some(parent), None);
        if source.has_parts {
            self.kind = RunKind::Child;
        }
    }

    pub fn in_airflow(&self) -> Option<&AirflowRun> {
        match &self.outside.handle {
            Some(Handle::Airflow(run)) => Some(run),
            _ => None,
        }
    }
}
