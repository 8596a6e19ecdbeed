//! Runs and the answers to queries, as files.

use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use engine::Session;
use model::Error;
use model::access::AuditFilter;
use model::areas::{Administration, History};
use model::filter::RunFilter;
use model::history::{Effort, MAX_PAGE_RUNS, RunPage};
use model::query::Answer;
use serde::Serialize;
use serde_json::Value;

use super::runs::RunView;

/// Tells Excel that a file is UTF-8.
const MARK: &str = "\u{feff}";

const COLUMNS: [&str; 24] = [
    "id",
    "job",
    "status",
    "outcome",
    "trigger",
    "triggered_by",
    "scheduled_at",
    "started_at",
    "finished_at",
    "wait_ms",
    "exec_ms",
    "items",
    "rejected",
    "bytes",
    "window_start",
    "window_end",
    "queue",
    "cluster",
    "agent",
    "external_id",
    "parent_id",
    "restart_of",
    "version",
    "error",
];

/// `format` is `csv` or `json`. The runs are read a page at a time, so their number costs no memory.
pub async fn runs(session: Session, filter: RunFilter, format: &str) -> Result<Response, Error> {
    let page = move |cursor| {
        let (session, filter) = (session.clone(), filter.clone());
        async move {
            let RunPage { runs, next, .. } = session.runs(&filter, cursor, MAX_PAGE_RUNS, Effort::Usual).await?;
            Ok((runs.into_iter().map(RunView::from).collect(), next))
        }
    };
    paged("runs", &COLUMNS, format, page).await
}

pub async fn audit(session: Session, filter: AuditFilter, format: &str) -> Result<Response, Error> {
    let page = move |before| {
        let (session, filter) = (session.clone(), AuditFilter { before, ..filter.clone() });
        async move {
            session
                .audit(&filter, MAX_PAGE_RUNS)
                .await
                .map(|page| (page.items, page.next.and_then(|next| next.parse().ok())))
        }
    };
    paged("audit", &["id", "at", "who", "action", "subject", "detail"], format, page).await
}

/// `page` gives some rows, and where to go on.
async fn paged<
    Row: Serialize + Send + 'static,
    Cursor: Send + 'static,
    Page: Future<Output = Result<(Vec<Row>, Option<Cursor>), Error>> + Send,
>(
    name: &str,
    columns: &'static [&str],
    format: &str,
    page: impl Fn(Option<Cursor>) -> Page + Send + 'static,
) -> Result<Response, Error> {
    let is_csv = is_csv(format)?;
    // The first page is read before the answer begins, so that a bad filter is an error and not a broken file.
    let first = page(None).await?;
    let chunks = futures_util::stream::try_unfold(
        (page, Some(first), true, 0),
        move |(page, loaded, is_first, written)| async move {
            let Some((rows, next)) = loaded else { return Ok::<_, Error>(None) };
            let chunk =
                if is_csv { csv(&rows, columns, is_first) } else { json(&rows, written, [is_first, next.is_none()]) };
            let loaded = match next {
                Some(next) => Some(page(Some(next)).await?),
                None => None,
            };
            Ok(Some((chunk, (page, loaded, false, written + rows.len()))))
        },
    );
    Ok(file(name, is_csv, Body::from_stream(chunks)))
}

/// A query's answer. A file that silently lacked rows would be worse than none.
pub fn answer(answer: &Answer, format: &str) -> Result<Response, Error> {
    let is_csv = is_csv(format)?;
    if answer.truncated {
        return Err(Error::invalid(
            "The answer has more rows than can be exported. Narrow the query, or give it a LIMIT.",
        ));
    }
    let bytes = if is_csv {
        [MARK.into(), answer_csv(answer)].concat()
    } else {
        serde_json::to_vec(answer).expect("it is plain data")
    };
    Ok(file("query", is_csv, bytes.into()))
}

pub fn answer_csv(Answer { columns, rows, .. }: &Answer) -> Vec<u8> {
    let names = columns.iter().map(|name| cell(&name.as_str().into())).collect();
    records([names].into_iter().chain(rows.iter().map(|row| row.iter().map(cell).collect::<Vec<_>>())), "")
}

fn is_csv(format: &str) -> Result<bool, Error> {
    match format.to_lowercase().as_str() {
        "csv" => Ok(true),
        "json" => Ok(false),
        _ => Err(Error::invalid("format: use csv or json")),
    }
}

fn file(name: &str, is_csv: bool, body: Body) -> Response {
    let (extension, kind) = if is_csv { ("csv", "text/csv; charset=utf-8") } else { ("json", "application/json") };
    let name = format!("attachment; filename=\"{name}.{extension}\"");
    ([(CONTENT_TYPE, kind.to_owned()), (CONTENT_DISPOSITION, name)], body).into_response()
}

fn json(rows: &[impl Serialize], written: usize, [is_first, is_last]: [bool; 2]) -> Vec<u8> {
    let mut bytes = Vec::from(if is_first { "[" } else { "" });
    for (number, row) in (written..).zip(rows) {
        bytes.extend(if number == 0 { &b"\n"[..] } else { b",\n" });
        serde_json::to_writer(&mut bytes, row).expect("a row is plain data");
    }
    bytes.extend(if is_last { &b"\n]\n"[..] } else { b"" });
    bytes
}

fn csv(rows: &[impl Serialize], columns: &[&str], is_first: bool) -> Vec<u8> {
    let cells = |row| {
        let row = serde_json::to_value(row).expect("a row is plain data");
        Vec::from_iter(columns.iter().map(|column| cell(&row[column])))
    };
    let heading = is_first.then(|| Vec::from_iter(columns.iter().map(|column| (*column).to_owned())));
    records(heading.into_iter().chain(rows.iter().map(cells)), if is_first { MARK } else { "" })
}

fn records(records: impl Iterator<Item = impl IntoIterator<Item = String>>, start: &str) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::from(start));
    for record in records {
        writer.write_record(record).expect("writing to memory cannot fail");
    }
    writer.into_inner().expect("writing to memory cannot fail")
}

/// Text that a spreadsheet would take for a formula gets an apostrophe in front.
fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text)
            if text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(['=', '+', '-', '@']) =>
        {
            format!("'{text}")
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_become_text_and_numbers_stay_numbers() {
        for text in ["=1+1", "+1+1", "-1+1", "@SUM(1)", "\t=1", " =1"] {
            assert_eq!(cell(&text.into()), format!("'{text}"));
        }
        assert_eq!([cell(&(-5).into()), cell(&"a=1".into())], ["-5", "a=1"]);
    }
}
