//! PagerDuty's Events API, version 2.

use async_trait::async_trait;
use model::Timestamp;
use model::alert::{ChannelKind, Event, Field, Message, Settings};
use model::incident::IncidentKind;
use reqwest::StatusCode;
use serde_json::json;

use super::{Refusal, Service, http, setting};

const ENDPOINT: &str = "https://events.pagerduty.com/v2/enqueue";
const KEY_CHARS: usize = 32;

pub(super) struct PagerDuty;

#[async_trait]
impl Service for PagerDuty {
    fn kind(&self) -> ChannelKind {
        let fields = &[
            Field {
                key: "routing_key",
                label: "Integration key (Events API v2)",
                example: "32 characters",
                is_secret: true,
            },
            Field {
                key: "endpoint",
                label: "Endpoint, if not in the US region",
                example: "https://events.eu.pagerduty.com/v2/enqueue",
                is_secret: false,
            },
        ];
        ChannelKind { key: "pagerduty", label: "PagerDuty", fields }
    }

    fn check(&self, settings: &mut Settings) -> Result<(), String> {
        if setting(settings, "routing_key").len() != KEY_CHARS {
            return Err(format!("routing_key: an integration key has {KEY_CHARS} characters"));
        }
        if setting(settings, "endpoint").is_empty() {
            settings.insert("endpoint".into(), ENDPOINT.into());
        }
        http::check_url(settings, "endpoint")
    }

    async fn send(&self, settings: &Settings, message: &Message, now: Timestamp) -> Result<(), Refusal> {
        let incident = message.incident.as_ref();
        // With the time, so that two installations which share a service do not share a key.
        let dedup_key = incident.map_or(format!("runboard-{}", message.event), |incident| {
            format!("runboard-{}-{}", incident.id, incident.began_at.0)
        });
        let mut body = json!({ "routing_key": setting(settings, "routing_key"), "dedup_key": dedup_key });
        body["event_action"] = json!(match message.event {
            Event::Acknowledged => "acknowledge",
            Event::Resolved => "resolve",
            _ => "trigger",
        });
        if body["event_action"] == "trigger" {
            let severity = match incident.map(|incident| incident.kind) {
                _ if message.event == Event::Test => "info",
                None | Some(IncidentKind::Failure | IncidentKind::Missed) => "error",
                Some(_) => "warning",
            };
            body["payload"] = json!({
                "summary": message.subject(),
                "source": "Runboard",
                "severity": severity,
                "timestamp": message.at,
                "class": incident.map_or(message.event.as_str(), |incident| incident.kind.as_str()),
                "custom_details": { "details": message.body(), "jobs": message.jobs },
            });
            body["links"] = json!([{ "href": message.link, "text": "Open in Runboard" }]);
            (body["client"], body["client_url"]) = (json!("Runboard"), json!(message.link));
        }
        http::post(setting(settings, "endpoint"), &[], body.to_string(), &[StatusCode::BAD_REQUEST], now).await
    }

    fn keeps_state(&self) -> bool {
        true
    }

    /// It takes about 120 events a minute for a key.
    fn pace_ms(&self) -> i64 {
        500
    }
}
