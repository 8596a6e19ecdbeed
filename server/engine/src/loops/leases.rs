//! Settles runs whose agent or reporter has gone silent.

use std::time::Instant;

use async_trait::async_trait;
use model::Result;
use model::agent::AgentName;
use store::dispatch;

use crate::Engine;
use crate::writer::{Ledger, Write};

const RUNS_PER_WRITE: usize = 1000;

impl Engine {
    /// Agents and reporters are not to blame for the time in which this server was down or frozen, or its database failed. After
    /// any of those they get a whole lease in which to be heard from.
    pub async fn run_leases(self, own_agent: AgentName) {
        let (lease, mut well_since) = (self.0.lease, Instant::now());
        loop {
            let (began, clock) = (Instant::now(), self.now());
            tokio::time::sleep(lease.poll()).await;
            let has_slept = || began.elapsed() > lease.wait() || self.now().since(clock) > lease.0 / 3;
            let checked = match self.check_health().await {
                Ok(()) if !has_slept() && well_since.elapsed() > lease.part(1) => {
                    self.tick_leases(Some(&own_agent)).await.and(self.tick_expectations().await)
                }
                health => health,
            };
            if checked.is_err() || has_slept() {
                well_since = Instant::now();
            }
        }
    }

    /// `own_agent` shares this process, so it is alive whatever its leases say, as after a laptop's sleep.
    pub async fn tick_leases(&self, own_agent: Option<&AgentName>) -> Result<()> {
        if dispatch::past_lease(&mut self.0.db.read().await?, self.now(), 1).await?.is_empty() {
            return Ok(());
        }
        self.write(Settle { spared_agent: own_agent.map(ToString::to_string) }).await
    }
}

struct Settle {
    spared_agent: Option<String>,
}

#[async_trait]
impl Write for Settle {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let (now, mut lost) = (ledger.now, 0);
        for run in dispatch::past_lease(ledger.flushed().await?, now, RUNS_PER_WRITE).await? {
            let why = match &run.agent {
                _ if run.is_watched() => {
                    "Its reporter went silent, so it may have been killed. A later report will correct this.".into()
                }
                agent if *agent == self.spared_agent => continue,
                agent => format!("The agent {} went silent while this ran.", agent.as_deref().unwrap_or_default()),
            };
            ledger.change(run, |run| run.lose(now, why));
            lost += 1;
        }
        if lost == 0 { Ok(()) } else { ledger.did(store::tasks::Chore::SETTLE, Some(lost)).await }
    }
}
