//! Squares the stored runs with what the workers hold. No event tells of a killed worker, and Redis keeps none while
//! Runboard is not listening.

use std::collections::BTreeMap;

use model::execution::Execution;
use model::log::Level;
use model::report::LineReport;
use model::run::Run;
use model::traffic::{BrokerQueue, Fleet};
use model::watched::WatchedUpdate;
use model::{Outcome, State, Timestamp};

use super::events::{Flight, Tracker, add_step, new_update, queue_name, time};
use super::inspection::{Held, Inspection};
use crate::text;

/// How many tasks wait in each queue.
pub(super) type Depths = BTreeMap<String, i64>;

impl Tracker {
    /// For tasks of which no event was seen, and for those at work, which are thereby heard from.
    pub fn updates_from(&mut self, inspection: &Inspection) -> Vec<WatchedUpdate> {
        let mut updates = Vec::new();
        for (id, Held { worker, state, eta, request }) in &inspection.held {
            if self.flights.contains_key(id) && *state != State::Running {
                continue;
            }
            let started_at = request.time_start.and_then(time).filter(|_| *state == State::Running);
            let execution = Execution { state: *state, started_at, ..Execution::default() };
            let mut watched = new_update(&self.source, id, request.name.as_deref(), execution);
            (watched.update.agent, watched.update.scheduled_at) = (Some(text::name(worker)), *eta);
            watched.facts.queue = request.queue().map(|queue| queue_name(&self.source, queue));
            let pid = inspection.workers.get(worker).and_then(|answers| answers.stats.as_ref()?.pid);
            let first_seen = || Flight { watched_pid: pid.filter(|_| *state == State::Running), ..Flight::default() };
            self.flights.entry(id.clone()).or_insert_with(first_seen).host.clone_from(worker);
            updates.push(watched);
        }
        updates
    }

    /// Whether the run should be with a worker or in a queue, and is with neither.
    pub fn is_missing(&self, run: &Run, inspection: &Inspection, depths: &Depths, now: Timestamp) -> bool {
        let id = run.external_id.as_deref().unwrap_or_default();
        let flight = self.flights.get(id);
        let is_at_work = run.state() == State::Running && flight.is_none_or(Flight::is_at_work);
        let host = flight.map(|flight| flight.host.as_str()).filter(|host| !host.is_empty()).or(run.agent.as_deref());
        match host.filter(|_| is_at_work) {
            _ if inspection.held.contains_key(id) => false,
            _ if flight.is_some_and(|flight| flight.is_waiting_there && flight.is_in_sight(inspection)) => false,
            Some(host) => inspection.has_heard(host) || !self.roster.may_be_at_work(host, now),
            None => {
                let may_hold =
                    |queue: &str| run.queue.as_ref().is_none_or(|own| *own == queue_name(&self.source, queue));
                let is_known = run.queue.is_none() || depths.keys().any(|queue| may_hold(queue));
                let is_empty = is_known && depths.iter().all(|(queue, depth)| *depth == 0 || !may_hold(queue));
                is_empty && run.scheduled_at <= now && self.roster.has_heard_all(inspection, now)
            }
        }
    }

    /// The likeliest ending of a run that is missing. Any later event replaces it.
    pub fn presume(&mut self, run: &Run, inspection: &Inspection, now: Timestamp) -> WatchedUpdate {
        let id = run.external_id.as_deref().unwrap_or_default();
        let flight = self.flights.remove(id).unwrap_or_default();
        let mut watched = new_update(&self.source, id, None, Execution::default());
        watched.facts.is_presumed = true;
        if flight.is_at_work() && flight.is_in_sight(inspection) {
            watched.update.execution.end(Outcome::Success, now, None);
            let remark = "Its worker is done with it and reported no ending, as when a task raises Ignore, replaces itself or sends no events.";
            watched.update.add_lines([LineReport::at(now, Level::Info, remark)]);
            return watched;
        }
        let why = match run.agent.as_ref().filter(|worker| !inspection.has_heard(worker)) {
            Some(worker) => format!("The worker {worker} vanished while it held this task. Unless it had acknowledged the task, the broker will deliver that again."),
            _ => "No worker or queue holds this task, and no ending was heard: its worker restarted, it was purged, or it ended while Runboard was not listening.".into(),
        };
        watched.update.execution.end(Outcome::AgentKilled, now, Some(why));
        watched
    }

    /// A run's real ending, as a result backend has it.
    pub fn conclude(&mut self, id: &str, ending: Execution, result: Option<String>) -> WatchedUpdate {
        let attempt = self.flights.remove(id).map_or(1, |flight| flight.attempt.max(1));
        let mut watched = new_update(&self.source, id, None, ending.clone());
        add_step(&mut watched, attempt, ending, result);
        watched
    }

    pub fn fleet(&self, inspection: &Inspection, depths: &Depths, now: Timestamp) -> Fleet {
        let queue = |(name, depth): (&String, &i64)| {
            let is_from_it =
                |held: &&Held| held.request.queue().or(self.roster.only_queue_of(&held.worker)) == Some(name);
            let count =
                |state| inspection.held.values().filter(is_from_it).filter(|held| held.state == state).count() as i64;
            let [active, reserved, scheduled] = [State::Running, State::Queued, State::Scheduled].map(count);
            BrokerQueue {
                name: queue_name(&self.source, name),
                depth: *depth,
                active,
                reserved,
                scheduled,
                workers: self.roster.takers(name, now),
            }
        };
        Fleet { workers: self.roster.agents(inspection, now), queues: depths.iter().map(queue).collect() }
    }
}
