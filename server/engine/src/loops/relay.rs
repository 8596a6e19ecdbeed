//! Passes hints between the servers that share a database.

use std::time::Duration;

use model::Result;
use store::relay::Relay;

use crate::Engine;
use crate::writer::Hints;

/// After a message, the hints of this long share the next.
const GATHER: Duration = Duration::from_millis(20);
const AFTER_FAILURE: Duration = Duration::from_secs(1);

impl Engine {
    pub async fn run_relay(self) {
        loop {
            if let Err(error) = self.relay().await {
                tracing::warn!("Changes made through other servers will show late. {error}");
            }
            tokio::time::sleep(AFTER_FAILURE).await;
        }
    }

    async fn relay(&self) -> Result<()> {
        let Some(relay) = Relay::open(&self.0.db).await? else { return std::future::pending().await };
        let (signals, sender, mut listener) = (&self.0.signals, crate::access::new_secret(), relay.listen().await?);
        // Anything may have happened while nobody listened.
        signals.pass_on(&Hints::everything());
        let send = async {
            loop {
                let hints = signals.for_other_servers.take().await;
                relay.send(&serde_json::to_string(&(&sender, hints)).expect("hints are plain data")).await?;
                tokio::time::sleep(GATHER).await;
            }
        };
        let receive = async {
            while let Some(message) = listener.next().await {
                let from_another =
                    serde_json::from_str::<(String, Hints)>(&message).ok().filter(|(from, _)| *from != sender);
                from_another.inspect(|(_, hints)| signals.pass_on(hints));
            }
        };
        tokio::select! {
            failed = send => failed,
            () = receive => Ok(()),
        }
    }
}
