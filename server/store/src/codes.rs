//! The numbers that stand for states and kinds on disk. They never change.

use model::run::{Lane, Presumed, RunKind};
use model::{Error, Outcome, Result, State, Timestamp};

pub(crate) fn state_code(state: State) -> i64 {
    match state {
        State::Scheduled => 0,
        State::Queued => 1,
        State::Parked => 2,
        State::Running => 3,
        State::Ended(outcome) => match outcome {
            Outcome::Success => 10,
            Outcome::NoData => 11,
            Outcome::WithErrors => 12,
            Outcome::Error => 20,
            Outcome::Connector => 21,
            Outcome::Input => 22,
            Outcome::Output => 23,
            Outcome::Timeout => 24,
            Outcome::Cancelled => 25,
            Outcome::AgentKilled => 26,
            Outcome::Agent => 27,
            Outcome::Runtime => 28,
            Outcome::Missed => 29,
        },
    }
}

pub(crate) fn state_from(code: i64) -> Result<State> {
    State::all().find(|state| state_code(*state) == code).ok_or_else(|| Error::Storage(format!("unknown state {code}")))
}

pub(crate) fn kind_code(kind: RunKind) -> i64 {
    match kind {
        RunKind::Main => 0,
        RunKind::Child => 1,
        RunKind::Shard => 2,
        RunKind::Debug => 3,
    }
}

pub(crate) fn kind_from(code: i64) -> Result<RunKind> {
    let kind = RunKind::ALL.iter().copied().find(|kind| kind_code(*kind) == code);
    kind.ok_or_else(|| Error::Storage(format!("unknown kind of run {code}")))
}

pub(crate) fn lane_code(lane: Lane) -> i64 {
    match lane {
        Lane::Live => 0,
        Lane::Backfill { until } => until.0,
    }
}

pub(crate) fn lane_from(code: i64) -> Lane {
    if code == 0 { Lane::Live } else { Lane::Backfill { until: Timestamp(code) } }
}

pub(crate) fn presumed_code(presumed: Presumed) -> i64 {
    let Presumed { scheduled_at, started_at, finished_at, ending } = presumed;
    i64::from(scheduled_at) | i64::from(started_at) << 1 | i64::from(finished_at) << 2 | i64::from(ending) << 3
}

pub(crate) fn presumed_from(code: i64) -> Presumed {
    Presumed {
        scheduled_at: code & 1 != 0,
        started_at: code & 2 != 0,
        finished_at: code & 4 != 0,
        ending: code & 8 != 0,
    }
}

/// `(1, 2, 3)`: codes are written into statements, so that planners see them.
pub(crate) fn literal_list(codes: impl IntoIterator<Item = i64>) -> String {
    format!("({})", codes.into_iter().map(|code| code.to_string()).collect::<Vec<_>>().join(", "))
}

/// As little-endian `i64`s.
pub(crate) fn pack_numbers(numbers: impl IntoIterator<Item = i64>) -> Vec<u8> {
    numbers.into_iter().flat_map(i64::to_le_bytes).collect()
}

pub(crate) fn unpack_numbers<const N: usize>(bytes: &[u8]) -> impl Iterator<Item = [i64; N]> {
    bytes.as_chunks().0.as_chunks::<N>().0.iter().map(|group| group.map(i64::from_le_bytes))
}
