//! Incidents, with the jobs and runs that they struck, and what people noted.

use model::incident::{Incident, IncidentKind, IncidentStatus, Note, Struck};
use model::{JobId, Result, RunId, Timestamp};

use crate::sql::overwrite;
use crate::{Conn, Row, Sql, Tx, ids};

const COLUMNS: &str = "kind, fingerprint, cause, sample_run, queue, began_at, last_at, runs_from, runs_to, run_count, \
    measured_ms, acknowledged_by, resolved_at, resolved_by, flapping";
const OF_JOB: &str = "run_count, last_run, last_began, failing";

fn select(condition: impl Into<Sql>) -> Sql {
    let jobs = "(SELECT COUNT(*) FROM incident_jobs WHERE incident_id = incidents.id";
    let name = "(SELECT (SELECT name FROM jobs WHERE jobs.id = job_id) FROM incident_jobs WHERE incident_id = incidents.id LIMIT 1)";
    sql!(format!("SELECT id, {jobs}), {jobs} AND failing = 1), {name}, {COLUMNS} FROM incidents WHERE")).then(condition)
}

fn read(row: &mut Row) -> Result<Incident> {
    let mut incident = Incident {
        id: row.get()?,
        status: IncidentStatus::Open,
        job_count: row.get()?,
        failing_jobs: row.get()?,
        only_job: row.get()?,
        kind: row.get()?,
        fingerprint: row.get()?,
        cause: row.get()?,
        sample_run: row.get()?,
        queue: row.get()?,
        began_at: row.get()?,
        last_at: row.get()?,
        runs_from: row.get()?,
        runs_to: row.get()?,
        run_count: row.get()?,
        measured_ms: row.get()?,
        acknowledged_by: row.get()?,
        resolved_at: row.get()?,
        resolved_by: row.get()?,
        flapping: row.get()?,
    };
    incident.only_job.take_if(|_| incident.job_count > 1);
    Ok(Incident { status: incident.resolved_at.map_or(IncidentStatus::Open, |_| IncidentStatus::Resolved), ..incident })
}

pub async fn with_ids(conn: &mut Conn, ids: impl IntoIterator<Item = i64>) -> Result<Vec<Incident>> {
    conn.gather(select("id IN").for_each_few(ids), read).await
}

/// Newest first.
pub async fn page(conn: &mut Conn, status: Option<IncidentStatus>, before: i64, limit: usize) -> Result<Vec<Incident>> {
    let status = status.map_or("", |status| match status {
        IncidentStatus::Open => "resolved_at IS NULL AND",
        IncidentStatus::Resolved => "resolved_at IS NOT NULL AND",
    });
    conn.all(select(sql!(format!("{status} id < ? ORDER BY id DESC"), before)).limit(limit), read).await
}

pub async fn open_conditions(conn: &mut Conn) -> Result<Vec<Incident>> {
    conn.all(select("resolved_at IS NULL AND kind IN ('backlog', 'queue_wait', 'overlong')"), read).await
}

/// Those that are open although no job is failing any more, and that need not wait to be quiet.
pub async fn over(conn: &mut Conn, quiet_since: Timestamp) -> Result<Vec<i64>> {
    let select = "SELECT id FROM incidents WHERE resolved_at IS NULL AND (flapping = 0 OR last_at <= ?)
        AND NOT EXISTS (SELECT 1 FROM incident_jobs WHERE incident_id = incidents.id AND failing = 1)";
    conn.all(sql!(select, quiet_since), Row::get).await
}

pub async fn unseen(conn: &mut Conn) -> Result<i64> {
    let select = sql!("SELECT COUNT(*) FROM incidents WHERE resolved_at IS NULL AND acknowledged_by IS NULL");
    Ok(conn.first(select, Row::get).await?.unwrap_or(0))
}

/// The newest of each fingerprint.
pub async fn latest(conn: &mut Conn, fingerprints: impl Iterator<Item = &str>) -> Result<Vec<Incident>> {
    let newest = "SELECT (SELECT MAX(id) FROM incidents WHERE fingerprint = wanted.column1) FROM (";
    let rows = fingerprints.map(|fingerprint| args![fingerprint]).collect();
    let ids: Vec<Option<i64>> = conn.gather(Sql::batches(newest, rows, ") AS wanted"), Row::get).await?;
    with_ids(conn, ids.into_iter().flatten()).await
}

pub async fn save(tx: &mut Tx, incidents: impl IntoIterator<Item = &Incident>) -> Result<()> {
    let row = |it: &Incident| {
        let (acknowledged_by, resolved_by) = (it.acknowledged_by.as_deref(), it.resolved_by.as_deref());
        let mut row = args![
            it.id,
            it.kind.as_str(),
            it.fingerprint.as_str(),
            it.cause.as_str(),
            it.sample_run,
            it.queue.as_deref()
        ];
        row.extend(args![it.began_at, it.last_at, it.runs_from, it.runs_to, it.run_count, it.measured_ms]);
        row.extend(args![acknowledged_by, it.resolved_at, resolved_by, it.flapping]);
        row
    };
    let or_update = format!("ON CONFLICT (id) DO UPDATE SET {}", overwrite(COLUMNS));
    let rows = incidents.into_iter().map(row).collect();
    tx.execute_all(Sql::batches(&format!("INSERT INTO incidents (id, {COLUMNS})"), rows, &or_update)).await
}

fn read_struck(row: &mut Row) -> Result<Struck> {
    let (incident, job_id) = (row.get()?, row.get()?);
    Ok(Struck {
        incident,
        job_id,
        run_count: row.get()?,
        last_run: row.get()?,
        last_began: row.get()?,
        failing: row.get()?,
    })
}

/// What each of these jobs has not recovered from, with the incident's kind and fingerprint.
pub async fn failing(
    conn: &mut Conn,
    jobs: impl IntoIterator<Item = JobId>,
) -> Result<Vec<(Struck, IncidentKind, String)>> {
    let select = "SELECT incident_id, job_id, incident_jobs.run_count, last_run, last_began, failing, kind, fingerprint
        FROM incident_jobs CROSS JOIN incidents WHERE id = incident_id AND failing = 1 AND job_id IN";
    conn.gather(sql!(select).for_each_few(jobs), |row| Ok((read_struck(row)?, row.get()?, row.get()?))).await
}

/// With the jobs' names. Those that are failing come first, and then those with most runs.
pub async fn jobs(conn: &mut Conn, incidents: impl IntoIterator<Item = i64>) -> Result<Vec<(Struck, String)>> {
    let select = format!(
        "SELECT incident_id, job_id, {OF_JOB}, name FROM incident_jobs CROSS JOIN jobs WHERE id = job_id AND incident_id IN"
    );
    let select = sql!(select)
        .for_each_few(incidents)
        .into_iter()
        .map(|select| select.then("ORDER BY failing DESC, run_count DESC, name"));
    conn.gather(select.collect(), |row| Ok((read_struck(row)?, row.get()?))).await
}

/// Adds the counts to those that are stored.
pub async fn strike(tx: &mut Tx, jobs: impl IntoIterator<Item = Struck>) -> Result<()> {
    let if_later = |column| {
        format!(
            "{column} = CASE WHEN excluded.last_began >= incident_jobs.last_began THEN excluded.{column} ELSE incident_jobs.{column} END"
        )
    };
    let or_update = format!(
        "ON CONFLICT (incident_id, job_id) DO UPDATE SET run_count = incident_jobs.run_count + excluded.run_count, failing = 1, {}",
        ["last_run", "last_began"].map(if_later).join(", ")
    );
    let rows =
        jobs.into_iter().map(|job| args![job.incident, job.job_id, job.run_count, job.last_run, job.last_began, true]);
    tx.execute_all(Sql::batches(
        &format!("INSERT INTO incident_jobs (incident_id, job_id, {OF_JOB})"),
        rows.collect(),
        &or_update,
    ))
    .await
}

pub async fn recover(tx: &mut Tx, incident: i64, jobs: impl IntoIterator<Item = JobId>) -> Result<()> {
    let update = sql!("UPDATE incident_jobs SET failing = 0 WHERE incident_id = ? AND job_id IN", incident);
    tx.execute_all(update.for_each_few(jobs)).await
}

/// Gives those that were not in their incidents already.
pub async fn add_runs(tx: &mut Tx, runs: impl Iterator<Item = (RunId, i64)>) -> Result<Vec<RunId>> {
    let rows = runs.map(|(run, incident)| args![run, incident]).collect();
    let insert = Sql::batches(
        "INSERT INTO incident_runs (run_id, incident_id)",
        rows,
        "ON CONFLICT DO NOTHING RETURNING run_id",
    );
    tx.gather(insert, Row::get).await
}

/// The latest.
pub async fn runs(conn: &mut Conn, incident: i64, limit: usize) -> Result<Vec<RunId>> {
    let select = sql!("SELECT run_id FROM incident_runs WHERE incident_id = ? ORDER BY run_id DESC", incident);
    conn.all(select.limit(limit), Row::get).await
}

pub async fn of_run(conn: &mut Conn, run: RunId) -> Result<Option<i64>> {
    conn.first(sql!("SELECT incident_id FROM incident_runs WHERE run_id = ? ORDER BY 1 DESC LIMIT 1", run), Row::get)
        .await
}

/// Those of these runs that have a part which failed.
pub async fn with_failed_parts(conn: &mut Conn, runs: impl IntoIterator<Item = RunId>) -> Result<Vec<RunId>> {
    let select = sql!("SELECT DISTINCT parent_id FROM runs WHERE state + 0 >= 20 AND state + 0 <> 25 AND parent_id IN");
    conn.gather(select.for_each_few(runs), Row::get).await
}

pub async fn parked_runs(conn: &mut Conn, incident: i64) -> Result<i64> {
    let select = "SELECT CAST(COALESCE(SUM((SELECT COUNT(*) FROM runs WHERE runs.job_id = incident_jobs.job_id
        AND state + 0 < 3 AND state = 2 AND parked_with_job = 1)), 0) AS BIGINT) FROM incident_jobs WHERE incident_id = ?";
    Ok(conn.first(sql!(select, incident), Row::get).await?.unwrap_or(0))
}

pub async fn note(tx: &mut Tx, incident: i64, Note { at, by, text }: &Note) -> Result<()> {
    let id = ids::take(tx, "notes", 1).await?;
    let insert = "INSERT INTO incident_notes (id, incident_id, noted_at, noted_by, note) VALUES (?, ?, ?, ?, ?)";
    tx.execute(sql!(insert, id, incident, *at, by.as_deref(), text.as_str())).await
}

/// The latest 200, oldest first.
pub async fn notes(conn: &mut Conn, incident: i64) -> Result<Vec<Note>> {
    let select = sql!(
        "SELECT noted_at, noted_by, note FROM incident_notes WHERE incident_id = ? ORDER BY id DESC LIMIT 200",
        incident
    );
    let notes = conn.all(select, |row| Ok(Note { at: row.get()?, by: row.get()?, text: row.get()? })).await?;
    Ok(notes.into_iter().rev().collect())
}
