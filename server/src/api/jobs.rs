use axum::body::Bytes;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::{Extension, Json};
use model::apply::{JobChange, JobSet};
use model::areas::Jobs;
use model::definition::Endpoint;
use model::hold::Hold;
use model::job::{Job, JobStatus};
use model::{Error, JobId, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Answer, Caller, Page};

const MAX_PAGE_JOBS: usize = 10_000;
const PAGE_VERSIONS: usize = 20;

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Job)]
pub struct JobView {
    pub id: JobId,
    pub name: String,
    /// Another program runs it, and reports to Runboard.
    pub watched: bool,
    /// Where its runs come from: `own`, or a source such as `report` or `celery`.
    pub origin: String,
    /// Within its origin: an OpenLineage namespace, a Celery connection or a Matillion project.
    pub namespace: String,
    /// Its job file was removed.
    pub retired: bool,
    pub status: JobStatus,
    /// Who has paused or parked it, why, and until when.
    pub holds: Vec<Hold>,
    /// The age of the oldest work that is due and not done.
    pub backlog_ms: i64,
    /// For a job with windows, the start of the oldest that is not done.
    pub windows_done_to: Option<Timestamp>,
    pub next_run_at: Option<Timestamp>,
    pub created_at: Timestamp,
    pub version: Option<i64>,
    pub description: Option<String>,
    /// What starts its runs, in words.
    pub schedule: Option<String>,
    pub queue: Option<String>,
    /// For a watched job that has none, the host that last reported it.
    pub cluster: Option<String>,
    pub source: Option<Endpoint>,
    pub target: Option<Endpoint>,
}

impl JobView {
    pub fn new(job: &Job, now: Timestamp) -> Self {
        let own = job.own.as_ref();
        Self {
            id: job.id,
            watched: own.is_none(),
            origin: job.source.word.into(),
            retired: own.is_some_and(|own| own.retired),
            status: job.status(),
            backlog_ms: job.backlog_ms(now),
            windows_done_to: job.progress.map(|progress| progress.done_to),
            next_run_at: job.next_run_at(),
            created_at: job.created_at,
            version: own.map(|own| own.version),
            description: own.and_then(|own| own.description.clone()),
            schedule: job.starts(),
            queue: own.map(|own| own.queue.clone()),
            cluster: job.place().map(str::to_owned),
            source: job.reads.clone(),
            target: job.writes.clone(),
            namespace: job.namespace.clone(),
            holds: job.holds.clone(),
            name: job.name.clone(),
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
    let (all, now) = (session.jobs().await?, session.now());
    let mut jobs = Vec::from_iter(all.iter().filter(|job| Some(job.id) > query.cursor));
    jobs.sort_by_cached_key(|job| job.id);
    let items = Vec::from_iter(jobs.iter().take(limit).map(|job| JobView::new(job, now)));
    Ok(Json(Page { next: jobs.get(limit).and(items.last()).map(|last| last.id.to_string()), items }))
}

/// Read a job
///
/// Here and below, a name that an own and a watched job share means the own one.
#[utoipa::path(get, path = "/jobs/{name}", operation_id = "getJob", params(("name" = String, Path)), responses((status = 200, description = "The job", body = JobView)))]
pub async fn get(Extension(session): Caller, Path(name): Path<String>) -> Answer<Json<JobView>> {
    Ok(Json(JobView::new(&session.job_named(&name).await?, session.now())))
}

/// Delete a job and all of its history
#[utoipa::path(delete, path = "/jobs/{name}", operation_id = "deleteJob", params(("name" = String, Path)), responses((status = 202, description = "The job, which is removed in the background", body = JobView)))]
pub async fn delete(Extension(session): Caller, Path(name): Path<String>) -> Answer<(StatusCode, Json<JobView>)> {
    let job = session.delete_job(session.job_named(&name).await?.id).await?;
    Ok((StatusCode::ACCEPTED, Json(JobView::new(&job, session.now()))))
}

#[derive(Serialize, ToSchema)]
pub struct Version {
    version: i64,
    since: Timestamp,
    /// The job file.
    text: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct VersionsQuery {
    /// The newest version to list.
    cursor: Option<i64>,
}

/// List the versions of a job's definition, newest first
#[utoipa::path(get, path = "/jobs/{name}/versions", operation_id = "listVersions", params(("name" = String, Path), VersionsQuery), responses((status = 200, description = "A page of versions", body = Page<Version>)))]
pub async fn versions(
    Extension(session): Caller,
    Path(name): Path<String>,
    Query(query): Query<VersionsQuery>,
) -> Answer<Json<Page<Version>>> {
    let versions =
        session.versions(session.job_named(&name).await?.id, query.cursor.unwrap_or(i64::MAX), PAGE_VERSIONS).await?;
    let next = versions.last().filter(|last| last.number > 1).map(|last| (last.number - 1).to_string());
    let items = versions.into_iter().map(|version| Version {
        version: version.number,
        since: version.since,
        text: version.text,
    });
    Ok(Json(Page { items: items.collect(), next }))
}

/// Define a set of jobs, or preview that
#[utoipa::path(post, path = "/apply", request_body = JobSet, responses((status = 200, description = "What changes", body = Page<JobChange>)))]
pub async fn apply(Extension(session): Caller, body: Bytes) -> Answer<Json<Page<JobChange>>> {
    Ok(Json(Page { items: session.apply(super::parse(super::text(&body)?)?).await?, next: None }))
}
