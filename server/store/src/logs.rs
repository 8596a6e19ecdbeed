//! Log chunks.

use model::log::{Burst, HEAD_BYTES, Level, LogChunk, LogFilter, LogPlace, LogWindow, Stream, TAIL_BYTES};
use model::{Error, Result, RunId, Timestamp};

use crate::db::failed;
use crate::snapshots::compress;
use crate::sql::overwrite;
use crate::{Conn, Row, Sql, Tx};

const UNFINISHED: i64 = -1;
const CONTENT: &str = "bytes_before, line_count, byte_count, step, levels, in_tail, digest, data";

/// Compressed ahead of the transaction that stores it.
#[derive(Clone, Debug)]
pub struct Packed {
    place: Option<LogPlace>,
    /// Recognises a repeat of a chunk that has no place of its own.
    digest: Option<Vec<u8>>,
    line_count: i64,
    byte_count: i64,
    step: Option<String>,
    levels: i64,
    data: Vec<u8>,
}

fn level_bits(levels: impl IntoIterator<Item = Level>) -> i64 {
    levels.into_iter().fold(0, |bits, level| bits | 1 << level as i64)
}

impl Packed {
    /// Each burst is its time (8 bytes), stream (1), level or 255 (1) and length (4), little-endian, then its text.
    pub fn new(chunk: &LogChunk, digest: Option<Vec<u8>>, now: Timestamp) -> Self {
        let mut bytes = Vec::with_capacity(chunk.byte_count() as usize + 14 * chunk.bursts.len());
        for burst in &chunk.bursts {
            bytes.extend(burst.at.unwrap_or(now).0.to_le_bytes());
            bytes.extend([burst.stream as u8, burst.level.map_or(u8::MAX, |level| level as u8)]);
            bytes.extend((burst.bytes.len() as u32).to_le_bytes());
            bytes.extend(&burst.bytes);
        }
        Self {
            place: chunk.place,
            digest,
            line_count: chunk.line_count(),
            byte_count: chunk.byte_count(),
            step: chunk.step.clone(),
            levels: level_bits(chunk.bursts.iter().flat_map(|burst| burst.lines().map(|line| burst.level_of(line)))),
            data: compress(&bytes),
        }
    }

    pub fn stored_bytes(&self) -> usize {
        self.data.len()
    }

    fn row(&self, run: RunId, place: LogPlace) -> Vec<crate::Arg> {
        let Self { digest, line_count, byte_count, step, levels, data, .. } = self;
        let in_tail = place.bytes >= HEAD_BYTES && place.lines != UNFINISHED;
        args![
            run,
            place.lines,
            place.bytes,
            *line_count,
            *byte_count,
            step.as_deref(),
            *levels,
            in_tail,
            digest.as_deref(),
            &data[..]
        ]
    }
}

fn unpack(data: &[u8]) -> Result<Vec<Burst>> {
    let bytes = zstd::decode_all(data).map_err(failed)?;
    let (mut rest, mut bursts) = (&bytes[..], Vec::new());
    let next = |rest: &mut &[u8]| {
        let at = Timestamp(i64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?));
        let stream = *Stream::ALL.get(usize::from(*rest.split_off_first()?))?;
        let level = Level::ALL.get(usize::from(*rest.split_off_first()?)).copied();
        let length = u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?);
        Some(Burst { at: Some(at), stream, level, bytes: rest.split_off(..length as usize)?.to_vec() })
    };
    while !rest.is_empty() {
        bursts.push(next(&mut rest).ok_or_else(|| Error::Storage("a log chunk is damaged".into()))?);
    }
    Ok(bursts)
}

/// Stores chunks that are new, and drops what the size cap then leaves between a log's head and its tail.
pub async fn append(tx: &mut Tx, chunks: &[(RunId, Packed)]) -> Result<()> {
    let insert = |rows| {
        Sql::batches(
            &format!("INSERT INTO log_chunks (run_id, lines_before, {CONTENT})"),
            rows,
            "ON CONFLICT DO NOTHING",
        )
    };
    let placed = chunks.iter().filter_map(|(run, chunk)| Some(chunk.row(*run, chunk.place?)));
    tx.execute_all(insert(placed.collect())).await?;

    for of_run in chunks.chunk_by(|a, b| a.0 == b.0) {
        let run = of_run[0].0;
        let mut end_bytes = of_run.iter().filter_map(|(_, chunk)| Some(chunk.place?.bytes + chunk.byte_count)).max();
        for (_, chunk) in of_run.iter().filter(|(_, chunk)| chunk.place.is_none()) {
            let repeat =
                sql!("SELECT run_id FROM log_chunks WHERE run_id = ? AND digest = ?", run, chunk.digest.as_deref());
            if tx.first(repeat, Row::get::<RunId>).await?.is_none() {
                let place = end(tx, run).await?;
                tx.execute_all(insert(vec![chunk.row(run, place)])).await?;
                end_bytes = Some(place.bytes + chunk.byte_count);
            }
        }
        if end_bytes > Some(HEAD_BYTES) {
            let tail_start = end(tx, run).await?.bytes - TAIL_BYTES;
            tx.execute(sql!(
                "DELETE FROM log_chunks WHERE run_id = ? AND in_tail = 1 AND bytes_before < ?",
                run,
                tail_start
            ))
            .await?;
        }
    }
    Ok(())
}

/// Replaces the lines that are still being written, unless later ones are stored.
pub async fn set_unfinished(tx: &mut Tx, run: RunId, chunk: &Packed) -> Result<()> {
    let place = LogPlace { lines: UNFINISHED, ..chunk.place.unwrap_or_default() };
    let or_update = format!(
        "ON CONFLICT (run_id, lines_before) DO UPDATE SET {} WHERE excluded.bytes_before >= log_chunks.bytes_before",
        overwrite(CONTENT)
    );
    let insert = format!("INSERT INTO log_chunks (run_id, lines_before, {CONTENT})");
    tx.execute_all(Sql::batches(&insert, vec![chunk.row(run, place)], &or_update)).await
}

/// How long the log is, counting what the size cap dropped.
pub async fn end(conn: &mut Conn, run: RunId) -> Result<LogPlace> {
    let text = "SELECT lines_before + line_count, bytes_before + byte_count FROM log_chunks
                WHERE run_id = ? AND lines_before >= 0 ORDER BY lines_before DESC LIMIT 1";
    Ok(conn
        .first(sql!(text, run), |row| Ok(LogPlace { lines: row.get()?, bytes: row.get()? }))
        .await?
        .unwrap_or_default())
}

pub struct Stored {
    pub lines_before: i64,
    pub line_count: i64,
    pub byte_count: i64,
    pub step: Option<String>,
    /// What is missing between the chunk before and this one.
    pub cut: Option<LogPlace>,
    data: Vec<u8>,
}

impl Stored {
    pub fn bursts(&self) -> Result<Vec<Burst>> {
        unpack(&self.data)
    }
}

/// A step, and the steps whose paths lie within it.
fn within(step: &str) -> Sql {
    let [child, item] = ['/', '['].map(|mark| format!("{step}{mark}"));
    let condition = "AND (step = ? OR substr(step, 1, CAST(? AS INTEGER)) IN (?, ?))";
    sql!(condition, step, child.chars().count(), child.as_str(), item.as_str())
}

fn select(run: RunId, filter: &LogFilter) -> Sql {
    let levels = level_bits(if filter.levels.is_empty() { Level::ALL } else { &filter.levels }.iter().copied());
    let gap = |before: &str, count: &str| {
        format!(
            "{before} - COALESCE((SELECT {before} + {count} FROM log_chunks AS earlier
                WHERE earlier.run_id = chunk.run_id AND earlier.lines_before >= 0 AND earlier.lines_before < chunk.lines_before
                ORDER BY earlier.lines_before DESC LIMIT 1), 0)"
        )
    };
    let text = format!(
        "SELECT lines_before, line_count, byte_count, step, {}, {}, data FROM log_chunks AS chunk
         WHERE run_id = ? AND (levels & ?) <> 0",
        gap("lines_before", "line_count"),
        gap("bytes_before", "byte_count"),
    );
    sql!(text, run, levels).then(filter.step.as_deref().map(within).unwrap_or_default())
}

fn read(row: &mut Row) -> Result<Stored> {
    Ok(Stored {
        lines_before: row.get()?,
        line_count: row.get()?,
        byte_count: row.get()?,
        step: row.get()?,
        cut: Some(LogPlace { lines: row.get()?, bytes: row.get()? }).filter(|cut| cut.lines > 0),
        data: row.get()?,
    })
}

/// The chunks that may hold lines of the filter's levels and step in `window`, nearest first.
pub async fn chunks(
    conn: &mut Conn,
    run: RunId,
    filter: &LogFilter,
    window: LogWindow,
    limit: usize,
) -> Result<Vec<Stored>> {
    let range = match window {
        LogWindow::After(line) => sql!(
            "AND lines_before + line_count > ? AND lines_before >= COALESCE((SELECT lines_before FROM log_chunks
                WHERE run_id = ? AND lines_before >= 0 AND lines_before <= ? ORDER BY lines_before DESC LIMIT 1), 0)
             ORDER BY lines_before",
            line,
            run,
            line,
        ),
        LogWindow::Before(line) => {
            sql!("AND lines_before >= 0 AND lines_before < ? ORDER BY lines_before DESC", line.saturating_sub(1))
        }
    };
    conn.all(select(run, filter).then(range).limit(limit), read).await
}

pub async fn unfinished(conn: &mut Conn, run: RunId, filter: &LogFilter) -> Result<Option<Stored>> {
    conn.first(select(run, filter).then(sql!("AND lines_before = ?", UNFINISHED)), read).await
}

/// How many bytes each of these runs' logs holds.
pub async fn sizes(conn: &mut Conn, runs: impl IntoIterator<Item = RunId>) -> Result<Vec<(RunId, i64)>> {
    let select =
        sql!("SELECT run_id, CAST(SUM(byte_count) AS BIGINT) FROM log_chunks WHERE run_id IN").for_each_few(runs);
    conn.gather(select.into_iter().map(|select| select.then("GROUP BY run_id")).collect(), |row| {
        Ok((row.get()?, row.get()?))
    })
    .await
}

/// The chunks of several runs, in order: all, or only the last `tail` of each.
pub async fn of_runs(
    conn: &mut Conn,
    runs: impl IntoIterator<Item = RunId>,
    tail: Option<usize>,
) -> Result<Vec<(RunId, Stored)>> {
    let tail = tail.map(|chunks| {
        sql!(
            "lines_before >= COALESCE((SELECT lines_before FROM log_chunks WHERE run_id = runs.id
                ORDER BY lines_before DESC LIMIT 1 OFFSET CAST(? AS BIGINT) + 0), -1) AND",
            chunks - 1
        )
    });
    let select = "SELECT run_id, lines_before, line_count, byte_count, step, 0 * line_count, 0 * line_count, data
        FROM runs CROSS JOIN log_chunks WHERE run_id = runs.id AND";
    let select = sql!(select).then(tail.unwrap_or_default()).then("runs.id IN").for_each_few(runs);
    let select = select.into_iter().map(|select| select.then("ORDER BY runs.id, lines_before")).collect();
    conn.gather(select, |row| Ok((row.get()?, read(row)?))).await
}
