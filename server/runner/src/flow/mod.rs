//! The order in which steps run: one after another, side by side, or once for each item of a list.

mod attempts;
mod data;
mod debug;
mod ended;
mod fan;

use std::sync::Arc;

pub(crate) use data::{Data, Item};
pub(crate) use debug::only_step;
pub use debug::{check_debug_input, recorded_input};
pub(crate) use ended::Ended;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use model::Outcome;
use model::plan::{StepDefinition, child_path};
use model::snapshot::Json;
use model::step::Step;
use model::time::MINUTE;

use self::attempts::Node;
use self::ended::Next;
use crate::run::RunContext;
use crate::stop::{Stop, time_limit};
use crate::template::Scope;

/// How long a clean-up step without a `timeout` may go on once its run has been told to stop.
const CLEAN_UP_MS: i64 = 5 * MINUTE;

/// Where in a run a step stands, and what it can see from there.
#[derive(Clone)]
pub(crate) struct Frame<'a> {
    pub run: &'a RunContext,
    pub data: Arc<Data>,
    pub item: Option<Item>,
    pub stop: Stop,
    parent: Option<String>,
    /// Why the run is failing, if it is.
    pub error: Option<String>,
    /// Nothing before this has run afresh, so what an earlier attempt made from the same data still holds.
    may_reuse: bool,
}

impl<'a> Frame<'a> {
    pub fn top(run: &'a RunContext, data: Arc<Data>, stop: Stop) -> Self {
        Self { run, data, item: None, stop, parent: None, error: None, may_reuse: true }
    }

    pub fn scope(&self) -> Scope {
        Scope::new(self.run.facts.clone(), self.data.clone(), self.item.clone(), self.error.clone())
    }
}

/// Runs steps in order, each seeing the outputs of those before it. Gives those outputs too.
pub(crate) async fn sequence(mut frame: Frame<'_>, steps: &[StepDefinition]) -> (Ended, Vec<(String, Json)>) {
    let (mut all, mut outputs) = (Ended::default(), Vec::new());
    for (position, definition) in steps.iter().enumerate() {
        let is_cut_off = all.next != Next::Go || frame.stop.reason().is_some();
        if is_cut_off && !definition.always {
            frame.stop.reason().into_iter().for_each(|why| all.follow_with(&Ended::failed(why)));
            continue;
        }
        if frame.parent.is_none() && definition.writes() && frame.run.holds_writes() {
            if all.fatal.is_none() {
                return (Ended { held: true, ..all }, outputs);
            }
            all.next = Next::StopRun;
            continue;
        }
        frame.error = frame.error.take().or(all.fatal.as_ref().map(|failure| failure.text().to_owned()));
        let mut ended = step(&frame, definition, position).await;
        if definition.always {
            ended = ended.without_data();
            // A clean-up step does not stop for a cancel, which must not be lost on that account.
            frame
                .stop
                .reason()
                .filter(|why| why.outcome == Outcome::Cancelled)
                .into_iter()
                .for_each(|why| ended.fail(why));
        } else {
            frame.may_reuse &= !ended.executed;
        }
        all.follow_with(&ended);
        if let Some(output) = ended.output {
            frame.data = frame.data.with(&definition.name, output.clone());
            outputs.push((definition.name.clone(), output));
        }
    }
    (all.close_branch(), outputs)
}

fn step<'a>(frame: &'a Frame<'a>, definition: &'a StepDefinition, position: usize) -> BoxFuture<'a, Ended> {
    async move {
        let path = child_path(frame.parent.as_deref(), &definition.name);
        let node = Node { definition, path, position, is_loop: definition.for_each.is_some() };
        match definition.condition.as_ref().map_or(Ok(true), |condition| frame.scope().is_true(condition)) {
            Ok(true) if definition.always => {
                let own = Frame { stop: Stop::default(), may_reuse: false, ..frame.clone() };
                let overdue = async {
                    frame.stop.stopped().await;
                    time_limit(definition.timeout_ms.is_none().then_some(CLEAN_UP_MS), "clean-up").await
                };
                own.stop.watch(overdue, node.run(&own)).await
            }
            Ok(true) => node.run(frame).await,
            Ok(false) => {
                frame
                    .run
                    .journal
                    .note_step(&Step { note: Some("its condition is false".into()), ..node.new_attempt(frame) });
                Ended::default()
            }
            Err(failure) => node.fail_unstarted(frame, failure).await,
        }
    }
    .boxed()
}
