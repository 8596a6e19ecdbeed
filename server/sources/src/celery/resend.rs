//! Sending a task again, which is done only with arguments that are known exactly or that a person has confirmed.

use std::collections::{HashMap, VecDeque};

use model::areas::RestartPlan;
use model::execution::Execution;
use model::snapshot::{Json, ValueKind};
use model::watched::WatchedUpdate;
use model::{Error, Result, State};
use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

use super::broker::Task;
use super::events::{new_update, queue_name};
use super::inspection::Inspection;
use super::results::Stored;
use crate::Restart;

const REMEMBERED_BYTES: usize = 16 << 20;
const ALONE: &str = "It runs alone: a chain, chord or callback that it was a part of does not follow.";

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Arguments {
    args: Json,
    kwargs: Json,
}

impl Arguments {
    fn new(args: &Option<Json>, kwargs: &Option<Json>) -> Option<Self> {
        args.clone().zip(kwargs.clone()).map(|(args, kwargs)| Self { args, kwargs }).filter(Self::are_values)
    }

    fn read(json: &Json) -> Option<Self> {
        serde_json::from_str(json.get()).ok()
    }

    /// Rather than the text that stood for them.
    fn are_values(&self) -> bool {
        (ValueKind::of(&self.args), ValueKind::of(&self.kwargs)) == (ValueKind::Array, ValueKind::Object)
    }

    fn bytes(&self) -> usize {
        200 + self.args.get().len() + self.kwargs.get().len()
    }
}

/// The arguments of the tasks that were last seen at work. They stay in memory, since they may be secret.
#[derive(Default)]
pub(super) struct Remembered {
    by_task: HashMap<String, Arguments>,
    order: VecDeque<String>,
    bytes: usize,
}

impl Remembered {
    pub fn learn(&mut self, inspection: &Inspection, wanted: impl Fn(&str, State) -> bool) {
        for (id, held) in inspection.held.iter().filter(|(id, held)| wanted(id, held.state)) {
            if let Some(arguments) =
                Arguments::new(&held.request.args, &held.request.kwargs).filter(|_| !self.by_task.contains_key(id))
            {
                self.bytes += arguments.bytes();
                self.order.push_back(id.clone());
                self.by_task.insert(id.clone(), arguments);
            }
        }
        while self.bytes > REMEMBERED_BYTES
            && let Some(oldest) = self.order.pop_front()
        {
            self.bytes -= self.by_task.remove(&oldest).map_or(0, |arguments| arguments.bytes());
        }
    }

    pub fn get(&self, task: &str) -> Option<Arguments> {
        self.by_task.get(task).cloned()
    }
}

pub(super) struct Resend<'a> {
    restart: &'a Restart<'a>,
    source: &'a str,
    name: String,
    queue: String,
    exact: Option<Arguments>,
    /// As its events showed them.
    shown: Option<Arguments>,
}

fn refusal(why: &str) -> Error {
    Error::Conflict(format!("The task cannot be sent again. {why}"))
}

impl<'a> Resend<'a> {
    pub fn new(
        restart: &'a Restart,
        source: &'a str,
        stored: Option<Stored>,
        remembered: Option<Arguments>,
    ) -> Result<Self> {
        let (Restart { run, job, recorded, .. }, stored) = (restart, stored.as_ref());
        let queue = run
            .queue
            .as_ref()
            .and_then(|queue| queue.strip_prefix(&queue_name(source, "")))
            .or(stored.and_then(|stored| stored.queue.as_deref()));
        let name =
            stored.and_then(|stored| stored.name.as_ref()).or(Some(&job.name).filter(|name| !name.starts_with('(')));
        Ok(Self {
            restart,
            source,
            name: name.ok_or_else(|| refusal("Its name was never heard."))?.clone(),
            queue: queue
                .ok_or_else(|| {
                    refusal("Its queue is not known. Set task_send_sent_event = True where tasks are sent.")
                })?
                .to_owned(),
            exact: stored.and_then(|stored| Arguments::new(&stored.args, &stored.kwargs)).or(remembered),
            shown: recorded.as_ref().and_then(Arguments::read),
        })
    }

    pub fn plan(&self) -> Result<RestartPlan> {
        let sent = format!("{} is sent to the queue {} as a new task", self.name, self.queue);
        let (about, to_confirm) = match (&self.exact, &self.shown) {
            (Some(_), _) => (format!("{sent}, with its exact arguments. {ALONE}"), None),
            (None, Some(shown)) if shown.are_values() => {
                let doubt =
                    "These arguments were read from the text of its events, which a sender can replace. Check them.";
                (format!("{sent}. {ALONE} {doubt}"), self.restart.recorded.clone())
            }
            _ => {
                return Err(refusal(
                    "Its exact arguments are not known: its events cut them, hid them or held more than plain values. With a Redis result backend and result_extended = True, they would be.",
                ));
            }
        };
        Ok(RestartPlan { about, to_confirm })
    }

    /// The message, and the run that it makes. Its id is new, since workers discard one that was revoked.
    pub fn task(self) -> Result<(Task, WatchedUpdate)> {
        let (arguments, shown) = match (&self.restart.input, &self.exact) {
            (Some(input), _) => {
                let form = || Error::invalid("A task's input is {\"args\": [...], \"kwargs\": {...}}.");
                let arguments = Arguments::read(input).filter(Arguments::are_values).ok_or_else(form)?;
                (arguments, Some(input.clone()))
            }
            (None, Some(exact)) => (exact.clone(), self.restart.recorded.clone()),
            (None, None) => {
                self.plan()?;
                return Err(refusal(
                    "Its arguments are known only from the text of its events, which a sender can replace. Confirm them in the dashboard, or give them as the restart's input.",
                ));
            }
        };
        // What the original hid from events stays hidden.
        let text = |json: &Json| model::text::shorten(&model::snapshot::plain_text(json), 1024).into_owned();
        let texts = shown.as_ref().and_then(Arguments::read).map(|shown| [text(&shown.args), text(&shown.kwargs)]);
        let (id, [argsrepr, kwargsrepr]) =
            (Uuid::new_v4().to_string(), texts.unwrap_or(["(...)".into(), "{...}".into()]));
        let headers = json!({ "lang": "py", "task": self.name, "id": id, "root_id": id, "retries": 0, "argsrepr": argsrepr, "kwargsrepr": kwargsrepr, "origin": "runboard" });
        let body = format!(
            r#"[{},{},{{"callbacks":null,"errbacks":null,"chain":null,"chord":null}}]"#,
            arguments.args, arguments.kwargs
        );
        let mut watched =
            new_update(self.source, &id, Some(&self.name), Execution { state: State::Queued, ..Execution::default() });
        watched.update.scheduled_at = Some(self.restart.now);
        (watched.facts.queue, watched.facts.input) = (Some(queue_name(self.source, &self.queue)), shown);
        Ok((Task { id, queue: self.queue, headers, body }, watched))
    }
}
