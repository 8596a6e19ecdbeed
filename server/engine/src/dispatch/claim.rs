//! Gives an agent the queued runs that are next: by priority, then oldest first, within every limit.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use model::agent::{AgentName, AgentState, CheckIn, Orders};
use model::definition::JobDefinition;
use model::run::{Run, RunKind};
use model::{Error, JobId, Result};
use store::dispatch::{self, Dispatched};
use store::{clusters, definitions};

use super::{Board, assignment};
use crate::writer::Ledger;

/// Jobs that are at their own limit take up places in a page, so it holds more than could start.
const SPARE_JOBS: usize = 16;

/// For this long after a run is split, an agent takes only its share of the shards.
const SHARING_MS: i64 = 500;

pub(super) struct Claim<'a> {
    check_in: &'a CheckIn,
    agent: &'a AgentName,
    board: Board,
    orders: Orders,
    /// How many agents the cluster has, once that has been needed.
    agents: Option<i64>,
    definitions: HashMap<JobId, Arc<JobDefinition>>,
}

impl<'a> Claim<'a> {
    pub fn new(check_in: &'a CheckIn, board: Board, orders: Orders) -> Self {
        Self { check_in, agent: &check_in.presence.agent, board, orders, agents: None, definitions: HashMap::new() }
    }

    /// While a cluster or an agent drains, the shards and called runs that its work waits for still start.
    pub async fn finish_begun_work(mut self, ledger: &mut Ledger) -> Result<Orders> {
        let is_leaving = self.check_in.presence.state == AgentState::Draining;
        let held = &self.check_in.held;
        self.start_parts(ledger, |board, run, _| !is_leaving || board.is_part_of_any(run, held)).await?;
        Ok(self.orders)
    }

    async fn start_parts(
        &mut self,
        ledger: &mut Ledger,
        wanted: impl Fn(&Board, &Run, &Dispatched) -> bool,
    ) -> Result<()> {
        let mut parts = dispatch::queued_parts(ledger.flushed().await?, &self.board.all_runs()).await?;
        parts.iter().for_each(|(run, _)| self.board.note_caller_of(run));
        parts.retain(|(run, job)| run.kind != RunKind::Main && wanted(&self.board, run, job));
        parts.sort_by_key(|(run, _)| run.id);
        self.start(ledger, parts).await
    }

    async fn has_its_share(&mut self, ledger: &mut Ledger, run: &Run) -> Result<bool> {
        let Some((whole, total)) = run.parent_id.zip(run.total_shards).filter(|_| run.kind == RunKind::Shard) else {
            return Ok(false);
        };
        if self.board.started_at(whole) < Some(ledger.now - SHARING_MS) {
            return Ok(false);
        }
        if self.agents.is_none() {
            let since = ledger.lease.live_since(ledger.now);
            self.agents = clusters::working(ledger.tx(), since).await?.remove(&self.agent.cluster);
        }
        Ok(self.board.parts_on(whole, &self.agent.to_string()) as i64 * self.agents.unwrap_or(1) >= total)
    }

    pub async fn fill(mut self, ledger: &mut Ledger) -> Result<Orders> {
        let (mut after, mut strict_done) = (None, BTreeSet::new());
        while self.free_slots() > 0 {
            let full = self.board.queue_names().filter(|queue| self.board.room_in_queue(queue) == 0);
            let closed: Vec<&str> = full.chain(strict_done.iter().map(String::as_str)).collect();
            let page = self.free_slots().min(SPARE_JOBS) + SPARE_JOBS;
            let jobs = dispatch::candidates(ledger.tx(), &self.agent.cluster, &closed, after.as_ref(), page).await?;
            after = jobs.get(page - 1).cloned();
            let mut queued = self.next_runs(ledger, jobs, &mut strict_done).await?;
            queued.sort_by_key(|(run, job)| (job.rank, run.scheduled_at, run.shard.is_none(), run.id));
            self.start(ledger, queued).await?;
            if after.is_none() {
                break;
            }
        }
        if self.free_slots() > 0 && self.board.queue_names().any(|queue| self.board.room_in_queue(queue) == 0) {
            self.start_parts(ledger, |board, run, job| board.may_borrow(run, &job.queue)).await?;
        }
        Ok(self.orders)
    }

    async fn definition(&mut self, ledger: &mut Ledger, job: &Dispatched) -> Result<Arc<JobDefinition>> {
        if let Entry::Vacant(place) = self.definitions.entry(job.id) {
            let stored = definitions::version(ledger.tx(), job.id, job.version).await?;
            let stored = stored.ok_or_else(|| Error::Storage(format!("\"{}\" has no definition", job.name)))?;
            place.insert(Arc::new(stored));
        }
        Ok(self.definitions[&job.id].clone())
    }

    fn free_slots(&self) -> usize {
        self.check_in.presence.free_slots - self.orders.start.len()
    }

    /// The runs of these jobs that may be next. Of a strict queue that is only the first in line, once.
    async fn next_runs(
        &self,
        ledger: &mut Ledger,
        jobs: Vec<Dispatched>,
        strict_done: &mut BTreeSet<String>,
    ) -> Result<Vec<(Run, Dispatched)>> {
        let (mut queued, mut asked) = (Vec::new(), HashMap::<String, usize>::new());
        for mut job in jobs {
            let room = self.board.room_in_queue(&job.queue).min(self.free_slots());
            if self.board.queue(&job.queue).is_strict() {
                if !strict_done.insert(job.queue.clone()) {
                    continue;
                }
                job = dispatch::first_in_line(ledger.tx(), &job.queue).await?.unwrap_or(job);
            }
            let asked = asked.entry(job.queue.clone()).or_default();
            let shards = if self.board.has_split_run(job.id) { room } else { 0 };
            let (before, whole) = (queued.len(), self.board.room_in_job(&job).min(room));
            for (are_shards, limit) in [(true, shards), (false, whole)] {
                if limit > 0 && *asked < room {
                    let runs = dispatch::oldest_queued(ledger.tx(), job.id, are_shards, limit).await?;
                    queued.extend(runs.into_iter().map(|run| (run, job.clone())));
                }
            }
            *asked += usize::from(queued.len() > before);
        }
        Ok(queued)
    }

    async fn start(&mut self, ledger: &mut Ledger, queued: Vec<(Run, Dispatched)>) -> Result<()> {
        let mut split_in = BTreeSet::new();
        for (run, job) in queued {
            // The shards of a run that was just split come first, at the next check-in.
            let may_start = job.cluster == self.agent.cluster && !split_in.contains(&job.queue);
            if !may_start
                || self.free_slots() == 0
                || !self.board.admits(&run, &job)
                || self.has_its_share(ledger, &run).await?
            {
                continue;
            }
            let definition = self.definition(ledger, &job).await?;
            match assignment::begin(ledger, self.check_in, &run, &job, definition).await? {
                Some(assignment) => {
                    self.board.seat(&assignment.run, &job);
                    self.orders.hold.extend(assignment::must_hold_writes(&run, &job).then_some(assignment.attempt()));
                    self.orders.start.push(assignment);
                }
                None => {
                    self.board.seat(&Run { total_shards: Some(0), ..run }, &job);
                    split_in.insert(job.queue);
                }
            }
        }
        Ok(())
    }
}
