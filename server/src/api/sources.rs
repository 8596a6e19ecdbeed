//! How the sources are doing, and what can be set on a watched job.

use axum::body::Bytes;
use axum::extract::Path;
use axum::http::HeaderMap;
use axum::{Extension, Json};
use model::areas::Sources;
use model::traffic::SourceStatus;
use model::watch::WatchForm;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Answer, Caller, Page};

/// List the sources, each with its state, last event and last error
#[utoipa::path(get, path = "/sources", operation_id = "listSources", responses((status = 200, description = "All of them", body = Page<SourceStatus>)))]
pub async fn list(Extension(session): Caller) -> Answer<Json<Page<SourceStatus>>> {
    Ok(Json(Page { items: session.sources().await?, next: None }))
}

/// Read a watched job's expected schedule and webhooks
#[utoipa::path(get, path = "/jobs/{name}/watch", params(("name" = String, Path)), responses((status = 200, description = "What is set", body = WatchForm)))]
pub async fn watch(Extension(session): Caller, Path(name): Path<String>) -> Answer<Json<WatchForm>> {
    // Its webhooks may hold secrets.
    session.need(model::access::Permission::Admin)?;
    Ok(Json((&session.watched_job_named(&name).await?.watch).into()))
}

/// Replace a watched job's expected schedule and webhooks
#[utoipa::path(put, path = "/jobs/{name}/watch", params(("name" = String, Path)), request_body = WatchForm, responses((status = 200, description = "What is set", body = WatchForm)))]
pub async fn set_watch(Extension(session): Caller, Path(name): Path<String>, body: Bytes) -> Answer<Json<WatchForm>> {
    let job = session.watch(session.watched_job_named(&name).await?.id, &super::optional(&body)?).await?;
    Ok(Json((&job.watch).into()))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CheckView {
    pub url: String,
}

fn address(headers: &HeaderMap, secret: &str) -> Json<CheckView> {
    Json(CheckView { url: app::links::ping(&crate::web::origin(headers), secret) })
}

/// Read the address to which a check's slug is added
#[utoipa::path(get, path = "/ping-key", responses((status = 200, description = "The address", body = CheckView)))]
pub async fn ping_key(Extension(session): Caller, headers: HeaderMap) -> Answer<Json<CheckView>> {
    Ok(address(&headers, &session.ping_key().await?))
}

/// Make a new ping key, and end the old
#[utoipa::path(post, path = "/ping-key", responses((status = 200, description = "The new address", body = CheckView)))]
pub async fn renew_ping_key(Extension(session): Caller, headers: HeaderMap) -> Answer<Json<CheckView>> {
    Ok(address(&headers, &session.renew_ping_key().await?))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewCheck {
    pub name: String,
    /// One that is in use elsewhere, so that only the host of its address changes.
    #[serde(default)]
    pub uuid: String,
}

/// Add a job that reports by pings
#[utoipa::path(post, path = "/checks", request_body = NewCheck, responses((status = 200, description = "Its address", body = CheckView)))]
pub async fn add_check(Extension(session): Caller, headers: HeaderMap, body: Bytes) -> Answer<Json<CheckView>> {
    let NewCheck { name, uuid } = super::parse(super::text(&body)?)?;
    let job = session.add_check(&name, &uuid).await?;
    Ok(address(&headers, &session.ping_id(job.id).await?.unwrap_or_default()))
}
