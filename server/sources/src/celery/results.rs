//! What a Redis result backend holds of a task.

use model::execution::Execution;
use model::snapshot::Json;
use model::{Outcome, Timestamp};
use serde::Deserialize;

use super::events::failure;

/// Events cut a result near this length too.
const RESULT_BYTES: usize = 1024;

#[derive(Deserialize)]
pub(super) struct Stored {
    status: String,
    result: Option<Json>,
    pub traceback: Option<String>,
    date_done: Option<String>,
    // These come with `result_extended`.
    pub name: Option<String>,
    pub args: Option<Json>,
    pub kwargs: Option<Json>,
    pub queue: Option<String>,
}

impl Stored {
    /// With the result, if that is small.
    pub fn ending(&self, now: Timestamp) -> Option<(Execution, Option<String>)> {
        // Before 5.3 the time was in UTC, and did not say so.
        let at =
            self.date_done.as_ref().and_then(|at| at.parse().or_else(|_| format!("{at}Z").parse()).ok()).unwrap_or(now);
        let (result, mut execution) = (self.result.as_ref().map(|result| result.get()), Execution::default());
        match self.status.as_str() {
            "SUCCESS" => execution.end(Outcome::Success, at, None),
            "REVOKED" => execution.end(Outcome::Cancelled, at, None),
            "FAILURE" => {
                let exception: serde_json::Value = serde_json::from_str(result.unwrap_or_default()).unwrap_or_default();
                let arguments = exception["exc_message"].to_string();
                execution = failure(
                    &format!(
                        "{}({})",
                        exception["exc_type"].as_str().unwrap_or_default(),
                        arguments.trim_matches(['[', ']'])
                    ),
                    at,
                );
            }
            _ => return None,
        }
        Some((
            execution,
            result.filter(|result| self.status == "SUCCESS" && result.len() <= RESULT_BYTES).map(str::to_owned),
        ))
    }
}
