//! Runs as rows, and single runs by their keys.

use std::sync::LazyLock;

use model::execution::{Counts, Execution};
use model::run::{Run, Window};
use model::watched::Outside;
use model::{JobId, Result, RunId, State, Timestamp};

use crate::codes::{presumed_code, presumed_from};
use crate::sql::overwrite;
use crate::{Arg, Conn, Row, Sql, Tx};

pub(crate) const EXECUTION: &str = "state, started_at, finished_at, items, rejected, bytes, error";
const FIXED: &str = "id, job_id, triggered_by, external_id, id_scope";
const CHANGING: &str = "kind, parent_id, scheduled_at, presumed, agent, lease_until, heard_at";
/// Few reports say any of these, and no watched run has those of `OWN`. Leaving them out makes storing quicker.
const PLACED: &str = "actor, restart_of, window_start, window_end, shard, total_shards, ran_in_queue, ran_on_cluster, \
    cancelled_by, empty_is_fine, handle, awaited_parent, reported_as, imported";
const OWN: &str = "method, resumes, retry, debug_step, idempotency_key, lane, slot, job_version, attempt, claimed_in, \
    halted_by, parked_by, parked_with_job, writes, generated";

/// What [`read`] reads.
pub(crate) static COLUMNS: LazyLock<String> = LazyLock::new(|| {
    let columns = [FIXED, CHANGING, EXECUTION, PLACED, OWN].into_iter().flat_map(|columns| columns.split(", "));
    columns.map(|column| format!("runs.{column}")).collect::<Vec<_>>().join(", ")
});

pub(crate) fn read(row: &mut Row) -> Result<Run> {
    let (id, job_id, trigger, external_id) = (row.get()?, row.get()?, row.get()?, row.get()?);
    let id_scope = row.get::<Option<i64>>()?.unwrap_or_default();
    Ok(Run {
        id,
        job_id,
        trigger,
        external_id,
        kind: row.get()?,
        parent_id: row.get()?,
        scheduled_at: row.get()?,
        presumed: presumed_from(row.get()?),
        agent: row.get()?,
        lease_until: row.get()?,
        heard_at: row.get()?,
        execution: read_execution(row)?,
        actor: row.get()?,
        restart_of: row.get()?,
        window: row.get::<Option<_>>()?.zip(row.get()?).map(|(start, end)| Window { start, end }),
        shard: row.get()?,
        total_shards: row.get()?,
        queue: row.get()?,
        cluster: row.get()?,
        cancelled_by: row.get()?,
        empty_is_fine: row.get()?,
        outside: Outside { id_scope, handle: row.json()?, awaited_parent: row.get()?, reported_as: row.get()? },
        imported: row.get()?,
        method: row.get()?,
        resumes: row.get()?,
        retry: row.get()?,
        debug_step: row.get()?,
        idempotency_key: row.get()?,
        lane: row.get()?,
        slot: row.get()?,
        job_version: row.get()?,
        attempt: row.get()?,
        claimed_in: row.get::<Option<i64>>()?.map(model::agent::Turn),
        halted_by: row.get()?,
        parked_by: row.get()?,
        parked_with_job: row.get()?,
        writes: row.get()?,
        generated: row.get()?,
    })
}

/// How many of the groups `PLACED` and `OWN` are written for it. That never falls, so none of them goes stale.
fn width(run: &Run) -> usize {
    let Outside { handle, awaited_parent, reported_as, .. } = &run.outside;
    let texts = [&run.actor, &run.queue, &run.cluster, &run.cancelled_by, awaited_parent, reported_as];
    let is_placed = texts.into_iter().any(Option::is_some)
        || run.parent_id.or(run.restart_of).is_some()
        || (handle.is_some() || run.window.is_some() || run.shard.is_some() || run.imported || run.empty_is_fine);
    if run.is_watched() { is_placed.into() } else { 2 }
}

fn values(run: &Run, now: Timestamp) -> Vec<Arg> {
    let mut values = Vec::with_capacity(50);
    let id_scope = run.is_watched().then_some(run.outside.id_scope);
    values.extend(args![run.id, run.job_id, run.trigger.as_str(), run.external_id.as_deref(), id_scope]);
    let presumed = presumed_code(run.presumed);
    values.extend(args![run.kind, run.parent_id, run.scheduled_at, presumed, run.agent.as_deref(), run.lease_until]);
    values.push(run.heard_at.filter(|_| run.state() == State::Running).into());
    values.extend(execution_values(&run.execution));
    if width(run) > 0 {
        values.extend(args![
            run.actor.as_deref(),
            run.restart_of,
            run.window.map(|window| window.start),
            run.window.map(|window| window.end),
            run.shard,
            run.total_shards,
            run.queue.as_deref(),
            run.cluster.as_deref(),
            run.cancelled_by.as_deref(),
            run.empty_is_fine,
            Arg::json(run.outside.handle.as_ref()),
            run.outside.awaited_parent.as_deref(),
            run.outside.reported_as.as_deref(),
            run.imported,
        ]);
    }
    if width(run) > 1 {
        values.extend(args![
            run.method.map(|method| method.as_str()),
            run.resumes,
            run.retry,
            run.debug_step.as_deref(),
            run.idempotency_key.as_deref(),
            run.lane,
            run.slot,
            run.job_version,
            run.attempt,
            run.claimed_in.map(|turn| turn.0),
            run.halted_by.as_deref(),
            run.parked_by.as_deref(),
            run.parked_with_job,
            run.writes,
            run.generated,
        ]);
    }
    // An own run's work is all in its steps.
    values.extend(stored_values(&run.execution, [run.is_watched(), true], run.is_backdated(), now));
    values
}

/// For `start_stored` and `end_stored`, of which only those in `wanted` are set. What is backdated seems stored when it happened.
pub(crate) fn stored_values(execution: &Execution, wanted: [bool; 2], is_backdated: bool, now: Timestamp) -> [Arg; 2] {
    let times = [execution.started_at, execution.state.has_ended().then(|| execution.finished_at.unwrap_or(now))];
    [0, 1]
        .map(|edge| times[edge].filter(|_| wanted[edge]).map(|at| if is_backdated { at.min(now) } else { now }).into())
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

/// Each key is the scope of an id, and the id.
pub async fn by_external_ids(conn: &mut Conn, keys: &[(i64, &str)]) -> Result<Vec<Run>> {
    let keys = keys.iter().map(|(scope, external_id)| args![*scope, *external_id]).collect();
    let join = ") AS wanted CROSS JOIN runs WHERE runs.id_scope = wanted.column1 AND runs.external_id = wanted.column2";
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
    let open = |list| select("state < 4 AND kind + 0 > 0 AND external_id IS NULL AND parent_id IN").then(list);
    conn.gather(Sql::around_each_few(ids.iter().copied(), open), read).await
}

pub async fn save(tx: &mut Tx, runs: &[&Run], now: Timestamp) -> Result<()> {
    static STATEMENTS: LazyLock<[[String; 2]; 3]> = LazyLock::new(|| {
        [2, 3, 4].map(|groups| {
            let changing = [CHANGING, EXECUTION, PLACED, OWN][..groups].join(", ");
            let or_update = format!("ON CONFLICT (id) DO UPDATE SET {}, {}", overwrite(&changing), keep_stored("runs"));
            [format!("INSERT INTO runs ({FIXED}, {changing}, start_stored, end_stored)"), or_update]
        })
    });
    for (wanted, [insert, or_update]) in STATEMENTS.iter().enumerate() {
        let rows = runs.iter().filter(|run| width(run) == wanted).map(|run| values(run, now));
        tx.execute_all(Sql::batches(insert, rows.collect(), or_update)).await?;
    }
    Ok(())
}

/// Removes the rows, with the runs' inputs and notes. For runs that began, see [`crate::removal`].
pub async fn delete(tx: &mut Tx, ids: &[RunId]) -> Result<()> {
    for delete in [
        "DELETE FROM runs WHERE id IN",
        "DELETE FROM task_notes WHERE run_id IN",
        "DELETE FROM incident_runs WHERE run_id IN",
        "DELETE FROM asked_restarts WHERE run_id IN",
        "DELETE FROM snapshots WHERE step = '' AND run_id IN",
    ] {
        tx.execute_all(sql!(delete).for_each_few(ids.iter().copied())).await?;
    }
    Ok(())
}
