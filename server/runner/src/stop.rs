//! Telling a run, or a part of it, to stop, and why.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use model::Outcome;
use tokio_util::sync::CancellationToken;

use crate::failure::Failure;

/// Stops when it is tripped, or when the one that it was made from does.
#[derive(Clone, Default)]
pub(crate) struct Stop(Arc<Shared>);

#[derive(Default)]
struct Shared {
    token: CancellationToken,
    why: OnceLock<Failure>,
    outer: Option<Stop>,
}

impl Stop {
    pub fn inner(&self) -> Self {
        Self(Arc::new(Shared { token: self.0.token.child_token(), why: OnceLock::new(), outer: Some(self.clone()) }))
    }

    pub fn trip(&self, why: Failure) {
        if !self.0.token.is_cancelled() {
            _ = self.0.why.set(why);
            self.0.token.cancel();
        }
    }

    pub fn reason(&self) -> Option<Failure> {
        self.0.why.get().cloned().or_else(|| self.0.outer.as_ref()?.reason())
    }

    pub async fn stopped(&self) -> Failure {
        self.0.token.cancelled().await;
        self.reason().expect("a stop is given its reason before it trips")
    }

    /// For work that can simply be dropped.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        tokio::select! {
            biased;
            why = self.stopped() => Err(why),
            done = work => Ok(done),
        }
    }

    /// Does `work` to its end, and trips if `alarm` comes first.
    pub async fn watch<T>(&self, alarm: impl Future<Output = Failure>, work: impl Future<Output = T>) -> T {
        tokio::pin!(work);
        tokio::select! {
            biased;
            done = &mut work => return done,
            why = alarm => self.trip(why),
        }
        work.await
    }
}

pub(crate) async fn sleep(milliseconds: i64) {
    tokio::time::sleep(Duration::from_millis(milliseconds as u64)).await;
}

pub(crate) async fn time_limit(milliseconds: Option<i64>, whose: &str) -> Failure {
    let Some(limit) = milliseconds else { return std::future::pending().await };
    sleep(limit).await;
    Failure::new(Outcome::Timeout, format!("The {whose}'s time limit of {} passed.", model::text::duration(limit)))
}
