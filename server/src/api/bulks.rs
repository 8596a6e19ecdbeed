use axum::body::Bytes;
use axum::extract::{Path, RawQuery};
use axum::{Extension, Json};
use model::areas::Bulks;
use model::bulk::{Bulk, Order, Pick, Preview};
use model::filter::RunFilter;
use model::{Error, RunId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::history::RunsQuery;
use super::{Answer, Caller, Page, parse, text};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewBulk {
    #[serde(flatten)]
    pub order: Order,
    /// In place of a filter.
    pub ids: Option<Vec<RunId>>,
}

fn read(query: RawQuery, body: &[u8]) -> Result<(Order, Pick), Error> {
    // A script's unset variable would otherwise widen the filter.
    let pairs = form_urlencoded::parse(query.0.as_deref().unwrap_or_default().as_bytes());
    if let Some((key, _)) = pairs.into_iter().find(|(_, value)| value.trim().is_empty()) {
        return Err(Error::Invalid(format!(
            "{}: a filter of a bulk action must have a value.",
            model::text::shorten(&key, 40)
        )));
    }
    let (NewBulk { order, ids }, filter) = (parse(text(body)?)?, RunsQuery::parse(query)?.filter);
    match (ids, filter == RunFilter::default()) {
        (Some(ids), true) => Ok((order, Pick::Runs(ids))),
        (None, false) => Ok((order, Pick::Matching(filter))),
        _ => Err(Error::invalid(
            "Name the runs either by a filter in the address, such as status=failed, or as ids in the body.",
        )),
    }
}

/// Say what a bulk action would do
#[utoipa::path(post, path = "/bulk/preview", operation_id = "previewBulk", params(RunsQuery), request_body = NewBulk, responses((status = 200, description = "Nothing was changed", body = Preview)))]
pub async fn preview(Extension(session): Caller, query: RawQuery, body: Bytes) -> Answer<Json<Preview>> {
    let (order, pick) = read(query, &body)?;
    Ok(Json(session.preview(order.action, &pick).await?))
}

/// Restart, cancel, park or unpark many runs
#[utoipa::path(post, path = "/bulk", operation_id = "beginBulk", params(RunsQuery), request_body = NewBulk, responses((status = 200, description = "It goes on in the background", body = Bulk)))]
pub async fn begin(Extension(session): Caller, query: RawQuery, body: Bytes) -> Answer<Json<Bulk>> {
    let (order, pick) = read(query, &body)?;
    Ok(Json(session.begin_bulk(order, &pick).await?))
}

/// List the latest 100 bulk actions, newest first
#[utoipa::path(get, path = "/bulk", operation_id = "listBulks", responses((status = 200, description = "The bulk actions", body = Page<Bulk>)))]
pub async fn list(Extension(session): Caller) -> Answer<Json<Page<Bulk>>> {
    Ok(Json(Page { items: session.bulks(None, 100).await?, next: None }))
}

/// Get a bulk action
#[utoipa::path(get, path = "/bulk/{id}", operation_id = "getBulk", params(("id" = i64, Path)), responses((status = 200, description = "How far it has come", body = Bulk)))]
pub async fn get(Extension(session): Caller, Path(id): Path<i64>) -> Answer<Json<Bulk>> {
    Ok(Json(session.bulk(id).await?))
}

/// Abort a bulk action. What it has restarted goes on
#[utoipa::path(post, path = "/bulk/{id}/abort", operation_id = "abortBulk", params(("id" = i64, Path)), responses((status = 200, description = "The bulk action", body = Bulk)))]
pub async fn abort(Extension(session): Caller, Path(id): Path<i64>) -> Answer<Json<Bulk>> {
    Ok(Json(session.abort_bulk(id).await?))
}

/// Go on with a bulk action that has stopped itself
#[utoipa::path(post, path = "/bulk/{id}/continue", operation_id = "continueBulk", params(("id" = i64, Path)), responses((status = 200, description = "The bulk action", body = Bulk)))]
pub async fn go_on(Extension(session): Caller, Path(id): Path<i64>) -> Answer<Json<Bulk>> {
    Ok(Json(session.continue_bulk(id).await?))
}
