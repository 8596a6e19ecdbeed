//! Where sources post their events. The answers are those of OpenLineage's HTTP API.

use axum::body::Bytes;
use axum::{Extension, Json};
use model::Error;
use serde::Serialize;
use sources::{Intake, Kind, Way};
use tower_http::decompression::RequestDecompressionLayer;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{Answer, Caller};
use crate::web::App;

type Sender = Extension<(&'static Kind, &'static Intake)>;

pub fn router() -> OpenApiRouter<App> {
    let mut router = OpenApiRouter::new();
    for kind in sources::KINDS {
        let Way::Posts(intake) = &kind.way else { continue };
        let mut own = OpenApiRouter::new().routes(routes!(post)).routes(routes!(batch));
        for operation in own.get_openapi_mut().paths.paths.values_mut().filter_map(|path| path.post.as_mut()) {
            operation.operation_id = operation.operation_id.take().map(|id| id.replace("SOURCE", &name_of(intake)));
            operation.summary = operation.summary.take().map(|text| text.replace("SOURCE", kind.guide.title));
        }
        router = router.nest(intake.path, own.layer(Extension((kind, intake))));
    }
    router.layer(RequestDecompressionLayer::new())
}

/// `Lineage` for `/lineage`.
fn name_of(Intake { path, .. }: &Intake) -> String {
    path[1..2].to_uppercase() + &path[2..]
}

#[derive(Serialize, ToSchema)]
struct BatchReceipt {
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

/// Take one SOURCE event
///
/// The body may be gzipped. The answer comes once the run is on disk.
#[utoipa::path(post, path = "/", operation_id = "postSOURCE", request_body = Object, responses((status = 200, description = "It was stored, or describes no run")))]
async fn post(Extension(session): Caller, Extension((kind, intake)): Sender, body: Bytes) -> Answer<()> {
    let event = runner::sized_work(body.len(), move || super::text(&body).and_then(intake.read).transpose()).await;
    session.report(kind, event.into_iter().collect()).await?.pop().transpose()?;
    Ok(())
}

/// Take up to 10,000 SOURCE events, of which a bad one fails alone
#[utoipa::path(post, path = "/batch", operation_id = "postSOURCEBatch", request_body = Vec<Object>, responses((status = 200, description = "Which were stored", body = BatchReceipt)))]
async fn batch(
    Extension(session): Caller,
    Extension((kind, intake)): Sender,
    body: Bytes,
) -> Answer<Json<BatchReceipt>> {
    let events = runner::sized_work(body.len(), move || {
        let events = super::reports::members(super::text(&body)?)?;
        Ok::<Vec<_>, Error>(events.into_iter().map(|event| (intake.read)(event.get()).transpose()).collect())
    });
    let events = match events.await {
        Ok(events) => events,
        Err(error) => {
            return Err(session.report(kind, vec![Err(error.clone())]).await.err().unwrap_or(error).into());
        }
    };
    let received = events.len();
    let (indices, of_runs): (Vec<usize>, Vec<_>) =
        events.into_iter().enumerate().filter_map(|(index, event)| Some((index, event?))).unzip();
    let results = indices.into_iter().zip(session.report(kind, of_runs).await?);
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
