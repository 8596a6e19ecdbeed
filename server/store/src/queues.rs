//! Queues' settings and depths, and the agents that serve them.

use model::agent::AgentName;
use model::queue::Queue;
use model::{Result, Timestamp};

use crate::{Conn, Row, Tx};

pub async fn configured(conn: &mut Conn) -> Result<Vec<Queue>> {
    let select = sql!("SELECT name, slots, paused_by FROM queues ORDER BY name");
    conn.all(select, |row| Ok(Queue { name: row.get()?, limit: row.get()?, paused_by: row.get()? })).await
}

pub async fn save(tx: &mut Tx, Queue { name, limit, paused_by }: &Queue) -> Result<()> {
    let insert = "INSERT INTO queues (name, slots, paused_by) VALUES (?, ?, ?)
        ON CONFLICT (name) DO UPDATE SET slots = excluded.slots, paused_by = excluded.paused_by";
    tx.execute(sql!(insert, name.as_str(), *limit, paused_by.as_deref())).await
}

/// Each queue that a job names, with the number of its queued runs and the time of the oldest.
pub async fn depths(conn: &mut Conn) -> Result<Vec<(String, i64, Option<Timestamp>)>> {
    let select = "SELECT queue, CAST(SUM(CASE WHEN oldest_queued IS NULL THEN 0 ELSE
        (SELECT COUNT(*) FROM runs WHERE runs.job_id = jobs.id AND state < 3 AND state = 1) END) AS BIGINT), MIN(oldest_queued)
        FROM jobs CROSS JOIN job_summaries WHERE job_id = id AND queue IS NOT NULL
        AND (retired = 0 OR oldest_queued IS NOT NULL) GROUP BY queue";
    conn.all(sql!(select), |row| Ok((row.get()?, row.get()?, row.get()?))).await
}

pub async fn note_agent(tx: &mut Tx, AgentName { cluster, name }: &AgentName, now: Timestamp) -> Result<()> {
    let insert = "INSERT INTO agents (cluster, name, seen_at) VALUES (?, ?, ?)
        ON CONFLICT (cluster, name) DO UPDATE SET seen_at = excluded.seen_at";
    tx.execute(sql!(insert, cluster.as_str(), name.as_str(), now)).await
}

/// The clusters with an agent that was heard from after `since`.
pub async fn live_clusters(conn: &mut Conn, since: Timestamp) -> Result<Vec<String>> {
    conn.all(sql!("SELECT DISTINCT cluster FROM agents WHERE seen_at > ?", since), Row::get).await
}
