//! Webhooks, signed as the Standard Webhooks specification says.

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use model::Timestamp;
use model::alert::{ChannelKind, Field, Message, Settings};
use reqwest::StatusCode;
use serde_json::json;
use sha2::Sha256;

use super::{Refusal, Service, http, setting};

pub(super) struct Webhook;

#[async_trait]
impl Service for Webhook {
    fn kind(&self) -> ChannelKind {
        let fields = &[
            Field { key: "url", label: "Address", example: "https://example.com/alerts", is_secret: true },
            Field {
                key: "secret",
                label: "Signing secret (empty to have one made)",
                example: "whsec_…",
                is_secret: false,
            },
        ];
        ChannelKind { key: "webhook", label: "Webhook", fields }
    }

    fn check(&self, settings: &mut Settings) -> Result<(), String> {
        if setting(settings, "secret").is_empty() {
            let mut key = [0; 32];
            getrandom::fill(&mut key).map_err(|error| error.to_string())?;
            settings.insert("secret".into(), format!("whsec_{}", BASE64_STANDARD.encode(key)));
        }
        key(settings).ok_or("secret: expected whsec_ and then 24 to 64 bytes in base64")?;
        http::check_url(settings, "url")
    }

    async fn send(&self, settings: &Settings, message: &Message, now: Timestamp) -> Result<(), Refusal> {
        let Message { id, event, at, incident, jobs, link } = message;
        let data = json!({ "summary": message.subject(), "incident": incident, "jobs": jobs, "link": link });
        let body = json!({ "type": format!("incident.{event}"), "timestamp": at, "data": data }).to_string();
        let seconds = (now.0 / 1000).to_string();
        let mac =
            Hmac::<Sha256>::new_from_slice(&key(settings).unwrap_or_default()).expect("a key may have any length");
        let signature =
            BASE64_STANDARD.encode(mac.chain_update(format!("{id}.{seconds}.{body}")).finalize().into_bytes());
        let headers = [
            ("webhook-id", id.as_str()),
            ("webhook-timestamp", &seconds),
            ("webhook-signature", &format!("v1,{signature}")),
        ];
        http::post(setting(settings, "url"), &headers, body, &[StatusCode::GONE], now).await
    }
}

fn key(settings: &Settings) -> Option<Vec<u8>> {
    BASE64_STANDARD
        .decode(setting(settings, "secret").strip_prefix("whsec_")?)
        .ok()
        .filter(|key| (24..=64).contains(&key.len()))
}
