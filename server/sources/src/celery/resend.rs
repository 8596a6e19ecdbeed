//! Sending a task again, which is done only with arguments that are known exactly or that a person has confirmed.

use std::collections::{HashMap, VecDeque};

use model::areas::RestartPlan;
use model::execution::Execution;
use model::snapshot::{Json, ValueKind, members};
use model::watched::WatchedUpdate;
use model::{Error, Result, State};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::broker::Task;
use super::events::{new_update, queue_name};
use super::inspection::Inspection;
use super::results::Stored;
use crate::Restart;

const REMEMBERED_BYTES: usize = 16 << 20;
const AS_LEFT: &str = "its arguments as they were when it ended, which differ if it changes them in place.";
const FROM_TEXT: &str = "arguments that were read from the text of its events, which a sender can replace.";
const ALONE: &str = "It runs alone: a chain, chord or callback that it was a part of does not follow.";

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Arguments {
    args: Json,
    kwargs: Json,
    /// They were read where the task cannot have changed them. A backend has them as the task left them.
    #[serde(skip)]
    are_untouched: bool,
}

impl Arguments {
    fn new(args: &Option<Json>, kwargs: &Option<Json>, are_untouched: bool) -> Option<Self> {
        args.clone()
            .zip(kwargs.clone())
            .map(|(args, kwargs)| Self { args, kwargs, are_untouched })
            .filter(Self::are_values)
    }

    fn read(json: &Json) -> Option<Self> {
        serde_json::from_str(json.get()).ok()
    }

    /// Rather than the text that stood for them.
    fn are_values(&self) -> bool {
        (ValueKind::of(&self.args), ValueKind::of(&self.kwargs)) == (ValueKind::Array, ValueKind::Object)
    }

    fn values(&self) -> [Value; 2] {
        [&self.args, &self.kwargs].map(|json| serde_json::from_str(json.get()).unwrap_or_default())
    }

    /// A task can change a list or a dictionary that it is given, and nothing else.
    fn are_unchangeable(&self) -> bool {
        [&self.args, &self.kwargs]
            .into_iter()
            .flat_map(|json| members(json))
            .all(|(_, value)| !ValueKind::of(value).has_members())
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
            let has_own_copy =
                inspection.workers[&held.worker].stats.as_ref().is_some_and(|stats| stats.has_pool("prefork"));
            if let Some(arguments) =
                Arguments::new(&held.request.args, &held.request.kwargs, has_own_copy || held.state != State::Running)
                    .filter(|_| !self.by_task.contains_key(id))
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
    /// From a worker or a result backend.
    found: Option<Arguments>,
    /// As its events showed them.
    shown: Option<Arguments>,
}

enum Knowledge<'a> {
    Exact(&'a Arguments),
    AsLeft(&'a Arguments),
    FromText,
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
            found: remembered.or_else(|| stored.and_then(|stored| Arguments::new(&stored.args, &stored.kwargs, false))),
            shown: recorded.as_ref().and_then(Arguments::read),
        })
    }

    fn knowledge(&self) -> Result<Knowledge<'_>> {
        Ok(match (&self.found, self.shown.as_ref().filter(|shown| shown.are_values())) {
            (Some(found), shown)
                if found.are_untouched
                    || found.are_unchangeable()
                    || shown.is_some_and(|shown| shown.values() == found.values()) =>
            {
                Knowledge::Exact(found)
            }
            (_, Some(_)) => Knowledge::FromText,
            (Some(found), None) => Knowledge::AsLeft(found),
            (None, None) => {
                return Err(refusal(
                    "Its exact arguments are not known: its events cut them, hid them or held more than plain values. With a Redis result backend and result_extended = True, they would be.",
                ));
            }
        })
    }

    pub fn plan(&self) -> Result<RestartPlan> {
        let (arguments, to_confirm) = match self.knowledge()? {
            Knowledge::Exact(_) => ("with its exact arguments.".to_owned(), None),
            Knowledge::AsLeft(_) => (format!("with {AS_LEFT} Go on only if it does not."), None),
            Knowledge::FromText => (format!("with {FROM_TEXT} Check them."), self.restart.recorded.clone()),
        };
        let original = if self.restart.run.presumed.ending {
            " The broker may yet deliver the original again, so that is revoked."
        } else {
            ""
        };
        Ok(RestartPlan {
            about: format!(
                "{} is sent to the queue {} as a new task, {arguments} {ALONE}{original}",
                self.name, self.queue
            ),
            to_confirm,
        })
    }

    /// The message, and the run that it makes. Its id is new, since workers discard one that was revoked.
    pub fn task(self) -> Result<(Task, WatchedUpdate)> {
        let (arguments, shown) = match &self.restart.input {
            Some(input) => {
                let form = || Error::invalid("A task's input is {\"args\": [...], \"kwargs\": {...}}.");
                let arguments = Arguments::read(input).filter(Arguments::are_values).ok_or_else(form)?;
                (arguments, Some(input.clone()))
            }
            None => {
                let unconfirmed = |doubt| {
                    refusal(&format!(
                        "It would get {doubt} Confirm them in the dashboard, or give them as the restart's input."
                    ))
                };
                match self.knowledge()? {
                    Knowledge::AsLeft(_) if !self.restart.is_confirmed => return Err(unconfirmed(AS_LEFT)),
                    Knowledge::FromText => return Err(unconfirmed(FROM_TEXT)),
                    Knowledge::Exact(found) | Knowledge::AsLeft(found) => {
                        (found.clone(), self.restart.recorded.clone())
                    }
                }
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
