//! A step that runs another job and waits for it.

use std::sync::atomic::Ordering;

use model::agent::{self, Called};
use model::log::Level;
use model::plan::{JsonTemplate, Task};
use model::step::Step;
use model::{Outcome, Result, RunId};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Done, Kind};
use crate::failure::Failure;
use crate::fields::{Fields, values};
use crate::flow::Frame;
use crate::output::Output;
use crate::stop::sleep;
use crate::template::Names;

const RETRY_MS: i64 = 500;

#[derive(Serialize, Deserialize)]
pub(super) struct Call {
    #[serde(rename = "call")]
    job: String,
    input: Option<JsonTemplate>,
}

pub fn called_job(task: &Task) -> Option<&str> {
    task.settings[Call::KEY].as_str()
}

impl Kind for Call {
    const KEY: &str = "call";
    const NEEDS_SLOT: bool = false;

    fn schemas() -> Value {
        json!({
            "call": { "description": "The name of a job to run and wait for.", "type": "string" },
            "input": { "description": "The called job's input. Strings are templates." },
        })
    }

    fn read(fields: &mut Fields, names: &Names) -> Self {
        let unstored = Names { secrets: None, ..names.clone() };
        let input = fields.value("input", |value| values::json_template(value, &unstored));
        Self { job: fields.name("call").unwrap_or_default(), input }
    }

    async fn execute(&self, frame: &Frame<'_>, step: &mut Step) -> Done {
        let input = self.input.as_ref().map(|input| frame.scope().json(input)).transpose()?;
        if input.as_ref().is_some_and(|input| frame.run.mask().finds(input.get())) {
            return Err(Failure::input(
                "The input holds a secret, and a run's input is stored. Name the secret in the called job.",
            ));
        }
        let request = agent::Call {
            caller: frame.run.assignment.attempt(),
            step: step.name.clone(),
            step_attempt: step.attempt,
            job: self.job.clone(),
            input,
        };
        frame.run.reins.calls.fetch_add(1, Ordering::Relaxed);
        let called = start_and_wait(frame, request, step).await;
        frame.run.reins.calls.fetch_sub(1, Ordering::Relaxed);
        let (id, Called { execution, output }) =
            called.map_err(|error| Failure::new(Outcome::Connector, error.to_string()))?;

        step.execution.counts = execution.counts;
        if let Some(outcome) = execution.state.outcome().filter(|_| execution.state.has_failed()) {
            let how = if outcome == Outcome::Cancelled { "was cancelled" } else { "failed" };
            let failure = Failure {
                cause: execution.error,
                ..Failure::new(Outcome::Error, format!("Run {id} of {} {how}.", self.job))
            };
            return Err(frame.stop.reason().unwrap_or(failure));
        }
        Ok(output
            .map_err(|why| Failure::new(Outcome::Output, why.to_string()))?
            .map(|json| Output { json, items: None }))
    }
}

async fn start_and_wait(frame: &Frame<'_>, request: agent::Call, step: &mut Step) -> Result<(RunId, Called)> {
    let server = &frame.run.workplace.dispatcher;
    let id = patiently(frame, || server.call(request.clone())).await?;
    step.called_run = Some(id);
    frame.run.journal.note_step(step);
    frame.run.remark(&step.name, Level::Info, &format!("Started run {id} of {}.", request.job));
    loop {
        let give_up = frame.stop.reason().is_some();
        let wait = patiently(frame, || server.called(id, give_up));
        let called = if give_up { wait.await } else { frame.stop.unless_stopped(wait).await.unwrap_or(Ok(None)) };
        if let Some(called) = called? {
            return Ok((id, called));
        }
    }
}

async fn patiently<T, F: Future<Output = Result<T>>>(frame: &Frame<'_>, ask: impl Fn() -> F) -> Result<T> {
    let is_shut_down = || frame.stop.reason().is_some_and(|why| why.outcome == Outcome::AgentKilled);
    loop {
        match ask().await {
            Err(error) if error.may_pass() && !is_shut_down() => sleep(RETRY_MS).await,
            answer => return answer,
        }
    }
}
