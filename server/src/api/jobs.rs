use axum::body::Bytes;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::{Extension, Json};
use model::areas::Jobs;
use model::definition::Endpoint;
use model::job::{Job, JobStatus};
use model::run::Trigger;
use model::{Error, JobId, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::runs::RunView;
use super::{Answer, Caller, Page};

const MAX_PAGE_JOBS: usize = 10_000;

#[derive(Serialize, ToSchema)]
#[schema(as = Job)]
pub struct JobView {
    id: JobId,
    name: String,
    /// Another program runs it, and reports to Runboard.
    watched: bool,
    /// Its job file was removed.
    retired: bool,
    status: JobStatus,
    /// The age of the oldest work that is due and not done.
    backlog_ms: i64,
    next_run_at: Option<Timestamp>,
    created_at: Timestamp,
    description: Option<String>,
    /// In words.
    schedule: Option<String>,
    queue: Option<String>,
    /// For a watched job, the host that last reported it.
    cluster: Option<String>,
    source: Option<Endpoint>,
    target: Option<Endpoint>,
}

impl JobView {
    fn new(job: Job, now: Timestamp) -> Self {
        let own = job.own.as_ref();
        Self {
            id: job.id,
            watched: own.is_none(),
            retired: own.is_some_and(|own| own.retired),
            status: job.summary.status(),
            backlog_ms: job.summary.backlog_ms(now),
            next_run_at: job.summary.waiting.scheduled,
            created_at: job.created_at,
            description: own.and_then(|own| own.description.clone()),
            schedule: own.and_then(|own| own.schedule_words.clone()),
            queue: own.map(|own| own.queue.clone()),
            cluster: job.place().map(str::to_owned),
            source: own.and_then(|own| own.reads.clone()),
            target: own.and_then(|own| own.writes.clone()),
            name: job.name,
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct JobsQuery {
    /// From 1 to 10,000. Default: 1,000.
    limit: Option<usize>,
    #[param(value_type = Option<String>)]
    cursor: Option<JobId>,
}

/// List jobs, oldest first
#[utoipa::path(get, path = "/jobs", operation_id = "listJobs", params(JobsQuery), responses((status = 200, description = "A page of jobs", body = Page<JobView>)))]
pub async fn list(Extension(session): Caller, Query(query): Query<JobsQuery>) -> Answer<Json<Page<JobView>>> {
    let limit = Some(query.limit.unwrap_or(1000)).filter(|limit| (1..=MAX_PAGE_JOBS).contains(limit));
    let limit = limit.ok_or_else(|| Error::Invalid(format!("limit must be between 1 and {MAX_PAGE_JOBS}.")))?;
    let mut jobs = session.jobs().await?.into_iter().filter(|job| Some(job.id) > query.cursor);
    let items: Vec<_> = jobs.by_ref().take(limit).map(|job| JobView::new(job, session.now())).collect();
    Ok(Json(Page { next: jobs.next().and(items.last()).map(|last| last.id.to_string()), items }))
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRun {
    /// Any JSON. Steps read it from the file `$RUNBOARD_INPUT`.
    #[schema(value_type = Option<Value>)]
    input: Option<model::snapshot::Json>,
    /// When to run. Default: now.
    at: Option<Timestamp>,
}

/// Run a job
#[utoipa::path(
    post, path = "/jobs/{name}/runs", operation_id = "triggerJob", params(("name" = String, Path)), request_body = Option<NewRun>,
    responses((status = 202, description = "The new run, which is on disk", body = RunView)),
)]
pub async fn trigger(
    Extension(session): Caller,
    Path(name): Path<String>,
    body: Bytes,
) -> Answer<(StatusCode, Json<RunView>)> {
    let body = super::text(&body)?.trim();
    let NewRun { input, at } = if body.is_empty() { NewRun::default() } else { super::parse(body)? };
    Ok((StatusCode::ACCEPTED, Json(session.trigger(&name, Trigger::Api, input, at).await?.into())))
}
