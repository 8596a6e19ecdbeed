//! Keeps large request bodies from filling the memory: only a few are read at once, and the rest wait their turn.

use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::Request;
use axum::http::header::CONTENT_ENCODING;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tokio::sync::Semaphore;

use super::Problem;

const LARGE_BYTES: u64 = 1 << 20;
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// A body that stalls for this long is given up.
pub(super) const LONGEST_STALL: Duration = Duration::from_secs(30);

static TURNS: Semaphore = Semaphore::const_new(4);

pub(super) async fn take_turns(request: Request, next: Next) -> Response {
    let may_be_large = request.body().size_hint().upper().is_none_or(|bytes| bytes > LARGE_BYTES)
        || request.headers().contains_key(CONTENT_ENCODING);
    // An upload goes straight to disk.
    if !may_be_large
        || [app::links::UPLOAD, "/api/v1/uploads/"].iter().any(|path| request.uri().path().starts_with(path))
    {
        return next.run(request).await;
    }
    match tokio::time::timeout(LONGEST_WAIT, TURNS.acquire()).await {
        Ok(_turn) => next.run(request).await,
        Err(_) => Problem::from(model::Error::Busy).into_response(),
    }
}
