//! How long things are kept, which are past their time, and how much disk they take.

use model::history::Cursor;
use model::retention::{Disk, JobPolicy, Part, Policies, Retention};
use model::time::{DAY, HOUR};
use model::{JobId, Result, RunId, Timestamp};

use crate::history::Selection;
use crate::removal::delete_some;
use crate::{Arg, Conn, Db, Row, Sql, Tx};

const ALL_JOBS: JobId = JobId(0);
const ROWS_AT_ONCE: usize = 1000;

pub async fn policies(conn: &mut Conn) -> Result<Policies> {
    let select = sql!(
        "SELECT job_id, COALESCE((SELECT name FROM jobs WHERE id = job_id), ''), policy FROM retention ORDER BY 2"
    );
    let mut jobs = conn
        .all(select, |row| Ok(JobPolicy { job_id: row.get()?, job: row.get()?, retention: row.required_json()? }))
        .await?;
    let all = jobs.extract_if(.., |policy| policy.job_id == ALL_JOBS).next().map(|policy| policy.retention);
    Ok(Policies { all: all.unwrap_or_default(), jobs })
}

/// What applies to one part of one job.
pub async fn keep(conn: &mut Conn, job: JobId, part: Part) -> Result<Option<model::retention::Keep>> {
    let select = sql!("SELECT policy FROM retention WHERE job_id IN (0, ?) ORDER BY job_id DESC", job);
    Ok(conn.all(select, Row::required_json::<Retention>).await?.iter().find_map(|policy| policy.of(part)))
}

pub async fn set(tx: &mut Tx, job: Option<JobId>, retention: Retention) -> Result<()> {
    let job = job.unwrap_or(ALL_JOBS);
    tx.execute(sql!("DELETE FROM retention WHERE job_id = ?", job)).await?;
    let insert = sql!("INSERT INTO retention (job_id, policy) VALUES (?, ?)", job, Arg::json(Some(&retention)));
    if retention == Retention::default() { Ok(()) } else { tx.execute(insert).await }
}

pub struct Old {
    pub id: RunId,
    pub job: JobId,
    pub finished_at: Timestamp,
    /// The run that it is a shard of, or else itself.
    pub whole: RunId,
    /// The planner, a retry or a caller has use for it.
    pub is_needed: bool,
}

/// The runs of a slice that ended before the selection does, and that have this part.
pub async fn old(
    conn: &mut Conn,
    selection: &Selection,
    part: Part,
    [cursor, floor]: [Option<Cursor>; 2],
) -> Result<Vec<Old>> {
    let has_part = match part {
        Part::Runs => "",
        Part::Logs => "AND (SELECT 1 FROM log_chunks WHERE run_id = runs.id LIMIT 1) = 1",
        Part::Snapshots => "AND (SELECT 1 FROM snapshots WHERE run_id = runs.id AND step > '' LIMIT 1) = 1",
    };
    let select = "SELECT runs.id, job_id, finished_at, CASE WHEN kind = 2 THEN parent_id ELSE runs.id END, CAST(CASE
        WHEN lane = 0 AND window_end >= (SELECT windows_done_to FROM jobs WHERE jobs.id = job_id) THEN 1
        WHEN (SELECT 1 FROM runs AS later WHERE later.restart_of = runs.id AND later.state + 0 < 4 LIMIT 1) = 1 THEN 1
        WHEN kind > 0 AND (SELECT above.state FROM runs AS above WHERE above.id = runs.parent_id) < 4 THEN 1 ELSE 0 END AS BIGINT) FROM (";
    let select = sql!(select).then(selection.ranges(&selection.between(cursor, floor)));
    let select = select
        .then(sql!(") AS page CROSS JOIN runs WHERE runs.id = page.id AND finished_at < ?", selection.to))
        .then(has_part);
    conn.all(select.then("ORDER BY page.scheduled_at DESC"), |row| {
        Ok(Old { id: row.get()?, job: row.get()?, finished_at: row.get()?, whole: row.get()?, is_needed: row.get()? })
    })
    .await
}

/// A bounded piece of it. True if more may be left. A run's input goes only with the run, since a restart needs it.
pub async fn delete_output(tx: &mut Tx, part: Part, runs: &[RunId]) -> Result<bool> {
    let tables = [
        (Some(Part::Logs), "log_chunks", "run_id, lines_before", "", 256),
        (Some(Part::Snapshots), "snapshots", "run_id, step, attempt", "AND step > ''", 64),
        (None, "snapshots", "run_id, step, attempt", "", 256),
        (None, "steps", "run_id, name, attempt", "", 2048),
    ];
    for (_, table, key, only, rows) in
        tables.into_iter().filter(|(holds, ..)| part == Part::Runs || *holds == Some(part))
    {
        if delete_some(tx, table, key, sql!("run_id IN").then(Sql::list(runs.iter().copied())).then(only), rows).await?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A bounded piece of the records around runs. True if more may be left.
pub async fn delete_records(tx: &mut Tx, cutoff: Timestamp) -> Result<bool> {
    let over = || {
        let has_no_run = "(SELECT 1 FROM incident_runs WHERE incident_runs.incident_id = old.id LIMIT 1) IS NULL";
        sql!(format!("IN (SELECT old.id FROM incidents AS old WHERE old.resolved_at < ? AND {has_no_run})"), cutoff)
    };
    for (table, key, condition) in [
        ("incident_jobs", "incident_id, job_id", sql!("incident_id").then(over())),
        ("incident_notes", "id", sql!("incident_id").then(over())),
        ("deliveries", "id", sql!("incident_id").then(over())),
        ("incidents", "id", sql!("id").then(over())),
        ("queue_log", "queue, logged_at", sql!("logged_at < ?", cutoff)),
        ("chores", "finished_at", sql!("finished_at < ?", cutoff)),
    ] {
        if delete_some(tx, table, key, condition, ROWS_AT_ONCE).await? {
            return Ok(true);
        }
    }
    Ok(false)
}

pub async fn delete_audit(tx: &mut Tx, cutoff: Timestamp) -> Result<bool> {
    delete_some(tx, "audit", "id", sql!("done_at < ?", cutoff), ROWS_AT_ONCE).await
}

pub async fn disk(db: &Db, now: Timestamp) -> Result<Disk> {
    let (mut conn, sizes) = (db.read().await?, |row: &mut Row| Ok((row.get::<i64>()?, row.get::<i64>()?)));
    let (select, file) = match db {
        Db::Sqlite { file, .. } => (
            "SELECT (page_count - freelist_count) * page_size, freelist_count * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
            Some(file),
        ),
        Db::Postgres { .. } => (
            "SELECT CAST(SUM(pg_total_relation_size(oid)) AS BIGINT), CAST(0 AS BIGINT) FROM pg_class WHERE relkind = 'r' AND relnamespace = CAST(current_schema() AS regnamespace)",
            None,
        ),
    };
    let (used_bytes, reusable) = conn.first(sql!(select), sizes).await?.unwrap_or_default();
    let volume = file.and_then(|file| rustix::fs::statvfs(file).ok()).filter(|volume| volume.f_blocks > 0);
    let first = sql!(
        "SELECT measured_at, bytes FROM disk_use WHERE measured_at BETWEEN ? AND ? ORDER BY 1 LIMIT 1",
        now - 7 * DAY,
        now - HOUR
    );
    let growth = |(at, bytes): (i64, i64)| ((used_bytes - bytes) as f64 * DAY as f64 / (now.0 - at) as f64) as i64;
    Ok(Disk {
        used_bytes,
        free_bytes: volume.map(|volume| (volume.f_bavail * volume.f_frsize) as i64 + reusable),
        bytes_per_day: conn.first(first, sizes).await?.map(growth),
    })
}

pub async fn note_disk_use(tx: &mut Tx, bytes: i64, now: Timestamp) -> Result<()> {
    tx.execute(sql!("DELETE FROM disk_use WHERE measured_at < ?", now - 7 * DAY)).await?;
    tx.execute(sql!("INSERT INTO disk_use (measured_at, bytes) VALUES (?, ?) ON CONFLICT DO NOTHING", now, bytes)).await
}
