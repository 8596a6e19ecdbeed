use axum::body::Bytes;
use axum::extract::Path;
use axum::{Extension, Json};
use model::Timestamp;
use model::bulk::Backlog;
use model::hold::HoldKind;
use model::run::Trigger;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::jobs::JobView;
use super::{Answer, Caller};

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewHold {
    pub reason: Option<String>,
    /// When it ends by itself. Default: never.
    pub until: Option<Timestamp>,
}

macro_rules! hold {
    ($kind:expr, $begin:ident $begin_path:literal $begin_summary:literal $(, $end:ident $end_path:literal $end_summary:literal)?) => {
        #[utoipa::path(post, path = $begin_path, summary = $begin_summary, params(("name" = String, Path)), request_body = Option<NewHold>, responses((status = 200, description = "The job", body = JobView)))]
        pub async fn $begin(Extension(session): Caller, Path(name): Path<String>, body: Bytes) -> Answer<Json<JobView>> {
            let NewHold { reason, until } = super::optional(&body)?;
            Ok(Json(JobView::new(&session.hold(&name, $kind, reason, until).await?, session.now())))
        }

        $(#[utoipa::path(post, path = $end_path, summary = $end_summary, params(("name" = String, Path)), responses((status = 200, description = "The job", body = JobView)))]
        pub async fn $end(Extension(session): Caller, Path(name): Path<String>) -> Answer<Json<JobView>> {
            Ok(Json(JobView::new(&session.release(&name, $kind, Trigger::Api).await?, session.now())))
        })?
    };
}

hold!(HoldKind::Pause, pause "/jobs/{name}/pause" "Make no new runs of a job", resume "/jobs/{name}/resume" "Resume a paused job");
hold!(HoldKind::Park, park_job "/jobs/{name}/park" "Park each run of a job as it falls due");
hold!(HoldKind::PauseWriting, pause_writing "/jobs/{name}/pause-writing" "Hold a job's runs before their writes", resume_writing "/jobs/{name}/resume-writing" "Let held writes go through, in order");

/// Give up the window whose run was cancelled, and go on with the next
#[utoipa::path(post, path = "/jobs/{name}/skip-window", params(("name" = String, Path)), responses((status = 200, description = "The job", body = JobView)))]
pub async fn skip_window(Extension(session): Caller, Path(name): Path<String>) -> Answer<Json<JobView>> {
    Ok(Json(JobView::new(&session.skip_window(&name).await?, session.now())))
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Unparking {
    /// Which of its parked runs go on. Default: `all`.
    pub backlog: Option<Backlog>,
}

/// Unpark a job
#[utoipa::path(post, path = "/jobs/{name}/unpark", params(("name" = String, Path)), request_body = Option<Unparking>, responses((status = 200, description = "The job", body = JobView)))]
pub async fn unpark_job(Extension(session): Caller, Path(name): Path<String>, body: Bytes) -> Answer<Json<JobView>> {
    let Unparking { backlog } = super::optional(&body)?;
    Ok(Json(JobView::new(&session.unpark_job(&name, backlog.unwrap_or(Backlog::All)).await?, session.now())))
}
