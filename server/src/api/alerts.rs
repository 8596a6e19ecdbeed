use axum::body::Bytes;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::{Extension, Json};
use model::Timestamp;
use model::alert::{Channel, Delivery, Silence};
use model::areas::Alerts;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Answer, Caller, Page, parse, text};

/// List alert channels, without their addresses and keys
#[utoipa::path(get, path = "/channels", responses((status = 200, description = "Every channel", body = Page<Channel>)))]
pub async fn channels(Extension(session): Caller) -> Answer<Json<Page<Channel>>> {
    Ok(Json(Page { items: session.channels().await?, next: None }))
}

/// Add or change a channel. A setting or a rule that is left out stays as it is
#[utoipa::path(put, path = "/channels/{name}", operation_id = "saveChannel", params(("name" = String, Path)), request_body = Channel, responses((status = 200, description = "The channel", body = Channel)))]
pub async fn save(Extension(session): Caller, Path(name): Path<String>, body: Bytes) -> Answer<Json<Channel>> {
    let mut channel = Channel { name, ..parse(text(&body)?)? };
    if parse::<serde_json::Value>(text(&body)?)?.get("rule").is_none() {
        let stored = session.channels().await?.into_iter().find(|stored| stored.name == channel.name);
        channel.rule = stored.map(|stored| stored.rule).unwrap_or_default();
    }
    Ok(Json(session.save_channel(channel, false).await?))
}

/// Remove a channel, with its log
#[utoipa::path(delete, path = "/channels/{name}", operation_id = "removeChannel", params(("name" = String, Path)), responses((status = 204, description = "It is gone")))]
pub async fn remove(Extension(session): Caller, Path(name): Path<String>) -> Answer<StatusCode> {
    Ok(session.delete_channel(&name).await.map(|()| StatusCode::NO_CONTENT)?)
}

/// Send a test message
#[utoipa::path(post, path = "/channels/{name}/test", operation_id = "testChannel", params(("name" = String, Path)), responses((status = 200, description = "What became of it", body = Delivery)))]
pub async fn test(Extension(session): Caller, Path(name): Path<String>) -> Answer<Json<Delivery>> {
    Ok(Json(session.test_channel(&name).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct Narrowing {
    channel: Option<String>,
    incident: Option<i64>,
}

/// List the latest 500 messages, newest first
#[utoipa::path(get, path = "/deliveries", params(Narrowing), responses((status = 200, description = "The delivery log", body = Page<Delivery>)))]
pub async fn deliveries(
    Extension(session): Caller,
    Query(Narrowing { channel, incident }): Query<Narrowing>,
) -> Answer<Json<Page<Delivery>>> {
    Ok(Json(Page { items: session.deliveries(channel.as_deref(), incident, 500).await?, next: None }))
}

/// List the silences that have not ended
#[utoipa::path(get, path = "/silences", responses((status = 200, description = "The silences", body = Page<Silence>)))]
pub async fn silences(Extension(session): Caller) -> Answer<Json<Page<Silence>>> {
    Ok(Json(Page { items: session.silences().await?, next: None }))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSilence {
    /// As in a channel's rule. Default: all jobs.
    #[serde(default)]
    pub jobs: String,
    #[serde(default)]
    pub reason: String,
    pub until: Timestamp,
}

/// Send no alerts for some jobs, for a while
#[utoipa::path(post, path = "/silences", request_body = NewSilence, responses((status = 200, description = "The silence", body = Silence)))]
pub async fn silence(Extension(session): Caller, body: Bytes) -> Answer<Json<Silence>> {
    let NewSilence { jobs, reason, until } = parse(text(&body)?)?;
    Ok(Json(session.silence(&jobs, &reason, until).await?))
}

/// End a silence
#[utoipa::path(delete, path = "/silences/{id}", params(("id" = i64, Path)), responses((status = 204, description = "It has ended")))]
pub async fn end_silence(Extension(session): Caller, Path(id): Path<i64>) -> Answer<StatusCode> {
    Ok(session.end_silence(id).await.map(|()| StatusCode::NO_CONTENT)?)
}
