//! Jobs, and what people and the planner set on them.

use model::definition::Endpoint;
use model::hold::Hold;
use model::job::{Job, OwnJob, Progress};
use model::source::{OWN, Source};
use model::watched::JobKey;
use model::{JobId, Result, Timestamp};

use crate::{Arg, Conn, Row, Sql, Tx, summaries};

/// What [`read`] reads, from `jobs` and `job_summaries`.
pub(crate) fn columns() -> String {
    format!(
        "jobs.id, source, namespace, name, jobs.created_at, removal, holds, windows_done_to, window_due_at,
        window_stopped_by, jobs.version, retired, description, starts, queue, cluster, max_running, has_writes,
        watch, reads_kind, reads_name, writes_kind, writes_name, {}",
        summaries::COLUMNS
    )
}

pub(crate) fn select(condition: impl Into<Sql>) -> Sql {
    sql!(format!("SELECT {} FROM jobs CROSS JOIN job_summaries WHERE job_id = id AND", columns())).then(condition)
}

pub(crate) fn read(row: &mut Row) -> Result<Job> {
    Ok(Job {
        id: row.get()?,
        source: row.get()?,
        namespace: row.get()?,
        name: row.get()?,
        created_at: row.get()?,
        removal: row.get()?,
        holds: read_holds(row)?,
        progress: {
            let (done_to, due_at, stopped_by) = (row.get::<Option<_>>()?, row.get()?, row.get()?);
            done_to.map(|done_to| Progress { done_to, due_at, stopped_by })
        },
        own: read_own(row)?,
        watch: row.json()?.unwrap_or_default(),
        reads: read_endpoint(row)?,
        writes: read_endpoint(row)?,
        summary: summaries::read(row)?,
        is_stranded: false,
        is_connected: false,
    })
}

pub(crate) fn read_holds(row: &mut Row) -> Result<Vec<Hold>> {
    Ok(row.json()?.unwrap_or_default())
}

fn read_endpoint(row: &mut Row) -> Result<Option<Endpoint>> {
    Ok(row.get::<Option<String>>()?.zip(row.get()?).map(|(kind, name)| Endpoint { kind, name }))
}

fn read_own(row: &mut Row) -> Result<Option<OwnJob>> {
    let Some(version) = row.get()? else {
        row.skip(7);
        return Ok(None);
    };
    Ok(Some(OwnJob {
        version,
        retired: row.get()?,
        description: row.get()?,
        starts: row.get()?,
        queue: row.get()?,
        cluster: row.get()?,
        max_running: row.get()?,
        has_writes: row.get()?,
    }))
}

/// How every update of these tables begins.
pub(crate) const UPDATE: &str = "UPDATE jobs SET revision = (SELECT MAX(revision) + 1 FROM jobs),";
pub(crate) const REVISE_SUMMARY: &str = "SET revision = (SELECT MAX(revision) + 1 FROM job_summaries),";

/// How far the changes to jobs have come. The default is before the first.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Revision {
    /// A removal may lower the rest.
    pub removals: i64,
    newest_job: i64,
    of_jobs: i64,
    of_summaries: i64,
}

pub async fn revision(conn: &mut Conn) -> Result<Revision> {
    let select = "SELECT value, COALESCE((SELECT MAX(id) FROM jobs), 0), COALESCE((SELECT MAX(revision) FROM jobs), 0),
        COALESCE((SELECT MAX(revision) FROM job_summaries), 0) FROM counters WHERE name = 'jobs_removed'";
    let read = |row: &mut Row| {
        Ok(Revision { removals: row.get()?, newest_job: row.get()?, of_jobs: row.get()?, of_summaries: row.get()? })
    };
    Ok(conn.first(sql!(select), read).await?.unwrap_or_default())
}

pub async fn changed_since(conn: &mut Conn, since: Revision) -> Result<Vec<JobId>> {
    let select = "SELECT id FROM jobs WHERE id > ? UNION ALL SELECT id FROM jobs WHERE revision > ?
        UNION ALL SELECT job_id FROM job_summaries WHERE revision > ?";
    let mut ids = conn.all(sql!(select, since.newest_job, since.of_jobs, since.of_summaries), Row::get).await?;
    ids.sort_unstable();
    ids.dedup();
    Ok(ids)
}

pub async fn with_ids(conn: &mut Conn, ids: &[JobId]) -> Result<Vec<Job>> {
    conn.gather(select("id IN").for_each_few(ids.iter().copied()), read).await
}

pub async fn get(conn: &mut Conn, id: JobId) -> Result<Option<Job>> {
    conn.first(select(sql!("id = ?", id)), read).await
}

/// The jobs of that name from every source; an own job first, and then the oldest. A job loses its name when it is deleted.
pub async fn named(conn: &mut Conn, name: &str) -> Result<Vec<Job>> {
    let mut jobs = conn.all(select(sql!("name = ? AND removal IS NULL", name)), read).await?;
    jobs.sort_by_key(|job| (job.source != OWN, job.id));
    Ok(jobs)
}

/// Of all jobs that have one of these names.
pub async fn ids_named(conn: &mut Conn, names: &[String]) -> Result<Vec<JobId>> {
    let select = sql!("SELECT id FROM jobs WHERE removal IS NULL AND name IN");
    conn.gather(select.for_each_few(names.iter().map(String::as_str)), Row::get).await
}

pub async fn with_hold_ended(conn: &mut Conn, now: Timestamp) -> Result<Vec<Job>> {
    conn.all(select(sql!("hold_ends_at <= ?", now)), read).await
}

/// Those with work that was due by then and is not done, and those that have a run which has been in progress since.
pub async fn behind(conn: &mut Conn, [due_by, running_since]: [Timestamp; 2]) -> Result<Vec<Job>> {
    let condition = "removal IS NULL AND (oldest_queued <= ? OR window_due_at <= ? OR watermark <= ?
        OR id IN (SELECT runs.job_id FROM runs WHERE kind IN (0, 1) AND state = 3 AND started_at <= ?))";
    conn.all(select(sql!(condition, due_by, due_by, due_by, running_since)), read).await
}

pub async fn being_deleted(conn: &mut Conn) -> Result<Vec<Job>> {
    conn.all(select("removal IS NOT NULL ORDER BY removal"), read).await
}

/// The values of `column` in use, in order.
pub async fn distinct(conn: &mut Conn, column: &'static str, holding: &str, limit: usize) -> Result<Vec<String>> {
    let select = sql!(format!("SELECT DISTINCT {column} FROM jobs WHERE removal IS NULL AND"))
        .then(Sql::contains(column, holding));
    conn.all(select.then("ORDER BY 1").limit(limit), Row::get).await
}

pub async fn ids(conn: &mut Conn, source: Source, namespace: &str, names: &[&str]) -> Result<Vec<(String, JobId)>> {
    let select = "SELECT name, id FROM jobs WHERE source = ? AND namespace = ? AND removal IS NULL AND name IN";
    let select = sql!(select, source.word, namespace).for_each_few(names.iter().copied());
    conn.gather(select, |row| Ok((row.get()?, row.get()?))).await
}

/// How many jobs a namespace has, or how many of one family.
pub async fn count(conn: &mut Conn, source: Source, namespace: &str, family: Option<&str>) -> Result<i64> {
    let select = sql!(
        "SELECT COUNT(*) FROM jobs WHERE source = ? AND namespace = ? AND removal + 0 IS NULL",
        source.word,
        namespace
    );
    let select = select.then(family.map(|family| sql!("AND family = ?", family)).unwrap_or_default());
    Ok(conn.first(select, Row::get).await?.unwrap_or(0))
}

pub async fn insert(tx: &mut Tx, jobs: &[(JobId, &JobKey)], now: Timestamp) -> Result<()> {
    let row = |(id, JobKey { source, namespace, name, family, silence_ms }): &(JobId, &JobKey)| {
        let family = family.as_ref().map(|family| family.pattern.as_str());
        args![*id, source.word, namespace.as_str(), name.as_str(), family, *silence_ms, now]
    };
    let insert = "INSERT INTO jobs (id, source, namespace, name, family, usual_silence_ms, created_at)";
    tx.execute_all(Sql::batches(insert, jobs.iter().map(row).collect(), "")).await?;
    let rows = jobs.iter().map(|(id, _)| args![*id]).collect();
    tx.execute_all(Sql::batches("INSERT INTO job_summaries (job_id)", rows, "")).await
}

pub async fn set_holds(tx: &mut Tx, job: JobId, holds: &[Hold]) -> Result<()> {
    let json = Arg::json((!holds.is_empty()).then_some(&holds));
    let ends_at = holds.iter().filter_map(|hold| hold.until).min();
    tx.execute(sql!(format!("{UPDATE} holds = ?, hold_ends_at = ? WHERE id = ?"), json, ends_at, job)).await
}

pub async fn set_progress(tx: &mut Tx, job: JobId, progress: Option<Progress>) -> Result<()> {
    tx.execute(sql!(
        format!("{UPDATE} windows_done_to = ?, window_due_at = ?, window_stopped_by = ? WHERE id = ?"),
        progress.map(|progress| progress.done_to),
        progress.and_then(|progress| progress.due_at),
        progress.and_then(|progress| progress.stopped_by),
        job,
    ))
    .await
}

pub async fn set_webhook_secret(tx: &mut Tx, job: JobId, secret: &str) -> Result<()> {
    tx.execute(sql!(format!("{UPDATE} webhook_secret = ? WHERE id = ?"), secret, job)).await
}
