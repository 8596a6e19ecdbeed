//! The services that alerts go to, a module for each.

mod email;
mod http;
mod pagerduty;
mod slack;
mod webhook;

use std::time::Duration;

use async_trait::async_trait;
use model::alert::{ChannelKind, Message, Settings};
use model::{Error, Result, Timestamp};

pub const SERVICES: &[&dyn Service] = &[&email::Email, &slack::Slack, &pagerduty::PagerDuty, &webhook::Webhook];

/// Standard Webhooks asks senders to wait for 15 to 30 seconds.
const PATIENCE: Duration = Duration::from_secs(20);

pub fn service(kind: &str) -> Result<&'static dyn Service> {
    SERVICES.iter().copied().find(|service| service.kind().key.eq_ignore_ascii_case(kind.trim())).ok_or_else(|| {
        let kinds = Vec::from_iter(SERVICES.iter().map(|service| service.kind().key));
        Error::Invalid(format!("kind: use one of {}.", kinds.join(", ")))
    })
}

#[async_trait]
pub trait Service: Sync {
    fn kind(&self) -> ChannelKind;

    /// Fills in what has a default. Every field is there, though it may be empty.
    fn check(&self, settings: &mut Settings) -> Result<(), String>;

    async fn send(&self, settings: &Settings, message: &Message, now: Timestamp) -> Result<(), Refusal>;

    /// It has incidents of its own, so it is always told when one of ours is acknowledged or resolved.
    fn keeps_state(&self) -> bool {
        false
    }

    /// The least time between two messages.
    fn pace_ms(&self) -> i64 {
        0
    }
}

/// Why a message did not get through. It never holds a secret.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub why: String,
    /// Sending the same again cannot help.
    pub is_final: bool,
    pub retry_after_ms: i64,
}

impl Refusal {
    fn passing(why: impl Into<String>) -> Self {
        Self { why: why.into(), is_final: false, retry_after_ms: 0 }
    }
}

fn setting<'a>(settings: &'a Settings, key: &str) -> &'a str {
    settings.get(key).map_or("", String::as_str)
}
