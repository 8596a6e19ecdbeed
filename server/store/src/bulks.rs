//! Bulk actions, and the little that must be known of each run to preview one.

use model::bulk::Bulk;
use model::execution::Execution;
use model::run::{Run, RunKind, Trigger, Window, Writes};
use model::{JobId, Result, RunId, State, Timestamp};

use crate::codes::{pack_numbers, unpack_numbers};
use crate::{Arg, Conn, Row, Tx, ids};

/// Reading whole runs would take several times as long.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub id: RunId,
    pub job: JobId,
    pub kind: RunKind,
    pub state: State,
    pub scheduled_at: Timestamp,
    pub parent: Option<RunId>,
    pub window: Option<Window>,
    /// The latest run that restarted or retried it. A retry that is only backing off does not count.
    pub successor: Option<RunId>,
    /// It was, or the run that it restarts was.
    pub is_scheduled: bool,
    pub has_input: bool,
    pub is_restart_asked: bool,
    is_watched: bool,
    started_at: Option<Timestamp>,
    ended_at: Option<Timestamp>,
    is_cancelled: bool,
    has_held_writes: bool,
    handle: Option<Box<model::watched::Handle>>,
}

impl Candidate {
    /// As far as its times tell.
    pub fn state_at(&self, at: Timestamp) -> State {
        match self.state {
            State::Ended(_) if self.ended_at <= Some(at) => self.state,
            State::Running | State::Ended(_) if self.started_at.is_some_and(|started| started <= at) => State::Running,
            State::Scheduled | State::Parked => self.state,
            _ if self.scheduled_at > at => State::Scheduled,
            _ => State::Queued,
        }
    }

    /// Enough of it to judge which actions it allows.
    pub fn outline(&self) -> Run {
        let mut run = Run::waiting(self.id, self.job, Trigger::External, self.scheduled_at, self.scheduled_at);
        run.outside.handle = self.handle.as_deref().cloned();
        Run {
            kind: self.kind,
            execution: Execution { state: self.state, ..Execution::default() },
            external_id: self.is_watched.then(String::new),
            cancelled_by: self.is_cancelled.then(String::new),
            writes: self.has_held_writes.then_some(Writes::Held),
            ..run
        }
    }
}

pub async fn candidates(conn: &mut Conn, ids: impl IntoIterator<Item = RunId>) -> Result<Vec<Candidate>> {
    let select = "SELECT id, job_id, kind, state, scheduled_at, parent_id, window_start, window_end,
        (SELECT MAX(id + 0) FROM runs AS later WHERE later.restart_of = runs.id AND later.kind + 0 <> 3
            AND (later.attempt > 0 OR later.external_id IS NOT NULL OR later.state + 0 = 3 OR (later.retry = 0 AND later.state + 0 <> 25))),
        handle, started_at, end_stored, CAST(CASE WHEN triggered_by = 'scheduled' THEN 1 WHEN restart_of IS NULL THEN 0 ELSE (
                WITH RECURSIVE line (before, made_by) AS (SELECT runs.restart_of, runs.triggered_by UNION ALL
                    SELECT earlier.restart_of, earlier.triggered_by FROM line CROSS JOIN runs AS earlier
                    WHERE earlier.id = line.before AND line.made_by <> 'scheduled')
                SELECT COUNT(*) FROM line WHERE made_by = 'scheduled') END
            + CASE WHEN external_id IS NULL THEN 0 ELSE 2 END
            + CASE WHEN cancelled_by IS NULL THEN 0 ELSE 4 END + CASE WHEN writes = 1 THEN 8 ELSE 0 END
            + COALESCE((SELECT 16 FROM snapshots WHERE run_id = runs.id AND step = '' LIMIT 1), 0)
            + COALESCE((SELECT 32 FROM asked_restarts WHERE run_id = runs.id), 0) AS BIGINT)
        FROM runs WHERE id IN";
    conn.gather(sql!(select).for_each_few(ids), |row| {
        let (id, job, kind, state, scheduled_at, parent) =
            (row.get()?, row.get()?, row.get()?, row.get()?, row.get()?, row.get()?);
        let window = row.get::<Option<_>>()?.zip(row.get()?).map(|(start, end)| Window { start, end });
        let (successor, handle, started_at, ended_at, flags) =
            (row.get()?, row.json()?, row.get()?, row.get()?, row.get::<i64>()?);
        let [is_scheduled, is_watched, is_cancelled, has_held_writes, has_input, is_restart_asked] =
            [1, 2, 4, 8, 16, 32].map(|bit| flags & bit != 0);
        Ok(Candidate {
            id,
            job,
            kind,
            state,
            scheduled_at,
            parent,
            window,
            successor,
            is_scheduled,
            has_input,
            is_restart_asked,
            is_watched,
            started_at,
            ended_at,
            is_cancelled,
            has_held_writes,
            handle,
        })
    })
    .await
}

/// Each of a job's windows in `range` that a run has succeeded at since then, with the latest such run.
pub async fn windows_done(
    conn: &mut Conn,
    job: JobId,
    since: Timestamp,
    range: Window,
) -> Result<Vec<(Window, RunId)>> {
    let select =
        "SELECT window_start, window_end, MAX(id) FROM runs WHERE job_id = ? AND kind IN (0, 1) AND state IN (10, 12)
        AND scheduled_at >= ? AND window_start + 0 >= ? AND window_end <= ? GROUP BY 2, 1";
    let read = |row: &mut Row| Ok((Window { start: row.get()?, end: row.get()? }, row.get()?));
    conn.all(sql!(select, job, since, range.start, range.end), read).await
}

/// When the latest of a job's runs that succeeded was due.
pub async fn last_success(conn: &mut Conn, job: JobId) -> Result<Option<Timestamp>> {
    let select =
        "SELECT scheduled_at FROM runs WHERE job_id = ? AND kind = 0 AND state = 10 ORDER BY scheduled_at DESC LIMIT 1";
    conn.first(sql!(select, job), Row::get).await
}

/// Gives it an id.
pub async fn insert(tx: &mut Tx, bulk: &mut Bulk, runs: &[RunId]) -> Result<()> {
    bulk.id = ids::take(tx, "bulks", 1).await?;
    let insert = "INSERT INTO bulks (id, idempotency_key, incident_id, active, bulk) VALUES (?, ?, ?, ?, ?)";
    tx.execute(sql!(
        insert,
        bulk.id,
        bulk.order.key.as_deref(),
        bulk.incident,
        bulk.is_active(),
        Arg::json(Some(bulk))
    ))
    .await?;
    let ids = pack_numbers(runs.iter().map(|run| run.0));
    tx.execute(sql!("INSERT INTO bulk_runs (bulk_id, ids) VALUES (?, ?)", bulk.id, &ids[..])).await
}

pub async fn save(tx: &mut Tx, bulk: &Bulk) -> Result<()> {
    if bulk.begun == bulk.total || bulk.aborted_by.is_some() {
        tx.execute(sql!("DELETE FROM bulk_runs WHERE bulk_id = ?", bulk.id)).await?;
    }
    tx.execute(sql!(
        "UPDATE bulks SET active = ?, bulk = ? WHERE id = ?",
        bulk.is_active(),
        Arg::json(Some(bulk)),
        bulk.id
    ))
    .await
}

/// They go last, and as many places at the front, whose turns are over, make room for them.
pub async fn give_another_turn(tx: &mut Tx, bulk: &mut Bulk, runs: &[RunId]) -> Result<()> {
    let ids: Option<Vec<u8>> = tx.first(sql!("SELECT ids FROM bulk_runs WHERE bulk_id = ?", bulk.id), Row::get).await?;
    let (mut ids, last) = (ids.unwrap_or_default(), pack_numbers(runs.iter().map(|run| run.0)));
    ids.extend(&last);
    bulk.begun -= runs.len() as i64;
    tx.execute(sql!("UPDATE bulk_runs SET ids = ? WHERE bulk_id = ?", &ids[last.len()..], bulk.id)).await
}

/// Those whose turn is next.
pub async fn next_runs(conn: &mut Conn, bulk: &Bulk, count: usize) -> Result<Vec<RunId>> {
    let select = "SELECT substr(ids, CAST(? AS INTEGER), CAST(? AS INTEGER)) FROM bulk_runs WHERE bulk_id = ?";
    let ids: Option<Vec<u8>> = conn.first(sql!(select, bulk.begun * 8 + 1, count * 8, bulk.id), Row::get).await?;
    Ok(unpack_numbers(&ids.unwrap_or_default()).map(|[id]| RunId(id)).collect())
}

pub async fn get(conn: &mut Conn, id: i64) -> Result<Option<Bulk>> {
    conn.first(sql!("SELECT bulk FROM bulks WHERE id = ?", id), Row::required_json).await
}

pub async fn with_key(conn: &mut Conn, key: Option<&str>) -> Result<Option<Bulk>> {
    conn.first(sql!("SELECT bulk FROM bulks WHERE idempotency_key = ?", key), Row::required_json).await
}

pub async fn active(conn: &mut Conn) -> Result<Vec<Bulk>> {
    conn.all(sql!("SELECT bulk FROM bulks WHERE active = 1 ORDER BY id"), Row::required_json).await
}

/// Newest first.
pub async fn latest(conn: &mut Conn, incident: Option<i64>, limit: usize) -> Result<Vec<Bulk>> {
    let condition = incident.map(|id| sql!("WHERE incident_id = ?", id)).unwrap_or_default();
    conn.all(sql!("SELECT bulk FROM bulks").then(condition).then("ORDER BY id DESC").limit(limit), Row::required_json)
        .await
}

/// The first run of a job that was made after that one.
pub async fn next_of_job(conn: &mut Conn, job: JobId, after: RunId) -> Result<Option<RunId>> {
    conn.first(
        sql!("SELECT id FROM runs WHERE id > ? AND job_id + 0 = ? AND state + 0 <> 29 ORDER BY id LIMIT 1", after, job),
        Row::get,
    )
    .await
}
