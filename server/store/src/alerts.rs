//! Channels, silences and the outbox.

use model::alert::{Channel, Delivery, DeliveryState, Event, Message, Silence};
use model::{Result, Timestamp};

use crate::{Arg, Conn, Row, Sql, Tx, ids};

/// Longer than any attempt. If its server dies, a message is taken up again after this.
pub const CLAIM_MS: i64 = 45 * model::time::SECOND;

pub async fn channels(conn: &mut Conn) -> Result<Vec<Channel>> {
    conn.all(sql!("SELECT channel FROM channels ORDER BY name"), Row::required_json).await
}

/// What waits for it is tried at once, since the change may have mended it.
pub async fn save_channel(tx: &mut Tx, channel: &Channel, now: Timestamp) -> Result<()> {
    let upsert = "INSERT INTO channels (name, channel, free_at) VALUES (?, ?, 0)
        ON CONFLICT (name) DO UPDATE SET channel = excluded.channel, free_at = CASE WHEN channels.free_at > ? THEN 0 ELSE channels.free_at END";
    tx.execute(sql!(upsert, channel.name.as_str(), Arg::json(Some(channel)), now + CLAIM_MS)).await?;
    tx.execute(sql!(
        "UPDATE deliveries SET due_at = ? WHERE state = 'waiting' AND channel = ?",
        now,
        channel.name.as_str()
    ))
    .await
}

pub async fn delete_channel(tx: &mut Tx, name: &str) -> Result<()> {
    tx.execute(sql!("DELETE FROM channels WHERE name = ?", name)).await?;
    tx.execute(sql!("DELETE FROM deliveries WHERE channel = ?", name)).await
}

pub async fn keep_until(tx: &mut Tx, channel: &str, free_at: Timestamp) -> Result<()> {
    tx.execute(sql!("UPDATE channels SET free_at = ? WHERE name = ?", free_at, channel)).await
}

/// With those that have ended and are not yet removed.
pub async fn silences(conn: &mut Conn) -> Result<Vec<Silence>> {
    conn.all(sql!("SELECT id, jobs, reason, silenced_by, ends_at FROM silences ORDER BY ends_at, id"), |row| {
        Ok(Silence { id: row.get()?, jobs: row.get()?, reason: row.get()?, by: row.get()?, until: row.get()? })
    })
    .await
}

/// Gives its id.
pub async fn add_silence(tx: &mut Tx, Silence { jobs, reason, by, until, .. }: &Silence) -> Result<i64> {
    let (id, insert) = (
        ids::take(tx, "silences", 1).await?,
        "INSERT INTO silences (id, jobs, reason, silenced_by, ends_at) VALUES (?, ?, ?, ?, ?)",
    );
    tx.execute(sql!(insert, id, jobs.as_str(), reason.as_str(), by.as_str(), *until)).await.map(|()| id)
}

/// Removes this one, and all that have ended. Gives their ids.
pub async fn end_silences(tx: &mut Tx, id: Option<i64>, now: Timestamp) -> Result<Vec<i64>> {
    tx.all(sql!("DELETE FROM silences WHERE id = ? OR ends_at <= ? RETURNING id", id, now), Row::get).await
}

/// Gives the id of the first.
pub async fn enqueue(tx: &mut Tx, messages: &[(&str, Message)], state: DeliveryState) -> Result<i64> {
    let first = ids::take(tx, "deliveries", messages.len()).await?;
    let row = |((channel, message), id): (&(&str, Message), i64)| {
        let incident = message.incident.as_ref().map(|incident| incident.id);
        args![
            id,
            *channel,
            incident,
            message.event.as_str(),
            message.at,
            Arg::json(Some(message)),
            state.as_str(),
            0_i64,
            message.at
        ]
    };
    let insert =
        "INSERT INTO deliveries (id, channel, incident_id, event, created_at, message, state, attempts, due_at)";
    tx.execute_all(Sql::batches(insert, messages.iter().zip(first..).map(row).collect(), "")).await.map(|()| first)
}

/// What each channel has been told of these incidents, oldest first.
pub async fn told(conn: &mut Conn, incidents: impl IntoIterator<Item = i64>) -> Result<Vec<((i64, String), Event)>> {
    let select =
        sql!("SELECT incident_id, channel, event FROM deliveries WHERE incident_id IN").for_each_few(incidents);
    let select = select.into_iter().map(|select| select.then("ORDER BY id + 0")).collect();
    conn.gather(select, |row| Ok(((row.get()?, row.get()?), row.get()?))).await
}

pub async fn events_since(conn: &mut Conn, channel: &str, since: Timestamp) -> Result<Vec<Event>> {
    conn.all(sql!("SELECT event FROM deliveries WHERE channel = ? AND created_at > ?", channel, since), Row::get).await
}

fn select(condition: Sql) -> Sql {
    sql!("SELECT id, channel, message, state, attempts, due_at, problem FROM deliveries WHERE").then(condition)
}

fn read(row: &mut Row) -> Result<Delivery> {
    let (id, channel, message) = (row.get()?, row.get()?, row.required_json()?);
    Ok(Delivery {
        id,
        channel,
        message,
        state: row.get()?,
        attempts: row.get()?,
        due_at: row.get()?,
        problem: row.get()?,
    })
}

/// For each channel that is free, the oldest message that is due. None overtakes an earlier one about its incident.
pub async fn next(conn: &mut Conn, now: Timestamp) -> Result<Vec<Delivery>> {
    let oldest = "id IN (SELECT (SELECT id FROM deliveries AS due WHERE state = 'waiting' AND channel || '' = name AND due_at <= ?
        AND NOT EXISTS (SELECT 1 FROM deliveries AS earlier WHERE earlier.incident_id = due.incident_id
            AND earlier.channel || '' = due.channel AND earlier.state || '' = 'waiting' AND earlier.id + 0 < due.id)
        ORDER BY id LIMIT 1) FROM channels WHERE free_at <= ?)";
    conn.all(select(sql!(oldest, now, now)), read).await
}

pub async fn record(tx: &mut Tx, Delivery { id, state, attempts, due_at, problem, .. }: &Delivery) -> Result<()> {
    let update =
        "UPDATE deliveries SET state = ?, attempts = ?, due_at = ?, problem = ? WHERE id = ? AND state = 'waiting'";
    tx.execute(sql!(update, state.as_str(), *attempts, *due_at, problem.as_deref(), *id)).await
}

/// Newest first.
pub async fn log(conn: &mut Conn, channel: Option<&str>, incident: Option<i64>, limit: usize) -> Result<Vec<Delivery>> {
    let order = if channel.is_some() { "ORDER BY created_at DESC, id DESC" } else { "ORDER BY id DESC" };
    let conditions = [
        channel.map(|name| sql!("channel = ?", name)),
        incident.map(|id| sql!("incident_id = ?", id)),
        Some(sql!("1 = 1")),
    ];
    conn.all(select(Sql::join(conditions.into_iter().flatten(), "AND")).then(order).limit(limit), read).await
}

pub async fn waiting(conn: &mut Conn) -> Result<i64> {
    Ok(conn.first(sql!("SELECT COUNT(*) FROM deliveries WHERE state = 'waiting'"), Row::get).await?.unwrap_or(0))
}
