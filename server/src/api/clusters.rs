use axum::extract::Path;
use axum::{Extension, Json};
use model::areas::Monitor;
use model::cluster::{Cluster, ClusterAction};

use super::{Answer, Caller, Page};

/// List clusters, with their agents
#[utoipa::path(get, path = "/clusters", operation_id = "listClusters", responses((status = 200, description = "Every cluster", body = Page<Cluster>)))]
pub async fn list(Extension(session): Caller) -> Answer<Json<Page<Cluster>>> {
    Ok(Json(Page { items: session.clusters().await?, next: None }))
}

/// Start, stop or drain a cluster
#[utoipa::path(post, path = "/clusters/{name}/{action}", operation_id = "actOnCluster", params(("name" = String, Path), ("action" = ClusterAction, Path)), responses((status = 200, description = "The cluster", body = Cluster)))]
pub async fn act(
    Extension(session): Caller,
    Path((name, action)): Path<(String, ClusterAction)>,
) -> Answer<Json<Cluster>> {
    Ok(Json(session.act_on_cluster(&name, action).await?))
}
