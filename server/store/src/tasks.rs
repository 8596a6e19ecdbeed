//! The events of `task_executions` that cannot be derived from runs and steps.

use model::time::MINUTE;
use model::{Result, RunId, Timestamp};

use crate::{Conn, Row, Sql, Tx};

const HEARTBEAT_MS: i64 = 5 * MINUTE;

#[derive(Clone, Debug, Default)]
pub struct Note {
    run: RunId,
    step: String,
    attempt: i64,
    event: &'static str,
    beat: i64,
    items: Option<i64>,
    bytes: Option<i64>,
    message: Option<String>,
}

impl Note {
    pub fn no_resources(run: RunId, why: String) -> Self {
        Self { run, event: "no-resources", message: Some(why), ..Self::default() }
    }

    pub fn dismissed(run: RunId, step: String, attempt: i64, error: Option<String>) -> Self {
        Self { run, step, attempt, event: "ignored-dry-run-failure", message: error, ..Self::default() }
    }
}

/// One that is stored already stays as it is.
pub async fn note(tx: &mut Tx, notes: &[Note], now: Timestamp) -> Result<()> {
    let row = |Note { run, step, attempt, event, beat, items, bytes, message }: &Note| {
        args![*run, step.as_str(), *attempt, *event, *beat, *items, *bytes, message.as_deref(), now]
    };
    let insert = "INSERT INTO task_notes (run_id, step, attempt, event, beat, items, bytes, message, stored)";
    tx.execute_all(Sql::batches(insert, notes.iter().map(row).collect(), "ON CONFLICT DO NOTHING")).await
}

pub async fn is_dismissed(conn: &mut Conn, run: RunId) -> Result<bool> {
    let select = sql!("SELECT 1 FROM task_notes WHERE run_id = ? AND event = 'ignored-dry-run-failure'", run);
    Ok(conn.first(select, |_| Ok(())).await?.is_some())
}

/// Only of work that is known to be alive, by a lease or by a recent report.
pub async fn heartbeats_due(conn: &mut Conn, now: Timestamp) -> Result<Vec<Note>> {
    let since = now - HEARTBEAT_MS;
    let select = format!(
        "WITH alive AS MATERIALIZED (SELECT DISTINCT * FROM (
            SELECT id, external_id, started_at, items, bytes FROM runs WHERE lease_until > ? AND state + 0 = 3 AND started_at <= ?
            UNION ALL SELECT id, external_id, started_at, items, bytes FROM runs WHERE heard_at > ? AND started_at <= ?) AS both_ways)
        SELECT id, step, attempt, beat, items, bytes FROM (
            SELECT id, name AS step, attempt, (? - steps.started_at) / {HEARTBEAT_MS} AS beat, steps.items, steps.bytes
            FROM alive CROSS JOIN steps WHERE run_id = id AND state = 3 AND has_parts = 0
            UNION ALL SELECT id, '', 0, (? - started_at) / {HEARTBEAT_MS}, items, bytes
            FROM alive WHERE external_id IS NOT NULL AND (SELECT 1 FROM steps WHERE run_id = id LIMIT 1) IS NULL
        ) AS due WHERE beat > 0 AND (SELECT 1 FROM task_notes AS noted WHERE run_id = id AND noted.step = due.step
            AND noted.attempt = due.attempt AND event = 'heartbeat' AND noted.beat = due.beat) IS NULL"
    );
    conn.all(sql!(select, now, since, since, since, now, now), |row| {
        Ok(Note {
            run: row.get()?,
            step: row.get()?,
            attempt: row.get()?,
            event: "heartbeat",
            beat: row.get()?,
            items: row.get()?,
            bytes: row.get()?,
            message: None,
        })
    })
    .await
}

/// The first in line of each own job, if it was due by `due_by` and has no note yet. A paused queue lacks nothing.
pub async fn starved(conn: &mut Conn, due_by: Timestamp, limit: usize) -> Result<Vec<RunId>> {
    let select = "SELECT head FROM (SELECT (SELECT runs.id FROM runs WHERE runs.job_id = jobs.id AND state + 0 < 3 AND state = 1
            ORDER BY scheduled_at, runs.id LIMIT 1) AS head
        FROM job_summaries CROSS JOIN jobs WHERE oldest_queued IS NOT NULL AND oldest_queued <= ? AND jobs.id = job_id
        AND queue IS NOT NULL AND queue NOT IN (SELECT name FROM queues WHERE paused_by IS NOT NULL)) AS heads
        WHERE head IS NOT NULL AND (SELECT 1 FROM task_notes WHERE run_id = head AND event = 'no-resources' LIMIT 1) IS NULL";
    conn.all(sql!(select, due_by).limit(limit), Row::get).await
}

/// A piece of Runboard's own housekeeping.
#[derive(Clone, Copy)]
pub struct Chore {
    pub name: &'static str,
    pub stage: &'static str,
}

impl Chore {
    pub const LOAD_JOBS: Self = Self { name: "load job files", stage: "internal task" };
    pub const SETTLE: Self = Self { name: "settle lost runs", stage: "maintenance" };
    pub const REMOVE_RUNS: Self = Self { name: "remove the runs of a deleted job", stage: "cleanup" };
    pub const PURGE_OUTPUT: Self = Self { name: "purge the output of a deleted job", stage: "cleanup" };
    pub const RETAIN: Self = Self { name: "remove what is past its time", stage: "retention" };
    pub const EXPIRE: Self = Self { name: "remove expired sign-ins", stage: "retention" };

    pub async fn record(self, tx: &mut Tx, [started, finished]: [Timestamp; 2], items: Option<usize>) -> Result<()> {
        let insert =
            "INSERT INTO chores (name, stage, started_at, finished_at, items, server) VALUES (?, ?, ?, ?, ?, ?)";
        let server = rustix::system::uname().nodename().to_string_lossy().into_owned();
        tx.execute(sql!(insert, self.name, self.stage, started, finished, items, server.as_str())).await
    }
}
