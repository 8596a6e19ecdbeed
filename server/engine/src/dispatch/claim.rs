//! Gives an agent the queued runs that are next: by priority, then oldest first, within every limit.

use std::collections::{BTreeSet, HashMap};

use model::Result;
use model::agent::{CheckIn, Orders};
use model::run::Run;
use store::dispatch::{self, Dispatched};

use super::{Board, assignment};
use crate::writer::Ledger;

/// Jobs that are at their own limit take up places in a page, so it holds more than could start.
const SPARE_JOBS: usize = 16;

pub(super) struct Claim<'a> {
    pub check_in: &'a CheckIn,
    pub board: Board,
    pub orders: Orders,
}

impl Claim<'_> {
    pub async fn fill(mut self, ledger: &mut Ledger) -> Result<Orders> {
        let (mut after, mut strict_done) = (None, BTreeSet::new());
        while self.free_slots() > 0 {
            let full = self.board.queue_names().filter(|queue| self.board.room_in_queue(queue) == 0);
            let closed: Vec<&str> = full.chain(strict_done.iter().map(String::as_str)).collect();
            let page = self.free_slots().min(SPARE_JOBS) + SPARE_JOBS;
            let jobs =
                dispatch::candidates(ledger.tx(), &self.check_in.agent.cluster, &closed, after.as_ref(), page).await?;
            after = jobs.get(page - 1).cloned();
            let mut queued = self.next_runs(ledger, jobs, &mut strict_done).await?;
            queued.sort_by_key(|(run, job)| (job.rank, run.scheduled_at, run.shard.is_none(), run.id));
            self.start(ledger, queued).await?;
            if after.is_none() {
                break;
            }
        }
        if self.free_slots() > 0 && self.board.queue_names().any(|queue| self.board.room_in_queue(queue) == 0) {
            let mut parts = dispatch::queued_parts(ledger.flushed().await?, &self.board.all_runs()).await?;
            parts.iter().for_each(|(run, _)| self.board.note_caller_of(run));
            parts.retain(|(run, job)| self.board.may_borrow(run, &job.queue));
            parts.sort_by_key(|(run, _)| run.id);
            self.start(ledger, parts).await?;
        }
        Ok(self.orders)
    }

    fn free_slots(&self) -> usize {
        self.check_in.free_slots - self.orders.start.len()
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
            let may_start = job.cluster == self.check_in.agent.cluster && !split_in.contains(&job.queue);
            if !may_start || self.free_slots() == 0 || !self.board.admits(&run, &job) {
                continue;
            }
            match assignment::begin(ledger, &self.check_in.agent, &run, &job).await? {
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
