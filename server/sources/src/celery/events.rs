//! Celery's events as updates. A task is a run, and each of its tries an attempt at the run's one step.

use std::collections::HashMap;

use model::execution::Execution;
use model::log::Level;
use model::report::{LineReport, check_name};
use model::snapshot::{Json, StepOutput, object_text};
use model::step::{Kept, Step};
use model::watched::{JobKey, WatchedUpdate};
use model::{Outcome, State, Timestamp};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::inspection::Inspection;
use super::literal;
use super::roster::Roster;
use crate::text;

const STEP: &str = "task";
/// For a task that was received before Runboard listened, and ended before it could be asked about.
const UNNAMED: &str = "(unnamed task)";

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Event {
    #[serde(rename = "type")]
    pub kind: String,
    pub hostname: String,
    pub pid: Option<i64>,
    /// It is absolute. Applying the event's `utcoffset` would shift it.
    pub timestamp: Option<f64>,
    pub uuid: String,
    pub name: Option<String>,
    pub args: Option<String>,
    pub kwargs: Option<String>,
    pub retries: Option<i64>,
    pub eta: Option<String>,
    pub parent_id: Option<String>,
    pub queue: Option<String>,
    pub result: Option<String>,
    pub runtime: Option<f64>,
    pub exception: Option<String>,
    pub traceback: Option<String>,
    pub expired: Option<bool>,
    pub requeue: Option<bool>,
    pub loadavg: Option<Vec<f64>>,
    pub sw_ver: Option<String>,
}

impl Event {
    /// What the pool raises for a task comes in a wrapper that says nothing.
    fn exception(&self) -> &str {
        let last_line = || {
            self.traceback.as_deref()?.lines().map(|line| line.trim_matches(['"', ' '])).rfind(|line| !line.is_empty())
        };
        self.exception
            .as_deref()
            .filter(|text| !text.contains("ExceptionWithTraceback"))
            .or_else(last_line)
            .unwrap_or_default()
    }
}

/// A message holds one event or an array of them, of which a bad one fails alone.
pub(super) fn parse(body: &[u8]) -> Vec<Result<Event, String>> {
    let one = |json: &[u8]| {
        serde_json::from_slice(json).map_err(|error| format!("An event is not JSON as Celery writes it: {error}"))
    };
    match body.starts_with(b"[").then(|| serde_json::from_slice::<Vec<&RawValue>>(body).ok()).flatten() {
        Some(events) => {
            let mut events = Vec::from_iter(events.into_iter().map(|event| one(event.get().as_bytes())));
            (1..events.len()).for_each(|second| read_together(&mut events[second - 1..=second]));
            events
        }
        None => vec![one(body)],
    }
}

/// With `acks_late`, a worker tells in one message that a task has failed and that it has rejected it.
fn read_together(pair: &mut [Result<Event, String>]) {
    let [Ok(first), Ok(second)] = pair else { return };
    match (first.kind.as_str(), second.kind.as_str()) {
        _ if first.uuid != second.uuid => {}
        ("task-failed", "task-rejected") if second.requeue == Some(true) => first.kind = "task-retried".into(),
        ("task-rejected", "task-failed") if first.requeue == Some(true) => second.kind = "task-retried".into(),
        ("task-rejected", "task-failed") => first.kind = "task-about-to-fail".into(),
        _ => {}
    }
}

pub(super) fn time(seconds: f64) -> Option<Timestamp> {
    Some(Timestamp((seconds * 1000.0) as i64)).filter(|at| (Timestamp::MIN..Timestamp::MAX).contains(at))
}

/// A task that a worker has received. Only that event says which try it is.
#[derive(Default)]
pub(super) struct Flight {
    /// The one that is in progress or comes next.
    pub attempt: i64,
    /// Those that have started. A retry can start before the failure that led to it is reported.
    pub open: Vec<i64>,
    pub host: String,
    /// It has yet to start on the worker that received it. Behind a rate limit, no inspection shows it.
    pub is_waiting_there: bool,
    /// Of that worker, if no event can have been missed since.
    pub watched_pid: Option<i64>,
    /// At an earlier look, it was neither stored as open nor held by a worker.
    pub was_unknown: bool,
}

impl Flight {
    /// Without an attempt, it is known only from an inspection.
    pub fn is_at_work(&self) -> bool {
        !self.open.is_empty() || self.attempt == 0
    }

    /// Its worker is the same process, and every event of it since was heard.
    pub fn is_in_sight(&self, inspection: &Inspection) -> bool {
        self.watched_pid.is_some()
            && self.watched_pid == inspection.workers.get(&self.host).and_then(|answers| answers.stats.as_ref()?.pid)
    }
}

#[derive(Default)]
pub(super) struct Tracker {
    pub source: String,
    pub flights: HashMap<String, Flight>,
    pub roster: Roster,
}

/// As JSON if it is plain, and otherwise as the text that it is.
fn shown(text: &str) -> String {
    literal::to_json(text).unwrap_or_else(|| serde_json::Value::from(text).to_string())
}

fn json(text: String) -> Json {
    RawValue::from_string(text).expect("it was written as JSON").into()
}

pub(super) fn add_step(watched: &mut WatchedUpdate, attempt: i64, execution: Execution, result: Option<String>) {
    let output = result.map(|result| StepOutput { step: STEP.into(), attempt, json: json(result) });
    let (output_bytes, kept) = output.as_ref().map(|output| (output.json.get().len() as i64, Kept::Whole)).unzip();
    watched.update.steps.push(Step { name: STEP.into(), attempt, execution, output_bytes, kept, ..Step::default() });
    watched.update.outputs.extend(output);
}

pub(super) fn new_update(source: &str, id: &str, name: Option<&str>, execution: Execution) -> WatchedUpdate {
    let name = name.map(text::name).filter(|name| !name.trim().is_empty()).unwrap_or(UNNAMED.into());
    let mut watched = WatchedUpdate::new(JobKey::new(super::SOURCE, source, name), id, execution);
    watched.facts.cluster = Some(source.to_owned());
    watched
}

/// As runs have it, so that it is no queue of Runboard's own.
pub(super) fn queue_name(source: &str, queue: &str) -> String {
    format!("{source} / {}", text::name(queue))
}

pub(super) fn input(args: &str, kwargs: &str) -> Json {
    json(object_text([("args", shown(args).as_str()), ("kwargs", &shown(kwargs))]))
}

pub(super) fn failure(exception: &str, at: Timestamp) -> Execution {
    let outcome =
        match exception.split(['(', ':']).next().and_then(|class| class.rsplit('.').next()).unwrap_or_default() {
            "TimeLimitExceeded" | "SoftTimeLimitExceeded" => Outcome::Timeout,
            "WorkerLostError" => Outcome::AgentKilled,
            "NotRegistered" => Outcome::Connector,
            _ => Outcome::Error,
        };
    Execution {
        state: State::Ended(outcome),
        finished_at: Some(at),
        error: text::error(exception),
        ..Execution::default()
    }
}

impl Tracker {
    /// `None` for an event that says nothing of a run.
    pub fn read(&mut self, event: Event, now: Timestamp) -> Result<Option<WatchedUpdate>, String> {
        let Some(kind) = event.kind.strip_prefix("task-") else {
            self.roster.hear(&event, now);
            return Ok(None);
        };
        check_name("A task's uuid", &event.uuid).map_err(|error| error.to_string())?;
        let at = event.timestamp.and_then(time).ok_or("An event has no usable timestamp")?;
        let mut watched = new_update(&self.source, &event.uuid, event.name.as_deref(), Execution::default());
        let ended = |outcome, error: Option<&str>| Execution {
            state: State::Ended(outcome),
            finished_at: Some(at),
            error: error.map(str::to_owned),
            ..Execution::default()
        };
        let ending = match kind {
            "sent" | "received" => {
                self.announce(&mut watched, &event, at);
                None
            }
            "started" | "retried" => {
                self.go_on(&mut watched, &event, at);
                None
            }
            "succeeded" => {
                let started_at = event.runtime.and_then(|seconds| time(at.0 as f64 / 1000.0 - seconds.max(0.0)));
                Some(Execution { started_at, ..ended(Outcome::Success, None) })
            }
            "failed" => Some(failure(event.exception(), at)),
            "revoked" if event.expired == Some(true) => {
                Some(ended(Outcome::Timeout, Some("It expired before a worker could run it.")))
            }
            "revoked" => Some(ended(Outcome::Cancelled, None)),
            "rejected" if event.requeue != Some(true) => {
                // Not as its error, which could outrank the exception that follows.
                watched.update.add_lines([LineReport::at(at, Level::Error, "Its worker rejected it.")]);
                Some(ended(Outcome::Error, None))
            }
            // It goes back to its queue.
            "rejected" | "cancelled" => {
                self.flights.get_mut(&event.uuid).into_iter().for_each(|flight| flight.open.clear());
                return Ok(None);
            }
            _ => return Ok(None),
        };
        if let Some(ending) = ending {
            let mut flight = self.flights.remove(&event.uuid).unwrap_or_default();
            if !flight.open.is_empty() || ["succeeded", "failed"].contains(&kind) {
                let result = event.result.as_deref().filter(|result| *result != "None").map(shown);
                add_step(&mut watched, flight.open.pop().unwrap_or(flight.attempt).max(1), ending.clone(), result);
            }
            // The failures of earlier tries are yet to be reported.
            if !flight.open.is_empty() {
                self.flights.insert(event.uuid.clone(), flight);
            }
            watched.update.execution = ending;
        }
        watched.update.add_lines(
            event.traceback.filter(|trace| !trace.is_empty()).map(|trace| LineReport::at(at, Level::Error, trace)),
        );
        watched.update.agent = Some(text::name(&event.hostname)).filter(|host| kind != "sent" && !host.is_empty());
        Ok(Some(watched))
    }

    fn announce(&mut self, watched: &mut WatchedUpdate, event: &Event, at: Timestamp) {
        let (retries, eta) = (
            event.retries.unwrap_or(0).clamp(0, i32::MAX.into()),
            event.eta.as_deref().and_then(|eta| eta.parse().ok()).filter(|eta| *eta > at),
        );
        watched.update.execution.state = eta.map_or(State::Queued, |_| State::Scheduled);
        watched.update.scheduled_at = (retries == 0).then(|| eta.unwrap_or(at));
        watched.facts.input =
            event.args.as_deref().zip(event.kwargs.as_deref()).map(|(args, kwargs)| input(args, kwargs));
        watched.facts.parent = event.parent_id.clone().filter(|parent| check_name("", parent).is_ok());
        event.queue.iter().for_each(|queue| self.roster.note_queue(queue));
        let queue = event
            .queue
            .as_deref()
            .or(self.roster.only_queue_of(&event.hostname).filter(|_| event.kind == "task-received"));
        watched.facts.queue = queue.map(|queue| queue_name(&self.source, queue));
        if event.kind == "task-received" {
            let flight = self.flights.entry(event.uuid.clone()).or_default();
            flight.attempt = flight.attempt.max(retries + 1);
            (flight.host, flight.watched_pid, flight.is_waiting_there) = (event.hostname.clone(), event.pid, true);
        }
    }

    fn go_on(&mut self, watched: &mut WatchedUpdate, event: &Event, at: Timestamp) {
        let flight = self.flights.entry(event.uuid.clone()).or_default();
        flight.attempt = flight.attempt.max(1);
        if event.kind == "task-started" {
            flight.open.extend(Some(flight.attempt).filter(|attempt| !flight.open.contains(attempt)));
            (flight.host, flight.watched_pid, flight.is_waiting_there) = (event.hostname.clone(), event.pid, false);
            watched.update.execution = Execution::started(at);
            add_step(watched, flight.attempt, Execution::started(at), None);
        } else {
            let failed = if flight.open.is_empty() { flight.attempt } else { flight.open.remove(0) };
            flight.attempt = flight.attempt.max(failed + 1);
            watched.update.execution.state = State::Running;
            add_step(watched, failed, failure(event.exception(), at), None);
        }
    }
}
