//! Settles runs whose agent or reporter has gone silent.

use std::time::Duration;

use async_trait::async_trait;
use model::Result;
use model::agent::{AgentName, LEASE_MS};
use store::dispatch;

use crate::Engine;
use crate::writer::{Ledger, Write};

const POLL: Duration = Duration::from_secs(2);
const RUNS_PER_WRITE: usize = 1000;

impl Engine {
    pub async fn run_leases(self, own_agent: AgentName) {
        // Whoever could not reach this server while it was down gets time to do so.
        tokio::time::sleep(Duration::from_millis(LEASE_MS as u64)).await;
        loop {
            if let Err(error) = self.tick_leases(Some(&own_agent)).await {
                tracing::warn!("Leases could not be checked. {error}");
            }
            tokio::time::sleep(POLL).await;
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
