//! How a step or a series of steps came out, and what `on_error` and `on_empty` make of that.

use model::execution::{Counts, Execution};
use model::plan::{OnEmpty, OnError};
use model::snapshot::Json;
use model::step::Step;
use model::{Outcome, State};

use crate::failure::Failure;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Next {
    #[default]
    Go,
    StopBranch,
    StopRun,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Empty {
    #[default]
    No,
    Fine,
    Warn,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Ended {
    /// Fails the run, unless a group around it says otherwise.
    pub(super) fatal: Option<Failure>,
    pub(super) tolerated: Option<Failure>,
    pub(super) next: Next,
    pub(super) empty: Empty,
    pub(super) counts: Counts,
    pub(super) output: Option<Json>,
    /// Some of the output comes from a step with `snapshot = false`.
    pub(super) private: bool,
    /// It was neither skipped nor reused.
    pub(super) executed: bool,
    /// The run came to a write that must wait.
    pub held: bool,
}

impl Ended {
    pub fn failed(failure: Failure) -> Self {
        Self { fatal: Some(failure), next: Next::StopRun, executed: true, ..Self::default() }
    }

    /// As an earlier attempt at the run left it, before `on_error` was applied.
    pub(super) fn recalled(Step { execution, .. }: &Step, output: Option<Json>, on_empty: OnEmpty) -> Self {
        let failure = |outcome| Some(Failure::new(outcome, execution.error.clone().unwrap_or_default()));
        let recalled = Self { counts: execution.counts, output, ..Self::default() };
        match execution.state.outcome().unwrap_or(Outcome::Success) {
            Outcome::Success => recalled,
            Outcome::NoData => {
                Self { empty: if on_empty == OnEmpty::Ok { Empty::Fine } else { Empty::Warn }, ..recalled }
            }
            Outcome::WithErrors => Self { tolerated: failure(Outcome::Error), ..recalled },
            outcome => Self { fatal: failure(outcome), next: Next::StopRun, ..recalled },
        }
    }

    pub(super) fn fail(&mut self, failure: Failure) {
        self.absorb(&Self::failed(failure));
    }

    pub(super) fn follow_with(&mut self, next: &Self) {
        self.counts = self.counts.then(next.counts);
        self.absorb(next);
    }

    pub(super) fn add_beside(&mut self, other: &Self) {
        self.counts = self.counts.plus(other.counts);
        self.absorb(other);
    }

    fn absorb(&mut self, other: &Self) {
        // The first failure is the cause, but a run that someone stopped reads cancelled.
        if self.fatal.is_none() || other.fatal.as_ref().is_some_and(|failure| failure.outcome == Outcome::Cancelled) {
            self.fatal.clone_from(&other.fatal);
        }
        self.tolerated = self.tolerated.take().or(other.tolerated.clone());
        (self.next, self.empty) = (self.next.max(other.next), self.empty.max(other.empty));
        self.private |= other.private && other.output.is_some();
        self.executed |= other.executed;
    }

    /// `fail_step` stops a branch or a loop's item, and nothing outside it.
    pub(super) fn close_branch(self) -> Self {
        Self { next: if self.next == Next::StopBranch { Next::Go } else { self.next }, ..self }
    }

    /// What a clean-up step counts is not the run's data.
    pub(super) fn without_data(self) -> Self {
        Self { counts: Counts::default(), empty: Empty::No, ..self }
    }

    pub(super) fn apply_on_empty(&mut self, on_empty: OnEmpty) {
        self.empty = match on_empty {
            _ if self.counts.items != Some(0) || self.fatal.is_some() => Empty::No,
            OnEmpty::Ok => Empty::Fine,
            OnEmpty::Warn => Empty::Warn,
            OnEmpty::Fail => {
                return self.fail(Failure::new(Outcome::Output, "It found no data, and on_empty is fail."));
            }
        };
    }

    pub(super) fn apply_on_error(&mut self, on_error: Option<OnError>) {
        let Some(on_error) = on_error.filter(|_| self.fatal.is_some()) else { return };
        self.next = match on_error {
            OnError::FailRun => Next::StopRun,
            OnError::FailStep => Next::StopBranch,
            OnError::FailRunAndContinue | OnError::FailStepAndContinue => Next::Go,
        };
        if matches!(on_error, OnError::FailStep | OnError::FailStepAndContinue) {
            self.tolerated = self.fatal.take();
        }
    }

    pub fn is_fine_if_empty(&self) -> bool {
        self.empty != Empty::Warn
    }

    pub fn end(&self, execution: &mut Execution) {
        execution.counts = self.counts;
        match (&self.fatal, &self.tolerated) {
            (Some(failure), _) => failure.end(execution),
            (None, Some(failure)) => {
                failure.end(execution);
                execution.state = State::Ended(Outcome::WithErrors);
            }
            (None, None) => execution.end(
                if self.empty == Empty::No { Outcome::Success } else { Outcome::NoData },
                crate::now(),
                None,
            ),
        }
    }
}
