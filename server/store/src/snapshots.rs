//! A run's input and its steps' outputs.

use model::snapshot::{Json, StepOutput};
use model::{Result, RunId};
use serde_json::value::RawValue;

use crate::db::failed;
use crate::{Conn, Row, Sql, Tx};

const INPUT: &str = "";

/// Compressed ahead of the transaction that stores it.
#[derive(Clone, Debug)]
pub struct Packed {
    step: String,
    attempt: i64,
    bytes: usize,
    data: Vec<u8>,
}

impl Packed {
    pub fn input(json: &Json) -> Self {
        Self::new(INPUT, 1, json)
    }

    pub fn output(output: &StepOutput) -> Self {
        Self::new(&output.step, output.attempt, &output.json)
    }

    fn new(step: &str, attempt: i64, json: &Json) -> Self {
        Self { step: step.to_owned(), attempt, bytes: json.get().len(), data: compress(json.get().as_bytes()) }
    }

    /// Before compression.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn stored_bytes(&self) -> usize {
        self.data.len()
    }

    pub fn unpack(&self) -> Result<Json> {
        let text =
            String::from_utf8(zstd::bulk::decompress(&self.data, self.bytes).map_err(failed)?).map_err(failed)?;
        Ok(RawValue::from_string(text).map_err(failed)?.into())
    }
}

pub(crate) fn compress(bytes: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(bytes, 2).expect("compressing in memory cannot fail")
}

pub async fn save(tx: &mut Tx, snapshots: &[(RunId, Packed)]) -> Result<()> {
    let rows = snapshots
        .iter()
        .map(|(run, packed)| args![*run, packed.step.as_str(), packed.attempt, packed.bytes, &packed.data[..]]);
    let insert = "INSERT INTO snapshots (run_id, step, attempt, bytes, data)";
    tx.execute_all(Sql::batches(insert, rows.collect(), "ON CONFLICT DO NOTHING")).await
}

/// The latest output of a step or, without a step, the run's input.
pub async fn get(conn: &mut Conn, run: RunId, step: Option<&str>) -> Result<Option<Packed>> {
    let text =
        "SELECT step, attempt, bytes, data FROM snapshots WHERE run_id = ? AND step = ? ORDER BY attempt DESC LIMIT 1";
    conn.first(sql!(text, run, step.unwrap_or(INPUT)), |row| {
        Ok(Packed { step: row.get()?, attempt: row.get()?, bytes: row.get::<i64>()? as usize, data: row.get()? })
    })
    .await
}

/// A step's output, wherever it is stored: a reused step's is with the run that executed it.
pub async fn output(conn: &mut Conn, run: RunId, step: &model::step::Step) -> Result<Option<Packed>> {
    if !step.has_snapshot() {
        return Ok(None);
    }
    get(conn, step.reused_from.unwrap_or(run), Some(&step.name)).await
}

/// The size of what [`get`] gives.
pub async fn bytes(conn: &mut Conn, run: RunId, step: Option<&str>) -> Result<Option<i64>> {
    let select = "SELECT bytes FROM snapshots WHERE run_id = ? AND step = ? ORDER BY attempt DESC LIMIT 1";
    conn.first(sql!(select, run, step.unwrap_or(INPUT)), Row::get).await
}

/// The sizes of these runs' inputs, with those that are no larger than `most_bytes`.
pub async fn small_inputs(
    conn: &mut Conn,
    runs: &[RunId],
    most_bytes: usize,
) -> Result<Vec<(RunId, i64, Option<Packed>)>> {
    let select = |list| {
        let select =
            "SELECT run_id, bytes, CASE WHEN bytes <= ? THEN data END FROM snapshots WHERE step = '' AND run_id IN";
        sql!(select, most_bytes).then(list)
    };
    conn.gather(Sql::around_each_few(runs.iter().copied(), select), |row| {
        let (run, bytes, data) = (row.get()?, row.get::<i64>()?, row.get::<Option<_>>()?);
        Ok((run, bytes, data.map(|data| Packed { step: INPUT.into(), attempt: 1, bytes: bytes as usize, data })))
    })
    .await
}
