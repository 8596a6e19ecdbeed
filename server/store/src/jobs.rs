//! Jobs and the versions of their definitions.

use model::definition::{Endpoint, JobDefinition};
use model::job::{Job, OwnJob, Source};
use model::{JobId, Result, Timestamp};

use crate::db::failed;
use crate::{Conn, Row, Sql, Tx, summaries};

fn select(condition: impl Into<Sql>) -> Sql {
    let text = format!(
        "SELECT id, source, name, created_at, version, retired, description, schedule_words, queue, cluster,
                reads_kind, reads_name, writes_kind, writes_name, {}
         FROM jobs CROSS JOIN job_summaries WHERE job_id = id AND",
        summaries::COLUMNS
    );
    sql!(text).then(condition)
}

fn read(row: &mut Row) -> Result<Job> {
    let (id, source, name, created_at) = (row.get()?, row.get::<String>()?.parse()?, row.get()?, row.get()?);
    let (version, retired, description, schedule_words) =
        (row.get::<Option<i64>>()?, row.get()?, row.get()?, row.get()?);
    let (queue, cluster) =
        (row.get::<Option<String>>()?.unwrap_or_default(), row.get::<Option<String>>()?.unwrap_or_default());
    let mut endpoint = || -> Result<_> {
        Ok(row.get::<Option<String>>()?.zip(row.get()?).map(|(kind, name)| Endpoint { kind, name }))
    };
    let (reads, writes) = (endpoint()?, endpoint()?);
    let own =
        version.map(|version| OwnJob { version, retired, description, schedule_words, queue, cluster, reads, writes });
    Ok(Job { id, source, name, created_at, own, summary: summaries::read(row)? })
}

pub async fn all(conn: &mut Conn) -> Result<Vec<Job>> {
    conn.all(select("id > 0 ORDER BY id"), read).await
}

pub async fn get(conn: &mut Conn, id: JobId) -> Result<Option<Job>> {
    conn.first(select(sql!("id = ?", id)), read).await
}

/// The jobs of that name from every source; an own job first.
pub async fn named(conn: &mut Conn, name: &str) -> Result<Vec<Job>> {
    let mut jobs = conn.all(select(sql!("name = ?", name)), read).await?;
    jobs.sort_by_key(|job| job.source);
    Ok(jobs)
}

pub async fn ids(conn: &mut Conn, source: Source, names: &[&str]) -> Result<Vec<(String, JobId)>> {
    let select = |names: &[&str]| {
        let select = sql!("SELECT name, id FROM jobs WHERE source = ? AND namespace = '' AND name IN", source.as_str());
        select.then(Sql::list(names.iter().copied()))
    };
    conn.gather(names.chunks(256).map(select).collect(), |row| Ok((row.get()?, row.get()?))).await
}

pub async fn insert(tx: &mut Tx, source: Source, jobs: &[(JobId, &str)], now: Timestamp) -> Result<()> {
    let rows = jobs.iter().map(|(id, name)| args![*id, source.as_str(), *name, now]).collect();
    tx.execute_all(Sql::batches("INSERT INTO jobs (id, source, name, created_at)", rows, "")).await?;
    tx.execute_all(Sql::batches(
        "INSERT INTO job_summaries (job_id)",
        jobs.iter().map(|(id, _)| args![*id]).collect(),
        "",
    ))
    .await
}

/// An own job's current definition, as stored.
pub struct Defined {
    pub id: JobId,
    pub name: String,
    pub origin: String,
    pub retired: bool,
    pub version: i64,
    pub file_text: String,
    pub definition: JobDefinition,
}

async fn select_defined(conn: &mut Conn, condition: Sql) -> Result<Vec<Defined>> {
    let select = sql!(
        "SELECT id, name, origin, retired, jobs.version, file_text, definition FROM jobs CROSS JOIN job_versions
         WHERE job_id = id AND job_versions.version = jobs.version AND"
    );
    conn.all(select.then(condition), |row| {
        Ok(Defined {
            id: row.get()?,
            name: row.get()?,
            origin: row.get()?,
            retired: row.get()?,
            version: row.get()?,
            file_text: row.get()?,
            definition: read_definition(row)?,
        })
    })
    .await
}

pub async fn all_defined(conn: &mut Conn) -> Result<Vec<Defined>> {
    select_defined(conn, sql!("id > 0")).await
}

pub async fn defined(conn: &mut Conn, id: JobId) -> Result<Option<Defined>> {
    Ok(select_defined(conn, sql!("id = ?", id)).await?.pop())
}

pub async fn definition(conn: &mut Conn, id: JobId, version: i64) -> Result<Option<JobDefinition>> {
    conn.first(
        sql!("SELECT definition FROM job_versions WHERE job_id = ? AND version = ?", id, version),
        read_definition,
    )
    .await
}

fn read_definition(row: &mut Row) -> Result<JobDefinition> {
    serde_json::from_str(&row.get::<String>()?).map_err(failed)
}

/// Stores a version, unless it is stored already, and makes it the job's current one.
pub async fn define(tx: &mut Tx, job: &Defined, schedule_words: Option<&str>, now: Timestamp) -> Result<()> {
    let Defined { id, origin, retired, version, file_text, definition, .. } = job;
    tx.execute(sql!(
        "INSERT INTO job_versions (job_id, version, created_at, file_text, definition) VALUES (?, ?, ?, ?, ?)
         ON CONFLICT DO NOTHING",
        *id,
        *version,
        now,
        file_text.as_str(),
        serde_json::to_string(definition).map_err(failed)?.as_str(),
    ))
    .await?;
    let (reads, writes) = (definition.source.as_ref(), definition.target.as_ref());
    tx.execute(sql!(
        "UPDATE jobs SET origin = ?, version = ?, retired = ?, description = ?, schedule_words = ?, queue = ?, cluster = ?,
                max_running = ?, reads_kind = ?, reads_name = ?, writes_kind = ?, writes_name = ?
         WHERE id = ?",
        origin.as_str(),
        *version,
        *retired,
        definition.description.as_deref(),
        schedule_words,
        definition.queue.as_str(),
        definition.cluster.as_str(),
        definition.max_running,
        reads.map(|endpoint| endpoint.kind.as_str()),
        reads.map(|endpoint| endpoint.name.as_str()),
        writes.map(|endpoint| endpoint.kind.as_str()),
        writes.map(|endpoint| endpoint.name.as_str()),
        *id,
    ))
    .await
}
