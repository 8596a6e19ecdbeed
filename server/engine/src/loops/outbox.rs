//! Sends what waits in the outbox. A message is marked as sent only afterwards, so it goes at least once.

use std::time::Duration;

use async_trait::async_trait;
use model::Result;
use model::alert::{Channel, Delivery, DeliveryState, Event};
use model::time::{DAY, MINUTE, SECOND};
use sources::alerts::{Refusal, service};
use store::alerts;
use tokio::task::JoinSet;

use crate::Engine;
use crate::writer::{Ledger, Write};

const POLL: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF_MS: i64 = 5 * MINUTE;
const GIVE_UP_MS: i64 = DAY;

impl Engine {
    pub async fn run_outbox(self) {
        let mut sending = JoinSet::new();
        loop {
            match self.claim_deliveries().await {
                Ok(claimed) => claimed
                    .into_iter()
                    .for_each(|(channel, delivery)| _ = sending.spawn(self.clone().deliver(channel, delivery))),
                Err(error) => tracing::warn!("The outbox could not be read. {error}"),
            }
            _ = tokio::time::timeout(POLL, self.0.signals.alerts.notified()).await;
            while sending.try_join_next().is_some() {}
        }
    }

    async fn claim_deliveries(&self) -> Result<Vec<(Channel, Delivery)>> {
        let is_idle = alerts::next(&mut self.0.db.read().await?, self.now()).await?.is_empty();
        if is_idle { Ok(Vec::new()) } else { self.write(Claim).await }
    }

    pub(crate) async fn deliver(self, channel: Channel, delivery: Delivery) -> Result<Delivery> {
        let service = service(&channel.kind)?;
        let refusal = service.send(&channel.settings, &delivery.message, self.now()).await.err();
        if let Some(refusal) = refusal.as_ref().filter(|_| delivery.attempts == 0) {
            tracing::warn!("An alert to “{}” did not get through. {}", channel.name, refusal.why);
        }
        self.write(Attempted { delivery, refusal, pace_ms: service.pace_ms() }).await
    }
}

struct Claim;

#[async_trait]
impl Write for Claim {
    type Output = Vec<(Channel, Delivery)>;

    async fn apply(&self, ledger: &mut Ledger) -> Result<Self::Output> {
        let (now, tx) = (ledger.now, ledger.tx());
        let (channels, mut claimed) = (alerts::channels(tx).await?, Vec::new());
        for delivery in alerts::next(tx, now).await? {
            alerts::keep_until(tx, &delivery.channel, now + alerts::CLAIM_MS).await?;
            claimed.extend(
                channels
                    .iter()
                    .find(|channel| channel.name == delivery.channel)
                    .map(|channel| (channel.clone(), delivery)),
            );
        }
        Ok(claimed)
    }
}

struct Attempted {
    delivery: Delivery,
    refusal: Option<Refusal>,
    pace_ms: i64,
}

#[async_trait]
impl Write for Attempted {
    type Output = Delivery;

    async fn apply(&self, ledger: &mut Ledger) -> Result<Delivery> {
        let (now, Delivery { attempts, message, .. }) = (ledger.now, &self.delivery);
        let rest_ms =
            self.refusal.as_ref().map_or(0, |refusal| refusal.retry_after_ms.min(GIVE_UP_MS)).max(self.pace_ms);
        let (state, due_at) = match &self.refusal {
            None => (DeliveryState::Sent, now),
            Some(refusal)
                if refusal.is_final || message.event == Event::Test || now.since(message.at) >= GIVE_UP_MS =>
            {
                (DeliveryState::Failed, now)
            }
            Some(_) => {
                (DeliveryState::Waiting, now + (SECOND << (*attempts).min(20)).min(LONGEST_BACKOFF_MS).max(rest_ms))
            }
        };
        let problem = self.refusal.as_ref().map(|refusal| refusal.why.clone());
        let delivery = Delivery { state, due_at, attempts: attempts + 1, problem, ..self.delivery.clone() };
        alerts::record(ledger.tx(), &delivery).await?;
        // A test goes beside the outbox, whose claim on the channel it must leave alone.
        if message.event != Event::Test {
            alerts::keep_until(ledger.tx(), &delivery.channel, now + rest_ms).await?;
        }
        ledger.alerts_wait();
        Ok(delivery)
    }
}
