//! What Runboard needs of a Celery broker.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::BoxStream;
use model::{Error, Result};
use reqwest::Url;
use serde_json::{Value, json};

use super::amqp::Amqp;
use super::redis::Redis;

pub(super) const SCHEMES: [&str; 5] = ["redis", "rediss", "amqp", "amqps", "pyamqp"];
pub(super) const EVENTS: &str = "celeryev";
pub(super) const CONTROL: &str = "celery.pidbox";
pub(super) const REPLIES: &str = "reply.celery.pidbox";
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Delivery {
    /// One event or an array of them, or why it cannot be read.
    pub body: Result<Vec<u8>, String>,
    pub tag: u64,
}

pub(super) struct Task {
    pub id: String,
    pub queue: String,
    pub headers: Value,
    pub body: String,
}

#[async_trait]
pub(super) trait Broker: Send + Sync {
    /// `None` while another server takes this source's events. The stream ends with the connection.
    async fn listen(&self, source: &str) -> Result<Option<BoxStream<'static, Delivery>>>;

    /// Those up to `tag` are stored.
    async fn acknowledge(&self, tag: u64) -> Result<()>;

    /// To every worker.
    async fn tell(&self, command: &Value) -> Result<()>;

    /// Makes a place for the replies that name this key.
    async fn expect_replies(&self, key: &str) -> Result<()>;

    /// Each with its ticket. The place is removed.
    async fn take_replies(&self, key: &str) -> Result<Vec<(String, Vec<u8>)>>;

    async fn depth(&self, queue: &str) -> Result<i64>;

    async fn send(&self, task: &Task) -> Result<()>;
}

pub(super) async fn connect(url: &Url) -> Result<Box<dyn Broker>> {
    in_time(async {
        Ok(if url.scheme().starts_with("redis") {
            Box::new(Redis::connect(url).await?) as Box<dyn Broker>
        } else {
            Box::new(Amqp::connect(url).await?)
        })
    })
    .await
}

/// A connection that has died may never say so.
pub(super) async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(PATIENCE, work).await.map_err(|_| failed("it did not answer within 10 seconds"))?
}

pub(super) fn failed(error: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!(
        "The broker failed: {}.",
        crate::text::without_credentials(&error.to_string()).trim_end_matches('.')
    ))
}

pub(super) fn command(method: &str, arguments: Value) -> Value {
    json!({ "method": method, "arguments": arguments, "destination": null })
}
