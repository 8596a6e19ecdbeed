use serde::{Deserialize, Serialize};

use crate::definition::JobDefinition;
use crate::execution::{Execution, earliest};
use crate::run::Run;
use crate::{Outcome, State};

/// One attempt at a step. The same type is reported and stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub name: String,
    pub attempt: i64,
    /// Place in the run, from 0.
    pub position: i64,
    pub stage: Option<String>,
    pub execution: Execution,
    pub exit_code: Option<i64>,
    /// Thousandths done.
    pub progress: Option<i64>,
    /// Size of the step's output, if it wrote one.
    pub output_bytes: Option<i64>,
}

impl Step {
    pub fn merge(&mut self, other: &Self) {
        self.execution.merge(&other.execution);
        self.position = self.position.max(other.position);
        self.stage = self.stage.take().max(other.stage.clone());
        self.exit_code = self.exit_code.max(other.exit_code);
        self.progress = self.progress.max(other.progress);
        self.output_bytes = self.output_bytes.max(other.output_bytes);
    }
}

/// The steps of a run as people see them: the latest attempt at each, then those that the run has not reached.
/// A step that was not reached is `Scheduled`; once the run has ended, that means skipped.
pub fn listed(run: &Run, mut steps: Vec<Step>, definition: Option<&JobDefinition>) -> Vec<Step> {
    steps.sort_by(|a, b| (&a.name, b.attempt).cmp(&(&b.name, a.attempt)));
    steps.dedup_by(|older, latest| older.name == latest.name);
    for step in &mut steps {
        // No report is coming for a step that was still running when its run ended.
        if let (State::Running, State::Ended(outcome)) = (step.execution.state, run.state()) {
            step.execution.state = State::Ended(if run.state().has_failed() { outcome } else { Outcome::Success });
            step.execution.finished_at = run.execution.finished_at;
        }
    }
    let planned = definition.iter().flat_map(|definition| definition.steps.iter().enumerate());
    let unreached: Vec<Step> = planned
        .filter(|(_, planned)| steps.binary_search_by(|step| step.name.cmp(&planned.name)).is_err())
        .map(|(position, planned)| Step {
            name: planned.name.clone(),
            position: position as i64,
            stage: planned.stage.clone(),
            ..Step::default()
        })
        .collect();
    steps.extend(unreached);
    steps.sort_by_key(|step| {
        let began = earliest([step.execution.started_at, step.execution.finished_at]);
        // A reporter may send its steps one at a time, so their places say less than their times.
        let time = (run.is_watched()).then_some((began.is_none(), began));
        (time, step.position)
    });
    steps
}
