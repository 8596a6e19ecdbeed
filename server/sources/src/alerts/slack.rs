//! Slack's incoming webhooks.

use async_trait::async_trait;
use model::Timestamp;
use model::alert::{ChannelKind, Field, Message, Settings};
use model::text::shorten;
use reqwest::StatusCode;
use serde_json::json;

use super::{Refusal, Service, http, setting};

/// A section's text may have 3,000 characters.
const SECTION_CHARS: usize = 2900;

pub(super) struct Slack;

#[async_trait]
impl Service for Slack {
    fn kind(&self) -> ChannelKind {
        let fields = &[Field {
            key: "url",
            label: "Incoming webhook",
            example: "https://hooks.slack.com/services/…",
            is_secret: true,
        }];
        ChannelKind { key: "slack", label: "Slack", fields }
    }

    fn check(&self, settings: &mut Settings) -> Result<(), String> {
        http::check_url(settings, "url")
    }

    async fn send(&self, settings: &Settings, message: &Message, now: Timestamp) -> Result<(), Refusal> {
        // As plain text, an error can neither format the message nor call on @channel.
        let plain = |text: &str| json!({ "type": "section", "text": { "type": "plain_text", "text": shorten(&escaped(text), SECTION_CHARS), "emoji": false } });
        let link = json!({ "type": "mrkdwn", "verbatim": true, "text": format!("<{}|Open in Runboard>", escaped(&message.link)) });
        let blocks = [plain(&message.subject()), plain(&message.body()), json!({ "type": "section", "text": link })];
        let body =
            json!({ "text": escaped(&message.subject()), "mrkdwn": false, "blocks": blocks, "unfurl_links": false });
        http::post(setting(settings, "url"), &[], body.to_string(), &[StatusCode::BAD_REQUEST, StatusCode::GONE], now)
            .await
    }

    fn pace_ms(&self) -> i64 {
        1000
    }
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
