//! Single runs, by their keys.

use std::sync::LazyLock;

use model::execution::{Counts, Execution};
use model::run::Run;
use model::{JobId, Result, RunId, Timestamp};

use crate::codes::{kind_code, presumed_code, presumed_from};
use crate::sql::overwrite;
use crate::{Arg, Conn, Row, Sql, Tx};

pub(crate) const EXECUTION: &str = "state, started_at, finished_at, items, rejected, bytes, error";
const FIXED: &str = "id, job_id, triggered_by, actor, external_id, restart_of, slot, generated";
const CHANGING: &str =
    "parent_id, scheduled_at, presumed, job_version, attempt, agent, lease_until, cancelled_by, parked_by";

/// What [`read`] reads.
pub(crate) static COLUMNS: LazyLock<String> = LazyLock::new(|| {
    let columns = [FIXED, CHANGING, EXECUTION].into_iter().flat_map(|columns| columns.split(", "));
    columns.map(|column| format!("runs.{column}")).collect::<Vec<_>>().join(", ")
});

pub(crate) fn read(row: &mut Row) -> Result<Run> {
    Ok(Run {
        id: row.get()?,
        job_id: row.get()?,
        trigger: row.get::<String>()?.parse()?,
        actor: row.get()?,
        external_id: row.get()?,
        restart_of: row.get()?,
        slot: row.get()?,
        generated: row.get()?,
        parent_id: row.get()?,
        scheduled_at: row.get()?,
        presumed: presumed_from(row.get()?),
        job_version: row.get()?,
        attempt: row.get()?,
        agent: row.get()?,
        lease_until: row.get()?,
        cancelled_by: row.get()?,
        parked_by: row.get()?,
        execution: read_execution(row)?,
    })
}

fn values(run: &Run) -> Vec<Arg> {
    let mut values = args![
        run.id,
        run.job_id,
        run.trigger.as_str(),
        run.actor.as_deref(),
        run.external_id.as_deref(),
        run.restart_of,
        run.slot,
        run.generated,
        kind_code(run.kind()),
        run.parent_id,
        run.scheduled_at,
        presumed_code(run.presumed),
        run.job_version,
        run.attempt,
        run.agent.as_deref(),
        run.lease_until,
        run.cancelled_by.as_deref(),
        run.parked_by.as_deref(),
    ];
    values.extend(execution_values(&run.execution));
    values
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

pub async fn restarts_of(conn: &mut Conn, id: RunId) -> Result<Vec<RunId>> {
    conn.all(sql!("SELECT id FROM runs WHERE restart_of = ? ORDER BY id", id), Row::get).await
}

pub async fn slot_is_taken(conn: &mut Conn, job: JobId, slot: Timestamp) -> Result<bool> {
    let taken = conn.first(sql!("SELECT id FROM runs WHERE job_id = ? AND slot = ?", job, slot), Row::get::<RunId>);
    Ok(taken.await?.is_some())
}

/// The runs that a job's schedule has made and whose time has not come, parked or not.
pub async fn coming_slots(conn: &mut Conn, job: JobId, now: Timestamp) -> Result<Vec<Run>> {
    conn.all(select(sql!("job_id = ? AND slot > ? AND state < 3", job, now)), read).await
}

pub async fn save(tx: &mut Tx, runs: &[&Run]) -> Result<()> {
    static STATEMENT: LazyLock<[String; 2]> = LazyLock::new(|| {
        let changing = format!("kind, {CHANGING}, {EXECUTION}");
        [
            format!("INSERT INTO runs ({FIXED}, {changing})"),
            format!("ON CONFLICT (id) DO UPDATE SET {}", overwrite(&changing)),
        ]
    });
    let [insert, or_update] = &*STATEMENT;
    tx.execute_all(Sql::batches(insert, runs.iter().map(|run| values(run)).collect(), or_update)).await
}

/// Only for a run that never began, which has no steps, log or data.
pub async fn delete(tx: &mut Tx, id: RunId) -> Result<()> {
    tx.execute(sql!("DELETE FROM runs WHERE id = ?", id)).await
}
