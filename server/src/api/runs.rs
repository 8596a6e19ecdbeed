use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use model::action::Action;
use model::areas::History;
use model::history::{NamedRun, RunFilter, Tally};
use model::report::StepReport;
use model::run::Trigger;
use model::{Error, JobId, Outcome, RunId, Status, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Answer, Caller, Page};

#[derive(Serialize, ToSchema)]
#[schema(as = Run)]
pub struct RunView {
    id: RunId,
    job: String,
    job_id: JobId,
    status: Status,
    outcome: Option<Outcome>,
    trigger: Trigger,
    triggered_by: Option<String>,
    scheduled_at: Timestamp,
    started_at: Option<Timestamp>,
    finished_at: Option<Timestamp>,
    wait_ms: Option<i64>,
    exec_ms: Option<i64>,
    /// Null when none were reported, which is not zero.
    items: Option<i64>,
    rejected: Option<i64>,
    bytes: Option<i64>,
    error: Option<String>,
    external_id: Option<String>,
    parent_id: Option<RunId>,
    restart_of: Option<RunId>,
    /// The agent, or a watched run's host.
    agent: Option<String>,
    /// Set from the request on, while the run may still be stopping.
    cancelled_by: Option<String>,
    /// Made up by `runboard demo`.
    generated: bool,
}

impl From<NamedRun> for RunView {
    fn from(NamedRun { job, run }: NamedRun) -> Self {
        Self {
            id: run.id,
            job,
            job_id: run.job_id,
            status: run.state().status(),
            outcome: run.state().outcome(),
            trigger: run.trigger,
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
            agent: run.agent,
            cancelled_by: run.cancelled_by,
            generated: run.generated,
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct RunsQuery {
    /// A job's name.
    job: Option<String>,
    /// Tells apart an own and a watched job of one name.
    #[param(value_type = Option<i64>)]
    job_id: Option<JobId>,
    /// Statuses, separated by commas.
    status: Option<String>,
    /// Outcomes, separated by commas.
    outcome: Option<String>,
    /// Scheduled at or after this time (RFC 3339). Default: all time.
    from: Option<String>,
    /// Scheduled before this time.
    to: Option<String>,
    /// Include child runs.
    children: Option<bool>,
    /// For lists: from 1 to 500. Default: 50.
    limit: Option<usize>,
    /// For lists: the `next` of the page before.
    cursor: Option<String>,
}

impl RunsQuery {
    fn filter(&self) -> Result<RunFilter, Error> {
        // A `+` that was typed into a URL arrives as a space.
        let time = |text: &str| {
            text.parse().or_else(|error| {
                text.rsplit_once(' ').and_then(|(time, offset)| format!("{time}+{offset}").parse().ok()).ok_or(error)
            })
        };
        Ok(RunFilter {
            job: given(&self.job).map(str::to_owned),
            job_id: self.job_id,
            statuses: super::list(given(&self.status))?,
            outcomes: super::list(given(&self.outcome))?,
            from: given(&self.from).map(time).transpose()?,
            to: given(&self.to).map(time).transpose()?,
            children: self.children.unwrap_or(false),
        })
    }
}

pub(super) fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|value| !value.is_empty())
}

/// List runs, newest first
#[utoipa::path(get, path = "/runs", operation_id = "listRuns", params(RunsQuery), responses((status = 200, description = "A page of runs", body = Page<RunView>)))]
pub async fn list(Extension(session): Caller, Query(query): Query<RunsQuery>) -> Answer<Json<Page<RunView>>> {
    let page = session
        .runs(&query.filter()?, given(&query.cursor).map(str::parse).transpose()?, query.limit.unwrap_or(50))
        .await?;
    Ok(Json(Page {
        items: page.runs.into_iter().map(RunView::from).collect(),
        next: page.next.map(|next| next.to_string()),
    }))
}

#[derive(Serialize, ToSchema)]
pub struct Counts {
    scheduled: i64,
    queued: i64,
    parked: i64,
    running: i64,
    finished: i64,
    failed: i64,
}

impl From<&Tally> for Counts {
    fn from(tally: &Tally) -> Self {
        let statuses =
            [Status::Scheduled, Status::Queued, Status::Parked, Status::Running, Status::Finished, Status::Failed];
        let [scheduled, queued, parked, running, finished, failed] =
            statuses.map(|status| tally.count(|state| state.status() == status));
        Self { scheduled, queued, parked, running, finished, failed }
    }
}

/// Count runs by status
#[utoipa::path(get, path = "/runs/counts", operation_id = "countRuns", params(RunsQuery), responses((status = 200, description = "Exact counts", body = Counts)))]
pub async fn counts(Extension(session): Caller, Query(query): Query<RunsQuery>) -> Answer<Json<Counts>> {
    Ok(Json((&session.tally(&query.filter()?).await?).into()))
}

#[derive(Serialize, ToSchema)]
pub struct Bucket {
    start: Timestamp,
    end: Timestamp,
    #[serde(flatten)]
    counts: Counts,
}

/// Count runs by time and status
///
/// Up to about 100 equal buckets, oldest first. Without `to`, they end with the one that holds the present.
#[utoipa::path(get, path = "/runs/histogram", operation_id = "runHistogram", params(RunsQuery), responses((status = 200, description = "The buckets", body = [Bucket])))]
pub async fn histogram(Extension(session): Caller, Query(query): Query<RunsQuery>) -> Answer<Json<Vec<Bucket>>> {
    let model::history::Histogram { buckets, tallies } = session.histogram(&query.filter()?).await?;
    let bucket = |(index, tally): (usize, &Tally)| Bucket {
        start: buckets.start_of(index),
        end: buckets.start_of(index + 1),
        counts: tally.into(),
    };
    Ok(Json(tallies.iter().enumerate().map(bucket).collect()))
}

#[derive(Serialize, ToSchema)]
pub struct RunWithSteps {
    #[serde(flatten)]
    run: RunView,
    /// In order. A step that the run has not reached, or never did, is `scheduled`.
    steps: Vec<StepReport>,
}

/// Read a run
#[utoipa::path(get, path = "/runs/{id}", operation_id = "getRun", params(("id" = i64, Path)), responses((status = 200, description = "The run", body = RunWithSteps)))]
pub async fn get(Extension(session): Caller, Path(id): Path<RunId>) -> Answer<Json<RunWithSteps>> {
    let detail = session.run(id).await?;
    let steps = detail.steps.into_iter().map(StepReport::from).collect();
    Ok(Json(RunWithSteps { run: NamedRun { job: detail.job.name, run: detail.run }.into(), steps }))
}

macro_rules! action {
    ($name:ident, $action:expr, $path:literal, $status:literal, $summary:literal, $answer:literal) => {
        #[utoipa::path(post, path = $path, summary = $summary, params(("id" = i64, Path)), responses((status = $status, description = $answer, body = RunView)))]
        pub async fn $name(Extension(session): Caller, Path(id): Path<RunId>) -> Answer<(StatusCode, Json<RunView>)> {
            let status = StatusCode::from_u16($status).expect("a status of our own");
            Ok((status, Json(session.act($action, id, Trigger::Api).await?.run.into())))
        }
    };
}

action!(restart, Action::Restart, "/runs/{id}/restart", 202, "Run again, with the same input", "The new run");
action!(
    cancel,
    Action::Cancel,
    "/runs/{id}/cancel",
    200,
    "Cancel a run",
    "The run, which stays `running` until its processes are gone"
);
action!(park, Action::Park, "/runs/{id}/park", 200, "Hold a scheduled or queued run", "The run");
action!(unpark, Action::Unpark, "/runs/{id}/unpark", 200, "Let a parked run go on", "The run");

/// Read a run's input, and its outputs up to a step
#[utoipa::path(
    get, path = "/runs/{id}/steps/{name}/snapshot", operation_id = "getSnapshot", params(("id" = i64, Path), ("name" = String, Path)),
    responses((status = 200, description = "`{\"input\": ..., \"steps\": {NAME: output}}`", body = Object)),
)]
pub async fn snapshot(
    Extension(session): Caller,
    Path((id, step)): Path<(RunId, String)>,
) -> Answer<impl IntoResponse> {
    Ok(([(CONTENT_TYPE, "application/json")], session.snapshot(id, &step).await?))
}
