//! Receiving and deleting Amazon SQS messages, by its JSON protocol.

use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use reqwest::{Client, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// The most that SQS allows of each.
const BATCH: usize = 10;
const WAIT_SECONDS: u64 = 20;

pub struct Keys {
    pub access_key: String,
    pub secret_key: String,
    pub session_token: Option<String>,
}

#[derive(Deserialize)]
pub struct Message {
    #[serde(rename = "MessageId")]
    pub id: String,
    #[serde(rename = "Body")]
    pub body: String,
    #[serde(rename = "ReceiptHandle")]
    receipt: String,
}

/// What any answer may hold. SQS leaves out a list that is empty.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Answer {
    messages: Vec<Message>,
    failed: Vec<Refusal>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Refusal {
    #[serde(rename = "__type", alias = "Code")]
    code: String,
    #[serde(alias = "Message")]
    message: String,
}

pub struct Queue {
    url: String,
    region: String,
    client: reqwest::Result<Client>,
}

/// The region in `https://sqs.eu-west-1.amazonaws.com/...`, also behind a VPC endpoint's prefix.
pub fn region_of(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    let mut labels = url.host_str()?.split('.').skip_while(|label| !matches!(*label, "sqs" | "sqs-fips"));
    labels.nth(1).filter(|region| region.contains('-')).map(str::to_owned)
}

impl Queue {
    pub fn new(url: &str, region: &str) -> Self {
        let client = crate::http::builder(url).timeout(Duration::from_secs(WAIT_SECONDS + 20));
        Self { url: url.to_owned(), region: region.to_owned(), client: client.build() }
    }

    /// Waits a while for messages.
    pub async fn receive(&self, keys: &Keys) -> Result<Vec<Message>, String> {
        let request = json!({ "QueueUrl": self.url, "MaxNumberOfMessages": BATCH, "WaitTimeSeconds": WAIT_SECONDS });
        Ok(self.call("ReceiveMessage", &request, keys).await.map_err(|error| format!("{error:#}"))?.messages)
    }

    /// Takes what one [`Self::receive`] gave, or a part of it.
    pub async fn delete(&self, keys: &Keys, messages: &[&Message]) -> Result<(), String> {
        if messages.is_empty() {
            return Ok(());
        }
        let entry =
            |(index, message): (usize, &&Message)| json!({ "Id": index.to_string(), "ReceiptHandle": message.receipt });
        let request =
            json!({ "QueueUrl": self.url, "Entries": messages.iter().enumerate().map(entry).collect::<Vec<_>>() });
        let answer = self.call("DeleteMessageBatch", &request, keys).await.map_err(|error| format!("{error:#}"))?;
        answer
            .failed
            .first()
            .map_or(Ok(()), |Refusal { code, message }| Err(format!("a message was not deleted: {code} {message}")))
    }

    async fn call(&self, action: &str, request: &Value, keys: &Keys) -> Result<Answer> {
        let (endpoint, body, target) =
            (Url::parse(&self.url)?.join("/")?, request.to_string(), format!("AmazonSQS.{action}"));
        let headers = [("content-type", "application/x-amz-json-1.0"), ("x-amz-target", &target)];
        let identity =
            Credentials::new(&keys.access_key, &keys.secret_key, keys.session_token.clone(), None, "runboard").into();
        let signer = SigningParams::builder().identity(&identity).region(&self.region).name("sqs");
        let signer = signer.time(SystemTime::now()).settings(SigningSettings::default()).build()?.into();
        let signable =
            SignableRequest::new("POST", endpoint.as_str(), headers.into_iter(), SignableBody::Bytes(body.as_bytes()))?;
        let (signature, _) = sign(signable, &signer)?.into_parts();

        let request = self.client.as_ref().map_err(|error| anyhow::anyhow!("{error}"))?.post(endpoint);
        let request = headers
            .into_iter()
            .chain(signature.headers())
            .fold(request, |request, (name, value)| request.header(name, value));
        let response = request.body(body).send().await?;
        let (status, body) = (response.status(), response.bytes().await?);
        if !status.is_success() {
            let Refusal { code, message } = parse(&body).unwrap_or_default();
            bail!("SQS answered {status}. {} {message}", code.rsplit('#').next().unwrap_or_default());
        }
        parse(&body)
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    Ok(serde_json::from_slice(body)?)
}
