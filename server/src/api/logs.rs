use axum::body::Body;
use axum::extract::{Path, Query};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use model::areas::Logs;
use model::log::{Level, LogFilter, LogLine, LogWindow, Stream};
use model::{Error, RunId, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Answer, Caller};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct LogQuery {
    /// Only these levels, separated by commas.
    level: Option<String>,
    /// Only this step's lines.
    step: Option<String>,
    /// Only lines that hold this text, in any letter case.
    q: Option<String>,
    /// From 1 to 2,000. Default: 500. A page of long lines is shorter.
    limit: Option<usize>,
    /// Only lines after this one: a page's `next`, or its `read_to` to follow a run.
    cursor: Option<i64>,
    /// The last lines in place of the first.
    tail: Option<bool>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Line {
    /// From 1.
    pub number: i64,
    pub at: Timestamp,
    pub level: Level,
    pub stream: Stream,
    pub step: Option<String>,
    /// Without colour codes.
    pub text: String,
    /// The line is too long for one item, and goes on in the next.
    pub continues: bool,
    /// How much the size cap dropped just before this line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped_bytes: Option<i64>,
}

impl From<LogLine> for Line {
    fn from(line: LogLine) -> Self {
        let LogLine { number, at, level, stream, continues, cut, .. } = line;
        Self {
            number,
            at: Timestamp(at),
            level,
            stream,
            text: line.text(),
            step: line.step,
            continues,
            dropped_bytes: cut.map(|cut| cut.bytes),
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LinePage {
    pub items: Vec<Line>,
    /// Null when no more lines match for now.
    pub next: Option<String>,
    /// The last line that was looked at.
    pub read_to: i64,
    /// Lines that are still being written, such as a progress bar.
    pub unfinished: Vec<String>,
}

/// Read a page of a run's log
#[utoipa::path(get, path = "/runs/{id}/log", operation_id = "getLog", params(("id" = i64, Path), LogQuery), responses((status = 200, description = "Lines, oldest first", body = LinePage)))]
pub async fn page(
    Extension(session): Caller,
    Path(id): Path<RunId>,
    Query(query): Query<LogQuery>,
) -> Answer<Json<LinePage>> {
    let filter = LogFilter {
        levels: query
            .level
            .iter()
            .flat_map(|levels| levels.split_terminator(','))
            .map(str::parse)
            .collect::<Result<_, Error>>()?,
        step: query.step.filter(|step| !step.is_empty()),
        text: query.q,
    };
    let window = match (query.tail.unwrap_or(false), query.cursor) {
        (true, Some(_)) => return Err(Error::invalid("Use tail or cursor, not both.").into()),
        (true, None) => LogWindow::END,
        (false, cursor) => LogWindow::After(cursor.unwrap_or(0)),
    };
    let page = session.log(id, &filter, window, query.limit.unwrap_or(500)).await?;
    Ok(Json(LinePage {
        next: (page.more && window != LogWindow::END).then(|| page.read_to.to_string()),
        read_to: page.read_to,
        unfinished: page.unfinished.iter().map(LogLine::text).collect(),
        items: page.lines.into_iter().map(Line::from).collect(),
    }))
}

/// Download a run's log
#[utoipa::path(
    get, path = "/runs/{id}/log.txt", operation_id = "downloadLog", params(("id" = i64, Path)),
    responses((status = 200, description = "The bytes as they were printed", body = String, content_type = "text/plain")),
)]
pub async fn text(Extension(session): Caller, Path(id): Path<RunId>) -> Answer<impl IntoResponse> {
    Ok(([(CONTENT_TYPE, "text/plain; charset=utf-8")], Body::from_stream(session.log_text(id).await?)))
}
