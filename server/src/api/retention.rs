use axum::body::Bytes;
use axum::extract::{Path, Query};
use axum::{Extension, Json};
use engine::Session;
use model::JobId;
use model::areas::{Administration, Jobs};
use model::retention::{Disk, Expired, Policies, Retention};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Answer, Caller, parse, text};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Storage {
    #[serde(flatten)]
    pub policies: Policies,
    pub disk: Disk,
}

/// Read how long things are kept, and the disk's use
#[utoipa::path(get, path = "/retention", operation_id = "getRetention", responses((status = 200, description = "What is set", body = Storage)))]
pub async fn get(Extension(session): Caller) -> Answer<Json<Storage>> {
    Ok(Json(Storage { policies: session.policies().await?, disk: session.disk().await? }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct Caution {
    /// Only count what would be removed.
    #[serde(default)]
    dry_run: bool,
}

/// Replace how long things are kept for all jobs
#[utoipa::path(put, path = "/retention", operation_id = "setRetention", params(Caution), request_body = Retention, responses((status = 200, description = "What is past its time, and is now removed in the background", body = Expired)))]
pub async fn set(Extension(session): Caller, Query(caution): Query<Caution>, body: Bytes) -> Answer<Json<Expired>> {
    replace(&session, None, caution, &body).await
}

/// Replace a job's own times
#[utoipa::path(put, path = "/jobs/{name}/retention", params(("name" = String, Path), Caution), request_body = Retention, responses((status = 200, description = "What is past its time, and is now removed in the background", body = Expired)))]
pub async fn set_for_job(
    Extension(session): Caller,
    Path(name): Path<String>,
    Query(caution): Query<Caution>,
    body: Bytes,
) -> Answer<Json<Expired>> {
    replace(&session, Some(session.job_named(&name).await?.id), caution, &body).await
}

async fn replace(
    session: &Session,
    job: Option<JobId>,
    Caution { dry_run }: Caution,
    body: &[u8],
) -> Answer<Json<Expired>> {
    let retention = parse(text(body)?)?;
    let expired = session.dry_run(job, retention).await?;
    if !dry_run {
        session.set_retention(job, retention).await?;
    }
    Ok(Json(expired))
}
