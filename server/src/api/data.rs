//! A run's data, as the JSON text that was stored.

use axum::Extension;
use axum::extract::Path;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use model::areas::{History, Snapshots};
use model::{Error, RunId};

use super::{Answer, Caller};

fn json(text: impl Into<String>) -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/json")], text.into())
}

/// Read a run's input
#[utoipa::path(get, path = "/runs/{id}/input", params(("id" = i64, Path)), responses((status = 200, description = "The input, or null", body = Value)))]
pub async fn input(Extension(session): Caller, Path(id): Path<RunId>) -> Answer<impl IntoResponse> {
    session.run(id).await?;
    Ok(json(session.stored_json(id, None).await?.map_or("null".into(), |input| input.get().to_owned())))
}

/// Read a step's output
#[utoipa::path(get, path = "/runs/{id}/steps/{name}/output", params(("id" = i64, Path), ("name" = String, Path)), responses((status = 200, description = "The output", body = Value)))]
pub async fn output(Extension(session): Caller, Path((id, name)): Path<(RunId, String)>) -> Answer<impl IntoResponse> {
    let step = session.run(id).await?.steps.into_iter().find(|step| step.name == name && step.has_snapshot());
    let none = || Error::NotFound(format!("Run {id} has no stored output of such a step."));
    let output = session.stored_json(step.ok_or_else(none)?.reused_from.unwrap_or(id), Some(&name)).await?;
    Ok(json(output.ok_or_else(none)?.get().to_owned()))
}

/// Read a run's input, and its outputs up to a step
#[utoipa::path(get, path = "/runs/{id}/steps/{name}/snapshot", params(("id" = i64, Path), ("name" = String, Path)), responses((status = 200, description = "`{\"input\": ..., \"steps\": {NAME: output}}`", body = Object)))]
pub async fn snapshot(
    Extension(session): Caller,
    Path((id, step)): Path<(RunId, String)>,
) -> Answer<impl IntoResponse> {
    Ok(json(session.snapshot(id, &step).await?))
}

/// Read what a step was given, as a debug run would get it
#[utoipa::path(get, path = "/runs/{id}/steps/{name}/input", params(("id" = i64, Path), ("name" = String, Path)), responses((status = 200, description = "`input`, `steps`, and in a loop `item` and `index`", body = Object)))]
pub async fn recorded_input(
    Extension(session): Caller,
    Path((id, step)): Path<(RunId, String)>,
) -> Answer<impl IntoResponse> {
    Ok(json(session.recorded_input(id, &step).await?.get().to_owned()))
}
