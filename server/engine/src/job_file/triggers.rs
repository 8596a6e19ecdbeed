//! The keys that let something outside start a job.

use std::collections::BTreeMap;

use model::definition::{Method, SecretSource, Sqs, Webhook};
use runner::fields::{Fields, values};

type Secrets = BTreeMap<String, SecretSource>;

fn secret(fields: &mut Fields, key: &'static str, secrets: &Secrets) -> Option<String> {
    // The value is not repeated: it may be the secret itself, put here by mistake.
    fields.parsed(key, |name| {
        secrets.get(name).map(|_| name.to_owned()).ok_or("expected the name of one of the job's secrets".into())
    })
}

/// `true`, a list of methods, or a table.
pub(super) fn webhook(fields: &mut Fields, secrets: &Secrets) -> Option<Webhook> {
    let webhook = fields.table_or("webhook", "methods", |fields| Webhook {
        methods: fields
            .value("methods", |value| match values::flag(value.clone()) {
                Ok(is_on) => Ok(Vec::from_iter(is_on.then_some(Method::Post))),
                Err(_) => values::list(value, values::word),
            })
            .unwrap_or(vec![Method::Post]),
        signed_with: secret(fields, "signed_with", secrets),
        signature_header: fields.name("signature_header").unwrap_or("X-Hub-Signature-256".into()),
    });
    webhook.filter(|webhook| !webhook.methods.is_empty())
}

/// The queue's URL, or a table.
pub(super) fn sqs(fields: &mut Fields, secrets: &Secrets) -> Option<Sqs> {
    fields.table_or("sqs", "url", |fields| {
        fields.need("url", "the queue's URL");
        if fields.has("access_key") != fields.has("secret_key") {
            fields.complain("expected both access_key and secret_key, or neither");
        }
        let url = fields.parsed("url", |url| match url.trim() {
            url if url.starts_with("https://") || url.starts_with("http://") => Ok(url.to_owned()),
            _ => {
                Err("expected the queue's URL, such as https://sqs.eu-west-1.amazonaws.com/123456789012/orders".into())
            }
        });
        let region = fields.name("region").or(url.as_deref().and_then(sources::sqs::region_of));
        if url.is_some() && region.is_none() {
            fields.complain("the URL names no region, so add one, such as region = \"eu-west-1\"");
        }
        Sqs {
            url: url.unwrap_or_default(),
            region: region.unwrap_or_default(),
            access_key: secret(fields, "access_key", secrets),
            secret_key: secret(fields, "secret_key", secrets),
            session_token: secret(fields, "session_token", secrets),
        }
    })
}
