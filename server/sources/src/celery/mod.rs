//! Celery 5 on Redis or RabbitMQ, through the broker alone: its events, and its workers' remote control.

mod amqp;
mod broker;
mod events;
mod inspection;
mod listener;
mod literal;
mod reconcile;
mod redis;
mod resend;
mod results;
mod roster;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use model::Result;
use model::areas::RestartPlan;
use model::run::Run;
use model::source::{Guide, IdsAreUnique, Nature, Source};
use model::watched::WatchedUpdate;
use parking_lot::Mutex;
use reqwest::Url;
use serde_json::{Value, json};

use self::broker::{command, connect, in_time};
use self::events::Tracker;
use self::inspection::Asked;
use self::listener::Listener;
use self::redis::Redis;
use self::resend::{Remembered, Resend};
use self::results::Stored;
use crate::connection::named_url;
use crate::{Connection, Kind, Restart, Setting, Sink, Way};

const SOURCE: Source = &Nature { has_workers: true, ids: IdsAreUnique::InNamespace, ..Nature::new("celery", "Celery") };

pub const KIND: Kind = Kind {
    guide: Guide {
        word: "celery",
        title: "Celery",
        about: "Tasks, retries, results, workers and queues, from a Redis or RabbitMQ broker.",
        steps: &[
            (
                "Start the server with the broker's address. Put NAME= in front of each of several.",
                "RUNBOARD_CELERY=redis://localhost:6379/0 runboard serve",
            ),
            (
                "That is enough. With these Celery settings no event is lost as a worker starts, waiting tasks show, and Restart has exact arguments:",
                "worker_send_task_events = True\ntask_send_sent_event = True\nresult_extended = True  # with a Redis result backend",
            ),
        ],
    },
    jobs: &[SOURCE],
    way: Way::Connects {
        settings: &[
            Setting {
                flag: "celery",
                value_name: "[NAME=]URL",
                help: "A Celery broker to watch: redis://... or amqp://... Prefer the variable if it has a password",
            },
            Setting {
                flag: "celery-results",
                value_name: "[NAME=]URL",
                help: "Its Redis result backend, if that is not the broker's own database",
            },
        ],
        connect: |values| Ok(Celery::all(&values[0], &values[1])?.into_iter().map(|one| Arc::new(one) as _).collect()),
    },
};

const USUAL_NAME: &str = "celery";
const RECONNECT: Duration = Duration::from_secs(1);

struct Celery {
    name: String,
    url: Url,
    /// Of a Redis result backend.
    results_url: Option<Url>,
    tracker: Mutex<Tracker>,
    remembered: Arc<Mutex<Remembered>>,
    /// Read-locked while the arguments of tasks that were just cancelled are on their way.
    learning: Arc<tokio::sync::RwLock<()>>,
}

/// What one message of events says by itself.
pub fn read_events(message: &[u8], now: model::Timestamp) -> Vec<WatchedUpdate> {
    let mut tracker = Tracker::default();
    events::parse(message).into_iter().filter_map(|event| tracker.read(event.ok()?, now).ok()?).collect()
}

fn revoke(runs: &[Run]) -> Value {
    let ids: Vec<_> = runs.iter().map(|run| &run.external_id).collect();
    command("revoke", json!({ "task_id": ids, "terminate": true, "signal": "SIGTERM" }))
}

impl Celery {
    /// Each setting is `URL` or `NAME=URL`. A Redis broker is also taken for its result backend, unless one is named.
    fn all(brokers: &[String], backends: &[String]) -> Result<Vec<Self>> {
        let backend = |setting: &String| named_url(setting, USUAL_NAME, &broker::SCHEMES[..2]);
        let mut backends = backends.iter().map(backend).collect::<Result<HashMap<_, _>>>()?;
        let celery = |setting: &String| {
            let (name, url) = named_url(setting, USUAL_NAME, &broker::SCHEMES)?;
            let results_url = backends.remove(&name).or(url.scheme().starts_with("redis").then(|| url.clone()));
            let tracker = Mutex::new(Tracker { source: name.clone(), ..Tracker::default() });
            Ok(Self { name, url, results_url, tracker, remembered: Arc::default(), learning: Arc::default() })
        };
        let all = brokers.iter().map(celery).collect::<Result<_>>()?;
        backends.keys().next().map_or(Ok(all), |name| {
            Err(model::Error::Invalid(format!("the result backend \"{name}\" has no broker of that name")))
        })
    }

    /// One for each run, or none at all without a backend.
    async fn results(&self, runs: &[&Run]) -> Result<Vec<Option<Stored>>> {
        let (Some(url), mut found) = (self.results_url.as_ref().filter(|_| !runs.is_empty()), Vec::new()) else {
            return Ok(Vec::new());
        };
        let backend = in_time(Redis::connect(url)).await?;
        for run in runs {
            let stored = in_time(backend.result(run.external_id.as_deref().unwrap_or_default())).await?;
            found.push(stored.and_then(|json| serde_json::from_slice(&json).ok()));
        }
        Ok(found)
    }

    async fn resend<'a>(&'a self, restart: &'a Restart<'a>) -> Result<Resend<'a>> {
        let stored = self.results(&[restart.run]).await?.pop().flatten();
        drop(self.learning.write().await);
        let remembered = self.remembered.lock().get(restart.run.external_id.as_deref().unwrap_or_default());
        Resend::new(restart, &self.name, stored, remembered)
    }

    async fn listen(&self, sink: &dyn Sink) -> Result<()> {
        let broker = connect(&self.url).await?;
        match in_time(broker.listen(&self.name)).await? {
            Some(deliveries) => Listener::new(self, &*broker, sink).run(deliveries).await?,
            None => {
                tokio::time::sleep(4 * RECONNECT).await;
                Ok(())
            }
        }
    }
}

#[async_trait]
impl Connection for Celery {
    fn kind(&self) -> &'static str {
        KIND.guide.word
    }

    fn source(&self) -> Source {
        SOURCE
    }

    fn name(&self) -> &str {
        &self.name
    }

    async fn watch(&self, sink: &dyn Sink) {
        loop {
            if let Err(error) = self.listen(sink).await {
                sink.note_link(&self.url, Err(error));
            }
            tokio::time::sleep(RECONNECT).await;
        }
    }

    fn about_cancel(&self) -> &'static str {
        "The task is revoked, and its process gets SIGTERM. It reads cancelled once a worker confirms that, which for a task in a queue is when a worker takes it. The solo and threads pools cannot stop a task."
    }

    async fn cancel(&self, runs: &[Run]) -> Result<()> {
        let broker = connect(&self.url).await?;
        // Workers take commands in order, so they say what the tasks' arguments are just before they drop them.
        let (asked, learning) = (Asked::by(&*broker).await?, self.learning.clone().read_owned().await);
        in_time(broker.tell(&revoke(runs))).await?;
        let (ids, remembered): (HashSet<String>, _) =
            (runs.iter().filter_map(|run| run.external_id.clone()).collect(), self.remembered.clone());
        tokio::spawn(async move {
            asked
                .answers(&*broker)
                .await
                .iter()
                .for_each(|inspection| remembered.lock().learn(inspection, |id, _| ids.contains(id)));
            drop(learning);
        });
        Ok(())
    }

    async fn plan_restart(&self, restart: &Restart) -> Result<RestartPlan> {
        self.resend(restart).await?.plan()
    }

    async fn restart(&self, restart: &Restart) -> Result<Option<WatchedUpdate>> {
        let (task, again) = self.resend(restart).await?.task()?;
        let broker = connect(&self.url).await?;
        if restart.run.presumed.ending {
            in_time(broker.tell(&command("revoke", json!({ "task_id": restart.run.external_id })))).await?;
        }
        in_time(broker.send(&task)).await.map(|()| Some(again))
    }
}
