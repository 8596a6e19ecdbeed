//! What pages may ask of the engine, one trait for each area. An implementation acts for one signed-in person.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;

use crate::access::{AuditFilter, AuditPage, Person, Token};
use crate::action::Action;
use crate::alert::{Channel, ChannelKind, Delivery, Silence};
use crate::bulk::{Bulk, Pick, Preview};
use crate::cluster::Cluster;
use crate::compare::Comparison;
use crate::definition::JobDefinition;
use crate::filter::RunFilter;
use crate::history::{Cursor, Effort, Graph, GraphSpan, Histogram, NamedRun, RunPage, SavedView, Shelf, Survey, Tally};
use crate::import::Import;
use crate::incident::{Incident, IncidentDetail, IncidentStatus};
use crate::job::{Job, JobFolder, Listed, Version};
use crate::log::{LogFilter, LogPage, LogWindow};
use crate::monitor::{Active, ActiveRun, Completed, QueueDetail, QueueReport, Stall};
use crate::query::Answer;
use crate::queue::Wait;
use crate::retention::{Disk, Expired, Policies, Retention};
use crate::run::Run;
use crate::snapshot::{Found, Json, Table, ValueAddress, ValuePage};
use crate::stats::{StageTime, Timings};
use crate::step::Step;
use crate::traffic::SourceStatus;
use crate::{JobId, Result, RunId, Timestamp};

/// What is wrong beyond any one run.
#[derive(Clone, Debug, Default)]
pub struct Troubles {
    pub folder: JobFolder,
    /// Jobs that cannot take messages, each with the cause.
    pub messages: Vec<(String, String)>,
    /// Jobs that run after one that does not exist, each with that name.
    pub leaderless: Vec<(String, String)>,
    /// From when to when, if that was within the last day.
    pub clock_set_back: Option<[Timestamp; 2]>,
}

/// An own job's plans.
#[derive(Clone, Debug)]
pub struct JobPlans {
    pub definition: JobDefinition,
    /// The next few times at which its schedule or windows fall due.
    pub coming: Vec<Timestamp>,
    pub webhook_secret: Option<String>,
}

/// The names that a list filter offers.
#[derive(Clone, Debug, Default)]
pub struct Names {
    pub jobs: Vec<String>,
    pub queues: Vec<String>,
    pub clusters: Vec<String>,
}

#[async_trait]
pub trait Jobs: Send + Sync {
    /// In order of name, whatever its letter case.
    async fn jobs(&self) -> Result<Arc<Vec<Listed>>>;
    async fn job(&self, id: JobId) -> Result<Job>;
    /// An own job if there is one of that name, and otherwise a watched one.
    async fn job_named(&self, name: &str) -> Result<Job>;
    /// Up to `limit` of each, in order. Jobs are those whose names hold `text`.
    async fn names(&self, text: &str, limit: usize) -> Result<Names>;
    /// One graph for each job, in the same order.
    async fn graphs(&self, jobs: &[Job], span: GraphSpan) -> Result<Vec<Graph>>;
    async fn timings(&self, job: &Job, span: GraphSpan) -> Result<Timings>;
    /// Over its latest finished runs, longest first.
    async fn stage_times(&self, job: JobId) -> Result<Vec<StageTime>>;
    async fn plans(&self, job: JobId) -> Result<Option<JobPlans>>;
    /// Those up to `newest`, newest first.
    async fn versions(&self, job: JobId, newest: i64, limit: usize) -> Result<Vec<Version>>;
    async fn troubles(&self) -> Result<Troubles>;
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
    /// The latest runs that restarted, retried or debugged this one, oldest first.
    pub restarts: Vec<Run>,
    /// Its shards in order, if it was split.
    pub shards: Vec<Run>,
    /// The first of the runs that its source says it started, oldest first, and whether there are more.
    pub children: (Vec<NamedRun>, bool),
    pub wait: Option<Wait>,
    /// It is a debug run whose failure someone has dismissed.
    pub is_dismissed: bool,
    pub incident: Option<i64>,
    /// It ended longer ago than its logs are kept.
    pub has_log_expired: bool,
}

#[async_trait]
pub trait History: Send + Sync {
    /// Newest first. `effort` bounds a filter with conditions.
    async fn runs(&self, filter: &RunFilter, cursor: Option<Cursor>, limit: usize, effort: Effort) -> Result<RunPage>;
    /// Where a list begins if it is to hold only the next `count` scheduled runs. `None` if there are no more.
    async fn past_coming(&self, filter: &RunFilter, count: usize) -> Result<Option<Cursor>>;
    /// Exact, and blind to the filter's conditions.
    async fn tally(&self, filter: &RunFilter) -> Result<Tally>;
    /// Blind to them too. A filter without an end is drawn up to now.
    async fn histogram(&self, filter: &RunFilter) -> Result<Histogram>;
    /// Both, for a filter with conditions.
    async fn survey(&self, filter: &RunFilter, effort: Effort) -> Result<Survey>;
    async fn run(&self, id: RunId) -> Result<RunDetail>;
    /// The start of each input, for those of these runs that have one.
    async fn input_previews(&self, runs: &[RunId]) -> Result<HashMap<RunId, String>>;
    async fn saved_views(&self, shelf: Shelf) -> Result<Vec<SavedView>>;
    /// Without `other`, with the job's last good run.
    async fn compare(&self, run: RunId, other: Option<RunId>) -> Result<Comparison>;
}

#[async_trait]
pub trait Logs: Send + Sync {
    async fn log(&self, run: RunId, filter: &LogFilter, window: LogWindow, limit: usize) -> Result<LogPage>;
}

#[async_trait]
pub trait Snapshots: Send + Sync {
    /// A step's output or, without a step, the run's input. `None` if none is stored.
    async fn stored_json(&self, run: RunId, step: Option<&str>) -> Result<Option<Json>>;
    async fn is_stored(&self, address: &ValueAddress) -> Result<bool>;
    /// What a step read when it ran: `input`, `steps`, and in a loop `item` and `index`.
    async fn recorded_input(&self, run: RunId, step: &str) -> Result<Json>;
    /// The value at `address`, with its members from `skip` on.
    async fn value_page(&self, address: &ValueAddress, skip: usize) -> Result<ValuePage>;
    async fn value_table(&self, address: &ValueAddress, skip: usize) -> Result<Table>;
    /// The text of the value at `address`, up to a size that a browser shows with ease.
    async fn value_text(&self, address: &ValueAddress) -> Result<String>;
    /// The keys and values under `address` that hold `text` in any letter case, from the match `skip` on.
    async fn find_values(&self, address: &ValueAddress, text: &str, skip: usize) -> Result<Found>;
}

#[async_trait]
pub trait Monitor: Send + Sync {
    /// The jobs with open runs: those in progress first, then by how long they have waited.
    async fn active(&self, skip: usize, limit: usize) -> Result<Active>;
    /// A job's open runs: in progress, queued, parked and then scheduled, each oldest first.
    async fn active_runs(&self, job: JobId, limit: usize) -> Result<Vec<ActiveRun>>;
    /// The runs that ended last.
    async fn completed(&self, limit: usize) -> Result<Vec<Completed>>;
    /// Longest wait first.
    async fn queue_reports(&self, skip: usize, limit: usize) -> Result<Vec<QueueReport>>;
    async fn queue_detail(&self, name: &str) -> Result<QueueDetail>;
    /// Those that a job or an agent names, in order of name.
    async fn clusters(&self) -> Result<Vec<Cluster>>;
    async fn stalls(&self) -> Result<Vec<Stall>>;
    /// The latest runs that fell due since this person signed in.
    async fn tasks(&self) -> Result<Vec<NamedRun>>;
}

#[async_trait]
pub trait Queries: Send + Sync {
    /// Dropping the future cancels the query.
    async fn query(&self, text: &str) -> Result<Answer>;
}

/// What restarting a watched run would do.
#[derive(Clone, Debug)]
pub struct RestartPlan {
    pub about: String,
    /// An input that is probably the run's own, which a person must confirm.
    pub to_confirm: Option<Json>,
}

#[async_trait]
pub trait Sources: Send + Sync {
    /// Each connection, and each kind of source that has none.
    async fn sources(&self) -> Result<Vec<SourceStatus>>;
    /// The secret part of the addresses that name a check by its slug.
    async fn ping_key(&self) -> Result<String>;
    /// The UUID of a check's own address.
    async fn ping_id(&self, job: JobId) -> Result<Option<String>>;
    /// Fails with `Error::Conflict` if it cannot be restarted.
    /// What a cancel does in the system that this server is connected to for the job.
    fn about_cancel(&self, job: &Job) -> Option<&'static str>;

    async fn restart_plan(&self, run: RunId) -> Result<RestartPlan>;
    fn import(&self, id: &str) -> Result<Import>;
}

#[async_trait]
pub trait Incidents: Send + Sync {
    /// Newest first, from below the id `before`.
    async fn incidents(
        &self,
        status: Option<IncidentStatus>,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Incident>>;
    async fn incident(&self, id: i64) -> Result<IncidentDetail>;
    /// Those that are open, and that nobody has acknowledged.
    async fn unseen_incidents(&self) -> Result<i64>;
}

#[async_trait]
pub trait Alerts: Send + Sync {
    fn channel_kinds(&self) -> Vec<ChannelKind>;
    /// Without their secrets.
    async fn channels(&self) -> Result<Vec<Channel>>;
    /// Newest first.
    async fn deliveries(&self, channel: Option<&str>, incident: Option<i64>, limit: usize) -> Result<Vec<Delivery>>;
    async fn silences(&self) -> Result<Vec<Silence>>;
}

#[async_trait]
pub trait Bulks: Send + Sync {
    async fn preview(&self, action: Action, pick: &Pick) -> Result<Preview>;
    /// Newest first.
    async fn bulks(&self, incident: Option<i64>, limit: usize) -> Result<Vec<Bulk>>;
    /// For a form, so that sending it twice does nothing more.
    fn new_key(&self) -> String;
}

#[async_trait]
pub trait Administration: Send + Sync {
    async fn people(&self) -> Result<Vec<Person>>;
    async fn tokens(&self) -> Result<Vec<Token>>;
    async fn audit(&self, filter: &AuditFilter, limit: usize) -> Result<AuditPage>;
    async fn policies(&self) -> Result<Policies>;
    /// What would be removed if this were set, for one job or for all.
    async fn dry_run(&self, job: Option<JobId>, retention: Retention) -> Result<Expired>;
    async fn disk(&self) -> Result<Disk>;
}

pub trait Areas:
    Jobs + History + Logs + Snapshots + Monitor + Queries + Sources + Incidents + Alerts + Bulks + Administration
{
}

impl<T: Jobs + History + Logs + Snapshots + Monitor + Queries + Sources + Incidents + Alerts + Bulks + Administration>
    Areas for T
{
}
