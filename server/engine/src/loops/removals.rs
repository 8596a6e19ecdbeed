//! Removes deleted jobs, in writes small enough for others to pass between them.

use std::time::Duration;

use async_trait::async_trait;
use model::Result;
use model::job::Removal;
use store::tasks::Chore;
use store::{jobs, removal};

use crate::Engine;
use crate::writer::{Ledger, Write};

const POLL: Duration = Duration::from_secs(1);
const RUNS_PER_WRITE: usize = 512;

impl Engine {
    pub async fn run_removals(self) {
        loop {
            match self.tick_removals().await {
                Ok(true) => continue,
                Ok(false) => {}
                Err(error) => tracing::warn!("A deleted job could not be removed. {error}"),
            }
            _ = tokio::time::timeout(POLL, self.0.signals.removals.notified()).await;
        }
    }

    /// Does one piece, and says whether there may be more to do at once.
    pub async fn tick_removals(&self) -> Result<bool> {
        if jobs::being_deleted(&mut self.0.db.read().await?).await?.is_empty() {
            return Ok(false);
        }
        self.write(RemoveSome).await
    }
}

struct RemoveSome;

#[async_trait]
impl Write for RemoveSome {
    type Output = bool;

    async fn apply(&self, ledger: &mut Ledger) -> Result<bool> {
        for job in jobs::being_deleted(ledger.flushed().await?).await? {
            let tx = ledger.tx();
            let runs = removal::removable_runs(tx, job.id, RUNS_PER_WRITE).await?;
            if job.removal == Some(Removal::Output) {
                (!removal::purge_some(tx, job.id).await?).then(|| ledger.jobs_changed());
                ledger.did(Chore::PURGE_OUTPUT, None).await?;
            } else if !runs.is_empty() {
                removal::note_for_purge(tx, job.id, &runs).await?;
                let count = runs.len();
                runs.into_iter().for_each(|run| ledger.remove(run));
                ledger.did(Chore::REMOVE_RUNS, Some(count)).await?;
            } else if removal::open_runs(tx, job.id).await?.is_empty() {
                removal::set(tx, job.id, Removal::Output).await?;
                ledger.jobs_changed();
            } else {
                continue;
            }
            return Ok(true);
        }
        Ok(false)
    }
}
