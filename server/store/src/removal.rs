//! Deleting a job, a bounded piece at a time.

use model::job::Removal;
use model::retention::Part;
use model::run::Run;
use model::{JobId, Result, RunId};

use crate::jobs::UPDATE;
use crate::rollups::{ARCHIVED_WIDTHS, WIDTHS};
use crate::{Conn, Row, Sql, Tx, runs};

pub async fn set(tx: &mut Tx, job: JobId, removal: Removal) -> Result<()> {
    tx.execute(sql!(format!("{UPDATE} removal = ?, holds = NULL, hold_ends_at = NULL, deadline = NULL, webhook_secret = NULL WHERE id = ?"), removal, job)).await
}

pub async fn remember_file(tx: &mut Tx, name: &str, origin: &str, text: &str) -> Result<()> {
    forget_file(tx, name).await?;
    tx.execute(sql!("INSERT INTO deleted_files (name, origin, file_text) VALUES (?, ?, ?)", name, origin, text)).await
}

pub async fn forget_file(tx: &mut Tx, name: &str) -> Result<()> {
    tx.execute(sql!("DELETE FROM deleted_files WHERE name = ?", name)).await
}

/// Names and texts.
pub async fn deleted_files(conn: &mut Conn, origin: &str) -> Result<Vec<(String, String)>> {
    let select = sql!("SELECT name, file_text FROM deleted_files WHERE origin = ?", origin);
    conn.all(select, |row| Ok((row.get()?, row.get()?))).await
}

pub async fn open_runs(conn: &mut Conn, job: JobId) -> Result<Vec<Run>> {
    conn.all(runs::select(sql!("job_id = ? AND kind IN (0, 1, 2, 3) AND state < 4", job)), runs::read).await
}

/// Leaves out own runs that are still stopping.
pub async fn removable_runs(conn: &mut Conn, job: JobId, limit: usize) -> Result<Vec<Run>> {
    let condition =
        sql!("job_id = ? AND (state + 0 <> 3 OR external_id IS NOT NULL) ORDER BY kind, state, scheduled_at", job);
    conn.all(runs::select(condition.limit(limit)), runs::read).await
}

pub async fn note_for_purge(tx: &mut Tx, job: JobId, runs: &[Run]) -> Result<()> {
    let rows = runs.iter().map(|run| args![job, run.id]).collect();
    tx.execute_all(Sql::batches("INSERT INTO purges (job_id, run_id)", rows, "")).await
}

/// Purges some of what the job's removed runs left, or at last the job. False once that is gone.
pub async fn purge_some(tx: &mut Tx, job: JobId) -> Result<bool> {
    let noted = sql!("SELECT run_id FROM purges WHERE job_id = ? ORDER BY run_id", job).limit(512);
    let runs: Vec<RunId> = tx.all(noted, Row::get).await?;
    if !runs.is_empty() {
        let of_runs = sql!("run_id IN").then(Sql::list(runs.iter().copied()));
        if crate::retention::delete_output(tx, Part::Runs, &runs).await? {
            return Ok(true);
        }
        return tx.execute(sql!("DELETE FROM purges WHERE job_id = ? AND", job).then(of_runs)).await.map(|()| true);
    }
    for width in WIDTHS.into_iter().chain(ARCHIVED_WIDTHS) {
        let totals = sql!("width = ? AND job_id = ?", width, job);
        if delete_some(tx, "rollups", "width, job_id, bucket, kind, state", totals, 4096).await? {
            return Ok(true);
        }
    }
    for table in ["followers", "incident_jobs", "job_versions", "job_summaries", "retention"] {
        tx.execute(sql!(format!("DELETE FROM {table} WHERE job_id = ?"), job)).await?;
    }
    crate::ids::take(tx, "jobs_removed", 1).await?;
    tx.execute(sql!("DELETE FROM jobs WHERE id = ?", job)).await.map(|()| false)
}

/// True if more rows may be left.
pub(crate) async fn delete_some(tx: &mut Tx, table: &str, key: &str, condition: Sql, rows: usize) -> Result<bool> {
    let delete = sql!(format!("DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table} WHERE"));
    Ok(tx.all(delete.then(condition).limit(rows).then(") RETURNING 1"), |_| Ok(())).await?.len() == rows)
}
