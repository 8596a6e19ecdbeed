//! The server's side of the agent protocol: leases, claims and reports.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use model::agent::{Assignment, Attempt, CheckIn, Dispatcher, LEASE_MS, Orders};
use model::execution::Execution;
use model::report::RunUpdate;
use model::run::Run;
use model::{Error, JobId, Result};
use store::dispatch::{self, Candidate, Held};
use store::{jobs, snapshots};

use crate::Engine;
use crate::writer::{Ledger, Prepared, Write};

const QUEUE_LIMIT: usize = 16;

#[async_trait]
impl Dispatcher for Engine {
    async fn check_in(&self, check_in: CheckIn) -> Result<Orders> {
        self.write(check_in).await
    }

    async fn report(&self, attempt: Attempt, update: Arc<RunUpdate>) -> Result<()> {
        let now = self.now();
        let prepared = runner::sized_work(Prepared::work(&update), move || Prepared::new(update, now)).await;
        self.write(AttemptReport { attempt, prepared }).await
    }

    async fn orders_may_wait(&self) {
        self.0.signals.agent.notified().await;
    }
}

struct AttemptReport {
    attempt: Attempt,
    prepared: Prepared,
}

#[async_trait]
impl Write for AttemptReport {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let (run, now) =
            (ledger.run(self.attempt.run).await?.ok_or_else(|| Error::no_run(self.attempt.run))?, ledger.now);
        // What a stale owner saw is kept, but it cannot change the outcome.
        ledger.add_details(run.id, &self.prepared);
        if run.is_held_by(self.attempt.number) {
            ledger.change(run, |run| run.merge(&self.prepared.update, now));
        }
        Ok(())
    }

    fn weight(&self) -> usize {
        self.prepared.weight() - 1
    }
}

#[async_trait]
impl Write for CheckIn {
    type Output = Orders;

    async fn apply(&self, ledger: &mut Ledger) -> Result<Orders> {
        let (agent, now) = (self.agent.to_string(), ledger.now);
        let (mut stop, mut in_use) = (self.held.clone(), InUse::default());
        for Held { run, queue } in dispatch::held(ledger.flushed().await?).await? {
            let (attempt, job) = (Attempt { run: run.id, number: run.attempt }, run.job_id);
            if run.agent.as_ref() == Some(&agent) {
                if !self.held.contains(&attempt) {
                    ledger.change(run, |run| run.lose(now, format!("The agent {agent} stopped while this ran.")));
                    continue;
                }
                stop.retain(|held| *held != attempt || run.cancelled_by.is_some());
                // Renewed only once a third has passed, so that most check-ins write nothing.
                if run.lease_until < Some(now + LEASE_MS * 2 / 3) {
                    ledger.change(run, |run| run.lease_until = Some(now + LEASE_MS));
                }
            }
            in_use.take(job, &queue);
        }
        Ok(Orders { start: claim(ledger, self, in_use).await?, stop })
    }
}

/// Runs in progress, by job and by queue.
#[derive(Default)]
struct InUse {
    jobs: HashMap<JobId, usize>,
    queues: HashMap<String, usize>,
}

impl InUse {
    fn take(&mut self, job: JobId, queue: &str) {
        *self.jobs.entry(job).or_default() += 1;
        *self.queues.entry(queue.to_owned()).or_default() += 1;
    }

    fn room_for(&self, job: &Candidate) -> usize {
        let in_job = (job.max_running as usize).saturating_sub(self.jobs.get(&job.job).copied().unwrap_or(0));
        in_job.min(QUEUE_LIMIT.saturating_sub(self.queues.get(&job.queue).copied().unwrap_or(0)))
    }

    fn full_queues(&self) -> Vec<&str> {
        self.queues.iter().filter(|(_, running)| **running >= QUEUE_LIMIT).map(|(queue, _)| queue.as_str()).collect()
    }
}

/// Gives the agent the oldest queued runs that the limits allow.
async fn claim(ledger: &mut Ledger, check_in: &CheckIn, mut in_use: InUse) -> Result<Vec<Assignment>> {
    let mut assignments = Vec::new();
    // A round looks at a few jobs only. If they fill a queue, the next round looks past that queue.
    loop {
        let (free, full) = (check_in.free_slots - assignments.len(), in_use.full_queues().len());
        let look_at = free.min(QUEUE_LIMIT) + in_use.jobs.len();
        if free == 0 {
            return Ok(assignments);
        }
        let tx = ledger.flushed().await?;
        let candidates = dispatch::candidates(tx, &check_in.agent.cluster, &in_use.full_queues(), look_at).await?;
        let mut queued = Vec::new();
        for job in candidates.iter().filter(|job| in_use.room_for(job) > 0) {
            let runs = dispatch::oldest_queued(tx, job.job, in_use.room_for(job).min(free)).await?;
            queued.extend(runs.into_iter().map(|run| (run, job)));
        }
        queued.sort_by_key(|(run, _)| (run.scheduled_at, run.id));
        let before = assignments.len();
        for (run, job) in queued {
            if assignments.len() < check_in.free_slots && in_use.room_for(job) > 0 {
                in_use.take(job.job, &job.queue);
                assignments.push(assign(ledger, check_in, run, job).await?);
            }
        }
        if candidates.len() < look_at || (assignments.len() == before && in_use.full_queues().len() == full) {
            return Ok(assignments);
        }
    }
}

async fn assign(ledger: &mut Ledger, check_in: &CheckIn, run: Run, job: &Candidate) -> Result<Assignment> {
    let definition = jobs::definition(ledger.tx(), job.job, job.version).await?;
    let assignment = Assignment {
        attempt: Attempt { run: run.id, number: run.attempt + 1 },
        job: job.name.clone(),
        definition: Arc::new(definition.ok_or_else(|| Error::Storage(format!("\"{}\" has no definition", job.name)))?),
        input: snapshots::get(ledger.tx(), run.id, None).await?.map(|input| input.unpack()).transpose()?,
        scheduled_at: run.scheduled_at,
    };
    let now = ledger.now;
    ledger.change(run, |run| {
        run.execution = Execution::started(now);
        run.attempt += 1;
        run.agent = Some(check_in.agent.to_string());
        run.job_version = Some(job.version);
        run.lease_until = Some(now + LEASE_MS);
    });
    Ok(assignment)
}
