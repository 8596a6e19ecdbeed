use axum::body::Bytes;
use axum::extract::Path;
use axum::{Extension, Json};
use model::Timestamp;
use model::queue::QueueLoad;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Answer, Caller, Page};

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Queue)]
pub struct QueueView {
    pub name: String,
    pub limit: i64,
    pub paused_by: Option<String>,
    pub running: i64,
    pub queued: i64,
    pub oldest_queued_at: Option<Timestamp>,
}

impl From<QueueLoad> for QueueView {
    fn from(QueueLoad { queue, running, queued, oldest_queued }: QueueLoad) -> Self {
        Self {
            name: queue.name,
            limit: queue.limit,
            paused_by: queue.paused_by,
            running,
            queued,
            oldest_queued_at: oldest_queued,
        }
    }
}

/// List queues
#[utoipa::path(get, path = "/queues", operation_id = "listQueues", responses((status = 200, description = "Every queue", body = Page<QueueView>)))]
pub async fn list(Extension(session): Caller) -> Answer<Json<Page<QueueView>>> {
    Ok(Json(Page { items: session.queues().await?.into_iter().map(QueueView::from).collect(), next: None }))
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct QueueSettings {
    /// How many of its runs execute at once. With 1, they go strictly in order.
    pub limit: Option<i64>,
    /// A paused queue starts no run.
    pub paused: Option<bool>,
}

/// Set a queue's limit, or pause or resume it
#[utoipa::path(patch, path = "/queues/{name}", operation_id = "configureQueue", params(("name" = String, Path)), request_body = QueueSettings, responses((status = 200, description = "The queue", body = QueueView)))]
pub async fn configure(Extension(session): Caller, Path(name): Path<String>, body: Bytes) -> Answer<Json<QueueView>> {
    let QueueSettings { limit, paused } = super::optional(&body)?;
    session.configure_queue(&name, limit, paused).await?;
    let load = session.queues().await?.into_iter().find(|load| load.queue.name == name.trim());
    Ok(Json(load.expect("it was just stored").into()))
}
