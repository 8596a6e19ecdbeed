//! Webhooks. The secret in the address is the only credential, and the request's content is the run's input.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::{Path, Request, State};
use axum::http::header::ALLOW;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use model::Error;
use model::run::Trigger;
use model::snapshot::{self, MAX_INPUT_BYTES, json_or_text};
use serde_json::{Value, json};

use super::{App, Problem};
use crate::api::header;

/// Where senders put an id that stays the same when they deliver again.
const DELIVERY_HEADERS: [&str; 3] = ["idempotency-key", "webhook-id", "x-github-delivery"];

pub(super) async fn receive(
    State(app): State<App>,
    Path(secret): Path<String>,
    request: Request,
) -> Result<Response, Problem> {
    let (hook, (head, body)) = (app.engine.webhook(&secret).await?, request.into_parts());
    let allowed = &hook.settings.methods;
    let Some(method) = allowed.iter().copied().find(|method| method.as_str() == head.method) else {
        let allowed = allowed.iter().map(|method| method.as_str()).collect::<Vec<_>>().join(", ");
        return Ok((StatusCode::METHOD_NOT_ALLOWED, [(ALLOW, allowed)]).into_response());
    };
    let too_large = |_| {
        Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("A webhook's body may be at most {} MiB.", MAX_INPUT_BYTES >> 20),
        )
    };
    let (body, query) =
        (axum::body::to_bytes(body, MAX_INPUT_BYTES).await.map_err(too_large)?, head.uri.query().unwrap_or_default());
    // Whatever becomes the input is what must be signed.
    let content = if body.is_empty() { query.as_bytes() } else { &body };
    if !hook.is_signed(header(&head.headers, &hook.settings.signature_header).as_deref(), content)? {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            format!("{} does not hold this request's signature.", hook.settings.signature_header),
        ));
    }
    let input = input_of(content, body.is_empty() || is_form(&head.headers))?;
    let key = DELIVERY_HEADERS.iter().find_map(|name| header(&head.headers, name));
    let request = engine::Request { method: Some(method), input, key, ..Trigger::Webhook.into() };
    let run = app.engine.local_session("").trigger(&hook.job, request).await?.run;
    // A sender learns nothing of how an earlier delivery's run went.
    Ok((StatusCode::ACCEPTED, Json(json!({ "id": run.id }))).into_response())
}

fn is_form(headers: &HeaderMap) -> bool {
    header(headers, "content-type")
        .is_some_and(|kind| kind.to_lowercase().starts_with("application/x-www-form-urlencoded"))
}

fn input_of(content: &[u8], is_form: bool) -> Result<Option<snapshot::Json>, Error> {
    let text = std::str::from_utf8(content).map_err(|_| Error::invalid("The body is not UTF-8."))?;
    // `curl -d` calls JSON a form too.
    if text.is_empty() || !is_form || text.trim_start().starts_with(['{', '[']) {
        return Ok((!text.is_empty()).then(|| json_or_text(text)));
    }
    let mut fields: BTreeMap<_, Vec<Value>> = BTreeMap::new();
    form_urlencoded::parse(content).for_each(|(name, value)| fields.entry(name).or_default().push(value.into()));
    let single_or_list = |mut values: Vec<Value>| if values.len() == 1 { values.remove(0) } else { values.into() };
    let fields: Value = fields.into_iter().map(|(name, values)| (name, single_or_list(values))).collect();
    Ok(Some(json_or_text(&fields.to_string())))
}
