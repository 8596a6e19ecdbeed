//! The workers and queues that have been heard of.

use std::collections::{BTreeMap, BTreeSet};

use model::Timestamp;
use model::agent::AgentState;
use model::cluster::Agent;
use model::time::{HOUR, MINUTE, SECOND};

use super::events::Event;
use super::inspection::Inspection;
use crate::text;

/// Heartbeats come every two seconds, and answers every few.
const GONE_MS: i64 = 15 * SECOND;
/// A worker neither beats nor answers while it finishes its tasks to exit, nor while a task runs in the solo pool.
const BUSY_MS: i64 = HOUR;
/// For one that has never said which pool it has.
const UNKNOWN_MS: i64 = 10 * MINUTE;
const FORGOTTEN_MS: i64 = 2 * HOUR;
const MOST_WORKERS: usize = 2000;
const MOST_QUEUES: usize = 200;

#[derive(Default)]
pub(super) struct Roster {
    workers: BTreeMap<String, Worker>,
    pub queues: BTreeSet<String>,
    /// Nobody is blamed for a silence from before this.
    pub listening_since: Timestamp,
}

#[derive(Default)]
struct Worker {
    seen_at: Timestamp,
    has_exited: bool,
    is_solo: Option<bool>,
    version: String,
    load: f64,
    slots: i64,
    queues: Vec<String>,
}

impl Roster {
    fn seen(&mut self, name: &str, at: Timestamp) -> Option<&mut Worker> {
        let has_room = self.workers.len() < MOST_WORKERS || self.workers.contains_key(name);
        let worker = has_room.then(|| self.workers.entry(name.to_owned()).or_default())?;
        if at > worker.seen_at {
            (worker.seen_at, worker.has_exited) = (at, false);
        }
        Some(worker)
    }

    pub fn hear(&mut self, event: &Event, now: Timestamp) {
        if event.kind.starts_with("worker-")
            && let Some(worker) = self.seen(&event.hostname, now)
        {
            worker.has_exited = event.kind == "worker-offline";
            worker.version = text::name(&format!("Celery {}", event.sw_ver.as_deref().unwrap_or_default()));
            worker.load = event.loadavg.iter().flatten().next().copied().unwrap_or_default();
        }
    }

    /// Answers are read a while after they were given, so they do not undo what was heard since `asked_at`.
    pub fn learn(&mut self, inspection: &Inspection, asked_at: Timestamp) {
        self.workers.retain(|_, worker| asked_at.since(worker.seen_at) < FORGOTTEN_MS);
        for (name, answers) in &inspection.workers {
            answers.queues.iter().flatten().for_each(|queue| self.note_queue(queue));
            let Some(worker) = self.seen(name, asked_at) else { continue };
            answers.queues.iter().for_each(|queues| worker.queues.clone_from(queues));
            answers
                .stats
                .iter()
                .for_each(|stats| (worker.slots, worker.is_solo) = (stats.slots(), Some(stats.has_pool("solo"))));
        }
    }

    pub fn note_queue(&mut self, queue: &str) {
        if self.queues.len() < MOST_QUEUES
            && !self.queues.contains(queue)
            && model::report::check_name("", queue).is_ok()
        {
            self.queues.insert(queue.to_owned());
        }
    }

    /// Whatever such a worker receives came from that queue.
    pub fn only_queue_of(&self, worker: &str) -> Option<&str> {
        match &self.workers.get(worker)?.queues[..] {
            [queue] => Some(queue),
            _ => None,
        }
    }

    fn silent_ms(&self, name: &str, now: Timestamp) -> i64 {
        now.since(self.workers.get(name).map(|worker| worker.seen_at).unwrap_or_default().max(self.listening_since))
    }

    pub fn may_be_at_work(&self, name: &str, now: Timestamp) -> bool {
        let patience = match self.workers.get(name).map(|worker| (worker.has_exited, worker.is_solo)) {
            Some((true, _) | (_, Some(true))) => BUSY_MS,
            Some((_, Some(false))) => GONE_MS,
            _ => UNKNOWN_MS,
        };
        self.silent_ms(name, now) <= patience
    }

    /// One that has exited has handed back the tasks that it had not started.
    fn is_gone(&self, name: &str, now: Timestamp) -> bool {
        !self.may_be_at_work(name, now) || self.workers.get(name).is_some_and(|worker| worker.has_exited)
    }

    /// Whether no worker can hold a task without the inspection's showing it.
    pub fn has_heard_all(&self, inspection: &Inspection, now: Timestamp) -> bool {
        now.since(self.listening_since) > GONE_MS
            && self.workers.keys().all(|name| inspection.has_heard(name) || self.is_gone(name, now))
    }

    pub fn takers(&self, queue: &str, now: Timestamp) -> i64 {
        let takes = |(name, worker): &(&String, &Worker)| {
            !self.is_gone(name, now) && worker.queues.iter().any(|taken| taken == queue)
        };
        self.workers.iter().filter(takes).count() as i64
    }

    pub fn agents(&self, inspection: &Inspection, now: Timestamp) -> Vec<Agent> {
        let agent = |(name, worker): (&String, &Worker)| Agent {
            name: text::name(name),
            version: worker.version.clone(),
            state: if worker.has_exited { AgentState::Gone } else { AgentState::Working },
            live: !self.is_gone(name, now),
            slots: worker.slots,
            running: inspection
                .held
                .values()
                .filter(|held| held.worker == *name && held.state == model::State::Running)
                .count() as i64,
            load: worker.load,
            seen_at: worker.seen_at,
        };
        self.workers.iter().map(agent).collect()
    }
}
