//! Own jobs' definitions, and their versions.

use model::definition::JobDefinition;
use model::job::{Job, Version};
use model::plan::StepDefinition;
use model::{JobId, Result, Timestamp};

use crate::db::failed;
use crate::jobs::{REVISE_SUMMARY, UPDATE};
use crate::{Conn, Row, Sql, Tx, jobs};

/// An own job with its current definition.
pub struct Defined {
    pub job: Job,
    pub origin: String,
    /// When it got its present timing.
    pub timed_since: Timestamp,
    pub webhook_secret: Option<String>,
    pub file_text: String,
    pub definition: JobDefinition,
}

async fn select(conn: &mut Conn, condition: Sql) -> Result<Vec<Defined>> {
    let select = format!(
        "SELECT {}, origin, timed_since, webhook_secret, file_text, definition
        FROM jobs CROSS JOIN job_summaries CROSS JOIN job_versions
        WHERE job_summaries.job_id = id AND job_versions.job_id = id AND job_versions.version = jobs.version
        AND removal IS NULL AND",
        jobs::columns()
    );
    conn.all(sql!(select).then(condition), |row| {
        Ok(Defined {
            job: jobs::read(row)?,
            origin: row.get()?,
            timed_since: row.get()?,
            webhook_secret: row.get()?,
            file_text: row.get()?,
            definition: read_definition(row)?,
        })
    })
    .await
}

pub async fn all(conn: &mut Conn) -> Result<Vec<Defined>> {
    select(conn, sql!("id > 0")).await
}

pub async fn current(conn: &mut Conn, id: JobId) -> Result<Option<Defined>> {
    Ok(select(conn, sql!("id = ?", id)).await?.pop())
}

pub async fn with_webhook(conn: &mut Conn, secret: &str) -> Result<Option<Defined>> {
    Ok(select(conn, sql!("webhook_secret = ?", secret)).await?.pop())
}

pub async fn taking_messages(conn: &mut Conn) -> Result<Vec<Defined>> {
    select(conn, sql!("takes_messages = 1")).await
}

pub async fn version(conn: &mut Conn, id: JobId, version: i64) -> Result<Option<JobDefinition>> {
    let select = sql!("SELECT definition FROM job_versions WHERE job_id = ? AND version = ?", id, version);
    conn.first(select, read_definition).await
}

/// Those up to `newest`, newest first.
pub async fn versions(conn: &mut Conn, id: JobId, newest: i64, limit: usize) -> Result<Vec<Version>> {
    let select = "SELECT version, created_at, file_text FROM job_versions WHERE job_id = ? AND version <= ? ORDER BY version DESC";
    conn.all(sql!(select, id, newest).limit(limit), |row| {
        Ok(Version { number: row.get()?, since: row.get()?, text: row.get()? })
    })
    .await
}

fn read_definition(row: &mut Row) -> Result<JobDefinition> {
    serde_json::from_str(&row.get::<String>()?).map_err(failed)
}

pub struct Change<'a> {
    pub job: JobId,
    pub origin: &'a str,
    pub retired: bool,
    pub version: i64,
    pub timed_since: Timestamp,
    /// What starts its runs, in words.
    pub starts: Option<String>,
    pub file_text: &'a str,
    pub definition: &'a JobDefinition,
}

/// Stores a version, unless it is stored already, and makes it the job's current one.
pub async fn define(tx: &mut Tx, change: &Change<'_>, now: Timestamp) -> Result<()> {
    let Change { job, origin, retired, version, timed_since, file_text, definition, .. } = *change;
    tx.execute(sql!(
        "INSERT INTO job_versions (job_id, version, created_at, file_text, definition) VALUES (?, ?, ?, ?, ?)
        ON CONFLICT DO NOTHING",
        job,
        version,
        now,
        file_text,
        serde_json::to_string(definition).map_err(failed)?.as_str(),
    ))
    .await?;
    let (reads, writes) = (definition.source.as_ref(), definition.target.as_ref());
    tx.execute(sql!(
        format!(
            "{UPDATE} origin = ?, version = ?, retired = ?, timed_since = ?, description = ?, starts = ?, queue = ?,
        cluster = ?, max_running = ?, has_writes = ?, takes_messages = ?,
        reads_kind = ?, reads_name = ?, writes_kind = ?, writes_name = ? WHERE id = ?"
        ),
        origin,
        version,
        retired,
        timed_since,
        definition.description.as_deref(),
        change.starts.as_deref(),
        definition.queue.as_str(),
        definition.cluster.as_str(),
        definition.max_running,
        definition.steps.iter().any(StepDefinition::writes),
        definition.sqs.is_some() && !retired,
        reads.map(|endpoint| endpoint.kind.as_str()),
        reads.map(|endpoint| endpoint.name.as_str()),
        writes.map(|endpoint| endpoint.kind.as_str()),
        writes.map(|endpoint| endpoint.name.as_str()),
        job,
    ))
    .await?;
    tx.execute(sql!(
        format!("UPDATE job_summaries {REVISE_SUMMARY} rank = ? WHERE job_id = ?"),
        -definition.priority,
        job
    ))
    .await?;
    let unfollow = sql!("DELETE FROM followers WHERE job_id = ? AND leader NOT IN", job);
    tx.execute(unfollow.then(Sql::list(definition.after.iter().map(String::as_str).chain([""])))).await?;
    let rows = definition.after.iter().map(|leader| args![leader.as_str(), job, now]).collect();
    tx.execute_all(Sql::batches("INSERT INTO followers (leader, job_id, since)", rows, "ON CONFLICT DO NOTHING")).await
}

pub struct Follower {
    pub leader: JobId,
    pub leader_name: String,
    pub job: JobId,
    pub since: Timestamp,
}

/// Where an own and a watched job share a name, only the own one leads: no reporter can stand in for it.
pub async fn followers(conn: &mut Conn, leaders: &[JobId]) -> Result<Vec<Follower>> {
    let select = |list| {
        sql!(
            "SELECT id, name, job_id, since FROM jobs CROSS JOIN followers WHERE leader = name AND removal IS NULL
            AND NOT EXISTS (SELECT 1 FROM jobs AS own WHERE own.name = leader AND own.source = 'own'
                AND own.removal IS NULL AND own.retired = 0 AND own.id <> jobs.id) AND id IN"
        )
        .then(list)
    };
    conn.gather(Sql::around_each_few(leaders.iter().copied(), select), |row| {
        Ok(Follower { leader: row.get()?, leader_name: row.get()?, job: row.get()?, since: row.get()? })
    })
    .await
}

/// The names of jobs that wait for one that does not exist, each with the name that it waits for.
pub async fn leaderless(conn: &mut Conn, limit: usize) -> Result<Vec<(String, String)>> {
    let select = "SELECT name, leader FROM followers CROSS JOIN jobs WHERE id = job_id AND removal IS NULL AND retired = 0
        AND NOT EXISTS (SELECT 1 FROM jobs AS led WHERE led.name = leader AND led.removal IS NULL) ORDER BY leader, job_id";
    conn.all(sql!(select).limit(limit), |row| Ok((row.get()?, row.get()?))).await
}
