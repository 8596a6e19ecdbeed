//! Made-up history, for the demo.

use std::sync::Arc;

use async_trait::async_trait;
use model::Result;
use model::report::RunUpdate;
use model::run::{Run, Trigger};

use crate::Engine;
use crate::writer::{Ledger, Prepared, Write};

impl Engine {
    /// Stores made-up history for an own job, marked as generated. Each run has a window of that length, if one is given.
    pub async fn store_generated(&self, job: &str, updates: Vec<RunUpdate>, window_ms: Option<i64>) -> Result<()> {
        let updates = updates.into_iter().map(|update| Prepared::new(Arc::new(update), self.now())).collect();
        self.write(Generated { job: job.to_owned(), updates, window_ms }).await
    }
}

struct Generated {
    job: String,
    updates: Vec<Prepared>,
    window_ms: Option<i64>,
}

#[async_trait]
impl Write for Generated {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let job = super::triggers::runnable_job(ledger, &self.job).await?;
        let version = job.own.as_ref().map(|own| own.version);
        for prepared in &self.updates {
            let scheduled_at = prepared.update.scheduled_at.unwrap_or(ledger.now);
            let waiting = crate::planning::new_run(ledger, job.id, Trigger::Scheduled, scheduled_at).await?;
            let window =
                self.window_ms.map(|length| model::run::Window { start: scheduled_at - length, end: scheduled_at });
            let mut run = Run { generated: true, job_version: version, window, ..waiting };
            run.merge(&prepared.update, ledger.now);
            ledger.add_details(run.id, prepared);
            ledger.put(None, run);
        }
        Ok(())
    }
}
