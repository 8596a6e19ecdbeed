//! Errors as RFC 9457 problem documents.

use axum::Json;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use model::Error;

#[derive(Debug, serde::Serialize, utoipa::ToSchema)]
pub struct Problem {
    pub title: &'static str,
    pub status: u16,
    /// What went wrong, and what to do about it.
    pub detail: String,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self { title: status.canonical_reason().unwrap_or("Error"), status: status.as_u16(), detail: detail.into() }
    }

    pub fn code(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Invalid(_) | Error::InQuery { .. } => StatusCode::BAD_REQUEST,
            Error::Unauthenticated => StatusCode::UNAUTHORIZED,
            Error::NotFound(_) => StatusCode::NOT_FOUND,
            Error::Conflict(_) => StatusCode::CONFLICT,
            Error::Forbidden(_) => StatusCode::FORBIDDEN,
            Error::TooMany => StatusCode::TOO_MANY_REQUESTS,
            Error::Busy | Error::Storage(_) | Error::DiskFull | Error::Unavailable(_) => {
                StatusCode::SERVICE_UNAVAILABLE
            }
        };
        Self::new(status, error.to_string())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let extra = match self.code() {
            StatusCode::UNAUTHORIZED => Some([(WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::SERVICE_UNAVAILABLE => Some([(RETRY_AFTER, "1")]),
            _ => None,
        };
        (self.code(), [(CONTENT_TYPE, "application/problem+json")], extra, Json(self)).into_response()
    }
}

/// Gives the refusals of axum and of the guards the same form as our own.
pub(super) async fn document_plain_errors(response: Response) -> Response {
    let is_plain = response.headers().get(CONTENT_TYPE).is_none_or(|kind| kind.as_bytes().starts_with(b"text/plain"));
    if response.status().as_u16() < 400
        || !is_plain
        || response.headers().contains_key(leptos::server_fn::error::SERVER_FN_ERROR_HEADER)
    {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let text = axum::body::to_bytes(body, 4096).await.unwrap_or_default();
    let detail = match head.status {
        StatusCode::PAYLOAD_TOO_LARGE => {
            format!("A request to the API may be at most {} MiB.", crate::api::BODY_BYTES >> 20)
        }
        StatusCode::METHOD_NOT_ALLOWED => "This address takes other methods; the Allow header lists them.".into(),
        StatusCode::FORBIDDEN if text.is_empty() => "Requests from other sites are refused.".into(),
        _ => String::from_utf8_lossy(&text).into_owned(),
    };
    head.headers.remove(CONTENT_LENGTH);
    head.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
    let problem = Problem::new(head.status, detail);
    Response::from_parts(head, problem.into_response().into_body())
}
