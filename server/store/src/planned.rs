//! What the planner asks about one job's runs.
//! The conditions repeat those of the partial indexes, word for word, so that both databases use them.

use model::run::Run;
use model::{JobId, Result, RunId, State, Timestamp};

use crate::codes::{literal_list, state_code};
use crate::runs::{read, select};
use crate::{Conn, Row};

pub async fn slot_is_taken(conn: &mut Conn, job: JobId, slot: Timestamp) -> Result<bool> {
    let taken = conn.first(sql!("SELECT id FROM runs WHERE job_id = ? AND slot = ?", job, slot), Row::get::<RunId>);
    Ok(taken.await?.is_some())
}

pub async fn has_coming_slot(conn: &mut Conn, job: JobId, now: Timestamp) -> Result<bool> {
    let coming = sql!("SELECT id FROM runs WHERE job_id = ? AND slot > ? AND state + 0 = 0 LIMIT 1", job, now);
    Ok(conn.first(coming, Row::get::<RunId>).await?.is_some())
}

/// Oldest first.
pub async fn waiting(conn: &mut Conn, job: JobId, state: State) -> Result<Vec<Run>> {
    let condition = format!("job_id = ? AND state + 0 < 3 AND state = {} ORDER BY scheduled_at, id", state_code(state));
    conn.all(select(sql!(condition, job)), read).await
}

/// The newest run of the live window that begins at `start`.
pub async fn at_window(conn: &mut Conn, job: JobId, start: Timestamp) -> Result<Option<Run>> {
    let condition = "job_id = ? AND lane = 0 AND kind = 0 AND window_start = ? ORDER BY id DESC LIMIT 1";
    conn.first(select(sql!(condition, job, start)), read).await
}

/// The newest run of the latest live window.
pub async fn last_window(conn: &mut Conn, job: JobId) -> Result<Option<Run>> {
    let condition = "job_id = ? AND lane = 0 AND kind = 0 ORDER BY window_start DESC, id DESC LIMIT 1";
    conn.first(select(sql!(condition, job)), read).await
}

/// The run whose held write is next, leaving aside live windows; none while a released one has not ended.
pub async fn next_held(conn: &mut Conn, job: JobId) -> Result<Option<Run>> {
    let condition = "job_id = ? AND writes IS NOT NULL AND state < 4 AND writes = ? AND kind + 0 <> 2
        AND COALESCE(lane, 1) <> 0 ORDER BY scheduled_at, id LIMIT 1";
    if conn.first(select(sql!(condition, job, 2i64)), read).await?.is_some() {
        return Ok(None);
    }
    conn.first(select(sql!(condition, job, 1i64)), read).await
}

/// Own runs that fell due although they lie after `now`: the work of a clock that was ahead.
pub async fn begun_after(conn: &mut Conn, now: Timestamp) -> Result<Vec<Run>> {
    let states =
        literal_list(State::all().filter(|state| ![State::Scheduled, State::Parked].contains(state)).map(state_code));
    let condition = format!("kind IN (0, 1, 2, 3) AND state IN {states} AND scheduled_at > ? AND external_id IS NULL");
    conn.all(select(sql!(condition, now)), read).await
}
