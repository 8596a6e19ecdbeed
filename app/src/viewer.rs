//! Who is looking, and how times read to them.

use std::sync::Arc;

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use model::areas::Areas;
use model::time::{DAY, Zone};
use model::{Error, Result, Timestamp};

/// What is the same for every page of a server.
#[derive(Clone, Debug)]
pub struct Site {
    pub stylesheet: String,
    pub script: String,
    pub wasm: String,
    pub icon: String,
    pub demo: bool,
}

/// What an action did, shown once on the next page.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Notice {
    pub text: String,
    pub failed: bool,
}

#[derive(Clone)]
pub struct Viewer {
    pub site: Arc<Site>,
    pub engine: Arc<dyn Areas>,
    pub who: String,
    pub now: Timestamp,
    pub zone: Arc<dyn Zone>,
    /// The server as this browser reaches it, such as `http://127.0.0.1:7700`.
    pub origin: String,
    pub notice: Option<Notice>,
    /// The ids of the islands that the browser already holds, which need not be sent again.
    pub islands_held: Vec<String>,
}

const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

impl Viewer {
    /// `2 Jan`, with the year unless it is this one.
    pub(crate) fn date(&self, at: Timestamp) -> String {
        let local = self.zone.local(at);
        let year =
            if local.year() == self.zone.local(self.now).year() { String::new() } else { format!(" {}", local.year()) };
        format!("{} {}{year}", local.day(), MONTHS[local.month0() as usize])
    }

    /// `16:55:00`
    pub(crate) fn time(&self, at: Timestamp) -> String {
        let local = self.zone.local(at);
        format!("{:02}:{:02}:{:02}", local.hour(), local.minute(), local.second())
    }

    /// `2 Jan, 16:55`
    pub(crate) fn date_and_minute(&self, at: Timestamp) -> String {
        format!("{}, {}", self.date(at), &self.time(at)[..5])
    }

    /// `16:55:00` on the day of `beside`, and otherwise `2 Jan, 16:55:00`.
    pub(crate) fn time_beside(&self, at: Timestamp, beside: Timestamp) -> String {
        if self.same_day(at, beside) { self.time(at) } else { format!("{}, {}", self.date(at), self.time(at)) }
    }

    pub(crate) fn same_day(&self, a: Timestamp, b: Timestamp) -> bool {
        self.zone.local(a).date() == self.zone.local(b).date()
    }

    /// `2027-01-02 16:55:00`, which [`parse_time`] reads back.
    pub(crate) fn typed(&self, at: Timestamp) -> String {
        format!("{} {}", self.zone.local(at).date(), self.time(at))
    }
}

/// Reads a time as people type or paste it, in `zone` unless it names its own. A date alone is its midnight or,
/// at the end of a range, the midnight that ends it.
pub(crate) fn parse_time(text: &str, zone: &dyn Zone, ends_range: bool) -> Result<Timestamp> {
    const DATES: [&str; 6] = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %B %Y", "%B %d %Y", "%d-%B-%Y"];
    const TIMES: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
    if let Ok(at) = text.parse() {
        return Ok(at);
    }
    let text = text.replace(',', " ");
    let read = |format: &str| {
        let (date, rest) =
            NaiveDate::parse_and_remainder(text.trim(), format).ok().filter(|(date, _)| date.year() >= 1970)?;
        match rest.trim_start_matches([' ', 'T']) {
            "" => {
                Some(date.and_time(NaiveTime::MIN) + chrono::Duration::milliseconds(if ends_range { DAY } else { 0 }))
            }
            time => TIMES
                .iter()
                .find_map(|format| NaiveTime::parse_from_str(time, format).ok())
                .map(|time| date.and_time(time)),
        }
    };
    let local: Option<NaiveDateTime> = DATES.into_iter().find_map(read);
    local.and_then(|local| zone.instant(local)).ok_or_else(|| {
        let why = if text.trim().split('/').next().is_some_and(|first| first.len() <= 2 && first.parse::<u8>().is_ok())
            && text.contains('/')
        {
            "could have the day or the month first"
        } else {
            "is not a date that Runboard can read"
        };
        Error::Invalid(format!("“{}” {why}. Write it as 2027-01-02 16:55.", model::text::shorten(text.trim(), 40)))
    })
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
        ] {
            assert_eq!(parsed(text, false).as_deref(), Ok("2027-01-02T15:55:00Z"), "{text}");
        }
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
