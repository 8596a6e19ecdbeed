//! The addresses and answers of Healthchecks' pinging API.

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use engine::Check;
use futures_util::StreamExt;
use model::Error;
use sources::pings::{BODY_BYTES, Ping, is_slug};

use super::{App, Problem};

/// Past this, the rest of a body is not even read.
const READ_BYTES: usize = 16 << 20;

#[derive(serde::Deserialize)]
pub(super) struct Options {
    rid: Option<String>,
    create: Option<String>,
}

fn read(path: &str, options: Options) -> Result<(Check, Ping), &'static str> {
    const BAD: &str = "invalid url format";
    let parts: Vec<&str> = path.trim_end_matches('/').split('/').collect();
    let (check, suffix) = match (parts[0].parse(), &parts[1..]) {
        (Ok(id), suffix) => (Check::Id(id), suffix),
        (_, [slug, suffix @ ..]) if is_slug(slug) => (
            Check::Slug {
                key: parts[0].to_owned(),
                slug: (*slug).to_owned(),
                create: options.create.as_deref() == Some("1"),
            },
            suffix,
        ),
        _ => return Err(BAD),
    };
    let rid = options
        .rid
        .filter(|rid| !rid.is_empty())
        .map(|rid| rid.parse().map_err(|_| "invalid uuid format"))
        .transpose()?;
    Ok((check, Ping { signal: suffix.join("/").parse().map_err(|()| BAD)?, rid, body: Vec::new() }))
}

pub(super) async fn receive(
    State(app): State<App>,
    Path(path): Path<String>,
    Query(options): Query<Options>,
    body: Body,
) -> Response {
    let (check, mut ping) = match read(&path, options) {
        Ok(read) => read,
        Err(why) => return (StatusCode::BAD_REQUEST, why).into_response(),
    };
    let (mut pieces, mut read) = (body.into_data_stream(), 0);
    while read < READ_BYTES
        && let Some(Ok(piece)) = pieces.next().await
    {
        ping.body.extend(piece.iter().take(BODY_BYTES - ping.body.len()));
        read += piece.len();
    }
    let headers = [("Ping-Body-Limit", BODY_BYTES.to_string()), ("Access-Control-Allow-Origin", "*".into())];
    match app.engine.ping(check, ping).await {
        Ok(false) => (headers, "OK").into_response(),
        Ok(true) => (StatusCode::CREATED, headers, "Created").into_response(),
        Err(Error::NotFound(why)) => (StatusCode::NOT_FOUND, why).into_response(),
        // Anyone may ask, so the database's own words stay in the log.
        Err(_) => Problem::from(Error::Unavailable("The ping could not be stored. Try again.".into())).into_response(),
    }
}
