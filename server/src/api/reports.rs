use axum::body::Bytes;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use model::report::{Report, WatchedUpdate};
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

enum Posted {
    One(Box<WatchedUpdate>),
    Many(Vec<Result<WatchedUpdate, Error>>),
}

fn read(body: &[u8]) -> Result<Posted, Error> {
    let (body, check) = (super::text(body)?, |json: &str| super::parse::<Report>(json)?.check());
    if !body.trim_start().starts_with('[') {
        return check(body).map(|update| Posted::One(update.into()));
    }
    let reports: Vec<&RawValue> = serde_json::from_str(body).map_err(|error| Error::Invalid(error.to_string()))?;
    if reports.len() > MAX_REPORTS {
        return Err(Error::invalid("Send at most 10,000 reports in one request."));
    }
    Ok(Posted::Many(reports.into_iter().map(|report| check(report.get())).collect()))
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
    let checked = match runner::sized_work(body.len(), move || read(&body)).await? {
        Posted::One(update) => {
            return Ok(
                Json(Stored::One(Box::new(session.report(vec![*update]).await?.remove(0)?.into()))).into_response()
            );
        }
        Posted::Many(checked) => checked,
    };
    let refusals: Vec<Option<Error>> = checked.iter().map(|update| update.as_ref().err().cloned()).collect();
    let mut stored = session.report(checked.into_iter().flatten().collect()).await?.into_iter();
    let mut receipt = Receipt { accepted: 0, ids: Vec::with_capacity(refusals.len()), rejected: Vec::new() };
    for (index, result) in
        refusals.into_iter().filter_map(|refusal| refusal.map(Err).or_else(|| stored.next())).enumerate()
    {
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
