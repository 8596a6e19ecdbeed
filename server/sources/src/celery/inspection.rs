//! What the workers say that they hold.

use std::collections::HashMap;

use model::snapshot::Json;
use model::{Result, State, Timestamp};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::broker::{Broker, REPLIES, command, in_time};

/// Nothing marks the last reply, and Celery itself waits this long.
const REPLY_WAIT: std::time::Duration = std::time::Duration::from_secs(1);

/// In the order in which a task passes through them, so that one which moves on meanwhile is still seen.
const LISTS: [&str; 3] = ["scheduled", "reserved", "active"];

#[derive(Default)]
pub(super) struct Inspection {
    pub workers: HashMap<String, Answers>,
    /// By task id.
    pub held: HashMap<String, Held>,
    pub has_unreadable: bool,
}

#[derive(Default)]
pub(super) struct Answers {
    lists: usize,
    pub queues: Option<Vec<String>>,
    pub stats: Option<Stats>,
}

#[derive(Deserialize)]
pub(super) struct Stats {
    pub pid: Option<i64>,
    #[serde(default)]
    pool: Value,
}

impl Stats {
    pub fn slots(&self) -> i64 {
        self.pool["max-concurrency"].as_i64().unwrap_or(0).clamp(0, i32::MAX.into())
    }

    pub fn has_pool(&self, kind: &str) -> bool {
        self.pool["implementation"].as_str().is_some_and(|pool| pool.contains(kind))
    }
}

pub(super) struct Held {
    pub worker: String,
    pub state: State,
    pub eta: Option<Timestamp>,
    pub request: Request,
}

#[derive(Deserialize)]
pub(super) struct Request {
    pub id: String,
    pub name: Option<String>,
    /// The true values, even where the sender hid them from events. They are never stored.
    pub args: Option<Json>,
    pub kwargs: Option<Json>,
    pub time_start: Option<f64>,
    delivery_info: Option<Route>,
}

#[derive(Deserialize)]
struct Route {
    exchange: Option<String>,
    routing_key: Option<String>,
}

impl Request {
    /// Only on the default exchange is the key sure to be the queue's name.
    pub fn queue(&self) -> Option<&str> {
        let route = self.delivery_info.as_ref().filter(|route| route.exchange.as_deref().is_none_or(str::is_empty))?;
        route.routing_key.as_deref()
    }
}

#[derive(Deserialize)]
struct Scheduled {
    eta: Option<String>,
    request: Request,
}

#[derive(Deserialize)]
struct Queue {
    name: String,
}

fn read<T: DeserializeOwned>(answer: &RawValue) -> Option<T> {
    serde_json::from_str(answer.get()).ok()
}

/// The workers have been asked.
pub(super) struct Asked {
    key: String,
}

impl Asked {
    pub async fn by(broker: &dyn Broker) -> Result<Self> {
        let key = uuid::Uuid::new_v4().to_string();
        in_time(broker.expect_replies(&key)).await?;
        for method in LISTS.into_iter().chain(["active_queues", "stats"]) {
            let mut question = command(method, json!({}));
            (question["ticket"], question["reply_to"]) =
                (method.into(), json!({ "exchange": REPLIES, "routing_key": key }));
            in_time(broker.tell(&question)).await?;
        }
        Ok(Self { key })
    }

    pub async fn answers(self, broker: &dyn Broker) -> Result<Inspection> {
        tokio::time::sleep(REPLY_WAIT).await;
        let mut inspection = Inspection::default();
        for (method, reply) in in_time(broker.take_replies(&self.key)).await? {
            let answers = serde_json::from_slice::<HashMap<String, &RawValue>>(&reply);
            inspection.has_unreadable |= answers.is_err();
            for (worker, answer) in answers.unwrap_or_default() {
                inspection.add(&method, worker, answer);
            }
        }
        Ok(inspection)
    }
}

impl Inspection {
    pub fn add(&mut self, method: &str, worker: String, answer: &RawValue) {
        let answers = self.workers.entry(worker.clone()).or_default();
        let listed: Option<Vec<(State, Option<String>, Request)>> = match method {
            "scheduled" => read(answer).map(|all: Vec<Scheduled>| {
                all.into_iter().map(|one| (State::Scheduled, one.eta, one.request)).collect()
            }),
            "reserved" | "active" => {
                let state = if method == "active" { State::Running } else { State::Queued };
                read(answer).map(|all: Vec<Request>| all.into_iter().map(|request| (state, None, request)).collect())
            }
            "active_queues" => {
                return answers.queues =
                    read(answer).map(|all: Vec<Queue>| all.into_iter().map(|queue| queue.name).collect());
            }
            _ => return answers.stats = read(answer),
        };
        answers.lists += usize::from(listed.is_some());
        for (state, eta, request) in listed.into_iter().flatten() {
            let is_news = self.held.get(&request.id).is_none_or(|held| held.state < state);
            if is_news && model::report::check_name("", &request.id).is_ok() {
                let eta = eta.and_then(|eta| eta.parse().ok());
                self.held.insert(request.id.clone(), Held { worker: worker.clone(), state, eta, request });
            }
        }
    }

    /// Whether it has said all that it holds.
    pub fn has_heard(&self, worker: &str) -> bool {
        self.workers.get(worker).is_some_and(|answers| answers.lists >= LISTS.len())
    }
}
