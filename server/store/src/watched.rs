//! What only watched jobs and their runs need.

use model::definition::Endpoint;
use model::history::NamedRun;
use model::job::Job;
use model::run::Run;
use model::source::Source;
use model::watch::Watch;
use model::{JobId, Result, RunId, Timestamp};

use crate::jobs::UPDATE;
use crate::{Arg, Conn, Row, Sql, Tx, history, jobs, runs};

pub async fn set_watch(tx: &mut Tx, job: JobId, watch: &Watch) -> Result<()> {
    let deadline = watch.expected.as_ref().and_then(|expected| expected.deadline());
    let update = format!("{UPDATE} watch = ?, deadline = ?, silence_ms = ? WHERE id = ?");
    tx.execute(sql!(update, Arg::json(Some(watch)), deadline, watch.silence_ms, job)).await
}

pub async fn past_deadline(conn: &mut Conn, now: Timestamp, limit: usize) -> Result<Vec<Job>> {
    conn.all(jobs::select(sql!("deadline <= ? ORDER BY deadline", now).limit(limit)), jobs::read).await
}

/// The runs in progress that have been silent for longer than their jobs allow.
pub async fn gone_silent(conn: &mut Conn, now: Timestamp, limit: usize) -> Result<Vec<Run>> {
    let allowed = "SELECT COALESCE(silence_ms, usual_silence_ms) FROM jobs WHERE jobs.id = job_id";
    let silent = sql!(format!("heard_at < ? AND id_scope + 0 IS NOT NULL AND heard_at + ({allowed}) <= ?"), now, now);
    conn.all(runs::select(silent.limit(limit)), runs::read).await
}

/// `side` is `reads` or `writes`. What a later event said stays.
pub async fn set_endpoints(tx: &mut Tx, side: &str, named: &[(JobId, Timestamp, &Endpoint)]) -> Result<()> {
    let rows = named.iter().map(|(job, at, Endpoint { kind, name })| args![*job, *at, kind.as_str(), name.as_str()]);
    let update = format!("{UPDATE} {side}_at = column2, {side}_kind = column3, {side}_name = column4 FROM (");
    let if_later = format!(
        ") AS named WHERE id = column1 AND ({side}_at IS NULL OR ({side}_at, {side}_kind, {side}_name) < (column2, column3, column4))"
    );
    tx.execute_all(Sql::batches(&update, rows.collect(), &if_later)).await
}

/// The runs whose parents have these ids, and were not known when they came.
pub async fn awaiting(conn: &mut Conn, parents: &[&str]) -> Result<Vec<Run>> {
    let select = |list| runs::select(sql!("awaited_parent IN").then(list));
    conn.gather(Sql::around_each_few(parents.iter().copied(), select), runs::read).await
}

/// Oldest first. Of more than `limit`, those that failed are preferred.
pub async fn children(conn: &mut Conn, parent: RunId, limit: usize) -> Result<Vec<NamedRun>> {
    let first = sql!("SELECT id, scheduled_at FROM runs WHERE parent_id = ? ORDER BY state DESC", parent).limit(limit);
    Ok(history::named_runs(conn, first).await?.into_iter().rev().collect())
}

/// The open runs of a namespace, but for those that only wait in a queue other than `queues`.
pub async fn open_runs(
    conn: &mut Conn,
    source: Source,
    namespace: &str,
    queues: &[String],
    limit: usize,
) -> Result<Vec<Run>> {
    let select = format!(
        "SELECT {} FROM jobs CROSS JOIN runs WHERE source = ? AND namespace = ? AND removal + 0 IS NULL AND job_id = jobs.id
        AND kind IN (0, 1) AND state IN (0, 1, 2, 3) AND (state + 0 = 3 OR agent IS NOT NULL OR cancelled_by IS NOT NULL OR ran_in_queue IN",
        *runs::COLUMNS
    );
    let queues = Sql::list(queues.iter().map(String::as_str).chain([""]));
    conn.all(sql!(select, source.word, namespace).then(queues).then(")").limit(limit), runs::read).await
}

/// The job whose own ping address has this UUID.
pub async fn check_with_id(conn: &mut Conn, id: &str) -> Result<Option<Job>> {
    conn.first(jobs::select(sql!("webhook_secret = ? AND source || '' = 'ping'", id)), jobs::read).await
}

pub async fn id_of_check(conn: &mut Conn, job: JobId) -> Result<Option<String>> {
    let select = sql!("SELECT webhook_secret FROM jobs WHERE id = ? AND source || '' = 'ping'", job);
    Ok(conn.first(select, Row::get).await?.flatten())
}

/// A job's latest runs since a time that are in progress, or only presumed lost. Newest first.
pub async fn unended(conn: &mut Conn, job: JobId, since: Timestamp, limit: usize) -> Result<Vec<Run>> {
    let condition =
        "job_id = ? AND kind = 0 AND state IN (3, 26) AND scheduled_at >= ? ORDER BY scheduled_at DESC, id DESC";
    conn.all(runs::select(sql!(condition, job, since).limit(limit)), runs::read).await
}

/// For those of these runs that have steps, the attempt that is in progress or comes next.
pub async fn attempts(conn: &mut Conn, runs: &[RunId]) -> Result<Vec<(RunId, i64)>> {
    let select = |list| {
        let select =
            sql!("SELECT run_id, MAX(attempt + CASE WHEN state < 4 THEN 0 ELSE 1 END) FROM steps WHERE run_id IN");
        select.then(list).then("GROUP BY run_id")
    };
    conn.gather(Sql::around_each_few(runs.iter().copied(), select), |row| Ok((row.get()?, row.get()?))).await
}

pub async fn note_restart_asked(tx: &mut Tx, run: RunId) -> Result<()> {
    tx.execute(sql!("INSERT INTO asked_restarts (run_id) VALUES (?) ON CONFLICT DO NOTHING", run)).await
}

pub async fn forget_restart_asked(tx: &mut Tx, run: RunId) -> Result<()> {
    tx.execute(sql!("DELETE FROM asked_restarts WHERE run_id = ?", run)).await
}
