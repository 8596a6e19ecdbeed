use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::definition::JobDefinition;
use crate::execution::{Execution, earliest};
use crate::plan::{child_path, follow};
use crate::run::Run;
use crate::stage::Class;
use crate::{Outcome, RunId, State};

words! {
    /// What is stored of a step's output. Only a whole one is ever passed on.
    Kept as "snapshot state" {
        Whole = "whole",
        Masked = "masked",
        /// The step has `snapshot = false`.
        No = "not_kept",
        /// It passed the size limit, which failed the step.
        TooLarge = "too_large",
    }
}

/// One attempt at a step. The same type is reported and stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// Unique in the run. For an own run it is the step's path.
    pub name: String,
    pub attempt: i64,
    pub parent: Option<String>,
    /// Place among its siblings, from 0.
    pub position: i64,
    pub stage: Option<String>,
    /// In place of the one that its stage gives.
    pub classification: Option<Class>,
    pub execution: Execution,
    pub exit_code: Option<i64>,
    /// Thousandths done.
    pub progress: Option<i64>,
    /// Size of the step's output, if it wrote one.
    pub output_bytes: Option<i64>,
    pub kept: Option<Kept>,
    pub cpu_ms: Option<i64>,
    /// Of its largest process.
    pub peak_bytes: Option<i64>,
    /// A few words on how it was decided, such as "for each of 2".
    pub note: Option<String>,
    /// It failed, and its `on_error` kept that from failing the run.
    pub tolerated: bool,
    /// It did not run again: its result and its snapshot are those of this earlier run.
    pub reused_from: Option<RunId>,
    pub called_run: Option<RunId>,
}

impl Step {
    pub fn merge(&mut self, other: &Self) {
        self.execution.merge(&other.execution);
        self.parent = self.parent.take().max(other.parent.clone());
        self.position = self.position.max(other.position);
        self.stage = self.stage.take().max(other.stage.clone());
        self.classification = self.classification.max(other.classification);
        self.exit_code = self.exit_code.max(other.exit_code);
        self.progress = self.progress.max(other.progress);
        self.output_bytes = self.output_bytes.max(other.output_bytes);
        self.kept = self.kept.max(other.kept);
        self.cpu_ms = self.cpu_ms.max(other.cpu_ms);
        self.peak_bytes = self.peak_bytes.max(other.peak_bytes);
        self.note = self.note.take().max(other.note.clone());
        self.tolerated |= other.tolerated;
        self.reused_from = self.reused_from.max(other.reused_from);
        self.called_run = self.called_run.max(other.called_run);
    }

    /// Its name within its parent.
    pub fn label(&self) -> &str {
        let rest = self.parent.as_deref().and_then(|parent| self.name.strip_prefix(parent));
        rest.and_then(|rest| rest.strip_prefix('/').or(rest.strip_prefix('[')?.strip_suffix(']'))).unwrap_or(&self.name)
    }

    pub fn has_snapshot(&self) -> bool {
        matches!(self.kept, Some(Kept::Whole | Kept::Masked))
    }

    /// Why its output cannot be passed on, as in "its output ...".
    pub fn why_not_whole(&self) -> Option<&'static str> {
        match self.kept? {
            Kept::Whole => None,
            Kept::Masked => Some("held a secret, which was masked"),
            Kept::No => Some("was not kept"),
            Kept::TooLarge => Some("was too large to keep"),
        }
    }
}

/// The latest attempt at each step, in order of name.
pub fn latest_attempts(mut steps: Vec<Step>) -> Vec<Step> {
    steps.sort_by(|a, b| (&a.name, b.attempt).cmp(&(&b.name, a.attempt)));
    steps.dedup_by(|older, latest| older.name == latest.name);
    steps
}

/// The steps of a run as people see them: the latest attempt at each and those that the run has not reached, each
/// followed by the steps within it. One that was not reached is `Scheduled`; once the run has ended, that means skipped.
pub fn listed(run: &Run, steps: Vec<Step>, definition: Option<&JobDefinition>) -> Vec<Step> {
    let mut steps = latest_attempts(steps);
    for step in &mut steps {
        // No report is coming for a step that was still running when its run ended.
        if let (State::Running, State::Ended(outcome)) = (step.execution.state, run.state()) {
            step.execution.state = State::Ended(if run.state().has_failed() { outcome } else { Outcome::Success });
            step.execution.finished_at = run.execution.finished_at;
        }
    }
    let runs_them_all = run.debug_step.is_none() && !run.is_split();
    let plan = definition.filter(|_| runs_them_all).map_or(&[][..], |job| &job.steps);
    let entered = steps.iter().filter(|step| step.execution.state != State::Scheduled && step.reused_from.is_none());
    let groups = entered.filter_map(|step| {
        let level = follow(plan, &step.name)?.pop()?;
        (level.item.is_some() || level.step.for_each.is_none())
            .then(|| (Some(step.name.as_str()), level.step.children()))
    });
    let mut unreached = Vec::new();
    for (parent, within) in [(None, plan)].into_iter().chain(groups) {
        for (position, planned) in (0..).zip(within) {
            let name = child_path(parent, &planned.name);
            if steps.binary_search_by(|step| step.name.cmp(&name)).is_err() {
                let (parent, stage) = (parent.map(str::to_owned), planned.stage.clone());
                unreached.push(Step { name, parent, position, stage, ..Step::default() });
            }
        }
    }
    steps.extend(unreached);
    steps.sort_by_key(|step| {
        let began = earliest([step.execution.started_at, step.execution.finished_at]);
        // A reporter may send its steps one at a time, so their places say less than their times.
        let time = (run.is_watched()).then_some((began.is_none(), began));
        (time, step.position)
    });
    as_tree(steps)
}

/// A step whose parent is unknown, or is within itself, goes to the top level.
fn as_tree(steps: Vec<Step>) -> Vec<Step> {
    let names: HashSet<String> = steps.iter().map(|step| step.name.clone()).collect();
    let mut children: HashMap<Option<String>, Vec<Step>> = HashMap::new();
    for mut step in steps.into_iter().rev() {
        step.parent.take_if(|parent| !names.contains(parent));
        children.entry(step.parent.clone()).or_default().push(step);
    }
    let (mut pending, mut ordered) = (children.remove(&None).unwrap_or_default(), Vec::new());
    while let Some(step) = pending.pop() {
        pending.extend(children.remove(&Some(step.name.clone())).unwrap_or_default());
        ordered.push(step);
    }
    let mut in_circles: Vec<Step> = children.into_values().flatten().collect();
    in_circles.sort_by(|a, b| a.name.cmp(&b.name));
    ordered.extend(in_circles.into_iter().map(|step| Step { parent: None, ..step }));
    ordered
}

/// Of [`listed`] steps, those whose outputs stand before `last`, and then `last`: the earlier ones at its own level
/// and at each above it. Other items of a loop are not among them.
pub fn leading_to<'a>(steps: &'a [Step], last: &str) -> Option<Vec<&'a Step>> {
    let end = steps.iter().position(|step| step.name == last)?;
    let (mut found, mut level) = (vec![&steps[end]], &steps[end]);
    for step in steps[..end].iter().rev() {
        let is_item = step.parent.is_some() && step.name.ends_with(']');
        if level.parent.as_ref() == Some(&step.name) {
            level = step;
        } else if step.parent == level.parent && !is_item {
            found.push(step);
        }
    }
    found.reverse();
    Some(found)
}

/// Of [`listed`] steps, the top-level one that a restart "from the failed step" begins with.
pub fn first_unfinished<'a>(run: &Run, steps: &'a [Step]) -> Option<&'a Step> {
    let is_cause = |step: &&Step| match step.execution.state {
        State::Ended(Outcome::WithErrors) => !run.state().has_failed(),
        state if state.has_failed() => !(step.tolerated && run.state().has_failed()),
        State::Scheduled => step.note.is_none() && run.state().has_failed(),
        _ => false,
    };
    steps.iter().filter(|step| step.parent.is_none()).find(is_cause)
}
