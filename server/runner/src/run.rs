//! One run: its steps in order, and its ending.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use model::agent::{Assignment, Dispatcher};
use model::execution::{Counts, Execution, MAX_COUNT};
use model::log::Level;
use model::snapshot::StepOutput;
use model::step::Step;
use model::{Outcome, State};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::journal::Journal;
use crate::keeper::Keepers;
use crate::{now, shell};

/// What all runs of an agent share.
pub(crate) struct Workplace {
    pub dispatcher: Arc<dyn Dispatcher>,
    pub keepers: Keepers,
    pub work_dir: PathBuf,
    pub shutdown: CancellationToken,
}

/// Why a step or run failed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Failure {
    pub outcome: Outcome,
    /// In Runboard's words.
    pub message: String,
    /// In the step's own words, which say more.
    pub cause: Option<String>,
}

impl Failure {
    pub fn new(outcome: Outcome, message: impl Into<String>) -> Self {
        Self { outcome, message: message.into(), cause: None }
    }

    fn end(self, execution: &mut Execution) {
        let error = (self.outcome != Outcome::Cancelled).then_some(self.cause.unwrap_or(self.message));
        execution.end(self.outcome, now(), error);
    }
}

pub(crate) struct RunContext {
    pub assignment: Assignment,
    pub workplace: Arc<Workplace>,
    pub journal: Journal,
    /// Holds the steps' input and output files.
    pub directory: PathBuf,
    stop: CancellationToken,
    began: Instant,
}

impl RunContext {
    /// Returns when a step that began at `step_began` must stop, and says why.
    pub async fn interruption(&self, step_began: Instant, step_timeout_ms: Option<i64>) -> Failure {
        let passed = async |began: Instant, limit: Option<i64>, whose: &str| {
            let Some(limit) = limit else { return std::future::pending().await };
            tokio::time::sleep_until(began + Duration::from_millis(limit as u64)).await;
            Failure::new(
                Outcome::Timeout,
                format!("The {whose}'s time limit of {} passed.", model::text::duration(limit)),
            )
        };
        tokio::select! {
            biased;
            () = self.stop.cancelled() => self.stopped(),
            failure = passed(self.began, self.assignment.definition.timeout_ms, "run") => failure,
            failure = passed(step_began, step_timeout_ms, "step") => failure,
        }
    }

    fn stopped(&self) -> Failure {
        if self.workplace.shutdown.is_cancelled() {
            Failure::new(Outcome::AgentKilled, "Runboard was shut down while this ran.")
        } else {
            Failure::new(Outcome::Cancelled, "Cancelled. All of the step's processes are gone.")
        }
    }
}

pub(crate) async fn execute(assignment: Assignment, workplace: Arc<Workplace>, stop: CancellationToken) {
    let attempt = assignment.attempt;
    let directory = workplace.work_dir.join(format!("{}-{}", attempt.run, attempt.number));
    let context =
        RunContext { assignment, workplace, journal: Journal::default(), directory, stop, began: Instant::now() };
    let steps = async { context.journal.close(run_steps(&context).await) };
    tokio::join!(steps, context.journal.deliver(&*context.workplace.dispatcher, attempt));
    remove_files(&context.directory);
}

pub(crate) fn remove_files(directory: &Path) {
    if let Err(error) = std::fs::remove_dir_all(directory)
        && directory.exists()
    {
        tracing::warn!("Could not remove {}: {error}", directory.display());
    }
}

async fn run_steps(context: &RunContext) -> Execution {
    let (mut run, mut outputs, mut outcome) = (Execution::default(), Vec::new(), Outcome::Success);
    for (position, definition) in context.assignment.definition.steps.iter().enumerate() {
        if context.stop.is_cancelled() {
            context.stopped().end(&mut run);
            return run;
        }
        let mut step = Step {
            name: definition.name.clone(),
            attempt: 1,
            position: position as i64,
            stage: definition.stage.clone(),
            execution: Execution::started(now()),
            ..Step::default()
        };
        context.journal.note_step(&step);
        match shell::execute(context, definition, &mut step, &outputs).await {
            Ok(output) => {
                let counts = &mut step.execution.counts;
                counts.items = counts.items.or(output.as_ref().and_then(|output| output.items));
                let empty = counts.items == Some(0);
                step.execution.end(if empty { Outcome::NoData } else { Outcome::Success }, now(), None);
                if let Some(output) = output {
                    step.output_bytes = Some(output.json.get().len() as i64);
                    let output = StepOutput { step: step.name.clone(), attempt: step.attempt, json: output.json };
                    context.journal.note_output(&output);
                    outputs.push(output);
                }
            }
            Err(failure) => {
                let level = if failure.outcome == Outcome::Cancelled { Level::Warn } else { Level::Error };
                context.journal.remark(&step.name, level, &failure.message);
                failure.end(&mut step.execution);
            }
        }
        context.journal.note_step(&step);
        run.counts = total(run.counts, step.execution.counts);
        if let State::Ended(ended) = step.execution.state {
            outcome = outcome.max(ended);
        }
        if step.execution.state.has_failed() {
            run.error = step.execution.error;
            break;
        }
    }
    let error = run.error.take();
    run.end(outcome, now(), error);
    run
}

/// Steps hand the same records on, so a run's items are those of the last step that counted any, not a sum.
fn total(run: Counts, step: Counts) -> Counts {
    Counts {
        items: step.items.or(run.items),
        rejected: [run.rejected, step.rejected].into_iter().flatten().reduce(|a, b| (a + b).min(MAX_COUNT)),
        bytes: run.bytes.max(step.bytes),
    }
}
