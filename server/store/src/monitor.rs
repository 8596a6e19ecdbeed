//! Open runs by job, and the runs that ended last.

use model::history::NamedRun;
use model::run::Run;
use model::{JobId, Result, RunId, State};

use crate::codes::state_code;
use crate::{Conn, Row, Sql, history, runs};

/// Each job with runs in progress, their number and the first of them. Longest in progress first. Of a split run, only
/// the shards are counted.
pub async fn running_jobs(conn: &mut Conn) -> Result<Vec<(JobId, i64, RunId)>> {
    let select = "SELECT job_id, COUNT(*) FILTER (WHERE total_shards IS NULL OR shard IS NOT NULL), MIN(id) FROM runs
        WHERE kind IN (0, 1, 2, 3) AND state = 3
        GROUP BY job_id + 0, job_id ORDER BY MIN(COALESCE(started_at, scheduled_at)), job_id";
    conn.all(sql!(select), |row| Ok((row.get()?, row.get()?, row.get()?))).await
}

pub const WAITING: [State; 3] = [State::Queued, State::Parked, State::Scheduled];

/// For each job, how many of its runs are in each of [`WAITING`], and the first of them all.
pub async fn waiting_counts(conn: &mut Conn, jobs: &[JobId]) -> Result<Vec<(JobId, [i64; 3], Option<RunId>)>> {
    let first = |state| {
        format!(
            "(SELECT id FROM runs WHERE runs.job_id = job_summaries.job_id AND state + 0 < 3 AND state = {}
              ORDER BY scheduled_at, id LIMIT 1)",
            state_code(state)
        )
    };
    let select = sql!(format!(
        "SELECT job_id, queued_runs, parked_runs, scheduled_runs, COALESCE({}) FROM job_summaries WHERE job_id IN",
        WAITING.map(first).join(", ")
    ));
    let read = |row: &mut Row| Ok((row.get()?, [row.get()?, row.get()?, row.get()?], row.get()?));
    conn.gather(select.for_each_few(jobs.iter().copied()), read).await
}

/// A job's runs in one open state, oldest first, leaving out those made after `newest`.
pub async fn open_runs(conn: &mut Conn, job: JobId, state: State, newest: RunId, limit: usize) -> Result<Vec<Run>> {
    let range = if state.is_waiting() { "state + 0 < 3" } else { "kind IN (0, 1, 2, 3)" };
    let condition =
        format!("job_id = ? AND {range} AND state = {} AND id + 0 <= ? ORDER BY scheduled_at, id", state_code(state));
    conn.all(runs::select(sql!(condition, job, newest).limit(limit)), runs::read).await
}

pub async fn newest_run(conn: &mut Conn) -> Result<RunId> {
    Ok(conn.first(sql!("SELECT value FROM counters WHERE name = 'runs'"), Row::get).await?.unwrap_or_default())
}

/// Whole runs, by when their endings were stored.
pub async fn last_ended(conn: &mut Conn, limit: usize) -> Result<Vec<NamedRun>> {
    let latest = "SELECT id, end_stored AS scheduled_at FROM runs WHERE end_stored_on IS NOT NULL AND kind + 0 < 2
        ORDER BY end_stored_on DESC, end_stored DESC";
    history::named_runs(conn, sql!(latest).limit(limit)).await
}

/// For each job, the average time in execution and in the queue of those of these runs that have ended.
pub async fn averages(conn: &mut Conn, runs: &[RunId]) -> Result<Vec<(JobId, [Option<i64>; 2])>> {
    if runs.is_empty() {
        return Ok(Vec::new());
    }
    let select = "SELECT job_id, CAST(SUM(finished_at - started_at) / COUNT(*) AS BIGINT),
        CAST(SUM(CASE WHEN started_at < scheduled_at THEN 0 ELSE started_at - scheduled_at END) / COUNT(*) AS BIGINT)
        FROM runs WHERE finished_at >= started_at AND id IN";
    let select = sql!(select).then(Sql::list(runs.iter().copied())).then("GROUP BY job_id + 0, job_id");
    conn.all(select, |row| Ok((row.get()?, [row.get()?, row.get()?]))).await
}

/// The run of a job that has been in progress longest.
pub async fn longest_running(conn: &mut Conn, job: JobId) -> Result<Option<Run>> {
    let condition =
        "job_id = ? AND kind IN (0, 1) AND state = 3 AND started_at IS NOT NULL ORDER BY started_at LIMIT 1";
    conn.first(runs::select(sql!(condition, job)), runs::read).await
}
