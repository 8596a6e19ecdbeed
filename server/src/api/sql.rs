use axum::body::Bytes;
use axum::{Extension, Json};
use model::areas::Queries;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Answer, Caller};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Query {
    /// One SELECT over task_executions, runs and jobs.
    pub query: String,
}

/// Run a query. Closing the connection cancels it
#[utoipa::path(post, path = "/sql", operation_id = "query", request_body = Query, responses((status = 200, description = "Its columns and rows", body = model::query::Answer)))]
pub async fn post(Extension(session): Caller, body: Bytes) -> Answer<Json<model::query::Answer>> {
    let Query { query } = super::parse(super::text(&body)?)?;
    Ok(Json(session.query(&query).await?))
}
