//! The calls that make runs.

use axum::body::Bytes;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use axum::{Extension, Json};
use engine::{Request, Restart};
use model::history::NamedRun;
use model::run::{Trigger, Window};
use model::snapshot::Json as Raw;
use model::{Error, RunId, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::runs::RunView;
use super::{Answer, Caller};

type Accepted = Answer<(StatusCode, Json<RunView>)>;

pub fn accepted(run: NamedRun) -> Accepted {
    Ok((StatusCode::ACCEPTED, Json(run.into())))
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRun {
    /// Any JSON. Steps read it from the file `$RUNBOARD_INPUT`.
    #[schema(value_type = Option<Value>)]
    pub input: Option<Raw>,
    /// When to run. Default: now.
    pub at: Option<Timestamp>,
    /// A repeat with the same key answers with the first one's run. It may also be the header `Idempotency-Key`.
    pub idempotency_key: Option<String>,
}

/// Run a job
#[utoipa::path(post, path = "/jobs/{name}/runs", operation_id = "triggerJob", params(("name" = String, Path)), request_body = Option<NewRun>, responses((status = 202, description = "The run, which is on disk", body = RunView)))]
pub async fn trigger(
    Extension(session): Caller,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Bytes,
) -> Accepted {
    let NewRun { input, at, idempotency_key } = super::optional(&body)?;
    let key = idempotency_key.or(super::header(&headers, "idempotency-key"));
    accepted(session.trigger(&name, Request { input, at, key, ..Trigger::Api.into() }).await?)
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Range {
    pub from: Timestamp,
    pub to: Timestamp,
}

/// Run again, one after another, each past window that overlaps a range
#[utoipa::path(post, path = "/jobs/{name}/backfill", params(("name" = String, Path)), request_body = Range, responses((status = 202, description = "The first window's run", body = RunView)))]
pub async fn backfill(Extension(session): Caller, Path(name): Path<String>, body: Bytes) -> Accepted {
    let Range { from, to } = super::parse(super::text(&body)?)?;
    accepted(session.backfill(&name, Window { start: from, end: to }, Trigger::Api).await?)
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Again {
    /// Reuse the steps that finished, with their outputs.
    pub from_failed_step: bool,
    /// In place of the run's own.
    #[schema(value_type = Option<Value>)]
    pub input: Option<Raw>,
}

/// Run again, with the same window
#[utoipa::path(post, path = "/runs/{id}/restart", params(("id" = i64, Path)), request_body = Option<Again>, responses((status = 202, description = "The new run; or the original, if another system makes the new one and has yet to report it", body = RunView)))]
pub async fn restart(Extension(session): Caller, Path(id): Path<RunId>, body: Bytes) -> Accepted {
    let how = match super::optional(&body)? {
        Again { from_failed_step: false, input: None } => Restart::Whole,
        Again { from_failed_step: true, input: None } => Restart::FromFailedStep,
        Again { from_failed_step: false, input } => Restart::WithInput(input),
        _ => {
            return Err(Error::invalid(
                "With another input, the earlier steps' outputs do not hold. Restart the whole run.",
            )
            .into());
        }
    };
    accepted(session.restart(id, how, Trigger::Api).await?)
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DebugInput {
    /// In place of the step's recorded input, and of the same form.
    #[schema(value_type = Option<Object>)]
    pub input: Option<Raw>,
}

/// Execute one step again, as a debug run
#[utoipa::path(post, path = "/runs/{id}/steps/{name}/debug", params(("id" = i64, Path), ("name" = String, Path)), request_body = Option<DebugInput>, responses((status = 202, description = "The debug run", body = RunView)))]
pub async fn debug(Extension(session): Caller, Path((id, step)): Path<(RunId, String)>, body: Bytes) -> Accepted {
    let DebugInput { input } = super::optional(&body)?;
    accepted(session.debug(id, &step, input, Trigger::Api).await?)
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Webhook {
    /// Whoever has it can run the job.
    pub url: String,
}

/// Read a job's webhook address
#[utoipa::path(get, path = "/jobs/{name}/webhook", params(("name" = String, Path)), responses((status = 200, description = "The address", body = Webhook)))]
pub async fn webhook(
    Extension(session): Caller,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> Answer<Json<Webhook>> {
    Ok(Json(Webhook {
        url: app::links::webhook(&crate::web::origin(&headers), &session.webhook_secret(&name, false).await?),
    }))
}

/// Give a job a new webhook address, and end the old one
#[utoipa::path(post, path = "/jobs/{name}/webhook", params(("name" = String, Path)), responses((status = 200, description = "The new address", body = Webhook)))]
pub async fn renew_webhook(session: Caller, Path(name): Path<String>, headers: HeaderMap) -> Answer<Json<Webhook>> {
    session.webhook_secret(&name, true).await?;
    webhook(session, Path(name), headers).await
}
