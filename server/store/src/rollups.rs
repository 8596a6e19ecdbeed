//! Exact counts and graphs without reading history. Ended runs are totalled by minute, hour and day; a range is
//! covered by the widest totals that fit it, and only its ragged edges and the open runs are read from `runs`.

use std::collections::BTreeMap;

use model::history::{Buckets, Tally};
use model::run::Run;
use model::time::{DAY, HOUR, MINUTE};
use model::{JobId, Result, State, Timestamp};

use crate::codes::{kind_code, literal_list, state_code};
use crate::history::Selection;
use crate::{Conn, Sql, Tx};

pub(crate) const WIDTHS: [i64; 3] = [DAY, HOUR, MINUTE];
pub(crate) const ARCHIVED_WIDTHS: [i64; 2] = [-DAY, -HOUR];
const ALL_JOBS: JobId = JobId(0);

/// Width, job, bucket, kind and state.
type Key = (i64, JobId, Timestamp, i64, State);

/// Changes to the totals of runs and items.
#[derive(Default)]
pub struct Deltas(BTreeMap<Key, (i64, i64)>);

impl Deltas {
    pub fn add(&mut self, run: &Run) {
        self.count(run, 1, &WIDTHS);
    }

    pub fn remove(&mut self, run: &Run) {
        self.count(run, -1, &WIDTHS);
    }

    /// Keeps a purged run's share for the graphs.
    pub fn archive(&mut self, run: &Run) {
        self.count(run, 1, &ARCHIVED_WIDTHS);
    }

    fn count(&mut self, run: &Run, sign: i64, widths: &[i64]) {
        if !run.state().has_ended() {
            return;
        }
        for (width, job) in widths.iter().flat_map(|&width| [(width, ALL_JOBS), (width, run.job_id)]) {
            let key = (width, job, run.scheduled_at.floor(width.abs()), kind_code(run.kind), run.state());
            let (runs, items) = self.0.entry(key).or_default();
            *runs += sign;
            *items += sign * run.execution.counts.items.unwrap_or(0);
        }
    }

    pub async fn save(self, tx: &mut Tx) -> Result<()> {
        let fallen = self.0.iter().filter(|(_, (runs, _))| *runs < 0);
        let fallen =
            fallen.map(|(&(width, job, bucket, kind, state), _)| args![width, job, bucket, kind, state]).collect();
        let rows = self.0.into_iter().filter(|(_, delta)| *delta != (0, 0));
        let rows = rows.map(|((width, job, bucket, kind, state), (runs, items))| {
            args![width, job, bucket, kind, state, runs, items]
        });
        tx.execute_all(Sql::batches(
            "INSERT INTO rollups (width, job_id, bucket, kind, state, runs, items)",
            rows.collect(),
            "ON CONFLICT (width, job_id, bucket, kind, state)
             DO UPDATE SET runs = rollups.runs + excluded.runs, items = rollups.items + excluded.items",
        ))
        .await?;
        let delete = "DELETE FROM rollups WHERE runs = 0 AND (width, job_id, bucket, kind, state) IN (SELECT * FROM (";
        tx.execute_all(Sql::batches(delete, fallen, ") AS fallen)")).await
    }
}

/// A part of a range, and the width of the totals that cover it; `None` at a ragged edge.
type Piece = (Option<i64>, Timestamp, Timestamp);

/// Always gives as many pieces for the same widths, some perhaps empty, so that one statement serves every range.
fn cover(from: Timestamp, to: Timestamp, widths: &[i64]) -> Vec<Piece> {
    let (mut pieces, mut inner, mut width_of_inner) = (Vec::new(), (from, to), None);
    for &width in widths.iter().rev() {
        let start = inner.0.ceil(width).min(inner.1);
        let end = inner.1.floor(width).max(start);
        pieces.extend([(width_of_inner, inner.0, start), (width_of_inner, end, inner.1)]);
        (inner, width_of_inner) = ((start, end), Some(width));
    }
    pieces.push((width_of_inner, inner.0, inner.1));
    pieces
}

/// It is checked once, and spares an empty piece a look into the index for each job, kind and state.
fn unless_empty(from: Timestamp, to: Timestamp) -> Sql {
    sql!("AND ? < ?", from, to)
}

/// Rows of `job_id, at, state, runs, items` that hold each selected run once, none spanning two buckets of `step`.
/// For a graph they have items, and take in the runs that were purged.
fn parts(selection: &Selection, step: i64, for_graph: bool) -> Sql {
    let kinds = literal_list(selection.kinds.iter().copied().map(kind_code));
    let states = |ended: bool| {
        let states = selection.states.iter().filter(|state| state.has_ended() == ended);
        literal_list(states.copied().map(state_code).chain([-1]))
    };
    let from_runs = |states: String, from: Timestamp, to: Timestamp| {
        let (job, only_jobs) = match &selection.jobs {
            Some(jobs) => ("job_id", sql!("AND job_id IN").then(Sql::list(jobs.iter().copied()))),
            None => ("0", Sql::default()),
        };
        // Without items, the index alone answers.
        let items = if for_graph { "COALESCE(items, 0)" } else { "0" };
        let text = format!(
            "SELECT {job} AS job_id, scheduled_at AS at, state, 1 AS runs, {items} AS items FROM runs
             WHERE kind IN {kinds} AND state IN {states} AND scheduled_at >= ? AND scheduled_at < ?"
        );
        sql!(text, from, to).then(only_jobs).then(unless_empty(from, to))
    };
    let has_all_endings = State::all().all(|state| !state.has_ended() || selection.states.contains(&state));
    let only_states = if has_all_endings { String::new() } else { format!("AND state + 0 IN {}", states(true)) };
    let from_totals = |width: i64, from: Timestamp, to: Timestamp| {
        let text = format!(
            "SELECT job_id, bucket, state, runs, items FROM rollups
             WHERE width = {width} AND bucket >= ? AND bucket < ? AND kind + 0 IN {kinds} {only_states} AND job_id IN"
        );
        let jobs = Sql::list(selection.jobs.as_deref().unwrap_or(&[ALL_JOBS]).iter().copied());
        sql!(text, from, to).then(jobs).then(unless_empty(from, to))
    };
    let widths: Vec<i64> = WIDTHS.into_iter().filter(|width| step % width == 0).collect();
    let ended = cover(selection.from, selection.to, &widths).into_iter().map(|piece| match piece {
        (Some(width), from, to) => from_totals(width, from, to),
        (None, from, to) => from_runs(states(true), from, to),
    });
    let open = from_runs(states(false), selection.from, selection.to);
    let archived = widths
        .first()
        .filter(|width| for_graph && **width >= HOUR)
        .map(|width| from_totals(-width, selection.from, selection.to));
    sql!("FROM (").then(Sql::join([open].into_iter().chain(ended).chain(archived), "UNION ALL")).then(") AS parts")
}

pub async fn tally(conn: &mut Conn, selection: &Selection) -> Result<Tally> {
    let mut tally = Tally::default();
    if !selection.is_empty() {
        let sql =
            sql!("SELECT state, CAST(SUM(runs) AS BIGINT)").then(parts(selection, DAY, false)).then("GROUP BY state");
        for (state, runs) in conn.all(sql, |row| Ok((row.get()?, row.get()?))).await? {
            tally.add(state, runs);
        }
    }
    Ok(tally)
}

/// A tally for each bucket.
pub async fn histogram(conn: &mut Conn, selection: &Selection, buckets: Buckets) -> Result<Vec<Tally>> {
    let mut tallies = vec![Tally::default(); buckets.count];
    if !selection.is_empty() {
        let select = sql!("SELECT at / ?, state, CAST(SUM(runs) AS BIGINT)", buckets.step);
        let sql = select.then(parts(selection, buckets.step, false)).then("GROUP BY 1, 2");
        for (number, state, runs) in conn.all(sql, |row| Ok((row.get::<i64>()?, row.get()?, row.get()?))).await? {
            if let Some(index) = buckets.index_of(Timestamp(number * buckets.step)) {
                tallies[index].add(state, runs);
            }
        }
    }
    Ok(tallies)
}

/// All runs that have ever ended, but those of deleted jobs.
pub async fn ever_ended(conn: &mut Conn) -> Result<Vec<(State, i64)>> {
    let select = format!(
        "SELECT state, CAST(SUM(runs) AS BIGINT) FROM rollups WHERE width IN ({DAY}, -{DAY}) AND job_id = 0 AND kind + 0 < 2 GROUP BY 1"
    );
    conn.all(sql!(select), |row| Ok((row.get()?, row.get()?))).await
}

pub struct Point {
    pub job: JobId,
    pub at: Timestamp,
    pub runs: i64,
    /// Of runs that did not fail: what a failed run read never arrived.
    pub items: i64,
}

/// Each lies within one bucket of `step`. Adding them up takes the caller less time than sorting would take the database.
pub async fn points(conn: &mut Conn, selection: &Selection, step: i64) -> Result<Vec<Point>> {
    if selection.is_empty() {
        return Ok(Vec::new());
    }
    conn.all(sql!("SELECT job_id, at, state, runs, items").then(parts(selection, step, true)), |row| {
        let (job, at, state, runs, items) = (row.get()?, row.get()?, row.get::<State>()?, row.get()?, row.get()?);
        Ok(Point { job, at, runs, items: if state.has_failed() { 0 } else { items } })
    })
    .await
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn pieces_tile_the_range_and_fit_their_widths(from in 0..5 * DAY, scale in 0..30u32, length in 0..1i64 << 30, skip in 0..4usize) {
            let (from, to) = (Timestamp(from), Timestamp(from + (length >> scale)));
            let mut pieces = cover(from, to, &WIDTHS[skip..]);
            pieces.retain(|(_, start, end)| start != end);
            pieces.sort_by_key(|(_, start, _)| *start);
            let mut reached = from;
            for (width, start, end) in pieces {
                prop_assert!(start == reached && start < end);
                match width {
                    Some(width) => prop_assert!(start.0 % width == 0 && end.0 % width == 0),
                    None => prop_assert!(skip == 3 || end.since(start) < MINUTE),
                }
                reached = end;
            }
            prop_assert_eq!(reached, to);
        }
    }
}
