//! Wakes the agents that have something to do, and stores which agents are alive.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use model::agent::Presence;
use model::{Result, Timestamp};
use store::{clusters, dispatch};

use crate::Engine;
use crate::writer::{Hints, Ledger, Write};

const POLL: Duration = Duration::from_secs(1);

impl Engine {
    pub async fn run_agents(self) {
        let follow_hints = async {
            loop {
                // If the database fails, the poll says so.
                _ = self.wake(self.0.signals.for_agents.take().await).await;
            }
        };
        let poll = async {
            loop {
                tokio::time::sleep(POLL).await;
                if let Err(error) = self.tick_agents().await {
                    tracing::warn!("Work for agents could not be looked for. {error}");
                }
            }
        };
        let store = async {
            loop {
                tokio::time::sleep(self.0.lease.part(6)).await;
                let heard = self.0.roster.take_unstored(self.live_since());
                if !heard.is_empty() {
                    // The writer logs a failure, and the agents will be heard from again.
                    _ = self.write(Heard(heard)).await;
                }
            }
        };
        tokio::join!(follow_hints, poll, store);
    }

    /// Wakes an agent before its work is stored, where there is no doubt about the cluster.
    pub(crate) fn expect_work(&self) {
        if let [only] = &Vec::from_iter(self.0.roster.clusters())[..] {
            self.0.roster.ring_best(only, 1, Instant::now());
        }
    }

    async fn wake(&self, hints: Hints) -> Result<()> {
        self.0.roster.ring_those(&hints.agents, hints.busy_agents);
        let clusters = match self.0.roster.clusters() {
            _ if hints.work == 0 => return Ok(()),
            only if only.len() <= 1 => Vec::from_iter(only),
            _ => clusters::with_queued_runs(&mut self.0.db.read().await?).await?,
        };
        clusters.iter().for_each(|cluster| {
            self.0.roster.ring_best(cluster, hints.work, hints.came_at.unwrap_or_else(Instant::now))
        });
        Ok(())
    }

    /// Finds what hints would have told. A lease that is not renewed may be that of a run whose agent never got it.
    pub async fn tick_agents(&self) -> Result<()> {
        let conn = &mut self.0.db.read().await?;
        clusters::with_queued_runs(conn)
            .await?
            .iter()
            .for_each(|cluster| self.0.roster.ring_best(cluster, 1, Instant::now()));
        let behind = dispatch::agents_behind(conn, self.now() + self.0.lease.0 * 2 / 3).await?;
        self.0.roster.ring_those(&behind.into_iter().collect(), false);
        Ok(())
    }
}

struct Heard(Vec<(Presence, Timestamp)>);

#[async_trait]
impl Write for Heard {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        clusters::note_agents(ledger.tx(), &self.0).await
    }
}
