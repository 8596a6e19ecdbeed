//! Who is told of an incident, and what became of each message.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::incident::{Incident, IncidentKind};
use crate::text::{counted, interval, rough_duration, shorten};
use crate::time::MINUTE;

/// A kind of channel, with what must be filled in for it.
#[derive(Clone, Copy, Debug)]
pub struct ChannelKind {
    pub key: &'static str,
    pub label: &'static str,
    pub fields: &'static [Field],
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub key: &'static str,
    pub label: &'static str,
    pub example: &'static str,
    /// It is never shown again. Left empty when a channel is changed, it stays as it is.
    pub is_secret: bool,
}

pub type Settings = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Channel {
    #[serde(default)]
    pub name: String,
    /// Such as `email` or `slack`.
    pub kind: String,
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(value_type = BTreeMap<String, String>))]
    pub settings: Settings,
    #[serde(default)]
    pub rule: Rule,
}

/// What a channel is told of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    /// Names separated by commas, in which `*` stands for any text. Empty for all jobs.
    pub jobs: String,
    /// How many failed runs an incident must have. Null for no alerts on failures.
    pub failures: Option<i64>,
    pub missed: bool,
    pub volume: bool,
    pub recovery: bool,
    /// Each is off if null.
    pub backlog_ms: Option<i64>,
    pub queue_wait_ms: Option<i64>,
    /// The least that a run must have taken, besides twice its job's longest.
    pub overlong_ms: Option<i64>,
}

impl Default for Rule {
    fn default() -> Self {
        Self {
            jobs: String::new(),
            failures: Some(1),
            missed: true,
            volume: true,
            recovery: true,
            backlog_ms: Some(60 * MINUTE),
            queue_wait_ms: Some(15 * MINUTE),
            overlong_ms: Some(15 * MINUTE),
        }
    }
}

impl Rule {
    pub fn limit_ms(&self, kind: IncidentKind) -> Option<i64> {
        match kind {
            IncidentKind::Backlog => self.backlog_ms,
            IncidentKind::QueueWait => self.queue_wait_ms,
            IncidentKind::Overlong => self.overlong_ms,
            _ => None,
        }
    }

    /// `failed_runs` are those of the rule's jobs.
    pub fn wants(&self, incident: &Incident, failed_runs: i64) -> bool {
        match incident.kind {
            IncidentKind::Failure => self.failures.is_some_and(|least| failed_runs >= least),
            IncidentKind::Missed => self.missed,
            IncidentKind::Volume => self.volume,
            kind => self.limit_ms(kind).is_some_and(|limit| incident.measured_ms >= limit),
        }
    }

    pub fn in_words(&self) -> String {
        let over = |what: &str, limit: Option<i64>| limit.map(|limit| format!("{what} over {}", interval(limit)));
        let parts = [
            self.failures
                .map(|least| if least > 1 { format!("{least} failures of one cause") } else { "failures".into() }),
            self.missed.then(|| "missed runs".into()),
            self.volume.then(|| "unusual volume".into()),
            over("backlog", self.backlog_ms),
            over("queue wait", self.queue_wait_ms),
            over("overlong runs", self.overlong_ms),
            self.recovery.then(|| "recovery".into()),
        ];
        format!(
            "{}: {}.",
            jobs_in_words(&self.jobs),
            parts.into_iter().flatten().reduce(|all, part| all + ", " + &part).unwrap_or("nothing".into())
        )
    }
}

pub fn jobs_in_words(pattern: &str) -> &str {
    if pattern.is_empty() { "All jobs" } else { pattern }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Silence {
    pub id: i64,
    /// As in a rule.
    pub jobs: String,
    pub reason: String,
    pub by: String,
    pub until: Timestamp,
}

words! {
    Event as "event" {
        Opened = "opened",
        Acknowledged = "acknowledged",
        Resolved = "resolved",
        /// So many incidents have opened that the channel is told of no more for now.
        Storm = "storm",
        Test = "test",
    }
}

/// Made once, so that every attempt sends the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Message {
    pub id: String,
    pub event: Event,
    pub at: Timestamp,
    pub incident: Option<Incident>,
    /// The first few.
    pub jobs: Vec<String>,
    pub link: String,
}

impl Message {
    /// One line.
    pub fn subject(&self) -> String {
        let Some(incident) = &self.incident else {
            return if self.event == Event::Test {
                "A test from Runboard"
            } else {
                "Many incidents are opening at once"
            }
            .into();
        };
        let lead = match (self.event, &incident.resolved_by) {
            (Event::Resolved, None) => "Recovered",
            (Event::Resolved, Some(_)) => "Resolved",
            (Event::Acknowledged, _) => "Acknowledged",
            _ => incident.kind.label(),
        };
        let place = match (&incident.queue, &incident.only_job) {
            (Some(queue), _) => format!("the queue {}", shorten(queue, 60)),
            (_, Some(job)) => shorten(job, 60).into_owned(),
            _ => counted(incident.job_count, "job"),
        };
        let line = format!("{lead} in {place}: {}", shorten(incident.cause.lines().next().unwrap_or_default(), 150));
        line.replace(char::is_control, " ")
    }

    /// Plain text, without the link.
    pub fn body(&self) -> String {
        let Some(incident) = &self.incident else {
            return if self.event == Event::Test {
                "This channel works. Nothing is wrong."
            } else {
                "The rest are held back for ten minutes. The list has them all."
            }
            .into();
        };
        let news = match (self.event, &incident.resolved_by) {
            (Event::Resolved, Some(who)) => format!("{who} resolved it."),
            (Event::Resolved, None) => format!("It ended after {}.", rough_duration(self.at.since(incident.began_at))),
            _ if incident.flapping => "It has come back.".into(),
            _ => "Whatever else this cause strikes joins it, with no further message.".into(),
        };
        let more = if incident.job_count > self.jobs.len() as i64 { ", …" } else { "" };
        let jobs: Vec<_> = self.jobs.iter().map(|job| shorten(job, 80)).collect();
        format!(
            "{}\n\nIncident {}, since {}: {} ({}{more}).\n{news}",
            shorten(&incident.cause, 1000),
            incident.id,
            incident.began_at.floor(1000),
            incident.extent(),
            jobs.join(", ")
        )
    }
}

words! {
    DeliveryState as "state of a delivery" {
        Waiting = "waiting",
        Sent = "sent",
        Failed = "failed",
 /// A recovery, which the rule leaves out.
 Skipped = "skipped",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Delivery {
    pub id: i64,
    pub channel: String,
    pub message: Message,
    pub state: DeliveryState,
    pub attempts: i64,
    /// The next attempt while it waits, and then the last.
    pub due_at: Timestamp,
    /// Why the last attempt failed.
    pub problem: Option<String>,
}
