//! Queues' settings, depths and logs.

use model::queue::Queue;
use model::{JobId, Result, RunId, Timestamp};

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
    let select = "SELECT queue, CAST(SUM(queued_runs) AS BIGINT), MIN(oldest_queued)
        FROM jobs CROSS JOIN job_summaries WHERE job_id = id AND queue IS NOT NULL
        AND (retired = 0 OR oldest_queued IS NOT NULL) GROUP BY queue";
    conn.all(sql!(select), |row| Ok((row.get()?, row.get()?, row.get()?))).await
}

pub async fn log(tx: &mut Tx, queue: &str, at: Timestamp, message: &str) -> Result<()> {
    tx.execute(sql!("INSERT INTO queue_log (queue, logged_at, message) VALUES (?, ?, ?)", queue, at, message)).await
}

/// Newest first.
pub async fn logged(conn: &mut Conn, queue: &str, limit: usize) -> Result<Vec<(Timestamp, String)>> {
    let select = sql!("SELECT logged_at, message FROM queue_log WHERE queue = ? ORDER BY logged_at DESC", queue);
    conn.all(select.limit(limit), |row| Ok((row.get()?, row.get()?))).await
}

/// The runs that ended last in a queue, newest first: id, and when each was due, began and ended.
pub async fn last_ended(
    conn: &mut Conn,
    queue: &str,
    since: Timestamp,
    limit: usize,
) -> Result<Vec<(RunId, [Timestamp; 3])>> {
    let select = sql!(
        "SELECT id, scheduled_at, COALESCE(started_at, end_stored), end_stored FROM runs
        WHERE ran_in_queue = ? AND end_stored >= ? ORDER BY end_stored DESC",
        queue,
        since
    );
    conn.all(select.limit(limit), |row| Ok((row.get()?, [row.get()?, row.get()?, row.get()?]))).await
}

/// How many of a queue's queued runs fell due from `since` on.
pub async fn queued_since(conn: &mut Conn, queue: &str, since: Timestamp) -> Result<i64> {
    let select =
        "SELECT CAST(COALESCE(SUM((SELECT COUNT(*) FROM runs WHERE runs.job_id = jobs.id AND state + 0 < 3 AND state = 1
        AND scheduled_at >= ?)), 0) AS BIGINT) FROM job_summaries CROSS JOIN jobs
        WHERE oldest_queued IS NOT NULL AND jobs.id = job_id AND queue = ?";
    Ok(conn.first(sql!(select, since, queue), Row::get).await?.unwrap_or(0))
}

/// The jobs with runs in a queue, longest wait first.
pub async fn waiting_jobs(conn: &mut Conn, queue: &str, limit: usize) -> Result<Vec<JobId>> {
    let select = "SELECT job_id FROM job_summaries CROSS JOIN jobs
        WHERE oldest_queued IS NOT NULL AND jobs.id = job_id AND queue = ? ORDER BY oldest_queued, job_id";
    conn.all(sql!(select, queue).limit(limit), Row::get).await
}
