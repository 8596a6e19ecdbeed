use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

use chrono::{DateTime, NaiveDateTime, SecondsFormat, Utc};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Result};

pub const SECOND: i64 = 1000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// Milliseconds since 1970 in UTC; RFC 3339 as text. Durations are plain `i64` milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = String, format = DateTime))]
pub struct Timestamp(pub i64);

impl Timestamp {
    pub const MIN: Self = Self(0);
    /// The start of the year 9999, which leaves room for any zone's offset.
    pub const MAX: Self = Self(253_370_764_800_000);

    pub fn floor(self, step: i64) -> Self {
        Self(self.0 - self.0.rem_euclid(step))
    }

    pub fn ceil(self, step: i64) -> Self {
        (self + (step - 1)).floor(step)
    }

    /// Never negative, although clocks step back and reporters disagree.
    pub fn since(self, earlier: Self) -> i64 {
        (self.0 - earlier.0).max(0)
    }

    pub fn to_utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.0).unwrap_or_default()
    }
}

impl From<std::time::SystemTime> for Timestamp {
    fn from(time: std::time::SystemTime) -> Self {
        Self(DateTime::<Utc>::from(time).timestamp_millis())
    }
}

impl Add<i64> for Timestamp {
    type Output = Self;

    fn add(self, milliseconds: i64) -> Self {
        Self(self.0 + milliseconds)
    }
}

impl Sub<i64> for Timestamp {
    type Output = Self;

    fn sub(self, milliseconds: i64) -> Self {
        Self(self.0 - milliseconds)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.to_utc().to_rfc3339_opts(SecondsFormat::AutoSi, true))
    }
}

impl FromStr for Timestamp {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refuse = |why| Error::Invalid(format!("\"{}\" {why}", crate::text::shorten(text, 40)));
        let time = DateTime::parse_from_rfc3339(text).or_else(|_| text.trim().parse());
        let time = time.map_err(|_| refuse("is not a date and time with a zone, such as 2027-01-02T15:04:05Z"))?;
        let time = Self(time.timestamp_millis());
        (Self::MIN..Self::MAX).contains(&time).then_some(time).ok_or_else(|| refuse("is not between 1970 and 9998"))
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// A time zone's rules. The server supplies them, which keeps zone data out of the browser.
pub trait Zone: Send + Sync {
    fn name(&self) -> &str;

    fn local(&self, at: Timestamp) -> NaiveDateTime;

    /// A repeated local time is its first pass; a skipped one lands after the gap.
    fn instant(&self, local: NaiveDateTime) -> Option<Timestamp>;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_spellings_give_one_instant() {
        for text in [
            "2027-01-02T15:04:05Z",
            "2027-01-02t15:04:05z",
            "2027-01-02 15:04:05+00:00",
            "2027-01-02T16:04:05.000123+01:00",
            "2027-01-02T16:04:05+0100",
            "2027-01-02 15:04:05 UTC",
        ] {
            assert_eq!(text.parse::<Timestamp>().unwrap().to_string(), "2027-01-02T15:04:05Z", "{text}");
        }
    }

    #[test]
    fn a_time_without_a_zone_or_out_of_range_is_refused() {
        for text in ["2027-01-02T15:04:05", "02/01/2027", "", "0001-01-01T00:00:00Z"] {
            assert!(text.parse::<Timestamp>().is_err(), "{text}");
        }
    }
}
