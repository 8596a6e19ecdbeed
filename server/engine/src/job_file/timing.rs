//! The keys that say when a job runs.

use model::definition::{CatchUp, Schedule, Timing, Windows};
use model::time::{MINUTE, SECOND, Zone as _};
use model::typed::parse_time;
use runner::fields::{Fields, values};
use toml::de::DeValue;

use crate::calendar::{Timetable, Zone};

pub(super) fn read(fields: &mut Fields) -> (Timing, CatchUp) {
    let zone = fields.parsed("zone", Zone::named).unwrap_or(Zone::UTC);
    let time = |value: DeValue| parse_time(&values::as_text(value)?, &zone, false).map_err(|error| error.to_string());
    let is_windowed = fields.has("run_interval") || fields.has("start_from");
    if is_windowed {
        fields.refuse(&["at"], "is for a single run, and this job has windows");
        fields.refuse(&["catch_up"], "is not for a job with windows, which always catches up in full");
    } else {
        fields.refuse(&["end_at"], "ends a job's windows, so it needs run_interval or start_from");
    }
    fields.one_of(&["schedule", "every", "at"]);
    let cron = fields.parsed("schedule", |cron| {
        Timetable::new(cron, zone.clone())
            .map(|_| Schedule::Cron(cron.split_whitespace().collect::<Vec<_>>().join(" ")))
    });
    let every = interval(fields, "every").map(Schedule::Every);
    let schedule = cron.or(every).or(fields.value("at", time).map(Schedule::At));

    let length_ms = interval(fields, "run_interval").or(schedule.is_none().then_some(MINUTE));
    let start_from = fields.value("start_from", time);
    let end_at = fields.value("end_at", |value| {
        time(value)
            .and_then(|end| if Some(end) > start_from { Ok(end) } else { Err("it is not after start_from".into()) })
    });
    let windows = is_windowed.then_some(Windows { length_ms, start_from, end_at });
    (Timing { zone: zone.name().to_owned(), schedule, windows }, fields.word("catch_up").unwrap_or(CatchUp::Latest))
}

fn interval(fields: &mut Fields, key: &'static str) -> Option<i64> {
    fields.parsed(key, |text| {
        let length = values::duration(text)?;
        match length % SECOND {
            _ if ["month", "year"].iter().any(|unit| text.to_lowercase().contains(unit)) => {
                Err("months and years differ in length; use a schedule such as @monthly".into())
            }
            _ if text.trim_end().ends_with('M') => Err("M could be minutes or months; write m for minutes".into()),
            0 => Ok(length),
            _ => Err("expected whole seconds".into()),
        }
    })
}
