//! Finding the runs that need a decision: due, queued, held, or past their lease.
//! The conditions repeat those of the partial indexes, word for word, so that both planners use them.

use model::run::Run;
use model::{JobId, Result, Timestamp};

use crate::runs::{read, select};
use crate::{Conn, Row};

pub async fn due(conn: &mut Conn, now: Timestamp, limit: usize) -> Result<Vec<Run>> {
    let due = sql!("state = 0 AND external_id IS NULL AND scheduled_at <= ? ORDER BY scheduled_at", now);
    conn.all(select(due.limit(limit)), read).await
}

pub async fn past_lease(conn: &mut Conn, now: Timestamp, limit: usize) -> Result<Vec<Run>> {
    conn.all(select(sql!("lease_until <= ? ORDER BY lease_until", now).limit(limit)), read).await
}

/// When the next scheduled run falls due.
pub async fn next_due(conn: &mut Conn) -> Result<Option<Timestamp>> {
    let sql =
        sql!("SELECT scheduled_at FROM runs WHERE state = 0 AND external_id IS NULL ORDER BY scheduled_at LIMIT 1");
    conn.first(sql, Row::get).await
}

/// An own run in progress, with the queue whose slot it takes.
pub struct Held {
    pub run: Run,
    pub queue: String,
}

pub async fn held(conn: &mut Conn) -> Result<Vec<Held>> {
    let text = format!(
        "SELECT {}, jobs.queue FROM runs CROSS JOIN jobs
         WHERE runs.lease_until IS NOT NULL AND runs.external_id IS NULL AND jobs.id = runs.job_id
         ORDER BY runs.lease_until",
        *crate::runs::COLUMNS
    );
    conn.all(sql!(text), |row| Ok(Held { run: read(row)?, queue: row.get()? })).await
}

/// An own job with queued runs.
pub struct Candidate {
    pub job: JobId,
    pub name: String,
    pub version: i64,
    pub queue: String,
    pub max_running: i64,
}

/// Those that have waited longest come first.
pub async fn candidates(conn: &mut Conn, cluster: &str, full_queues: &[&str], limit: usize) -> Result<Vec<Candidate>> {
    let sql = sql!(
        "SELECT jobs.id, name, version, queue, max_running FROM job_summaries CROSS JOIN jobs
         WHERE oldest_queued IS NOT NULL AND jobs.id = job_id AND cluster = ? AND queue NOT IN",
        cluster
    );
    let sql = sql.then(crate::Sql::list([""].iter().chain(full_queues).copied()));
    conn.all(sql.then("ORDER BY oldest_queued, job_id").limit(limit), |row| {
        Ok(Candidate {
            job: row.get()?,
            name: row.get()?,
            version: row.get()?,
            queue: row.get()?,
            max_running: row.get()?,
        })
    })
    .await
}

pub async fn oldest_queued(conn: &mut Conn, job: JobId, limit: usize) -> Result<Vec<Run>> {
    conn.all(select(sql!("job_id = ? AND state < 3 AND state = 1 ORDER BY scheduled_at, id", job).limit(limit)), read)
        .await
}
