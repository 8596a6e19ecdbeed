//! The agents that are in touch with this server. An idle one only waits for its bell, and costs no write of its own.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use model::Timestamp;
use model::agent::{AgentName, AgentState, Lease, Presence};
use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub(crate) struct Roster(Mutex<HashMap<AgentName, Entry>>);

struct Entry {
    presence: Presence,
    seen_at: Timestamp,
    /// The `seen_at` that the database has.
    stored_at: Option<Timestamp>,
    /// Each wait in progress holds it too.
    bell: Arc<Notify>,
    /// Its bell has rung, and it has not heard that yet.
    is_rung: bool,
    checked_in_at: Option<Instant>,
}

impl Entry {
    fn ring(&mut self) {
        self.is_rung = true;
        self.bell.notify_one();
    }
}

impl Roster {
    /// Says whether this should be stored without delay.
    pub fn hear(&self, presence: &Presence, now: Timestamp, lease: Lease) -> bool {
        let mut entries = self.0.lock();
        let new = || Entry {
            presence: presence.clone(),
            seen_at: now,
            stored_at: None,
            bell: Arc::default(),
            is_rung: false,
            checked_in_at: None,
        };
        let entry = entries.entry(presence.agent.clone()).or_insert_with(new);
        entry.stored_at.take_if(|_| entry.presence.state != presence.state);
        (entry.presence, entry.seen_at) = (presence.clone(), now);
        entry.stored_at.is_none_or(|at| (now.0 - at.0).abs() > lease.0 / 2)
    }

    /// It will see all that it was rung for.
    pub fn note_check_in(&self, agent: &AgentName) {
        if let Some(entry) = self.0.lock().get_mut(agent) {
            (entry.is_rung, entry.checked_in_at) = (false, Some(Instant::now()));
            entry.bell.notified().now_or_never();
        }
    }

    pub fn note_given(&self, agent: &AgentName, runs: usize, was_stored: bool) {
        if let Some(entry) = self.0.lock().get_mut(agent) {
            entry.presence.free_slots = entry.presence.free_slots.saturating_sub(runs);
            entry.stored_at = was_stored.then_some(entry.seen_at).or(entry.stored_at);
        }
    }

    /// Says whether its bell rang.
    pub async fn wait(&self, agent: &AgentName, longest: Duration) -> bool {
        let Some(bell) = self.0.lock().get(agent).map(|entry| entry.bell.clone()) else { return true };
        let rang = tokio::time::timeout(longest, bell.notified()).await.is_ok();
        if let Some(entry) = self.0.lock().get_mut(agent).filter(|_| rang) {
            entry.is_rung = false;
        }
        rang
    }

    pub fn clusters(&self) -> BTreeSet<String> {
        let entries = self.0.lock();
        let clusters: BTreeSet<&String> = entries.keys().map(|agent| &agent.cluster).collect();
        clusters.into_iter().cloned().collect()
    }

    pub fn ring_those(&self, named: &BTreeSet<String>, and_busy: bool) {
        if and_busy || !named.is_empty() {
            let is_meant = |Presence { agent, slots, free_slots, .. }: &Presence| {
                (and_busy && free_slots < slots) || named.contains(&agent.to_string())
            };
            self.0.lock().values_mut().filter(|entry| is_meant(&entry.presence)).for_each(Entry::ring);
        }
    }

    /// Rings those that are likeliest to take work: with room, listening, and least busy. One that has checked in
    /// since the work came has seen it already.
    pub fn ring_best(&self, cluster: &str, count: usize, came_at: Instant) {
        let mut entries = self.0.lock();
        let may_ring = |entry: &&mut Entry| {
            !entry.is_rung && entry.presence.agent.cluster == cluster && entry.presence.state != AgentState::Gone
        };
        let mut best: Vec<&mut Entry> = entries.values_mut().filter(may_ring).collect();
        best.sort_by_key(|Entry { presence, bell, .. }| {
            let (has_room, is_listening) =
                (presence.state == AgentState::Working && presence.free_slots > 0, Arc::strong_count(bell) > 1);
            Reverse((has_room, is_listening, presence.free_slots * 1000 / presence.slots.max(1)))
        });
        best.into_iter().take(count).filter(|entry| entry.checked_in_at < Some(came_at)).for_each(Entry::ring);
    }

    /// What the database lacks, which is taken to be stored from now on. Those not seen since `since` are dropped.
    pub fn take_unstored(&self, since: Timestamp) -> Vec<(Presence, Timestamp)> {
        let mut entries = self.0.lock();
        entries.retain(|_, entry| entry.seen_at > since || Arc::strong_count(&entry.bell) > 1);
        let take = |entry: &mut Entry| {
            (entry.stored_at.replace(entry.seen_at) != Some(entry.seen_at))
                .then(|| (entry.presence.clone(), entry.seen_at))
        };
        entries.values_mut().filter_map(take).collect()
    }
}
