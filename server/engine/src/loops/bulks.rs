//! Carries bulk actions on, whichever server they were begun on.

use std::time::Duration;

use model::Result;
use store::bulks;

use crate::Engine;
use crate::bulk::{Advance, call_outside};

const POLL: Duration = Duration::from_secs(1);
const PACE: Duration = Duration::from_millis(50);

impl Engine {
    pub async fn run_bulks(self) {
        let mut changes = self.0.signals.viewers.subscribe();
        loop {
            let is_active =
                self.tick_bulks().await.inspect_err(|error| tracing::warn!("A bulk action could not go on. {error}"));
            if is_active == Ok(true) {
                tokio::time::sleep(PACE).await;
                _ = tokio::time::timeout(POLL, changes.changed()).await;
            } else {
                _ = tokio::time::timeout(POLL, self.0.signals.bulks.notified()).await;
            }
        }
    }

    /// Takes each a step further, and says whether there was any.
    pub async fn tick_bulks(&self) -> Result<bool> {
        let active = bulks::active(&mut self.0.db.read().await?).await?;
        for bulk in &active {
            let watched = self.write(Advance { bulk: bulk.id, engine: self.clone() }).await?;
            let (engine, bulk) = (self.clone(), bulk.clone());
            // Beside the loop, so that a slow system holds up no other bulk action.
            tokio::spawn(async move {
                if let Err(error) = call_outside(&engine, &bulk, watched).await {
                    tracing::warn!("The answers to a bulk action could not be stored. {error}");
                }
            });
        }
        Ok(!active.is_empty())
    }
}
