//! Runs and the answers to queries, as files.

use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use engine::Session;
use model::Error;
use model::areas::History;
use model::filter::RunFilter;
use model::history::{Effort, MAX_PAGE_RUNS, RunPage};
use model::query::Answer;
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
    let is_csv = is_csv(format)?;
    // The first page is read before the answer begins, so that a bad filter is an error and not a broken file.
    let first = session.runs(&filter, None, MAX_PAGE_RUNS, Effort::Usual).await?;
    let chunks = futures_util::stream::try_unfold((Some(first), true, 0), move |(page, is_first, mut written)| {
        let (session, filter) = (session.clone(), filter.clone());
        async move {
            let Some(RunPage { runs, next, .. }) = page else { return Ok::<_, Error>(None) };
            let runs: Vec<RunView> = runs.into_iter().map(RunView::from).collect();
            let chunk = if is_csv { csv(&runs, is_first) } else { json(&runs, written, [is_first, next.is_none()]) };
            written += runs.len();
            let page = match next {
                Some(next) => Some(session.runs(&filter, Some(next), MAX_PAGE_RUNS, Effort::Usual).await?),
                None => None,
            };
            Ok(Some((chunk, (page, false, written))))
        }
    });
    Ok(file("runs", is_csv, Body::from_stream(chunks)))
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

fn json(runs: &[RunView], written: usize, [is_first, is_last]: [bool; 2]) -> Vec<u8> {
    let mut bytes = Vec::from(if is_first { "[" } else { "" });
    for (number, run) in (written..).zip(runs) {
        bytes.extend(if number == 0 { &b"\n"[..] } else { b",\n" });
        serde_json::to_writer(&mut bytes, run).expect("a run is plain data");
    }
    bytes.extend(if is_last { &b"\n]\n"[..] } else { b"" });
    bytes
}

fn csv(runs: &[RunView], is_first: bool) -> Vec<u8> {
    let row = |run: &RunView| {
        serde_json::to_value(run).map(|run| COLUMNS.map(|column| cell(&run[column]))).expect("a run is plain data")
    };
    records(
        is_first.then(|| COLUMNS.map(str::to_owned)).into_iter().chain(runs.iter().map(row)),
        if is_first { MARK } else { "" },
    )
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
