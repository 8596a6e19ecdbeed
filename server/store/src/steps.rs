use std::collections::BTreeSet;

use model::step::Step;
use model::{Result, RunId, Timestamp};

use crate::runs::{EXECUTION, execution_values, keep_stored, read_execution, stored_values};
use crate::sql::overwrite;
use crate::{Conn, Row, Sql, Tx};

const DETAILS: &str = "position, stage, exit_code, progress, output_bytes, \
    kept, parent, cpu_ms, peak_bytes, note, tolerated, reused_from, called_run, classification";

fn read(row: &mut Row) -> Result<Step> {
    Ok(Step {
        name: row.get()?,
        attempt: row.get()?,
        position: row.get()?,
        stage: row.get()?,
        exit_code: row.get()?,
        progress: row.get()?,
        output_bytes: row.get()?,
        kept: row.get()?,
        parent: row.get()?,
        cpu_ms: row.get()?,
        peak_bytes: row.get()?,
        note: row.get()?,
        tolerated: row.get()?,
        reused_from: row.get()?,
        called_run: row.get()?,
        classification: row.get()?,
        execution: read_execution(row)?,
    })
}

pub async fn of_run(conn: &mut Conn, run: RunId) -> Result<Vec<Step>> {
    conn.all(sql!(format!("SELECT name, attempt, {DETAILS}, {EXECUTION} FROM steps WHERE run_id = ?"), run), read).await
}

pub async fn of_runs(conn: &mut Conn, runs: &[RunId]) -> Result<Vec<(RunId, Step)>> {
    let select = sql!(format!("SELECT run_id, name, attempt, {DETAILS}, {EXECUTION} FROM steps WHERE run_id IN"));
    conn.gather(select.for_each_few(runs.iter().copied()), |row| Ok((row.get()?, read(row)?))).await
}

/// The stored steps with the same run, name and attempt as these.
pub async fn matching(conn: &mut Conn, steps: &[(RunId, &Step)]) -> Result<Vec<(RunId, Step)>> {
    let statements = Sql::batches(
        &format!("SELECT run_id, name, attempt, {DETAILS}, {EXECUTION} FROM ("),
        steps.iter().map(|(run, step)| args![*run, step.name.as_str(), step.attempt]).collect(),
        ") AS wanted CROSS JOIN steps WHERE run_id = wanted.column1 AND name = wanted.column2 AND attempt = wanted.column3",
    );
    conn.gather(statements, |row| Ok((row.get()?, read(row)?))).await
}

pub async fn save(tx: &mut Tx, steps: &[(RunId, &Step)], backdated: &BTreeSet<RunId>, now: Timestamp) -> Result<()> {
    let rows = steps.iter().map(|(run, step)| {
        let mut row = args![
            *run,
            step.name.as_str(),
            step.attempt,
            step.position,
            step.stage.as_deref(),
            step.exit_code,
            step.progress,
            step.output_bytes,
            step.kept.map(|kept| kept.as_str()),
            step.parent.as_deref(),
            step.cpu_ms,
            step.peak_bytes,
            step.note.as_deref(),
            step.tolerated,
            step.reused_from,
            step.called_run,
            step.classification.map(|class| class.as_str())
        ];
        row.extend(execution_values(&step.execution));
        row.extend(stored_values(&step.execution, [step.reused_from.is_none(); 2], backdated.contains(run), now));
        row
    });
    let columns = format!("{DETAILS}, {EXECUTION}");
    let or_update =
        format!("ON CONFLICT (run_id, name, attempt) DO UPDATE SET {}, {}", overwrite(&columns), keep_stored("steps"));
    tx.execute_all(Sql::batches(
        &format!("INSERT INTO steps (run_id, name, attempt, {columns}, start_stored, end_stored)"),
        rows.collect(),
        &or_update,
    ))
    .await
}

/// The run that the step's latest attempts called.
pub async fn last_called(conn: &mut Conn, run: RunId, step: &str) -> Result<Option<RunId>> {
    let select = "SELECT called_run FROM steps WHERE run_id = ? AND name = ? AND called_run IS NOT NULL ORDER BY attempt DESC LIMIT 1";
    conn.first(sql!(select, run, step), Row::get).await
}

/// Marks the steps of these runs that have steps within them.
pub async fn mark_groups(tx: &mut Tx, runs: &[RunId]) -> Result<()> {
    let mark = |list| {
        let update = "UPDATE steps SET has_parts = 1 WHERE has_parts = 0 AND (run_id, name) IN
            (SELECT DISTINCT run_id, parent FROM steps WHERE parent <> name AND run_id IN";
        sql!(update).then(list).then(")")
    };
    tx.execute_all(Sql::around_each_few(runs.iter().copied(), mark)).await
}

/// The names of the steps that are doing work in these runs.
pub async fn at_work(conn: &mut Conn, runs: &[RunId]) -> Result<Vec<(RunId, String)>> {
    let select = |list| {
        let select = sql!("SELECT run_id, name FROM steps WHERE state = 3 AND has_parts = 0 AND run_id IN");
        select.then(list).then("ORDER BY run_id, name")
    };
    conn.gather(Sql::around_each_few(runs.iter().copied(), select), |row| Ok((row.get()?, row.get()?))).await
}
