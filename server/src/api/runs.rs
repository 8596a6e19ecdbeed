//! One run, and what can be done to it.

use axum::extract::{Path, Query};
use axum::{Extension, Json};
use model::action::Action;
use model::areas::{History, RunDetail};
use model::compare::Comparison;
use model::definition::Method;
use model::execution::Execution;
use model::history::NamedRun;
use model::run::{RunKind, Trigger};
use model::step::{Kept, Step};
use model::{JobId, Outcome, RunId, Status, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Answer, Caller};

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Run)]
pub struct RunView {
    pub id: RunId,
    pub job: String,
    pub job_id: JobId,
    pub kind: RunKind,
    pub status: Status,
    pub outcome: Option<Outcome>,
    pub trigger: Trigger,
    /// A webhook's.
    pub method: Option<Method>,
    pub triggered_by: Option<String>,
    pub scheduled_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    pub wait_ms: Option<i64>,
    pub exec_ms: Option<i64>,
    /// Null when none were reported, which is not zero.
    pub items: Option<i64>,
    pub rejected: Option<i64>,
    pub bytes: Option<i64>,
    pub error: Option<String>,
    pub external_id: Option<String>,
    pub parent_id: Option<RunId>,
    /// The run that it restarts, retries or debugs.
    pub restart_of: Option<RunId>,
    /// Which automatic retry it is; 0 if it is none.
    pub retry: i64,
    pub window_start: Option<Timestamp>,
    pub window_end: Option<Timestamp>,
    /// From 0.
    pub shard: Option<i64>,
    pub total_shards: Option<i64>,
    /// Of the job's definition, from the time that the run began.
    pub version: Option<i64>,
    pub queue: Option<String>,
    pub cluster: Option<String>,
    /// The agent, or a watched run's host.
    pub agent: Option<String>,
    /// Set from the request on, while the run may still be stopping.
    pub cancelled_by: Option<String>,
    /// Made up by `runboard demo`.
    pub generated: bool,
}

impl From<NamedRun> for RunView {
    fn from(NamedRun { job, run }: NamedRun) -> Self {
        Self {
            id: run.id,
            job,
            job_id: run.job_id,
            kind: run.kind,
            status: run.state().status(),
            outcome: run.state().outcome(),
            trigger: run.trigger,
            method: run.method,
            scheduled_at: run.scheduled_at,
            started_at: run.execution.started_at,
            finished_at: run.execution.finished_at,
            wait_ms: run.wait_ms(),
            exec_ms: run.execution.exec_ms(),
            items: run.execution.counts.items,
            rejected: run.execution.counts.rejected,
            bytes: run.execution.counts.bytes,
            error: run.execution.error,
            triggered_by: run.actor,
            external_id: run.external_id,
            parent_id: run.parent_id,
            restart_of: run.restart_of,
            retry: run.retry,
            window_start: run.window.map(|window| window.start),
            window_end: run.window.map(|window| window.end),
            shard: run.shard,
            total_shards: run.total_shards,
            version: run.job_version,
            queue: run.queue,
            cluster: run.cluster,
            agent: run.agent,
            cancelled_by: run.cancelled_by,
            generated: run.generated,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Step)]
pub struct StepView {
    pub name: String,
    pub parent: Option<String>,
    pub stage: Option<String>,
    /// Null unless the step names one in place of its stage's.
    pub classification: Option<model::stage::Class>,
    pub status: Status,
    pub outcome: Option<Outcome>,
    pub attempt: Option<i64>,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    pub items: Option<i64>,
    pub rejected: Option<i64>,
    pub bytes: Option<i64>,
    pub error: Option<String>,
    pub exit_code: Option<i64>,
    pub cpu_ms: Option<i64>,
    pub peak_memory_bytes: Option<i64>,
    /// What is stored of its output. Null if it wrote none.
    pub snapshot: Option<Kept>,
    pub note: Option<String>,
    /// It did not run again, and its result is that of this earlier run.
    pub reused_from: Option<RunId>,
    pub called_run: Option<RunId>,
}

impl From<Step> for StepView {
    fn from(step: Step) -> Self {
        let Execution { state, started_at, finished_at, counts, error } = step.execution;
        Self {
            name: step.name,
            parent: step.parent,
            stage: step.stage,
            classification: step.classification,
            status: state.status(),
            outcome: state.outcome(),
            attempt: Some(step.attempt),
            started_at,
            finished_at,
            items: counts.items,
            rejected: counts.rejected,
            bytes: counts.bytes,
            error,
            exit_code: step.exit_code,
            cpu_ms: step.cpu_ms,
            peak_memory_bytes: step.peak_bytes,
            snapshot: step.kept,
            note: step.note,
            reused_from: step.reused_from,
            called_run: step.called_run,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RunWithSteps {
    #[serde(flatten)]
    pub run: RunView,
    /// Why it has not started, in words.
    pub waiting_for: Option<String>,
    /// It ended longer ago than logs are kept.
    pub log_expired: bool,
    /// In order, each before the steps within it. One that the run has not reached, or never did, is `scheduled`.
    pub steps: Vec<StepView>,
    /// In place of steps, if it was split.
    pub shards: Vec<RunView>,
}

impl From<RunDetail> for RunWithSteps {
    fn from(RunDetail { run, job, steps, shards, wait, has_log_expired, .. }: RunDetail) -> Self {
        let view = |run| RunView::from(NamedRun { job: job.name.clone(), run });
        Self {
            run: view(run),
            waiting_for: wait.map(|wait| wait.to_string()),
            log_expired: has_log_expired,
            steps: steps.into_iter().map(StepView::from).collect(),
            shards: shards.into_iter().map(view).collect(),
        }
    }
}

/// Read a run
#[utoipa::path(get, path = "/runs/{id}", operation_id = "getRun", params(("id" = i64, Path)), responses((status = 200, description = "The run", body = RunWithSteps)))]
pub async fn get(Extension(session): Caller, Path(id): Path<RunId>) -> Answer<Json<RunWithSteps>> {
    Ok(Json(session.run(id).await?.into()))
}

macro_rules! action {
    ($name:ident, $action:expr, $path:literal, $summary:literal, $answer:literal) => {
        #[utoipa::path(post, path = $path, summary = $summary, params(("id" = i64, Path)), responses((status = 200, description = $answer, body = RunView)))]
        pub async fn $name(Extension(session): Caller, Path(id): Path<RunId>) -> Answer<Json<RunView>> {
            Ok(Json(session.act($action, id, Trigger::Api).await?.run.into()))
        }
    };
}

action!(
    cancel,
    Action::Cancel,
    "/runs/{id}/cancel",
    "Cancel a run",
    "The run, which stays `running` until its processes are gone"
);
action!(park, Action::Park, "/runs/{id}/park", "Hold a scheduled or queued run", "The run");
action!(unpark, Action::Unpark, "/runs/{id}/unpark", "Let a parked run go on", "The run");

/// Cancel a run and free its slot at once, although its work may still be alive
#[utoipa::path(post, path = "/runs/{id}/cancel-and-continue", params(("id" = i64, Path)), responses((status = 200, description = "The run", body = RunView)))]
pub async fn cancel_and_continue(Extension(session): Caller, Path(id): Path<RunId>) -> Answer<Json<RunView>> {
    Ok(Json(session.cancel_and_continue(id).await?.run.into()))
}

#[derive(Serialize, ToSchema)]
pub struct Cancelled {
    cancelled: usize,
}

/// Cancel all of a job's queued, parked and running runs
#[utoipa::path(post, path = "/jobs/{name}/cancel", params(("name" = String, Path)), responses((status = 200, description = "How many", body = Cancelled)))]
pub async fn cancel_all(Extension(session): Caller, Path(name): Path<String>) -> Answer<Json<Cancelled>> {
    Ok(Json(Cancelled {
        cancelled: session.cancel_all(model::areas::Jobs::job_named(&session, &name).await?.id).await?,
    }))
}

/// Dismiss the failure of a debug run
#[utoipa::path(post, path = "/runs/{id}/dismiss", params(("id" = i64, Path)), responses((status = 200, description = "The run", body = RunView)))]
pub async fn dismiss(Extension(session): Caller, Path(id): Path<RunId>) -> Answer<Json<RunView>> {
    Ok(Json(session.dismiss(id).await?.into()))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
pub struct Other {
    /// Default: the job's last good run.
    with: Option<RunId>,
}

/// Compare a run with another
#[utoipa::path(get, path = "/runs/{id}/compare", params(("id" = RunId, Path), Other), responses((status = 200, description = "What differs", body = Comparison)))]
pub async fn compare(
    Extension(session): Caller,
    Path(id): Path<RunId>,
    Query(other): Query<Other>,
) -> Answer<Json<Comparison>> {
    Ok(Json(session.compare(id, other.with).await?))
}
