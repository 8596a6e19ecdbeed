//! People, tokens and the audit log.

use std::collections::HashMap;

use axum::body::Bytes;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::response::Response;
use axum::{Extension, Json};
use engine::calendar::Zone;
use model::Error;
use model::access::{AuditFilter, AuditPage, Person, Rights, Token};
use model::areas::Administration;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Answer, Caller, Page, parse, text};

/// List the people who may sign in
#[utoipa::path(get, path = "/people", responses((status = 200, description = "Everyone", body = Page<Person>)))]
pub async fn people(Extension(session): Caller) -> Answer<Json<Page<Person>>> {
    Ok(Json(Page { items: session.people().await?, next: None }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PersonChange {
    rights: Option<Rights>,
    password: Option<String>,
}

/// Add someone, or change their rights or password
#[utoipa::path(put, path = "/people/{name}", params(("name" = String, Path)), request_body = PersonChange, responses((status = 200, description = "The person", body = Person)))]
pub async fn save_person(Extension(session): Caller, Path(name): Path<String>, body: Bytes) -> Answer<Json<Person>> {
    let PersonChange { rights, password } = parse(text(&body)?)?;
    Ok(Json(session.save_person(&name, rights, password.as_deref(), false).await?))
}

/// Remove someone, and end their sessions
#[utoipa::path(delete, path = "/people/{name}", params(("name" = String, Path)), responses((status = 204, description = "They are gone")))]
pub async fn remove_person(Extension(session): Caller, Path(name): Path<String>) -> Answer<StatusCode> {
    Ok(session.remove_person(&name).await.map(|()| StatusCode::NO_CONTENT)?)
}

/// List tokens, without their secrets
#[utoipa::path(get, path = "/tokens", responses((status = 200, description = "Every token", body = Page<Token>)))]
pub async fn tokens(Extension(session): Caller) -> Answer<Json<Page<Token>>> {
    Ok(Json(Page { items: session.tokens().await?, next: None }))
}

#[derive(Serialize, ToSchema)]
pub struct Secret {
    /// It is not shown again.
    token: String,
}

/// Make a token
#[utoipa::path(post, path = "/tokens", request_body = Token, responses((status = 200, description = "Its secret", body = Secret)))]
pub async fn create_token(Extension(session): Caller, body: Bytes) -> Answer<Json<Secret>> {
    Ok(Json(Secret { token: session.create_token(parse(text(&body)?)?).await? }))
}

/// Revoke a token
#[utoipa::path(delete, path = "/tokens/{name}", params(("name" = String, Path)), responses((status = 204, description = "It is gone")))]
pub async fn revoke_token(Extension(session): Caller, Path(name): Path<String>) -> Answer<StatusCode> {
    Ok(session.revoke_token(&name).await.map(|()| StatusCode::NO_CONTENT)?)
}

fn filter(query: &HashMap<String, String>) -> Result<AuditFilter, Error> {
    match query.keys().find(|key| *key != "format" && !AuditFilter::KEYS.contains(&key.as_str())) {
        Some(key) => Err(Error::Invalid(format!("{}: there is no such filter", model::text::shorten(key, 40)))),
        None => AuditFilter::read(|key| query.get(key).cloned(), &Zone::UTC),
    }
}

/// List who did what, newest first
///
/// Filters: `who`, `action`, `text`, `from`, `to` and `cursor`.
#[utoipa::path(get, path = "/audit", responses((status = 200, description = "Up to 500 entries", body = AuditPage)))]
pub async fn audit(
    Extension(session): Caller,
    Query(query): Query<HashMap<String, String>>,
) -> Answer<Json<AuditPage>> {
    Ok(Json(session.audit(&filter(&query)?, 500).await?))
}

/// Download the audit log
///
/// It takes the same filters, and `format`: `csv` or `json`.
#[utoipa::path(get, path = "/audit/export", responses((status = 200, description = "CSV, or a JSON array", body = String, content_type = "text/csv")))]
pub async fn export_audit(
    Extension(session): Caller,
    Query(query): Query<HashMap<String, String>>,
) -> Answer<Response> {
    Ok(super::export::audit(session, filter(&query)?, query.get("format").map_or("csv", String::as_str)).await?)
}
