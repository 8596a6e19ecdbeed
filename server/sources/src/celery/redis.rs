//! Redis as kombu uses it: channels for events and commands, and lists for queues and replies.

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use model::Result;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, FromRedisValue, cmd, pipe};
use reqwest::Url;
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::broker::{Broker, CONTROL, Delivery, EVENTS, REPLIES, Task, failed};

const SEPARATOR: &str = "\x06\x16";

pub(super) struct Redis {
    client: Client,
    commands: MultiplexedConnection,
    /// Celery's `global_keyprefix`.
    prefix: String,
    database: String,
}

#[derive(Deserialize)]
struct Envelope {
    body: String,
    #[serde(default)]
    headers: Headers,
}

#[derive(Default, Deserialize)]
struct Headers {
    ticket: Option<String>,
}

/// Its ticket and its body.
fn open(envelope: &[u8]) -> Result<(String, Vec<u8>), String> {
    let Envelope { body, headers } = serde_json::from_slice(envelope).map_err(|error| error.to_string())?;
    Ok((headers.ticket.unwrap_or_default(), BASE64_STANDARD.decode(body).map_err(|error| error.to_string())?))
}

fn envelope(body: &str, headers: &Value, [exchange, routing_key, id]: [&str; 3]) -> String {
    let properties = json!({
        "body_encoding": "base64", "delivery_tag": Uuid::new_v4().to_string(), "delivery_mode": 2, "priority": 0,
        "correlation_id": id, "delivery_info": { "exchange": exchange, "routing_key": routing_key },
    });
    let body = BASE64_STANDARD.encode(body);
    json!({ "body": body, "content-type": "application/json", "content-encoding": "utf-8", "headers": headers, "properties": properties }).to_string()
}

impl Redis {
    pub async fn connect(url: &Url) -> Result<Self> {
        let prefix =
            url.query_pairs().find(|(name, _)| name == "global_keyprefix").map(|(_, prefix)| prefix.into_owned());
        let mut plain = url.clone();
        plain.set_query(None);
        let client = Client::open(plain.as_str()).map_err(failed)?;
        // Callers set the time limits.
        let settings = AsyncConnectionConfig::new().set_response_timeout(None).set_connection_timeout(None);
        let commands = client.get_multiplexed_async_connection_with_config(&settings).await.map_err(failed)?;
        let database = Some(url.path().trim_matches('/')).filter(|number| !number.is_empty()).unwrap_or("0").to_owned();
        Ok(Self { client, commands, prefix: prefix.unwrap_or_default(), database })
    }

    fn channel(&self, exchange: &str) -> String {
        format!("{}/{}.{exchange}", self.prefix, self.database)
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// The set of bindings, the member of it that leads to the list, and the list.
    fn reply_place(&self, key: &str) -> [String; 3] {
        let list = format!("{key}.{REPLIES}");
        [self.key(&format!("_kombu.binding.{REPLIES}")), format!("{key}{SEPARATOR}{SEPARATOR}{list}"), self.key(&list)]
    }

    async fn run<T: FromRedisValue>(&self, commands: &redis::Pipeline) -> Result<T> {
        commands.query_async(&mut self.commands.clone()).await.map_err(failed)
    }

    /// What a result backend holds for a task.
    pub async fn result(&self, task: &str) -> Result<Option<Vec<u8>>> {
        // Unlike a broker, a backend puts a separator after its prefix.
        let separator = if self.key("").chars().last().is_none_or(|last| ":_-.".contains(last)) { "" } else { "_" };
        cmd("GET")
            .arg(self.key(&format!("{separator}celery-task-meta-{task}")))
            .query_async(&mut self.commands.clone())
            .await
            .map_err(failed)
    }
}

#[async_trait]
impl Broker for Redis {
    async fn listen(&self, _source: &str) -> Result<Option<BoxStream<'static, Delivery>>> {
        let mut subscription = self.client.get_async_pubsub().await.map_err(failed)?;
        subscription.psubscribe(format!("{}/*", self.channel(EVENTS))).await.map_err(failed)?;
        let delivery =
            |message: redis::Msg| Delivery { body: open(message.get_payload_bytes()).map(|(_, body)| body), tag: 0 };
        Ok(Some(subscription.into_on_message().map(delivery).boxed()))
    }

    async fn acknowledge(&self, _tag: u64) -> Result<()> {
        Ok(())
    }

    async fn tell(&self, command: &Value) -> Result<()> {
        let message = envelope(&command.to_string(), &json!({ "clock": 0, "expires": 0 }), [CONTROL, "", ""]);
        self.run(pipe().publish(self.channel(CONTROL), message).ignore()).await
    }

    async fn expect_replies(&self, key: &str) -> Result<()> {
        let [bindings, binding, _] = self.reply_place(key);
        self.run(pipe().sadd(bindings, binding).ignore()).await
    }

    async fn take_replies(&self, key: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let [bindings, binding, list] = self.reply_place(key);
        let (replies,): (Vec<Vec<u8>>,) =
            self.run(pipe().srem(bindings, binding).ignore().lrange(&list, 0, -1).del(&list).ignore()).await?;
        Ok(replies.iter().filter_map(|reply| open(reply).ok()).collect())
    }

    async fn depth(&self, queue: &str) -> Result<i64> {
        let mut lengths = pipe();
        lengths.llen(self.key(queue));
        // A list for each priority. An app may set other steps than the usual 3, 6 and 9, and a colon before them.
        for (separator, priority) in
            [SEPARATOR, ":"].into_iter().flat_map(|separator| (1..=9).map(move |priority| (separator, priority)))
        {
            lengths.llen(self.key(&format!("{queue}{separator}{priority}")));
        }
        let lengths: Vec<redis::Value> = self.run(lengths.ignore_errors()).await?;
        Ok(lengths.into_iter().filter_map(|length| i64::from_redis_value(length).ok()).sum())
    }

    async fn send(&self, Task { id, queue, headers, body }: &Task) -> Result<()> {
        self.run(pipe().lpush(self.key(queue), envelope(body, headers, ["", queue, id])).ignore()).await
    }
}
