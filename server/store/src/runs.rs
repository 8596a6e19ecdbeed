//! Runs as rows, and single runs by their keys.

use std::sync::LazyLock;

use model::execution::{Counts, Execution};
use model::run::{Run, Window};
use model::{JobId, Result, RunId, State, Timestamp};

use crate::codes::{presumed_code, presumed_from};
use crate::sql::overwrite;
use crate::{Arg, Conn, Row, Sql, Tx};

pub(crate) const EXECUTION: &str = "state, started_at, finished_at, items, rejected, bytes, error";
const FIXED: &str = "id, job_id, triggered_by, actor, external_id";
const CHANGING: &str = "kind, parent_id, scheduled_at, presumed, agent, lease_until, heard_at";
/// A watched run leaves these at their defaults, which makes reports quicker to store.
const OWN: &str = "method, restart_of, resumes, retry, debug_step, idempotency_key, window_start, window_end, lane, \
    shard, total_shards, slot, job_version, ran_in_queue, ran_on_cluster, attempt, claimed_in, cancelled_by, \
    halted_by, parked_by, parked_with_job, writes, empty_is_fine, generated";

/// What [`read`] reads.
pub(crate) static COLUMNS: LazyLock<String> = LazyLock::new(|| {
    let columns = [FIXED, CHANGING, EXECUTION, OWN].into_iter().flat_map(|columns| columns.split(", "));
    columns.map(|column| format!("runs.{column}")).collect::<Vec<_>>().join(", ")
});

pub(crate) fn read(row: &mut Row) -> Result<Run> {
    Ok(Run {
        id: row.get()?,
        job_id: row.get()?,
        trigger: row.get()?,
        actor: row.get()?,
        external_id: row.get()?,
        kind: row.get()?,
        parent_id: row.get()?,
        scheduled_at: row.get()?,
        presumed: presumed_from(row.get()?),
        agent: row.get()?,
        lease_until: row.get()?,
        heard_at: row.get()?,
        execution: read_execution(row)?,
        method: row.get()?,
        restart_of: row.get()?,
        resumes: row.get()?,
        retry: row.get()?,
        debug_step: row.get()?,
        idempotency_key: row.get()?,
        window: row.get::<Option<_>>()?.zip(row.get()?).map(|(start, end)| Window { start, end }),
        lane: row.get()?,
        shard: row.get()?,
        total_shards: row.get()?,
        slot: row.get()?,
        job_version: row.get()?,
        queue: row.get()?,
        cluster: row.get()?,
        attempt: row.get()?,
        claimed_in: row.get::<Option<i64>>()?.map(model::agent::Turn),
        cancelled_by: row.get()?,
        halted_by: row.get()?,
        parked_by: row.get()?,
        parked_with_job: row.get()?,
        writes: row.get()?,
        empty_is_fine: row.get()?,
        generated: row.get()?,
    })
}

fn values(run: &Run, now: Timestamp) -> Vec<Arg> {
    let mut values = args![run.id, run.job_id, run.trigger.as_str(), run.actor.as_deref(), run.external_id.as_deref()];
    let presumed = presumed_code(run.presumed);
    values.extend(args![run.kind, run.parent_id, run.scheduled_at, presumed, run.agent.as_deref(), run.lease_until]);
    values.push(run.heard_at.filter(|_| run.state() == State::Running).into());
    values.extend(execution_values(&run.execution));
    if !run.is_watched() {
        values.extend(args![
            run.method.map(|method| method.as_str()),
            run.restart_of,
            run.resumes,
            run.retry,
            run.debug_step.as_deref(),
            run.idempotency_key.as_deref(),
            run.window.map(|window| window.start),
            run.window.map(|window| window.end),
            run.lane,
            run.shard,
            run.total_shards,
            run.slot,
            run.job_version,
            run.queue.as_deref(),
            run.cluster.as_deref(),
            run.attempt,
            run.claimed_in.map(|turn| turn.0),
            run.cancelled_by.as_deref(),
            run.halted_by.as_deref(),
            run.parked_by.as_deref(),
            run.parked_with_job,
            run.writes,
            run.empty_is_fine,
            run.generated,
        ]);
    }
    // An own run's work is all in its steps.
    values.extend(stored_values(&run.execution, [run.is_watched(), true], now));
    values
}

/// For `start_stored` and `end_stored`, of which only those in `wanted` are set.
pub(crate) fn stored_values(execution: &Execution, wanted: [bool; 2], now: Timestamp) -> Vec<Arg> {
    let known = [execution.started_at.is_some(), execution.state.has_ended()];
    known.into_iter().zip(wanted).map(|(known, wanted)| (known && wanted).then_some(now).into()).collect()
}

/// Those two keep their first values, but for an ending that was only presumed and is taken back.
pub(crate) fn keep_stored(table: &str) -> String {
    format!(
        "start_stored = COALESCE({table}.start_stored, excluded.start_stored), end_stored =
        CASE WHEN excluded.end_stored IS NOT NULL THEN COALESCE({table}.end_stored, excluded.end_stored) END"
    )
}

pub(crate) fn read_execution(row: &mut Row) -> Result<Execution> {
    Ok(Execution {
        state: row.get()?,
        started_at: row.get()?,
        finished_at: row.get()?,
        counts: Counts { items: row.get()?, rejected: row.get()?, bytes: row.get()? },
        error: row.get()?,
    })
}

pub(crate) fn execution_values(execution: &Execution) -> Vec<Arg> {
    let Execution { state, started_at, finished_at, counts, error } = execution;
    args![*state, *started_at, *finished_at, counts.items, counts.rejected, counts.bytes, error.as_deref()]
}

pub(crate) fn select(condition: impl Into<Sql>) -> Sql {
    sql!(format!("SELECT {} FROM runs WHERE", *COLUMNS)).then(condition)
}

pub async fn get(conn: &mut Conn, id: RunId) -> Result<Option<Run>> {
    conn.first(select(sql!("id = ?", id)), read).await
}

pub async fn by_external_ids(conn: &mut Conn, keys: &[(JobId, &str)]) -> Result<Vec<Run>> {
    let keys = keys.iter().map(|(job, external_id)| args![*job, *external_id]).collect();
    let join = ") AS wanted CROSS JOIN runs WHERE runs.job_id = wanted.column1 AND runs.external_id = wanted.column2";
    conn.gather(Sql::batches(&format!("SELECT {} FROM (", *COLUMNS), keys, join), read).await
}

pub async fn by_key(conn: &mut Conn, job: JobId, idempotency_key: &str) -> Result<Option<Run>> {
    conn.first(select(sql!("job_id = ? AND idempotency_key = ?", job, idempotency_key)), read).await
}

/// The latest hundred, oldest first.
pub async fn restarts_of(conn: &mut Conn, id: RunId) -> Result<Vec<Run>> {
    let latest = conn.all(select(sql!("restart_of = ? ORDER BY id DESC", id).limit(100)), read).await?;
    Ok(latest.into_iter().rev().collect())
}

pub async fn shards_of(conn: &mut Conn, id: RunId) -> Result<Vec<Run>> {
    conn.all(select(sql!("parent_id = ? AND kind + 0 = 2 ORDER BY shard", id)), read).await
}

/// The shards and called runs of these runs that have not ended.
pub async fn open_parts_of(conn: &mut Conn, ids: &[RunId]) -> Result<Vec<Run>> {
    let open = |ids: &[RunId]| {
        select("state < 4 AND kind + 0 > 0 AND external_id IS NULL AND parent_id IN")
            .then(Sql::list(ids.iter().copied()))
    };
    conn.gather(ids.chunks(256).map(open).collect(), read).await
}

pub async fn save(tx: &mut Tx, runs: &[&Run], now: Timestamp) -> Result<()> {
    static STATEMENTS: LazyLock<[[String; 2]; 2]> = LazyLock::new(|| {
        [format!("{CHANGING}, {EXECUTION}, {OWN}"), format!("{CHANGING}, {EXECUTION}")].map(|changing| {
            let or_update = format!("ON CONFLICT (id) DO UPDATE SET {}, {}", overwrite(&changing), keep_stored("runs"));
            [format!("INSERT INTO runs ({FIXED}, {changing}, start_stored, end_stored)"), or_update]
        })
    });
    for (watched, [insert, or_update]) in [false, true].into_iter().zip(&*STATEMENTS) {
        let rows = runs.iter().filter(|run| run.is_watched() == watched).map(|run| values(run, now));
        tx.execute_all(Sql::batches(insert, rows.collect(), or_update)).await?;
    }
    Ok(())
}

/// Makes generated runs and their steps seem stored when they happened.
pub async fn backdate(tx: &mut Tx, ids: &[RunId]) -> Result<()> {
    for update in [
        "UPDATE runs SET end_stored = finished_at WHERE id IN",
        "UPDATE steps SET start_stored = started_at, end_stored = finished_at WHERE run_id IN",
    ] {
        tx.execute_all(ids.chunks(256).map(|ids| sql!(update).then(Sql::list(ids.iter().copied()))).collect()).await?;
    }
    Ok(())
}

/// Removes the rows, with the runs' inputs and notes. For runs that began, see [`crate::removal`].
pub async fn delete(tx: &mut Tx, ids: &[RunId]) -> Result<()> {
    for delete in [
        "DELETE FROM runs WHERE id IN",
        "DELETE FROM task_notes WHERE run_id IN",
        "DELETE FROM snapshots WHERE step = '' AND run_id IN",
    ] {
        let statements = ids.chunks(256).map(|ids| sql!(delete).then(Sql::list(ids.iter().copied())));
        tx.execute_all(statements.collect()).await?;
    }
    Ok(())
}
