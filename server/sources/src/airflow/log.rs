//! A task's log entries as lines.

use model::log::Level;
use model::report::LineReport;
use serde_json::Value;

/// `None` for the fold that only says where the log was found, which changes when a task ends.
pub(super) fn line(entry: &Value, is_in_preamble: &mut bool) -> Option<LineReport> {
    let event = entry["event"].as_str().or(entry.as_str())?;
    let at = entry["timestamp"].as_str().and_then(|time| time.parse().ok());
    if event == "::group::Log message source details" || *is_in_preamble {
        *is_in_preamble = event != "::endgroup::";
        return None;
    }
    let level = match entry["level"].as_str() {
        Some("critical" | "exception") => Some(Level::Error),
        Some("warning") => Some(Level::Warn),
        level => level.and_then(|level| level.parse().ok()),
    };
    let traces = entry["error_detail"].as_array().into_iter().flatten().rev().map(traceback);
    let text =
        [event.trim_start_matches("::group::").to_owned()].into_iter().chain(traces).collect::<Vec<_>>().join("\n");
    (event != "::endgroup::").then_some(LineReport::Full { text, at, level, step: None })
}

fn traceback(exception: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let frame = |frame: &Value| {
        format!("  File \"{}\", line {}, in {}\n", text(&frame["filename"]), frame["lineno"], text(&frame["name"]))
    };
    let frames: String = exception["frames"].as_array().into_iter().flatten().map(frame).collect();
    format!(
        "Traceback (most recent call last):\n{frames}{}: {}",
        text(&exception["exc_type"]),
        text(&exception["exc_value"])
    )
}
