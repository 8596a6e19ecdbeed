//! One connection to a broker: its events are stored as they come, and its workers are inspected every few seconds.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use model::log::Level;
use model::report::LineReport;
use model::run::Run;
use model::traffic::Traffic;
use model::{Result, State};
use serde_json::json;
use tokio::sync::{mpsc, watch};

use super::broker::{Broker, Delivery, command, failed, in_time};
use super::events::{self, queue_name};
use super::inspection::{Asked, Inspection};
use super::reconcile::Depths;
use super::{Celery, amqp, revoke};
use crate::Sink;

const ROUND: Duration = Duration::from_secs(3);
const LONGEST_ROUND: Duration = Duration::from_secs(30);
const BATCH: usize = 3000;
/// Past this many messages that wait for the database, the connection is dropped and later reconciled.
const BACKLOG: usize = 200_000;
const SETTLED_AT_ONCE: usize = 1000;

pub(super) struct Listener<'a> {
    celery: &'a Celery,
    broker: &'a dyn Broker,
    sink: &'a dyn Sink,
    /// Counts of messages.
    received: AtomicU64,
    stored: watch::Sender<u64>,
}

impl<'a> Listener<'a> {
    pub fn new(celery: &'a Celery, broker: &'a dyn Broker, sink: &'a dyn Sink) -> Self {
        Self { celery, broker, sink, received: AtomicU64::new(0), stored: watch::Sender::new(0) }
    }

    /// Goes on until the connection fails.
    pub async fn run(&self, mut deliveries: BoxStream<'static, Delivery>) -> Result<!> {
        self.resume().await?;
        // First, so that tasks which are already under way have their names when their events come.
        let mut missing = self.round(HashSet::new()).await?;
        let (backlog, waiting) = mpsc::channel(BACKLOG);
        let receive = async move {
            while let Some(delivery) = deliveries.next().await {
                self.received.fetch_add(1, Ordering::Relaxed);
                if backlog.try_send(delivery).is_err() {
                    return failed("its events came faster than they could be stored");
                }
            }
            failed("it closed the connection")
        };
        let rounds = async {
            loop {
                // A worker lists all that it holds, which takes it a while if that is much.
                let held = self.celery.tracker.lock().flights.len() as u32;
                tokio::time::sleep((ROUND + Duration::from_millis(1) * held).min(LONGEST_ROUND)).await;
                missing = self.round(std::mem::take(&mut missing)).await?;
            }
        };
        // What has been received is stored, even after the connection has gone.
        let listen = async {
            tokio::select! { error = receive => Err(error), ended = rounds => ended }
        };
        tokio::join!(listen, self.store(waiting)).0
    }

    /// Takes up the tasks that were under way when Runboard last listened.
    async fn resume(&self) -> Result<()> {
        let open = self.sink.open_runs(&[]).await?;
        let attempts: std::collections::HashMap<_, _> =
            self.sink.attempts(&Vec::from_iter(open.iter().map(|run| run.id))).await?.into_iter().collect();
        let mut tracker = self.celery.tracker.lock();
        tracker.roster.listening_since = self.sink.now();
        tracker.flights.values_mut().for_each(|flight| flight.watched_pid = None);
        for (run, attempt) in open.into_iter().filter_map(|run| attempts.get(&run.id).map(|attempt| (run, *attempt))) {
            let resumed =
                || events::Flight { attempt, open: Vec::from_iter((attempt == 1).then_some(1)), ..Default::default() };
            tracker.flights.entry(run.external_id.unwrap_or_default()).or_insert_with(resumed);
        }
        Ok(())
    }

    async fn store(&self, mut waiting: mpsc::Receiver<Delivery>) {
        let mut batch = Vec::new();
        while waiting.recv_many(&mut batch, BATCH).await > 0 {
            let (now, count, last, mut updates) =
                (self.sink.now(), batch.len(), batch[batch.len() - 1].tag, Vec::new());
            {
                let mut tracker = self.celery.tracker.lock();
                for event in batch
                    .drain(..)
                    .flat_map(|delivery| delivery.body.map_or_else(|why| vec![Err(why)], |body| events::parse(&body)))
                {
                    match event.and_then(|event| tracker.read(event, now)) {
                        Ok(update) => updates.extend(update),
                        Err(why) => self.sink.note(Traffic::refusal(&why, now)),
                    }
                }
            }
            let events = updates.len();
            self.sink.store(updates).await;
            if events > 0 {
                self.sink.note(Traffic::events(events, now));
            }
            // If this fails they are delivered again, which changes nothing.
            _ = in_time(self.broker.acknowledge(last)).await;
            self.stored.send_modify(|stored| *stored += count as u64);
        }
    }

    /// Takes and gives the tasks that were found missing. One is settled when it is missing twice in a row.
    async fn round(&self, missing_before: HashSet<String>) -> Result<HashSet<String>> {
        let (Celery { name, url, tracker, remembered, .. }, sink) = (self.celery, self.sink);
        // So that workers need no `-E`. It lasts only until they restart.
        in_time(self.broker.tell(&command("enable_events", json!({})))).await?;
        let asked_at = sink.now();
        let (inspection, now) = (Asked::by(self.broker).await?.answers(self.broker).await?, sink.now());
        if inspection.has_unreadable {
            sink.note(Traffic::error("A worker's answer is not JSON. Set task_serializer = \"json\" in Celery.", now));
        }
        remembered.lock().learn(&inspection, |_, state| state == State::Running);
        tracker.lock().roster.learn(&inspection, asked_at);
        let (queues, mut depths) = (tracker.lock().roster.queues.clone(), Depths::new());
        for queue in if queues.is_empty() { ["celery".to_owned()].into() } else { queues } {
            depths.insert(queue.clone(), in_time(self.broker.depth(&queue)).await?);
        }
        let fleet = tracker.lock().fleet(&inspection, &depths, now);
        sink.note_link(url, Ok(Some(fleet)));

        let received = self.received.load(Ordering::Relaxed);
        if received - *self.stored.borrow() > u64::from(amqp::PREFETCH / 2) {
            // The endings of tasks that seem to be missing may be among the events that wait.
            return Ok(HashSet::new());
        }
        _ = self.stored.subscribe().wait_for(|stored| *stored >= received).await;
        let updates = tracker.lock().updates_from(&inspection);
        sink.store(updates).await;
        let empty: Vec<String> =
            depths.iter().filter(|(_, depth)| **depth == 0).map(|(queue, _)| queue_name(name, queue)).collect();
        // The database may be away for a while, and that is no fault of the broker's.
        let Ok(mut open) = sink.open_runs(&empty).await else { return Ok(HashSet::new()) };
        // Workers forget what was revoked when they restart.
        let cancelled: Vec<Run> = open.iter().filter(|run| run.cancelled_by.is_some()).cloned().collect();
        if !cancelled.is_empty() {
            in_time(self.broker.tell(&revoke(&cancelled))).await?;
        }
        let id = |run: &Run| run.external_id.clone().unwrap_or_default();
        {
            let (mut tracker, open_ids) = (tracker.lock(), open.iter().map(id).collect::<HashSet<_>>());
            open.retain(|run| tracker.is_missing(run, &inspection, &depths, now));
            // Those whose runs have been deleted, or whose last events came out of order.
            tracker.flights.retain(|task, flight| {
                open_ids.contains(task)
                    || inspection.held.contains_key(task)
                    || !std::mem::replace(&mut flight.was_unknown, true)
            });
        }
        let twice: Vec<&Run> =
            open.iter().filter(|run| missing_before.contains(&id(run))).take(SETTLED_AT_ONCE).collect();
        self.settle(&twice, &inspection).await;
        Ok(open.iter().map(id).collect())
    }

    async fn settle(&self, runs: &[&Run], inspection: &Inspection) {
        let (results, now) = (self.celery.results(runs).await, self.sink.now());
        let results = results.unwrap_or_else(|error| {
            self.sink.note(Traffic::error(&format!("The result backend could not be read. {error}"), now));
            Vec::new()
        });
        let (mut results, mut updates) = (results.into_iter(), Vec::new());
        for run in runs {
            let (stored, mut tracker) = (results.next().flatten(), self.celery.tracker.lock());
            updates.push(match stored.and_then(|stored| Some((stored.ending(now)?, stored.traceback))) {
                Some(((ending, result), traceback)) => {
                    let at = ending.finished_at.unwrap_or(now);
                    let mut watched = tracker.conclude(run.external_id.as_deref().unwrap_or_default(), ending, result);
                    watched.update.add_lines(traceback.map(|trace| LineReport::at(at, Level::Error, trace)));
                    watched
                }
                None => tracker.presume(run, inspection, now),
            });
        }
        self.sink.store(updates).await;
    }
}
