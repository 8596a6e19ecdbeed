//! What is usual for each job, and the runs that it is learned from.

use model::history::Cursor;
use model::time::DAY;
use model::usual::{Norm, Profile};
use model::{JobId, Result, Timestamp};

use crate::codes::{pack_numbers, unpack_numbers};
use crate::history::Selection;
use crate::jobs::REVISE_SUMMARY;
use crate::{Conn, Row, Tx};

/// A profile from fewer runs than this is learned again whenever their number has grown by a quarter.
const MATURE_RUNS: i64 = 200;

/// Five numbers for all days and then for each weekday, of which the first is -1 where there is no norm. Then the offset
/// and the idle hours.
fn pack(profile: &Profile) -> Vec<u8> {
    let norms = [profile.overall].into_iter().chain(profile.weekdays).flat_map(|norm| {
        let Norm { items, low_items, is_often_empty, median_ms, longest_ms } =
            norm.unwrap_or(Norm { items: -1, ..Norm::default() });
        [items, low_items, is_often_empty.into(), median_ms, longest_ms]
    });
    pack_numbers(norms.chain([profile.offset_ms, profile.idle_hours]))
}

pub(crate) fn unpack(bytes: &[u8]) -> Profile {
    let [offset_ms, idle_hours] = unpack_numbers(bytes).last().unwrap_or_default();
    let mut norms = unpack_numbers(bytes).map(|[items, low_items, often_empty, median_ms, longest_ms]| {
        (items >= 0).then_some(Norm { items, low_items, is_often_empty: often_empty == 1, median_ms, longest_ms })
    });
    Profile {
        offset_ms,
        idle_hours,
        overall: norms.next().flatten(),
        weekdays: std::array::from_fn(|_| norms.next().flatten()),
    }
}

/// Those that have waited longest come first.
pub async fn due(conn: &mut Conn, now: Timestamp, limit: usize) -> Result<Vec<JobId>> {
    let select = sql!(
        "SELECT job_id FROM job_summaries WHERE unlearned > 0
        AND (learned_at < ? OR (learned_from < ? AND 4 * unlearned >= learned_from)) ORDER BY learned_at, job_id",
        now - DAY,
        MATURE_RUNS
    );
    conn.all(select.limit(limit), Row::get).await
}

pub struct Finished {
    pub place: Cursor,
    pub data_at: Timestamp,
    pub items: Option<i64>,
    pub exec_ms: Option<i64>,
}

/// Newest first.
pub async fn latest(conn: &mut Conn, selection: &Selection, limit: usize) -> Result<Vec<Finished>> {
    let select = sql!(
        "SELECT runs.id, runs.scheduled_at, COALESCE(window_start, runs.scheduled_at),
        CASE WHEN runs.state = 11 THEN 0 ELSE items END, CASE WHEN finished_at >= started_at THEN finished_at - started_at END FROM ("
    );
    let select = select.then(selection.newest(selection.between(None, None), limit));
    conn.all(select.then(") AS page CROSS JOIN runs WHERE runs.id = page.id ORDER BY 2 DESC, 1 DESC"), |row| {
        let place = Cursor { id: row.get()?, scheduled_at: row.get()? };
        Ok(Finished { place, data_at: row.get()?, items: row.get()?, exec_ms: row.get()? })
    })
    .await
}

/// `seen` are the runs that had finished unlearned when the samples were read.
pub async fn save(tx: &mut Tx, job: JobId, profile: &Profile, [runs, seen]: [i64; 2], now: Timestamp) -> Result<()> {
    let update = format!(
        "UPDATE job_summaries {REVISE_SUMMARY} usual = ?, learned_from = ?, learned_at = ?,
        unlearned = CASE WHEN unlearned > ? THEN unlearned - ? ELSE 0 END WHERE job_id = ?"
    );
    tx.execute(sql!(update, &pack(profile)[..], runs, now, seen, seen, job)).await
}
