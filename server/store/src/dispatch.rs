//! Finding the runs that need a decision: due, queued, held, or past their lease.
//! The conditions repeat those of the partial indexes, word for word, so that both planners use them.

use model::hold::Hold;
use model::run::Run;
use model::{JobId, Result, Timestamp};

use crate::runs::{read, select};
use crate::{Conn, Row, Sql, jobs};

pub async fn due(conn: &mut Conn, now: Timestamp, limit: usize) -> Result<Vec<Run>> {
    let due = sql!("state = 0 AND external_id IS NULL AND scheduled_at <= ? ORDER BY scheduled_at", now);
    conn.all(select(due.limit(limit)), read).await
}

pub async fn past_lease(conn: &mut Conn, now: Timestamp, limit: usize) -> Result<Vec<Run>> {
    conn.all(select(sql!("lease_until <= ? ORDER BY lease_until", now).limit(limit)), read).await
}

/// When the scheduler next has something to do, and the clock's reading when it last planned.
pub async fn agenda(conn: &mut Conn) -> Result<(Option<Timestamp>, Timestamp)> {
    let select =
        "SELECT (SELECT scheduled_at FROM runs WHERE state = 0 AND external_id IS NULL ORDER BY scheduled_at LIMIT 1),
        (SELECT hold_ends_at FROM jobs WHERE hold_ends_at IS NOT NULL ORDER BY hold_ends_at LIMIT 1), value
        FROM counters WHERE name = 'clock'";
    let read = |row: &mut Row| Ok((model::execution::earliest([row.get()?, row.get()?]), row.get()?));
    Ok(conn.first(sql!(select), read).await?.unwrap_or_default())
}

/// What dispatch needs to know of an own job.
#[derive(Clone)]
pub struct Dispatched {
    pub id: JobId,
    pub name: String,
    pub version: i64,
    pub queue: String,
    pub cluster: String,
    pub max_running: i64,
    pub holds: Vec<Hold>,
    pub holding: bool,
    pub windows_done_to: Option<Timestamp>,
    /// Its priority, negated.
    pub rank: i64,
    pub oldest_queued: Option<Timestamp>,
}

const JOB: &str =
    "jobs.id, name, version, queue, cluster, max_running, holds, holding, windows_done_to, rank, oldest_queued";

fn read_job(row: &mut Row) -> Result<Dispatched> {
    Ok(Dispatched {
        id: row.get()?,
        name: row.get()?,
        version: row.get()?,
        queue: row.get()?,
        cluster: row.get()?,
        max_running: row.get()?,
        holds: jobs::read_holds(row)?,
        holding: row.get()?,
        windows_done_to: row.get()?,
        rank: row.get()?,
        oldest_queued: row.get()?,
    })
}

async fn with_jobs(conn: &mut Conn, condition: Sql) -> Result<Vec<(Run, Dispatched)>> {
    let select = format!(
        "SELECT {}, {JOB} FROM runs CROSS JOIN jobs CROSS JOIN job_summaries
        WHERE jobs.id = runs.job_id AND job_summaries.job_id = jobs.id AND",
        *crate::runs::COLUMNS
    );
    conn.all(sql!(select).then(condition), |row| Ok((read(row)?, read_job(row)?))).await
}

/// Own runs in progress, each after the run that it is a part of.
pub async fn in_progress(conn: &mut Conn) -> Result<Vec<(Run, Dispatched)>> {
    with_jobs(conn, sql!("state = 3 AND external_id IS NULL ORDER BY runs.id")).await
}

pub async fn held_by(conn: &mut Conn, agent: &str) -> Result<Vec<(Run, Dispatched)>> {
    with_jobs(conn, sql!("state = 3 AND external_id IS NULL AND agent = ?", agent)).await
}

/// Those with a run whose lease ends by `then`.
pub async fn agents_behind(conn: &mut Conn, then: Timestamp) -> Result<Vec<String>> {
    let select = "SELECT agent FROM runs WHERE lease_until <= ? AND external_id IS NULL AND agent IS NOT NULL";
    conn.all(sql!(select, then), Row::get).await
}

/// The queued shards and called runs of these runs.
pub async fn queued_parts(conn: &mut Conn, parents: &[model::RunId]) -> Result<Vec<(Run, Dispatched)>> {
    let mut parts = Vec::new();
    for condition in sql!("state = 1 AND external_id IS NULL AND parent_id IN").for_each_few(parents.iter().copied()) {
        parts.extend(with_jobs(conn, condition).await?);
    }
    Ok(parts)
}

fn with_queued_runs(condition: Sql) -> Sql {
    let select = format!(
        "SELECT {JOB} FROM job_summaries CROSS JOIN jobs WHERE oldest_queued IS NOT NULL AND jobs.id = job_id AND"
    );
    sql!(select).then(condition)
}

/// A cluster's jobs with queued runs, by priority and then by how long they have waited, from `after` on.
pub async fn candidates(
    conn: &mut Conn,
    cluster: &str,
    closed_queues: &[&str],
    after: Option<&Dispatched>,
    limit: usize,
) -> Result<Vec<Dispatched>> {
    let (rank, oldest, id) = after.map_or((i64::MIN, None, JobId(0)), |job| (job.rank, job.oldest_queued, job.id));
    let condition = sql!(
        "(rank, oldest_queued, job_id) > (?, ?, ?) AND cluster = ? AND queue NOT IN",
        rank,
        oldest.unwrap_or_default(),
        id,
        cluster
    );
    let condition = condition.then(Sql::list([""].iter().chain(closed_queues).copied()));
    conn.all(with_queued_runs(condition).then("ORDER BY rank, oldest_queued, job_id").limit(limit), read_job).await
}

/// The job whose run has waited longest in a queue, whatever its cluster and priority.
pub async fn first_in_line(conn: &mut Conn, queue: &str) -> Result<Option<Dispatched>> {
    let order = "ORDER BY oldest_queued, (SELECT COALESCE(CASE WHEN kind = 2 THEN parent_id END, runs.id) FROM runs
        WHERE runs.job_id = jobs.id AND state + 0 < 3 AND state = 1 ORDER BY scheduled_at, runs.id LIMIT 1) LIMIT 1";
    conn.first(with_queued_runs(sql!("queue = ?", queue)).then(order), read_job).await
}

/// Either the job's shards, or its other runs.
pub async fn oldest_queued(conn: &mut Conn, job: JobId, shards: bool, limit: usize) -> Result<Vec<Run>> {
    let condition = if shards { "kind = 2 AND state = 1" } else { "state + 0 < 3 AND state = 1 AND kind + 0 <> 2" };
    conn.all(select(sql!(format!("job_id = ? AND {condition} ORDER BY scheduled_at, id"), job).limit(limit)), read)
        .await
}
