//! Times, durations and numbers as people type or paste them.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime};

use crate::time::{DAY, Zone};
use crate::{Error, Result, Timestamp};

/// Reads a time as people type or paste it, in `zone` unless it names its own. A date alone is its midnight or,
/// at the end of a range, the midnight that ends it.
pub fn parse_time(text: &str, zone: &dyn Zone, ends_range: bool) -> Result<Timestamp> {
    const DATES: [&str; 6] = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %B %Y", "%B %d %Y", "%d-%B-%Y"];
    const TIMES: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
    // A `+` that was typed into an address arrives as a space.
    let with_plus = || {
        text.rsplit_once(' ').filter(|(time, _)| time.contains('T')).map(|(time, offset)| format!("{time}+{offset}"))
    };
    // Seconds or milliseconds since 1970, as logs have them.
    let since_1970 = || {
        text.trim().parse::<i64>().ok().filter(|at| *at > 0).and_then(|at| {
            [(10, 1000), (13, 1)]
                .iter()
                .find(|(digits, _)| *digits == text.trim().len())
                .map(|(_, unit)| Timestamp(at * unit))
        })
    };
    if let Some(at) = text.parse().ok().or_else(|| with_plus()?.parse().ok()).or_else(since_1970) {
        return Ok(at);
    }
    // Python's logs put a comma before the milliseconds.
    let text = match text.trim().rsplit_once(',') {
        Some((time, part)) if part.len() == 3 && part.bytes().all(|byte| byte.is_ascii_digit()) => {
            format!("{time}.{part}")
        }
        _ => text.replace(',', " "),
    };
    let read = |format: &str| {
        let (date, rest) =
            NaiveDate::parse_and_remainder(text.trim(), format).ok().filter(|(date, _)| date.year() >= 1970)?;
        match rest.trim_start_matches([' ', 'T']) {
            "" => zone.instant((if ends_range { date.succ_opt()? } else { date }).into()),
            time => TIMES.iter().find_map(|format| {
                let (time, offset) = NaiveTime::parse_and_remainder(time, format).ok()?;
                placed(date.and_time(time), offset.trim(), zone)
            }),
        }
    };
    DATES.into_iter().find_map(read).ok_or_else(|| {
        let why = if text.trim().split('/').next().is_some_and(|first| first.len() <= 2 && first.parse::<u8>().is_ok())
            && text.contains('/')
        {
            "could have the day or the month first"
        } else {
            "is not a date that Runboard can read"
        };
        Error::Invalid(format!("“{}” {why}. Write it as 2027-01-02 16:55.", crate::text::shorten(text.trim(), 40)))
    })
}

/// `offset` is as in `+01`, `-05:30` or `UTC`, or empty for a time in `zone`.
fn placed(local: NaiveDateTime, offset: &str, zone: &dyn Zone) -> Option<Timestamp> {
    if offset.is_empty() {
        return zone.instant(local);
    }
    let offset = if offset.eq_ignore_ascii_case("UTC") { "Z" } else { offset };
    let at = DateTime::parse_from_str(&format!("{local} {offset}"), "%Y-%m-%d %H:%M:%S%.f %#z").ok()?;
    Some(Timestamp(at.timestamp_millis()))
}

/// The midnights before and after a date.
pub fn parse_day(text: &str, zone: &dyn Zone) -> Result<[Timestamp; 2]> {
    let date = zone.local(parse_time(text, zone, false)?).date().to_string();
    Ok([parse_time(&date, zone, false)?, parse_time(&date, zone, true)?])
}

/// A time, or a duration from `now`.
pub fn parse_time_ahead(text: &str, zone: &dyn Zone, now: Timestamp) -> Result<Timestamp> {
    parse_duration(text.trim().trim_start_matches("in "))
        .map(|length| now + length)
        .or_else(|_| parse_time(text, zone, false))
}

/// In milliseconds, up to ten years.
pub fn parse_duration(text: &str) -> Result<i64> {
    // In lower case, since humantime reads "20M" as months.
    let duration = humantime::parse_duration(&text.trim().to_lowercase())
        .ok()
        .and_then(|duration| i64::try_from(duration.as_millis()).ok());
    duration
        .filter(|length| *length <= 3660 * DAY)
        .ok_or_else(|| Error::invalid("expected a duration with its unit, such as \"90s\", \"20m\" or \"1h 30m\""))
}

/// A whole number, with or without marks between its thousands, or as pages round it: `1.2M`.
pub fn parse_count(text: &str) -> Result<i64> {
    let scaled = |(unit, size): (char, f64)| {
        let number: f64 = text.trim().to_uppercase().strip_suffix(unit)?.trim().parse().ok()?;
        (0.0..1e6).contains(&number).then(|| (number * size).round() as i64)
    };
    if let Some(count) = [('K', 1e3), ('M', 1e6), ('B', 1e9)].into_iter().find_map(scaled) {
        return Ok(count);
    }
    let groups: Vec<&str> = text.trim().split([',', ' ', '_', '\'', '\u{a0}', '\u{202f}']).collect();
    let count = groups[1..].iter().all(|group| group.len() == 3).then(|| groups.concat().parse().ok()).flatten();
    count.ok_or_else(|| Error::invalid("expected a whole number, such as 12000 or 12,000"))
}

#[cfg(test)]
mod tests {
    use super::*;

    struct OneHourEast;

    impl Zone for OneHourEast {
        fn name(&self) -> &str {
            "+01"
        }

        fn local(&self, at: Timestamp) -> NaiveDateTime {
            (at + 3_600_000).to_utc().naive_utc()
        }

        fn instant(&self, local: NaiveDateTime) -> Option<Timestamp> {
            Some(Timestamp(local.and_utc().timestamp_millis() - 3_600_000))
        }
    }

    fn parsed(text: &str, ends_range: bool) -> std::result::Result<String, String> {
        parse_time(text, &OneHourEast, ends_range).map(|at| at.to_string()).map_err(|error| error.to_string())
    }

    #[test]
    fn usual_spellings_give_one_instant() {
        for text in [
            "2027-01-02 16:55",
            " 2027-1-2T16:55:00 ",
            "2027/01/02 16:55:00.000",
            "02.01.2027, 16:55",
            "2 Jan 2027, 16:55",
            "january 2, 2027 4:55 pm",
            "2027-01-02T15:55:00Z",
            "2027-01-02T16:55:00 01:00",
            "2027-01-02 16:55:00,000",
            "2027-01-02 17:55:00+02",
            "2027-01-02 10:25 -05:30",
            "2 Jan 2027 3:55 pm UTC",
            "1798905300",
            "1798905300000",
        ] {
            assert_eq!(parsed(text, false).as_deref(), Ok("2027-01-02T15:55:00Z"), "{text}");
        }
    }

    #[test]
    fn durations_and_counts_read_as_they_are_shown() {
        assert_eq!(
            ["1.4 s", "2 min 5 s", "20M", "4 ms"].map(|text| parse_duration(text).unwrap()),
            [1400, 125_000, 1_200_000, 4]
        );
        assert_eq!(["1.2M", "35 k", "1,2M"].map(|text| parse_count(text).ok()), [Some(1_200_000), Some(35_000), None]);
        assert_eq!(
            ["18,204", "18 204", "0", "1,5", "1.000"].map(|text| parse_count(text).ok()),
            [Some(18_204), Some(18_204), Some(0), None, None]
        );
    }

    #[test]
    fn a_date_alone_takes_in_its_whole_day() {
        assert_eq!(parsed("2027-01-02", false).unwrap(), "2027-01-01T23:00:00Z");
        assert_eq!(parsed("2027-01-02", true).unwrap(), "2027-01-02T23:00:00Z");
    }

    #[test]
    fn an_ambiguous_date_is_refused_with_the_cause() {
        assert!(parsed("01/02/2027", false).unwrap_err().contains("day or the month first"));
        assert!(parsed("01/02/27", false).unwrap_err().contains("day or the month first"));
        assert!(parsed("2027-02-30", false).unwrap_err().contains("not a date"));
    }
}
