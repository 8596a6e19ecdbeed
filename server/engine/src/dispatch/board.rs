//! Who holds which slots, and so which queued runs the limits admit.
//!
//! A run that waits for a job it called lends its slot to that job's run. Otherwise callers that filled a queue
//! would wait for ever. A run that was split holds no slot, and its shards do not count against `max_running`.

use std::collections::{HashMap, HashSet};

use model::agent::Attempt;
use model::queue::{Queue, Wait};
use model::run::{Run, RunKind};
use model::{JobId, Result, RunId, Timestamp};
use store::dispatch::{self, Dispatched};
use store::{Conn, queues};

pub(crate) struct Board {
    configured: Vec<Queue>,
    seats: HashMap<RunId, Seat>,
    by_job: HashMap<JobId, Vec<RunId>>,
    by_queue: HashMap<String, Vec<RunId>>,
    /// The runs that wait for a job that they called.
    callers: HashSet<RunId>,
}

struct Seat {
    part_of: Option<RunId>,
    /// `None` for a split run.
    queue: Option<String>,
    lent: bool,
    due_at: Timestamp,
    started_at: Option<Timestamp>,
    agent: Option<String>,
}

impl Board {
    fn new(configured: Vec<Queue>) -> Self {
        Self {
            configured,
            seats: HashMap::new(),
            by_job: HashMap::new(),
            by_queue: HashMap::new(),
            callers: HashSet::new(),
        }
    }

    pub async fn read(conn: &mut Conn) -> Result<Self> {
        let running = dispatch::in_progress(conn).await?;
        Self::of(conn, &running).await
    }

    pub(super) async fn of(conn: &mut Conn, running: &[(Run, Dispatched)]) -> Result<Self> {
        let mut board = Self::new(queues::configured(conn).await?);
        running.iter().for_each(|(run, job)| board.seat(run, job));
        Ok(board)
    }

    pub(super) fn note_caller_of(&mut self, run: &Run) {
        self.callers.extend(part_of(run).filter(|_| run.kind != RunKind::Shard));
    }

    pub(super) fn seat(&mut self, run: &Run, job: &Dispatched) {
        self.note_caller_of(run);
        if run.kind != RunKind::Shard {
            self.by_job.entry(job.id).or_default().push(run.id);
        }
        match self.lender(run, &job.queue).and_then(|lender| self.seats.get_mut(&lender)) {
            _ if run.is_split() => {}
            Some(lender) => lender.lent = true,
            None => self.by_queue.entry(job.queue.clone()).or_default().push(run.id),
        }
        let queue = (!run.is_split()).then(|| job.queue.clone());
        self.seats.insert(
            run.id,
            Seat {
                part_of: part_of(run),
                queue,
                lent: false,
                due_at: run.scheduled_at,
                started_at: run.execution.started_at,
                agent: run.agent.clone(),
            },
        );
    }

    /// Its caller's slot or, in a queue where every run only waits for a call, one of theirs.
    pub(super) fn may_borrow(&self, run: &Run, queue: &str) -> bool {
        let is_stalled =
            || self.seats.iter().all(|(id, seat)| seat.queue.as_deref() != Some(queue) || self.callers.contains(id));
        self.lender(run, queue).is_some() || (part_of(run).is_some() && is_stalled())
    }

    fn above(&self, run: &Run) -> impl Iterator<Item = RunId> {
        std::iter::successors(part_of(run), |id| self.seats.get(id)?.part_of)
    }

    pub(super) fn is_part_of_any(&self, run: &Run, attempts: &[Attempt]) -> bool {
        self.above(run).any(|id| attempts.iter().any(|attempt| attempt.run == id))
    }

    pub(super) fn started_at(&self, run: RunId) -> Option<Timestamp> {
        self.seats.get(&run)?.started_at
    }

    pub(super) fn parts_on(&self, whole: RunId, agent: &str) -> usize {
        self.seats.values().filter(|seat| seat.part_of == Some(whole) && seat.agent.as_deref() == Some(agent)).count()
    }

    fn lender(&self, run: &Run, queue: &str) -> Option<RunId> {
        self.above(run)
            .find(|id| self.seats.get(id).is_some_and(|seat| seat.queue.as_deref() == Some(queue) && !seat.lent))
    }

    pub fn queue(&self, name: &str) -> Queue {
        self.configured.iter().find(|queue| queue.name == name).cloned().unwrap_or_else(|| Queue::unconfigured(name))
    }

    pub fn queue_names(&self) -> impl Iterator<Item = &str> {
        self.configured.iter().map(|queue| queue.name.as_str()).chain(self.by_queue.keys().map(String::as_str))
    }

    /// Oldest first.
    pub fn slot_holders(&self, queue: &str) -> &[RunId] {
        self.by_queue.get(queue).map_or(&[], Vec::as_slice)
    }

    /// The wait that a queue causes, if all of its slots are held.
    pub fn full(&self, queue: &Queue) -> Option<Wait> {
        let holders = self.slot_holders(&queue.name);
        let (held, limit, first) = (holders.len() as i64, queue.limit, *holders.first()?);
        (held >= limit).then(|| Wait::QueueFull { queue: queue.name.clone(), held, limit, first })
    }

    /// When each of the runs in progress in a queue fell due.
    pub fn due_times(&self, queue: &str) -> impl Iterator<Item = Timestamp> {
        self.slot_holders(queue).iter().map(|id| self.seats[id].due_at)
    }

    pub fn runs_of(&self, job: JobId) -> &[RunId] {
        self.by_job.get(&job).map_or(&[], Vec::as_slice)
    }

    pub(super) fn all_runs(&self) -> Vec<RunId> {
        self.seats.keys().copied().collect()
    }

    pub(super) fn has_split_run(&self, job: JobId) -> bool {
        self.runs_of(job).iter().any(|id| self.seats[id].queue.is_none())
    }

    pub(super) fn room_in_queue(&self, name: &str) -> usize {
        let queue = self.queue(name);
        if queue.paused_by.is_some() { 0 } else { (queue.limit as usize).saturating_sub(self.slot_holders(name).len()) }
    }

    pub(super) fn room_in_job(&self, job: &Dispatched) -> usize {
        (job.max_running as usize).saturating_sub(self.runs_of(job.id).len())
    }

    pub(super) fn admits(&self, run: &Run, job: &Dispatched) -> bool {
        let borrows = || self.queue(&job.queue).paused_by.is_none() && self.may_borrow(run, &job.queue);
        (run.kind == RunKind::Shard || self.room_in_job(job) > 0) && (self.room_in_queue(&job.queue) > 0 || borrows())
    }
}

/// A run that follows another with `after` has a parent too, but is no part of it.
fn part_of(run: &Run) -> Option<RunId> {
    run.parent_id.filter(|_| run.kind != RunKind::Main)
}
