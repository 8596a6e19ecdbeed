//! RabbitMQ. Events wait in a durable queue while Runboard is down, and leave it only once they are stored.

use async_trait::async_trait;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use lapin::options::{
    BasicAckOptions, BasicConsumeOptions, BasicGetOptions, BasicPublishOptions, ExchangeDeclareOptions,
    QueueDeclareOptions,
};
use lapin::protocol::{AMQPErrorKind, AMQPSoftError};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel, Connection, ErrorKind, ExchangeKind};
use model::time::DAY;
use model::{Error, Result};
use reqwest::Url;
use serde_json::Value;

use super::broker::{Broker, CONTROL, Delivery, EVENTS, REPLIES, Task, failed};

pub(super) const PREFETCH: u16 = 5000;
/// Bounds on what waits for a Runboard that has gone for good. The oldest events are dropped first.
const KEPT: [(&str, i64); 2] = [("x-expires", 7 * DAY), ("x-max-length-bytes", 256 << 20)];

pub(super) struct Amqp {
    connection: Connection,
    commands: Channel,
    events: Channel,
}

fn is(error: &lapin::Error, kind: AMQPSoftError) -> bool {
    matches!(error.kind(), ErrorKind::ProtocolError(error) if *error.kind() == AMQPErrorKind::Soft(kind))
}

fn as_json(headers: FieldTable) -> BasicProperties {
    BasicProperties::default()
        .with_content_type("application/json".into())
        .with_content_encoding("utf-8".into())
        .with_headers(headers)
}

fn table(fields: &Value) -> FieldTable {
    let mut table = FieldTable::default();
    for (name, value) in fields.as_object().into_iter().flatten() {
        let value = value
            .as_str()
            .map(|text| AMQPValue::LongString(text.into()))
            .or(value.as_i64().map(AMQPValue::LongLongInt));
        table.insert(name.as_str().into(), value.unwrap_or(AMQPValue::Void));
    }
    table
}

/// The library panics at a longer name.
fn short(name: &str) -> Result<lapin::types::ShortString> {
    if name.len() > 255 {
        Err(Error::Conflict("A name in RabbitMQ is at most 255 bytes.".into()))
    } else {
        Ok(name.into())
    }
}

impl Amqp {
    pub async fn connect(url: &Url) -> Result<Self> {
        // Celery spells the default virtual host as nothing, `/` or `//`.
        let host =
            Some(url.path().strip_prefix('/').unwrap_or_default()).filter(|host| !host.is_empty()).unwrap_or("/");
        let url =
            format!("{}://{}/{}", url.scheme().trim_start_matches("py"), url.authority(), host.replace('/', "%2f"));
        let connect = async {
            let connection = Connection::connect(&url, Default::default()).await?;
            let (commands, events) = (connection.create_channel().await?, connection.create_channel().await?);
            commands.confirm_select(Default::default()).await?;
            // As Celery declares them.
            for (name, kind, durable) in [
                (EVENTS, ExchangeKind::Topic, true),
                (CONTROL, ExchangeKind::Fanout, false),
                (REPLIES, ExchangeKind::Direct, false),
            ] {
                commands
                    .exchange_declare(
                        name.into(),
                        kind,
                        ExchangeDeclareOptions { durable, ..Default::default() },
                        FieldTable::default(),
                    )
                    .await?;
            }
            Ok::<_, lapin::Error>(Self { connection, commands, events })
        };
        connect.await.map_err(|error| match error.kind() {
            // The library does not pass on why.
            ErrorKind::IOError(cause) if cause.to_string().contains("canceled") => {
                failed("no connection could be made")
            }
            _ => failed(error),
        })
    }

    /// Says whether it was taken: a task by its queue, and a command by the broker.
    async fn publish(&self, [exchange, key]: [&str; 2], body: &str, properties: BasicProperties) -> Result<bool> {
        let options = BasicPublishOptions { mandatory: exchange.is_empty(), ..Default::default() };
        let sent = self
            .commands
            .basic_publish(exchange.into(), short(key)?, options, body.as_bytes(), properties)
            .await
            .map_err(failed)?;
        let confirmed = sent.await.map_err(failed)?;
        Ok(confirmed.is_ack() && confirmed.take_message().is_none())
    }
}

#[async_trait]
impl Broker for Amqp {
    async fn listen(&self, source: &str) -> Result<Option<BoxStream<'static, Delivery>>> {
        let (channel, queue) = (&self.events, short(&format!("runboard.{EVENTS}.{source}"))?);
        let consume = async {
            channel
                .queue_declare(
                    queue.clone(),
                    QueueDeclareOptions { durable: true, ..Default::default() },
                    table(&KEPT.into_iter().collect()),
                )
                .await?;
            channel
                .queue_bind(queue.clone(), EVENTS.into(), "#".into(), Default::default(), FieldTable::default())
                .await?;
            channel.basic_qos(PREFETCH, Default::default()).await?;
            // One reader, since a task's events are understood in order.
            channel
                .basic_consume(
                    queue.clone(),
                    "".into(),
                    BasicConsumeOptions { exclusive: true, ..Default::default() },
                    FieldTable::default(),
                )
                .await
        };
        match consume.await {
            Err(error) if is(&error, AMQPSoftError::ACCESSREFUSED) && error.to_string().contains("exclusive") => {
                Ok(None)
            }
            consumer => {
                let delivered = |_: &mut (), delivery: lapin::Result<lapin::message::Delivery>| {
                    std::future::ready(
                        delivery.ok().map(|delivery| Delivery { tag: delivery.delivery_tag, body: Ok(delivery.data) }),
                    )
                };
                Ok(Some(consumer.map_err(failed)?.scan((), delivered).boxed()))
            }
        }
    }

    async fn acknowledge(&self, tag: u64) -> Result<()> {
        self.events.basic_ack(tag, BasicAckOptions { multiple: true }).await.map_err(failed)
    }

    async fn tell(&self, command: &Value) -> Result<()> {
        self.publish(
            [CONTROL, ""],
            &command.to_string(),
            as_json(table(&serde_json::json!({ "clock": 0, "expires": 0 }))),
        )
        .await
        .map(drop)
    }

    async fn expect_replies(&self, key: &str) -> Result<()> {
        let (channel, queue) = (&self.commands, short(&format!("{key}.{REPLIES}"))?);
        channel
            .queue_declare(
                queue.clone(),
                QueueDeclareOptions { exclusive: true, ..Default::default() },
                FieldTable::default(),
            )
            .await
            .map_err(failed)?;
        channel
            .queue_bind(queue, REPLIES.into(), key.into(), Default::default(), FieldTable::default())
            .await
            .map_err(failed)
    }

    async fn take_replies(&self, key: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let (channel, queue, mut replies) = (&self.commands, short(&format!("{key}.{REPLIES}"))?, Vec::new());
        while let Some(reply) =
            channel.basic_get(queue.clone(), BasicGetOptions { no_ack: true }).await.map_err(failed)?
        {
            let ticket = reply
                .properties
                .headers()
                .as_ref()
                .and_then(|headers| Some(headers.inner().get("ticket")?.as_long_string()?.to_string()));
            replies.push((ticket.unwrap_or_default(), reply.delivery.data));
        }
        channel.queue_delete(queue, Default::default()).await.map_err(failed).map(|_| replies)
    }

    async fn depth(&self, queue: &str) -> Result<i64> {
        // Asking for a queue that does not exist closes the channel.
        let (channel, Ok(queue)) = (self.connection.create_channel().await.map_err(failed)?, short(queue)) else {
            return Ok(0);
        };
        match channel
            .queue_declare(queue, QueueDeclareOptions { passive: true, ..Default::default() }, FieldTable::default())
            .await
        {
            Err(error) if is(&error, AMQPSoftError::NOTFOUND) || is(&error, AMQPSoftError::RESOURCELOCKED) => Ok(0),
            found => Ok(found.map_err(failed)?.message_count().into()),
        }
    }

    async fn send(&self, Task { id, queue, headers, body }: &Task) -> Result<()> {
        let properties = as_json(table(headers)).with_correlation_id(id.as_str().into()).with_delivery_mode(2);
        let is_taken = self.publish(["", queue], body, properties).await?;
        is_taken
            .then_some(())
            .ok_or_else(|| Error::Conflict(format!("RabbitMQ has no queue \"{queue}\" that takes it.")))
    }
}
