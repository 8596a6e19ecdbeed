//! The times that a job's latest runs took.

use model::stats::StageTime;
use model::{Result, State, Timestamp};

use crate::Conn;
use crate::history::Selection;

const MOST_STEPS_READ: usize = 20_000;

pub struct Times {
    pub state: State,
    pub scheduled_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    /// Of a live window.
    pub window_end: Option<Timestamp>,
}

pub async fn latest_times(conn: &mut Conn, selection: &Selection, limit: usize) -> Result<Vec<Times>> {
    let select = sql!(
        "SELECT runs.state, runs.scheduled_at, started_at, finished_at, CASE WHEN lane = 0 THEN window_end END FROM ("
    );
    let select = select
        .then(selection.newest(selection.between(None, None), limit))
        .then(") AS page CROSS JOIN runs WHERE runs.id = page.id");
    conn.all(select, |row| {
        Ok(Times {
            state: row.get()?,
            scheduled_at: row.get()?,
            started_at: row.get()?,
            finished_at: row.get()?,
            window_end: row.get()?,
        })
    })
    .await
}

/// Counts top-level steps, with all their attempts.
pub async fn stage_times(conn: &mut Conn, selection: &Selection, runs: usize) -> Result<Vec<StageTime>> {
    let select =
        "SELECT label, CAST(SUM(took) / COUNT(DISTINCT run_id) AS BIGINT) FROM (SELECT run_id, parent, reused_from,
        COALESCE(lower(stage), name) AS label, finished_at - started_at AS took FROM (";
    let select = sql!(select).then(selection.newest(selection.between(None, None), runs));
    let select = select.then(") AS page CROSS JOIN steps WHERE run_id = page.id").limit(MOST_STEPS_READ);
    let select = select.then(
        ") AS timed WHERE took >= 0 AND parent IS NULL AND reused_from IS NULL GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 12",
    );
    conn.all(select, |row| Ok(StageTime { stage: row.get()?, average_ms: row.get()? })).await
}
