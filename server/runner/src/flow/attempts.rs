//! One row of a run's step tree: its attempts, and the record of each.

use model::execution::Execution;
use model::log::Level;
use model::plan::{StepDefinition, Work};
use model::snapshot::StepOutput;
use model::step::{Kept, Step};
use model::text::{duration, grouped};
use model::{Outcome, State};

use super::{Ended, Frame, fan};
use crate::failure::Failure;
use crate::stop::{sleep, time_limit};
use crate::{schema, steps};

/// Counting every attempt and every item of a loop.
const MAX_STEPS_IN_RUN: usize = 50_000;

pub(super) struct Node<'a> {
    pub definition: &'a StepDefinition,
    pub path: String,
    pub position: usize,
    /// It stands for a whole loop, and not for one item's work.
    pub is_loop: bool,
}

impl Node<'_> {
    fn is_item(&self) -> bool {
        self.definition.for_each.is_some() && !self.is_loop
    }

    pub fn new_attempt(&self, frame: &Frame) -> Step {
        Step {
            name: self.path.clone(),
            attempt: frame.run.next_attempt_at(&self.path),
            parent: frame.parent.clone(),
            position: self.position as i64,
            stage: self.definition.stage.clone(),
            classification: self.definition.classification,
            ..Step::default()
        }
    }

    pub async fn run(&self, frame: &Frame<'_>) -> Ended {
        if let Some(reused) = self.reuse(frame) {
            return reused;
        }
        let (retries, mut step) = (self.definition.retries, self.new_attempt(frame));
        for retry in 1.. {
            step.execution = Execution::started(crate::now());
            frame.run.journal.note_step(&step);
            let ended = self.attempt(frame, &mut step).await;
            let may_retry = !self.is_loop && retry <= retries.count && frame.stop.reason().is_none();
            let Some(failure) = ended.fatal.as_ref().filter(|failure| may_retry && failure.may_pass()) else {
                return self.conclude(frame, step, ended).await;
            };
            let wait = retries.delay_before(retry).max(failure.retry_after_ms);
            self.record(frame, &mut step, &ended).await;
            let remark = format!("Attempt {retry} of {} failed. Retrying in {}.", retries.count + 1, duration(wait));
            frame.run.remark(&self.path, Level::Warn, &remark);
            step = self.new_attempt(frame);
            step.execution.state = State::Queued;
            frame.run.journal.note_step(&step);
            if let Err(why) = frame.stop.unless_stopped(sleep(wait)).await {
                return self.conclude(frame, step, self.failed(frame, why)).await;
            }
        }
        unreachable!("retries are limited")
    }

    pub async fn fail_unstarted(&self, frame: &Frame<'_>, failure: Failure) -> Ended {
        self.conclude(frame, self.new_attempt(frame), self.failed(frame, failure)).await
    }

    fn reuse(&self, frame: &Frame) -> Option<Ended> {
        let earlier = &frame.run.assignment.earlier;
        let (step, output) = earlier.reusable.get(&self.path).filter(|_| frame.may_reuse)?;
        if !earlier.attempts.contains_key(&self.path) {
            frame.run.journal.note_step(&Step {
                attempt: frame.run.next_attempt_at(&self.path),
                position: self.position as i64,
                ..step.clone()
            });
        }
        let mut ended = Ended::recalled(step, output.clone(), self.definition.on_empty);
        ended.apply_on_error(self.definition.on_error);
        Some(ended)
    }

    /// A failure that begins at this node, and not within it. Its text is masked here, once for all kinds of step.
    fn failed(&self, frame: &Frame, mut failure: Failure) -> Ended {
        let level = if failure.outcome == Outcome::Cancelled { Level::Warn } else { Level::Error };
        frame.run.remark(&self.path, level, &failure.message);
        for text in failure.cause.iter_mut().chain([&mut failure.message]) {
            *text = frame.run.mask().text(text).into_owned();
        }
        Ended::failed(failure)
    }

    async fn attempt(&self, frame: &Frame<'_>, step: &mut Step) -> Ended {
        let inner = Frame { stop: frame.stop.inner(), parent: Some(self.path.clone()), ..frame.clone() };
        let limit = time_limit(self.definition.timeout_ms.filter(|_| !self.is_loop), "step");
        let result = inner.stop.watch(limit, self.work(&inner, step)).await;
        let mut ended =
            result.unwrap_or_else(|failure| Ended { counts: step.execution.counts, ..self.failed(frame, failure) });
        if let Some(schema) = self.definition.output_schema.as_ref().filter(|_| !self.is_loop && ended.fatal.is_none())
        {
            let output = ended.output.as_ref().map_or("null", |output| output.get()).to_owned();
            if let Err(failure) = schema::enforce(schema, frame.run.directory_of_job(), output, Outcome::Output).await {
                ended.add_beside(&self.failed(frame, failure));
            }
        }
        // One item of a loop may well be empty. The loop is judged by all of them.
        if self.is_loop || (!self.is_item() && self.definition.children().is_empty()) {
            ended.apply_on_empty(self.definition.on_empty);
        }
        Ended { executed: true, private: ended.private || !self.definition.snapshot, ..ended }
    }

    async fn work(&self, frame: &Frame<'_>, step: &mut Step) -> Result<Ended, Failure> {
        if frame.run.count_step() > MAX_STEPS_IN_RUN {
            let why = Failure::input(format!(
                "A run may have at most {} steps. Split the work into runs.",
                grouped(MAX_STEPS_IN_RUN as i64)
            ));
            frame.run.stop.trip(why.clone());
            return Err(why);
        }
        if let Some(each) = self.definition.for_each.as_ref().filter(|_| self.is_loop) {
            return fan::for_each(frame, self.definition, each, step).await;
        }
        if let Some(schema) = &self.definition.input_schema {
            schema::enforce(
                schema,
                frame.run.directory_of_job(),
                frame.data.with_item(frame.item.as_ref()),
                Outcome::Input,
            )
            .await?;
        }
        let output = match &self.definition.work {
            Work::Group(group) => return fan::group(frame, group, step).await,
            Work::Task(task) => steps::execute(frame, task, step).await?,
        };
        let mut counts = step.execution.counts;
        counts.items = counts.items.or(output.as_ref().and_then(|output| output.items));
        Ok(Ended { counts, output: output.map(|output| output.json), ..Ended::default() })
    }

    async fn conclude(&self, frame: &Frame<'_>, mut step: Step, ended: Ended) -> Ended {
        let mut judged = ended.clone();
        // Being told to stop is never tolerated.
        judged.apply_on_error(self.definition.on_error.filter(|_| frame.stop.reason().is_none()));
        step.tolerated = ended.fatal.is_some() && judged.fatal.is_none();
        self.record(frame, &mut step, &ended).await;
        // What a failed step wrote is kept to look at, and never passed on.
        judged.output.take_if(|_| ended.fatal.is_some());
        judged
    }

    async fn record(&self, frame: &Frame<'_>, step: &mut Step, ended: &Ended) {
        ended.end(&mut step.execution);
        step.output_bytes = ended.output.as_ref().map(|output| output.get().len() as i64);
        let too_large = ended.fatal.as_ref().is_some_and(|failure| failure.output_too_large);
        step.kept = match ended.output.clone() {
            None => too_large.then_some(Kept::TooLarge),
            Some(_) if ended.private => Some(Kept::No),
            Some(output) => {
                let (facts, whole) = (frame.run.facts.clone(), output.clone());
                let masked = crate::sized_work(output.get().len(), move || facts.secrets.mask.json(&whole)).await;
                let kept = if masked.is_some() { Kept::Masked } else { Kept::Whole };
                frame.run.journal.note_output(StepOutput {
                    step: step.name.clone(),
                    attempt: step.attempt,
                    json: masked.unwrap_or(output),
                });
                Some(kept)
            }
        };
        frame.run.journal.note_step(step);
    }
}
