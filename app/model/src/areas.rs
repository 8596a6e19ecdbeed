//! What pages may ask of the engine, one trait for each area. An implementation acts for one signed-in person.

use std::sync::Arc;

use async_trait::async_trait;

use crate::definition::JobDefinition;
use crate::history::{Cursor, Graph, GraphSpan, Histogram, RunFilter, RunPage, Tally};
use crate::job::{Job, JobFolder};
use crate::log::{LogFilter, LogPage, LogWindow};
use crate::run::Run;
use crate::snapshot::{ValueAddress, ValuePage};
use crate::step::Step;
use crate::{Result, RunId};

#[async_trait]
pub trait Jobs: Send + Sync {
    /// In order of id.
    async fn jobs(&self) -> Result<Vec<Job>>;

    /// One graph for each job, in the same order.
    async fn graphs(&self, jobs: &[Job], span: GraphSpan) -> Result<Vec<Graph>>;

    fn job_folder(&self) -> JobFolder;
}

#[derive(Clone, Debug)]
pub struct RunDetail {
    pub run: Run,
    pub job: Job,
    pub steps: Vec<Step>,
    /// As it was for this run; for a run that has not begun, as it is now.
    pub definition: Option<Arc<JobDefinition>>,
    pub input_bytes: Option<i64>,
    /// The runs that restarted this one, oldest first.
    pub restarts: Vec<RunId>,
}

#[async_trait]
pub trait History: Send + Sync {
    /// Newest first.
    async fn runs(&self, filter: &RunFilter, cursor: Option<Cursor>, limit: usize) -> Result<RunPage>;

    async fn tally(&self, filter: &RunFilter) -> Result<Tally>;

    /// A filter without an end is drawn up to now.
    async fn histogram(&self, filter: &RunFilter) -> Result<Histogram>;

    async fn run(&self, id: RunId) -> Result<RunDetail>;
}

#[async_trait]
pub trait Logs: Send + Sync {
    async fn log(&self, run: RunId, filter: &LogFilter, window: LogWindow, limit: usize) -> Result<LogPage>;
}

#[async_trait]
pub trait Snapshots: Send + Sync {
    /// The value at `address`, with its members from `skip` on.
    async fn value_page(&self, address: &ValueAddress, skip: usize) -> Result<ValuePage>;

    /// The text of the scalar at `address`, up to a size that a browser shows with ease.
    async fn value_text(&self, address: &ValueAddress) -> Result<String>;
}

pub trait Areas: Jobs + History + Logs + Snapshots {}

impl<T: Jobs + History + Logs + Snapshots> Areas for T {}
