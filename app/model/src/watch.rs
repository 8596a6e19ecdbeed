//! What people set on a watched job: when it should run, and how to reach the program that runs it.

use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::definition::Schedule;
use crate::time::HOUR;

pub const DEFAULT_GRACE_MS: i64 = HOUR;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watch {
    pub expected: Option<Expected>,
    /// How long a run in progress may be silent.
    pub silence_ms: Option<i64>,
    pub restart_url: Option<String>,
    pub cancel_url: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Expected {
    /// An interval counts from the latest run.
    pub schedule: Schedule,
    pub zone: String,
    /// How late a run may be.
    pub grace_ms: i64,
    pub in_words: String,
    /// The first slot that had neither a run nor been missed, when that was last looked at.
    pub due_at: Option<Timestamp>,
    /// The first of the slots that were missed just before that one, and how many they are.
    pub gap: Option<(Timestamp, i64)>,
}

impl Expected {
    pub fn deadline(&self) -> Option<Timestamp> {
        self.due_at.map(|due| due + self.grace_ms)
    }
}

/// A [`Watch`] as people type it. What is left out or empty is not set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct WatchForm {
    /// Cron, or the longest time between runs, such as `15m`.
    pub schedule: String,
    /// Of the cron schedule. Default: UTC.
    pub zone: String,
    /// How late a run may be before it counts as missed. Default: 1h.
    pub grace: String,
    /// How long a run in progress may be silent before it counts as lost.
    pub silence: String,
    pub restart_url: String,
    pub cancel_url: String,
}

impl From<&Watch> for WatchForm {
    fn from(watch: &Watch) -> Self {
        let typed =
            |length: i64| humantime::format_duration(std::time::Duration::from_millis(length as u64)).to_string();
        let expected = watch.expected.as_ref();
        Self {
            schedule: match expected.map(|expected| &expected.schedule) {
                Some(Schedule::Cron(cron)) => cron.clone(),
                Some(Schedule::Every(length)) => typed(*length),
                _ => String::new(),
            },
            zone: expected.map(|expected| expected.zone.clone()).unwrap_or_default(),
            grace: expected.map(|expected| typed(expected.grace_ms)).unwrap_or_default(),
            silence: watch.silence_ms.map(typed).unwrap_or_default(),
            restart_url: watch.restart_url.clone().unwrap_or_default(),
            cancel_url: watch.cancel_url.clone().unwrap_or_default(),
        }
    }
}
