//! Importing a file, in two steps: its preview, and then the import.

use axum::body::Body;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::{Extension, Json};
use futures_util::TryStreamExt;
use model::Error;
use model::areas::Sources;
use model::import::{Import, ImportFormat, ImportOptions};

use super::{Answer, Caller};

/// Upload a file for a preview
///
/// Nothing is stored yet. Read the import until its `stage` is `ready`.
#[utoipa::path(post, path = "/uploads/{format}", params(("format" = ImportFormat, Path), ImportOptions), request_body(content = String, content_type = "application/octet-stream"), responses((status = 202, description = "The import", body = Import)))]
pub async fn upload(
    Extension(session): Caller,
    Path(format): Path<ImportFormat>,
    Query(options): Query<ImportOptions>,
    body: Body,
) -> Answer<(StatusCode, Json<Import>)> {
    let file = body.into_data_stream().map_err(|_| Error::invalid("The upload broke off."));
    Ok((StatusCode::ACCEPTED, Json(session.upload(format, options, file).await?)))
}

/// Read an import's preview and progress
#[utoipa::path(get, path = "/imports/{id}", operation_id = "getImport", params(("id" = String, Path)), responses((status = 200, description = "The import", body = Import)))]
pub async fn get(Extension(session): Caller, Path(id): Path<String>) -> Answer<Json<Import>> {
    Ok(Json(session.import(&id)?))
}

/// Import a file whose preview is ready
#[utoipa::path(post, path = "/imports/{id}/begin", operation_id = "beginImport", params(("id" = String, Path)), responses((status = 202, description = "The import, which goes on in the background", body = Import)))]
pub async fn begin(Extension(session): Caller, Path(id): Path<String>) -> Answer<(StatusCode, Json<Import>)> {
    Ok((StatusCode::ACCEPTED, Json(session.begin_import(&id).await?)))
}
