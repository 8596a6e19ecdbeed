use model::step::Step;
use model::{Result, RunId};

use crate::runs::{EXECUTION, execution_values, read_execution};
use crate::sql::overwrite;
use crate::{Conn, Row, Sql, Tx};

const DETAILS: &str = "position, stage, exit_code, progress, output_bytes, \
    kept, parent, cpu_ms, peak_bytes, note, tolerated, reused_from, called_run";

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
        execution: read_execution(row)?,
    })
}

pub async fn of_run(conn: &mut Conn, run: RunId) -> Result<Vec<Step>> {
    conn.all(sql!(format!("SELECT name, attempt, {DETAILS}, {EXECUTION} FROM steps WHERE run_id = ?"), run), read).await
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

pub async fn save(tx: &mut Tx, steps: &[(RunId, &Step)]) -> Result<()> {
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
            step.called_run
        ];
        row.extend(execution_values(&step.execution));
        row
    });
    let columns = format!("{DETAILS}, {EXECUTION}");
    let or_update = format!("ON CONFLICT (run_id, name, attempt) DO UPDATE SET {}", overwrite(&columns));
    tx.execute_all(Sql::batches(
        &format!("INSERT INTO steps (run_id, name, attempt, {columns})"),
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
