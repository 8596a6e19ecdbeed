use crate::definition::Endpoint;
use crate::summary::JobSummary;
use crate::{JobId, Timestamp};

pub const MAX_NAME_CHARS: usize = 500;

words! {
    /// Who runs a job. A job is keyed by source and name, so no reporter can write into an own job.
    Source as "source" {
        Own = "own",
        Report = "report",
    }
}

words! {
    /// Ordered with problems first.
    JobStatus as "job status" {
        Failed = "failed",
        Warnings = "warnings",
        Running = "running",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    pub id: JobId,
    pub source: Source,
    pub name: String,
    pub created_at: Timestamp,
    /// `None` for a watched job.
    pub own: Option<OwnJob>,
    pub summary: JobSummary,
}

/// What lists show of a job's current definition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnJob {
    pub version: i64,
    /// Its file was removed: it makes no new runs and keeps its history.
    pub retired: bool,
    pub description: Option<String>,
    pub schedule_words: Option<String>,
    pub queue: String,
    pub cluster: String,
    pub reads: Option<Endpoint>,
    pub writes: Option<Endpoint>,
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
    /// Where it runs: an own job's cluster, or the host that last reported a watched one.
    pub fn place(&self) -> Option<&str> {
        self.own.as_ref().map(|own| own.cluster.as_str()).or(self.summary.activity.last_agent.as_deref())
    }

    /// Why Runboard cannot start a run of it, if it cannot.
    pub fn why_not_runnable(&self) -> Option<&'static str> {
        match &self.own {
            None => Some("Another program runs this job and only reports to Runboard."),
            Some(own) => own.retired.then_some("Its job file was removed. Put the file back to run it again."),
        }
    }
}
