//! OpenLineage's HTTP API.

use axum::body::Bytes;
use axum::{Extension, Json};
use model::Error;
use model::source::SourceKind;
use serde::Serialize;
use sources::openlineage;
use utoipa::ToSchema;

use super::{Answer, Caller};

#[derive(Serialize, ToSchema)]
pub struct BatchReceipt {
    /// `success` or `partial_success`.
    status: &'static str,
    summary: Summary,
    failed_events: Vec<FailedEvent>,
}

#[derive(Serialize, ToSchema)]
struct Summary {
    received: usize,
    successful: usize,
    failed: usize,
}

#[derive(Serialize, ToSchema)]
struct FailedEvent {
    index: usize,
    reason: String,
    retriable: bool,
}

/// Take an OpenLineage event
///
/// The body may be gzipped. The answer comes once the run is on disk.
#[utoipa::path(post, path = "/lineage", operation_id = "postLineage", request_body = Object, responses((status = 200, description = "It was stored, or describes no run")))]
pub async fn post(Extension(session): Caller, body: Bytes) -> Answer<()> {
    let event =
        runner::sized_work(body.len(), move || super::text(&body).and_then(openlineage::read).transpose()).await;
    session.report(SourceKind::OpenLineage, event.into_iter().collect()).await?.pop().transpose()?;
    Ok(())
}

/// Take up to 10,000 OpenLineage events, of which a bad one fails alone
#[utoipa::path(post, path = "/lineage/batch", operation_id = "postLineageBatch", request_body = Vec<Object>, responses((status = 200, description = "Which were stored", body = BatchReceipt)))]
pub async fn batch(Extension(session): Caller, body: Bytes) -> Answer<Json<BatchReceipt>> {
    let events = runner::sized_work(body.len(), move || {
        let events = super::reports::members(super::text(&body)?)?;
        Ok::<Vec<_>, Error>(events.into_iter().map(|event| openlineage::read(event.get()).transpose()).collect())
    });
    let events = match events.await {
        Ok(events) => events,
        Err(error) => {
            return Err(session
                .report(SourceKind::OpenLineage, vec![Err(error.clone())])
                .await
                .err()
                .unwrap_or(error)
                .into());
        }
    };
    let received = events.len();
    let (indices, of_runs): (Vec<usize>, Vec<_>) =
        events.into_iter().enumerate().filter_map(|(index, event)| Some((index, event?))).unzip();
    let results = indices.into_iter().zip(session.report(SourceKind::OpenLineage, of_runs).await?);
    let failed_events: Vec<_> = results
        .filter_map(|(index, result)| Some(FailedEvent { index, reason: result.err()?.to_string(), retriable: false }))
        .collect();
    let (failed, status) = (failed_events.len(), if failed_events.is_empty() { "success" } else { "partial_success" });
    Ok(Json(BatchReceipt {
        status,
        summary: Summary { received, successful: received - failed, failed },
        failed_events,
    }))
}
