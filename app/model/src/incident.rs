//! One cause, however many runs and jobs it strikes.

use serde::{Deserialize, Serialize};

use crate::history::NamedRun;
use crate::job::Job;
use crate::text::counted;
use crate::time::MINUTE;
use crate::{JobId, RunId, Timestamp};

/// A cause that returns within this time reopens its incident, which then ends only after as long without it.
pub const QUIET_MS: i64 = 15 * MINUTE;
pub const MAX_NOTE_CHARS: usize = 2000;

words! {
    IncidentKind as "kind of incident" {
        Failure = "failure",
        Missed = "missed",
        Volume = "volume",
        Backlog = "backlog",
        QueueWait = "queue_wait",
        Overlong = "overlong",
    }
}

impl IncidentKind {
    /// It is about how things stand now, where the others are about runs that have ended.
    pub fn is_condition(self) -> bool {
        self >= Self::Backlog
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Failure => "Failure",
            Self::Missed => "Missed run",
            Self::Volume => "Unusual volume",
            Self::Backlog => "Backlog",
            Self::QueueWait => "Queue wait",
            Self::Overlong => "Overlong run",
        }
    }
}

words! {
    IncidentStatus as "status of an incident" {
        Open = "open",
        Resolved = "resolved",
    }
}

words! {
    IncidentAction as "action on an incident" {
        Acknowledge = "acknowledge",
        Note = "note",
        Park = "park",
        Unpark = "unpark",
        Resolve = "resolve",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Incident {
    pub id: i64,
    pub kind: IncidentKind,
    pub status: IncidentStatus,
    /// Equal for all that is one cause.
    #[serde(skip)]
    pub fingerprint: String,
    /// In the words of its first run.
    pub cause: String,
    pub sample_run: Option<RunId>,
    /// The queue that waits.
    pub queue: Option<String>,
    pub began_at: Timestamp,
    /// When the cause last struck.
    pub last_at: Timestamp,
    /// Its runs were scheduled from this time, up to and with `runs_to`.
    pub runs_from: Timestamp,
    pub runs_to: Timestamp,
    pub run_count: i64,
    pub job_count: i64,
    /// Its name, if there is just one.
    pub only_job: Option<String>,
    /// The jobs that have not recovered.
    pub failing_jobs: i64,
    /// How long the backlog, the wait or the run was at `last_at`.
    pub measured_ms: i64,
    pub acknowledged_by: Option<String>,
    pub resolved_at: Option<Timestamp>,
    /// Null if it resolved by itself.
    pub resolved_by: Option<String>,
    /// It has come back soon after it was resolved.
    pub flapping: bool,
}

impl Incident {
    pub fn is_open(&self) -> bool {
        self.status == IncidentStatus::Open
    }

    /// `371 runs in 23 jobs`
    pub fn extent(&self) -> String {
        let jobs = counted(self.job_count, "job");
        if self.kind.is_condition() { jobs } else { format!("{} in {jobs}", counted(self.run_count, "run")) }
    }

    /// The time around it, for a graph that shows what else was going on.
    pub fn surroundings(&self) -> [Timestamp; 2] {
        [
            (self.runs_from - 30 * MINUTE).floor(MINUTE).max(Timestamp::MIN),
            (self.runs_to.max(self.last_at) + 30 * MINUTE).ceil(MINUTE).min(Timestamp::MAX),
        ]
    }
}

/// A job's part in an incident.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Struck {
    #[serde(skip)]
    pub incident: i64,
    pub job_id: JobId,
    pub run_count: i64,
    pub last_run: Option<RunId>,
    /// When that run began. One that begins no earlier, and finishes, is a recovery.
    #[serde(skip)]
    pub last_began: Timestamp,
    pub failing: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Note {
    pub at: Timestamp,
    /// Null for what happened by itself.
    pub by: Option<String>,
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct IncidentDetail {
    pub incident: Incident,
    /// Those that are failing first.
    pub jobs: Vec<(Job, Struck)>,
    /// What its runs have in common, each with a label.
    pub shared: Vec<(&'static str, String)>,
    pub sample: Option<NamedRun>,
    /// Oldest first.
    pub notes: Vec<Note>,
    /// The runs that were parked along with its jobs.
    pub parked_runs: i64,
}

/// The reason on the jobs that are parked for an incident.
pub fn park_reason(incident: i64) -> String {
    format!("Incident {incident}")
}
