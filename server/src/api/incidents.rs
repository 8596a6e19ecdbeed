use axum::body::Bytes;
use axum::extract::{Path, Query};
use axum::{Extension, Json};
use engine::Session;
use model::areas::Incidents;
use model::bulk::Backlog;
use model::history::MAX_PAGE_RUNS;
use model::incident::{Incident, IncidentAction, IncidentDetail, IncidentStatus, Note, Struck};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Answer, Caller, Page};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct Listing {
    /// `open` or `resolved`. Default: both.
    #[param(value_type = Option<String>)]
    status: Option<IncidentStatus>,
    cursor: Option<i64>,
    /// Up to 500. Default: 50.
    limit: Option<usize>,
}

/// List incidents, newest first
#[utoipa::path(get, path = "/incidents", operation_id = "listIncidents", params(Listing), responses((status = 200, description = "A page of incidents", body = Page<Incident>)))]
pub async fn list(
    Extension(session): Caller,
    Query(Listing { status, cursor, limit }): Query<Listing>,
) -> Answer<Json<Page<Incident>>> {
    let limit = limit.unwrap_or(50).clamp(1, MAX_PAGE_RUNS);
    let mut items = session.incidents(status, cursor, limit + 1).await?;
    let next = (items.len() > limit).then(|| items[limit - 1].id.to_string());
    items.truncate(limit);
    Ok(Json(Page { items, next }))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct StruckJob {
    pub job: String,
    #[serde(flatten)]
    pub struck: Struck,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct IncidentView {
    #[serde(flatten)]
    pub incident: Incident,
    /// The first 200.
    pub jobs: Vec<StruckJob>,
    /// What its runs have in common.
    pub shared: std::collections::BTreeMap<String, String>,
    pub notes: Vec<Note>,
}

async fn view(session: &Session, id: i64) -> Answer<Json<IncidentView>> {
    let IncidentDetail { incident, jobs, shared, notes, .. } = session.incident(id).await?;
    let jobs = jobs.into_iter().map(|(job, struck)| StruckJob { job: job.name, struck }).collect();
    let shared = shared.into_iter().map(|(label, value)| (label.to_lowercase().replace(' ', "_"), value)).collect();
    Ok(Json(IncidentView { incident, jobs, shared, notes }))
}

/// Get an incident
#[utoipa::path(get, path = "/incidents/{id}", operation_id = "getIncident", params(("id" = i64, Path)), responses((status = 200, description = "The incident", body = IncidentView)))]
pub async fn get(Extension(session): Caller, Path(id): Path<i64>) -> Answer<Json<IncidentView>> {
    view(&session, id).await
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Remark {
    pub note: Option<String>,
    /// For unpark. Default: `all`.
    pub backlog: Option<Backlog>,
}

/// Acknowledge or resolve an incident, add a note, or park or unpark its jobs
#[utoipa::path(post, path = "/incidents/{id}/{action}", operation_id = "actOnIncident", params(("id" = i64, Path), ("action" = IncidentAction, Path)), request_body = Option<Remark>, responses((status = 200, description = "The incident", body = IncidentView)))]
pub async fn act(
    Extension(session): Caller,
    Path((id, action)): Path<(i64, IncidentAction)>,
    body: Bytes,
) -> Answer<Json<IncidentView>> {
    let Remark { note, backlog } = super::optional(&body)?;
    session.act_on_incident(id, action, &note.unwrap_or_default(), backlog.unwrap_or(Backlog::All)).await?;
    view(&session, id).await
}
