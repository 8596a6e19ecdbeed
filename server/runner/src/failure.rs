use model::Outcome;
use model::execution::Execution;
use model::snapshot::MAX_OUTPUT_BYTES;

/// Why a step or run failed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Failure {
    pub outcome: Outcome,
    /// In Runboard's words.
    pub message: String,
    /// In the step's own words, which say more.
    pub cause: Option<String>,
    /// How long the other side asked to be left alone.
    pub retry_after_ms: i64,
    pub output_too_large: bool,
}

impl Failure {
    pub fn new(outcome: Outcome, message: impl Into<String>) -> Self {
        Self { outcome, message: message.into(), cause: None, retry_after_ms: 0, output_too_large: false }
    }

    pub fn input(message: impl Into<String>) -> Self {
        Self::new(Outcome::Input, message)
    }

    pub fn too_large() -> Self {
        let message = format!(
            "The output is over the limit of {} MiB. Write the data to a file and output its path.",
            MAX_OUTPUT_BYTES >> 20
        );
        Self { output_too_large: true, ..Self::new(Outcome::Output, message) }
    }

    pub fn text(&self) -> &str {
        self.cause.as_deref().unwrap_or(&self.message)
    }

    /// The same input would only fail in the same way.
    pub fn may_pass(&self) -> bool {
        self.outcome != Outcome::Input
    }

    pub fn end(&self, execution: &mut Execution) {
        execution.end(self.outcome, crate::now(), (self.outcome != Outcome::Cancelled).then(|| self.text().to_owned()));
    }
}
