//! A job's secret address, which starts it for whoever knows it.

use async_trait::async_trait;
use hmac::{Hmac, KeyInit, Mac};
use model::definition::{JobDefinition, Webhook};
use model::{Error, Result};
use store::{definitions, jobs};

use super::triggers::named_job;
use crate::access::Deed;
use crate::access::new_secret;
use crate::writer::{Ledger, Write};
use crate::{Engine, Session};
use model::access::Permission;

pub struct Hook {
    pub job: String,
    pub settings: Webhook,
    definition: JobDefinition,
}

impl Engine {
    pub async fn webhook(&self, secret: &str) -> Result<Hook> {
        let defined = definitions::with_webhook(&mut self.0.db.read().await?, secret).await?;
        let hook = defined.and_then(|defined| {
            Some(Hook {
                job: defined.job.name,
                settings: defined.definition.webhook.clone()?,
                definition: defined.definition,
            })
        });
        hook.ok_or_else(|| Error::NotFound("There is no webhook at this address.".into()))
    }
}

impl Hook {
    /// A signature is the HMAC-SHA256 of the body in hex, with or without `sha256=` in front.
    pub fn is_signed(&self, signature: Option<&str>, body: &[u8]) -> Result<bool> {
        let Some(name) = &self.settings.signed_with else { return Ok(true) };
        let key = runner::secrets::read(&self.definition, name).map_err(|why| {
            tracing::warn!("The webhook of {} cannot check signatures. {why}", self.job);
            Error::Conflict("The job's signing secret is missing on the server.".into())
        })?;
        let mac = Hmac::<sha2::Sha256>::new_from_slice(key.as_bytes()).expect("HMAC takes a key of any length");
        let signature = signature.and_then(|text| hex::decode(text.trim().trim_start_matches("sha256=")).ok());
        Ok(signature.is_some_and(|signature| mac.chain_update(body).verify_slice(&signature).is_ok()))
    }
}

impl Session {
    /// The secret part of the job's webhook address. With `renew`, the old one stops working.
    pub async fn webhook_secret(&self, job: &str, renew: bool) -> Result<String> {
        self.need(Permission::Operate)?;
        let secret = Secret { job: job.to_owned(), renew };
        if renew {
            self.does(Deed::admin("job.renew-webhook", job), secret).await
        } else {
            self.engine.write(secret).await
        }
    }
}

struct Secret {
    job: String,
    renew: bool,
}

#[async_trait]
impl Write for Secret {
    type Output = String;

    async fn apply(&self, ledger: &mut Ledger) -> Result<String> {
        let job = named_job(ledger.tx(), &self.job).await?;
        let defined =
            definitions::current(ledger.tx(), job.id).await?.filter(|defined| defined.definition.webhook.is_some());
        let none =
            || Error::Conflict(format!("\"{}\" has no webhook. Add webhook = [\"POST\"] to its file.", job.name));
        if let Some(secret) = defined.ok_or_else(none)?.webhook_secret.filter(|_| !self.renew) {
            return Ok(secret);
        }
        let secret = new_secret();
        jobs::set_webhook_secret(ledger.tx(), job.id, &secret).await.map(|()| secret)
    }
}
