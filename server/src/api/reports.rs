use axum::body::Bytes;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use model::report::Report;
use model::watched::WatchedUpdate;
use model::{Error, RunId};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::runs::RunView;
use super::{Answer, Caller};
use crate::web::Problem;

const MAX_REPORTS: usize = 10_000;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Receipt {
    pub accepted: usize,
    /// For each report its run's id, or null if it was rejected.
    pub ids: Vec<Option<RunId>>,
    pub rejected: Vec<Rejection>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Rejection {
    /// From 0.
    pub index: usize,
    pub detail: String,
}

/// The run for one report, or a receipt for an array.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Stored {
    One(Box<RunView>),
    Many(Receipt),
}

/// The members of a JSON array, each as it was written.
pub(super) fn members(json: &str) -> Result<Vec<&RawValue>, Error> {
    let members: Vec<&RawValue> = serde_json::from_str(json).map_err(|error| Error::Invalid(error.to_string()))?;
    if members.len() > MAX_REPORTS { Err(Error::invalid("Send at most 10,000 in one request.")) } else { Ok(members) }
}

/// Whether it is an array, and what it holds.
fn read(body: &[u8]) -> (bool, Vec<Result<WatchedUpdate, Error>>) {
    let check = |json: &str| super::parse::<Report>(json)?.check();
    match super::text(body).map(|json| (json, json.trim_start().starts_with('[').then(|| members(json)))) {
        Ok((json, None)) => (false, vec![check(json)]),
        Ok((_, Some(Ok(reports)))) => (true, reports.into_iter().map(|report| check(report.get())).collect()),
        Ok((_, Some(Err(error)))) | Err(error) => (false, vec![Err(error)]),
    }
}

/// Report runs that another program executes
///
/// The body is one report, or an array of up to 10,000. The answer comes once they are on disk: for one report its
/// run, and for an array a receipt. In an array a bad report fails alone.
#[utoipa::path(
    post, path = "/reports", operation_id = "postReports", request_body = Report,
    responses(
        (status = 200, description = "All were stored", body = Stored),
        (status = 207, description = "Some were rejected, and the rest stored", body = Receipt),
    ),
)]
pub async fn post(Extension(session): Caller, body: Bytes) -> Answer<Response> {
    let (is_array, checked) = runner::sized_work(body.len(), move || read(&body)).await;
    let mut results = session.report(&::sources::reports::KIND, checked).await?;
    if !is_array {
        return Ok(Json(Stored::One(Box::new(results.remove(0)?.into()))).into_response());
    }
    let mut receipt = Receipt { accepted: 0, ids: Vec::with_capacity(results.len()), rejected: Vec::new() };
    for (index, result) in results.into_iter().enumerate() {
        receipt.ids.push(result.as_ref().ok().map(|named| named.run.id));
        match result {
            Ok(_) => receipt.accepted += 1,
            Err(error) => receipt.rejected.push(Rejection { index, detail: error.to_string() }),
        }
    }
    Ok(match (receipt.accepted, receipt.rejected.first()) {
        (_, None) => Json(Stored::Many(receipt)).into_response(),
        (1.., Some(_)) => (StatusCode::MULTI_STATUS, Json(receipt)).into_response(),
        (0, Some(first)) => {
            let problem =
                Problem::from(Error::Invalid(format!("Every report was rejected. The first: {}", first.detail)));
            (problem.code(), [(CONTENT_TYPE, "application/problem+json")], Json(AllRejected { problem, receipt }))
                .into_response()
        }
    })
}

#[derive(Serialize)]
struct AllRejected {
    #[serde(flatten)]
    problem: Problem,
    #[serde(flatten)]
    receipt: Receipt,
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
pub struct Reported {
    external_id: String,
}

#[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
pub struct Cancellation {
    pub cancelled: bool,
}

/// Ask whether someone has cancelled a run that you reported
#[utoipa::path(get, path = "/reports/{id}", params(("id" = model::RunId, Path), Reported), responses((status = 200, description = "Whether to stop", body = Cancellation)))]
pub async fn cancellation(
    Extension(session): Caller,
    Path(id): Path<model::RunId>,
    Query(run): Query<Reported>,
) -> Answer<Json<Cancellation>> {
    Ok(Json(Cancellation { cancelled: session.is_cancelled(id, &run.external_id).await? }))
}
