use std::sync::Arc;

use crate::definition::Endpoint;
use crate::hold::{Hold, HoldKind};
use crate::source::Source;
use crate::summary::JobSummary;
use crate::watch::Watch;
use crate::{JobId, RunId, Timestamp};

/// A wait shorter than this is no backlog.
pub const UP_TO_DATE_MS: i64 = 5 * crate::time::SECOND;

pub const MAX_NAME_CHARS: usize = 500;

words! {
    /// Ordered with problems first.
    JobStatus as "job status" {
        Retrying = "failed_retrying",
        Failed = "failed",
        Warnings = "warnings",
        ClusterStopped = "paused_cluster_stopped",
        WritingPaused = "writing_paused",
        Parked = "parked",
        Paused = "paused",
        Running = "running",
        Completed = "completed",
        Deleting = "deleting",
        CleanUp = "clean_up",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    pub id: JobId,
    pub source: Source,
    pub namespace: String,
    pub name: String,
    pub created_at: Timestamp,
    /// `None` for a watched job.
    pub own: Option<OwnJob>,
    pub watch: Watch,
    pub reads: Option<Endpoint>,
    pub writes: Option<Endpoint>,
    pub summary: JobSummary,
    pub holds: Vec<Hold>,
    /// Of a windowed job.
    pub progress: Option<Progress>,
    pub removal: Option<Removal>,
    /// Its cluster is stopped or has no live agent. It is looked up, not stored.
    pub is_stranded: bool,
    /// This server can reach the system that runs it. Looked up too.
    pub is_connected: bool,
}

/// An entry in the list of all jobs. It has what pages filter and count by, so that they need not visit each job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    pub created_at: Timestamp,
    job: Arc<Job>,
    status: JobStatus,
    behind_since: Option<Timestamp>,
}

impl Listed {
    pub fn status(&self) -> JobStatus {
        self.status
    }

    pub fn backlog_ms(&self, now: Timestamp) -> i64 {
        self.behind_since.map_or(0, |oldest| now.since(oldest))
    }
}

impl From<Job> for Listed {
    fn from(job: Job) -> Self {
        Self { created_at: job.created_at, status: job.status(), behind_since: job.behind_since(), job: Arc::new(job) }
    }
}

impl std::ops::Deref for Listed {
    type Target = Job;

    fn deref(&self) -> &Job {
        &self.job
    }
}

/// How far a job's windows have come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The start of the oldest window that is not done.
    pub done_to: Timestamp,
    /// When that window falls due; `None` once there is none.
    pub due_at: Option<Timestamp>,
    /// The run of that window that was cancelled, or lost and not to be retried. The job waits to be told whether to run or skip the window.
    pub stopped_by: Option<RunId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    /// Its runs are being stopped and removed.
    Runs,
    /// Their logs and snapshots are being purged.
    Output,
}

/// What lists show of a job's current definition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnJob {
    pub version: i64,
    /// Its file was removed: it makes no new runs and keeps its history.
    pub retired: bool,
    pub description: Option<String>,
    /// What starts its runs, in words; `None` if only people and programs do.
    pub starts: Option<String>,
    pub queue: String,
    pub cluster: String,
    pub max_running: i64,
    /// It has a step that pausing writes would hold.
    pub has_writes: bool,
}

/// A job file's text, from the time at which it took effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    pub number: i64,
    pub since: Timestamp,
    pub text: String,
}

/// A job file that could not be used, and where in it the fault is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileProblem {
    pub file: String,
    /// Line and column, both from 1.
    pub place: Option<(usize, usize)>,
    pub message: String,
}

impl std::fmt::Display for FileProblem {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.place {
            Some((line, column)) => write!(f, "{}:{line}:{column}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

/// The folder from which this server reads job files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct JobFolder {
    pub path: String,
    pub problems: Vec<FileProblem>,
}

impl Job {
    /// Its source and namespace, in words.
    pub fn origin(&self) -> String {
        self.source.in_words(&self.namespace)
    }

    /// What starts its runs, in words.
    pub fn starts(&self) -> Option<String> {
        self.own.as_ref().and_then(|own| own.starts.clone()).or(self
            .watch
            .expected
            .as_ref()
            .map(|expected| expected.in_words.clone()))
    }

    pub fn cluster(&self) -> Option<&str> {
        self.own.as_ref().map(|own| own.cluster.as_str()).or(self.source.has_workers.then_some(&self.namespace))
    }

    pub fn next_run_at(&self) -> Option<Timestamp> {
        self.summary.waiting.scheduled.or(self.watch.expected.as_ref().and_then(|expected| expected.due_at))
    }

    /// Where it runs: its cluster, or else the host that last reported it.
    pub fn place(&self) -> Option<&str> {
        self.cluster().or(self.summary.activity.last_agent.as_deref())
    }

    pub fn hold(&self, kind: HoldKind) -> Option<&Hold> {
        self.holds.iter().find(|hold| hold.kind == kind)
    }

    pub fn stopped_by(&self) -> Option<RunId> {
        self.progress?.stopped_by
    }

    pub fn status(&self) -> JobStatus {
        let health = self.summary.activity.health();
        let held = |kind| self.hold(kind).is_some();
        match (self.removal, self.progress) {
            (Some(Removal::Runs), _) => JobStatus::Deleting,
            (Some(Removal::Output), _) => JobStatus::CleanUp,
            _ if held(HoldKind::Pause) || self.stopped_by().is_some() => JobStatus::Paused,
            _ if held(HoldKind::Park) => JobStatus::Parked,
            (_, progress) if self.is_stranded && progress.is_none_or(|at| at.due_at.is_some()) => {
                JobStatus::ClusterStopped
            }
            _ if self.summary.waiting.retrying => JobStatus::Retrying,
            _ if held(HoldKind::PauseWriting) => JobStatus::WritingPaused,
            (_, Some(Progress { due_at: None, .. })) if health != JobStatus::Failed => JobStatus::Completed,
            _ => health,
        }
    }

    /// Of the run that decides its status.
    pub fn shortfall(&self) -> Option<crate::usual::Shortfall> {
        self.summary.activity.shortfall(&self.summary.activity.deciding?)
    }

    /// The age of the oldest work that is due and not done.
    pub fn backlog_ms(&self, now: Timestamp) -> i64 {
        self.behind_since().map_or(0, |oldest| now.since(oldest))
    }

    fn behind_since(&self) -> Option<Timestamp> {
        match self.progress {
            Some(progress) => progress.due_at.filter(|_| self.why_not_own().is_none()),
            None => self.summary.activity.watermark.or(self.summary.waiting.oldest()),
        }
    }

    /// Why Runboard cannot execute its steps, if it cannot.
    pub fn why_not_own(&self) -> Option<&'static str> {
        match &self.own {
            _ if self.removal.is_some() => Some("It is being deleted."),
            None => Some("Another program runs this job and only reports to Runboard."),
            Some(own) => own.retired.then_some("Its job file was removed. Put the file back to run it again."),
        }
    }

    /// Why it makes no new run, if it makes none.
    pub fn why_not_runnable(&self) -> Option<&'static str> {
        self.why_not_own().or(self.hold(HoldKind::Pause).map(|_| "It is paused. Resume it first."))
    }

    pub fn why_not_held(&self, kind: HoldKind) -> Option<&'static str> {
        let never_writes = kind == HoldKind::PauseWriting && self.own.as_ref().is_some_and(|own| !own.has_writes);
        self.why_not_own()
            .or(never_writes.then_some("It has no step in the stage “write to target”, other than for clean-up."))
    }
}
