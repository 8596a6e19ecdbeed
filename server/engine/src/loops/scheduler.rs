//! Queues runs when their time comes, and ends holds when theirs does.

use std::collections::BTreeSet;
use std::time::Duration;

use async_trait::async_trait;
use model::{Result, State, Timestamp};
use store::{definitions, dispatch, jobs};

use crate::Engine;
use crate::planning::{self, clock, holds, slots};
use crate::writer::{Ledger, Write};

/// The longest sleep, so that a change of the system's clock is noticed.
const POLL_MS: i64 = 1000;
const RUNS_PER_WRITE: usize = 100;

impl Engine {
    pub async fn run_scheduler(self) {
        loop {
            let next = self.tick_scheduler().await.inspect_err(|error| tracing::warn!("The scheduler failed. {error}"));
            let sleep = next.ok().flatten().map_or(POLL_MS, |next| next.since(self.now()).min(POLL_MS));
            _ = tokio::time::timeout(Duration::from_millis(sleep as u64), self.0.signals.scheduler.notified()).await;
        }
    }

    /// Does all that is due, and says when more will be.
    pub async fn tick_scheduler(&self) -> Result<Option<Timestamp>> {
        loop {
            let (next, planned_at) = dispatch::agenda(&mut self.0.db.read().await?).await?;
            if next.is_none_or(|next| next > self.now()) && !clock::was_set_back(planned_at, self.now()) {
                return Ok(next);
            }
            self.write(Tick).await?;
        }
    }
}

struct Tick;

#[async_trait]
impl Write for Tick {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        ledger.check_space()?;
        let (now, mut scheduled_jobs) = (ledger.now, BTreeSet::new());
        clock::repair(ledger).await?;
        for mut job in jobs::with_hold_ended(ledger.tx(), now).await? {
            holds::end(ledger, &mut job, |hold| hold.until.is_some_and(|until| until <= now)).await?;
        }
        for run in dispatch::due(ledger.flushed().await?, now, RUNS_PER_WRITE).await? {
            match definitions::current(ledger.tx(), run.job_id).await? {
                Some(defined) if run.slot.is_some() && scheduled_jobs.insert(run.job_id) => {
                    slots::catch_up(ledger, &defined, run).await?
                }
                defined => ledger.change(run, |run| {
                    run.execution.state = State::Queued;
                    defined.inspect(|defined| planning::park_with(&defined.job, run, now));
                }),
            }
        }
        planning::plan(ledger, &Vec::from_iter(scheduled_jobs)).await
    }
}
