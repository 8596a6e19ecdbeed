//! The times at which a schedule of any kind fires, and the windows into which a job's data is cut.

use chrono::TimeDelta;
use model::Timestamp;
use model::definition::{JobDefinition, Schedule, Timing, Windows};
use model::run::Window;
use model::text::{counted, interval};
use model::time::{DAY, Zone as _};

use super::{Timetable, Zone};

pub enum Slots {
    Cron(Box<Timetable>),
    Every { since: Timestamp, length: i64 },
    At(Timestamp),
}

impl Slots {
    /// `since` is when the job got this timing.
    pub fn of(timing: &Timing, since: Timestamp) -> Result<Option<Self>, String> {
        Ok(match &timing.schedule {
            Some(Schedule::Cron(cron)) => Some(Self::Cron(Timetable::new(cron, Zone::named(&timing.zone)?)?.into())),
            Some(Schedule::Every(length)) => Some(Self::Every { since, length: *length }),
            Some(Schedule::At(at)) => Some(Self::At(*at)),
            None => None,
        })
    }

    /// The first slot later than `at`.
    pub fn after(&self, at: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Cron(timetable) => timetable.after(at),
            Self::Every { length, .. } => Some(self.latest_by(at)? + *length),
            Self::At(slot) => Some(*slot).filter(|slot| *slot > at),
        }
    }

    /// The last slot that is not later than `at`.
    pub fn latest_by(&self, at: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Cron(timetable) => timetable.latest_by(at),
            Self::Every { since, length } => Some(at - (at.0 - since.0).rem_euclid(*length)),
            Self::At(slot) => Some(*slot).filter(|slot| *slot <= at),
        }
    }

    fn in_words(&self, zone: &Zone) -> String {
        match self {
            Self::Cron(timetable) => timetable.in_words(),
            Self::Every { length, .. } => format!("Every {}", interval(*length)),
            Self::At(at) => format!("Once, on {} {}", zone.local(*at).format("%-d %b %Y at %H:%M"), zone.name()),
        }
    }
}

/// A windowed job's windows. A length of whole days follows the zone's clock, so such a day may last 23 or 25 hours.
pub struct Grid {
    windows: Windows,
    slots: Option<Slots>,
    zone: Zone,
}

impl Grid {
    pub fn of(timing: &Timing, since: Timestamp) -> Result<Option<Self>, String> {
        let Some(windows) = timing.windows else { return Ok(None) };
        Ok(Some(Self { windows, slots: Slots::of(timing, since)?, zone: Zone::named(&timing.zone)? }))
    }

    /// Where a job that has run no window begins.
    pub fn first_start(&self, now: Timestamp) -> Timestamp {
        let midnight = self.zone.instant(self.zone.local(now).date().into()).unwrap_or(now);
        self.windows.start_from.unwrap_or_else(|| self.start_by(now, midnight))
    }

    pub fn not_before(&self) -> Timestamp {
        self.windows.start_from.unwrap_or(Timestamp::MIN)
    }

    /// The start of the window that holds `at`, given that one starts at `edge`.
    pub fn start_by(&self, at: Timestamp, edge: Timestamp) -> Timestamp {
        match self.windows.length_ms {
            Some(length) if length % DAY == 0 => {
                let (edge, at_local) = (self.zone.local(edge), self.zone.local(at));
                let past_edge = (at_local - edge).num_milliseconds().rem_euclid(length);
                self.zone.instant(at_local - TimeDelta::milliseconds(past_edge)).unwrap_or(at)
            }
            Some(length) => at - (at.0 - edge.0).rem_euclid(length),
            None => self.slots.as_ref().and_then(|slots| slots.latest_by(at)).unwrap_or(at),
        }
    }

    /// `None` from `end_at` on.
    pub fn window_from(&self, start: Timestamp) -> Option<Window> {
        let end = match self.windows.length_ms {
            Some(length) if length % DAY == 0 => {
                self.zone.instant(self.zone.local(start) + TimeDelta::milliseconds(length))?
            }
            Some(length) => start + length,
            None => self.slots.as_ref()?.after(start)?,
        };
        let end = self.windows.end_at.map_or(end, |last| end.min(last));
        (start < end).then_some(Window { start, end })
    }

    /// At its end or, if the job also has a schedule, at the first slot from then on.
    pub fn due(&self, window: Window) -> Timestamp {
        self.slots.as_ref().and_then(|slots| slots.after(window.end - 1)).unwrap_or(window.end)
    }
}

/// What starts a job's runs, as the Jobs page says it.
pub fn starts_in_words(job: &JobDefinition) -> Option<String> {
    let zone = Zone::named(&job.timing.zone).ok()?;
    let windows = job.timing.windows.map(|windows| {
        let length = windows.length_ms.map(|length| format!(" of {}", interval(length))).unwrap_or_default();
        let until =
            windows.end_at.map(|end| zone.local(end).format(" until %-d %b %Y").to_string()).unwrap_or_default();
        format!("Windows{length}{until}")
    });
    let parts = [
        Slots::of(&job.timing, Timestamp::MIN).ok()?.map(|slots| slots.in_words(&zone)),
        windows,
        (!job.after.is_empty()).then(|| format!("After {}", job.after.join(" or "))),
        job.webhook.as_ref().map(|_| "Webhook".into()),
        job.sqs.as_ref().map(|_| "SQS".into()),
        (job.parallelism > 1).then(|| counted(job.parallelism, "shard")),
    ];
    Some(parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")).filter(|words| !words.is_empty())
}
