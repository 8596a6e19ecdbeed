//! Functions that SQLite lacks. To them a date or a time is text, and an interval is seconds as a real number or text
//! such as `3 months`.

use std::cmp::Ordering;

use chrono::{Datelike, Months, NaiveDate, NaiveDateTime};
use model::Timestamp;
use model::query::Type;
use model::time::{DAY, HOUR, MINUTE, SECOND};
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, Error, Result};

use super::times::written;

type Function = fn(&Context) -> Result<Value>;

/// Each with its number of arguments, or -1 for any.
pub(super) const ALL: [(&str, i32, Function); 11] = [
    ("time_of", 1, |call| Ok(call.get::<Option<i64>>(0)?.map(|at| written(Timestamp(at), Type::Time)).into())),
    ("like_time", 1, |call| like(call, Type::Time)),
    ("like_date", 1, |call| like(call, Type::Date)),
    ("only_time", 1, |call| match operand(call.get_raw(0)) {
        Operand::Time(..) | Operand::Null => call.get(0),
        _ => refuse("Only a time has this part. For the length of an interval, extract its epoch"),
    }),
    ("seconds_in", 1, |call| match operand(call.get_raw(0)) {
        Operand::Time(at, _) => Ok(seconds(at.0)),
        Operand::Real(_) | Operand::Null => call.get(0),
        _ => refuse("Only a time or an interval has an epoch"),
    }),
    ("plus", 2, |call| sum(call, 1)),
    ("minus", 2, |call| sum(call, -1)),
    ("date_trunc", 2, date_trunc),
    ("greatest", -1, |call| extreme(call, Ordering::Greater)),
    ("least", -1, |call| extreme(call, Ordering::Less)),
    ("split_part", 3, split_part),
];

pub(super) fn add(connection: &Connection) -> Result<()> {
    let pure = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC | FunctionFlags::SQLITE_INNOCUOUS;
    super::math::add(connection, pure)?;
    ALL.into_iter().try_for_each(|(name, count, function)| {
        connection.create_scalar_function(name, count, pure, move |call| function(call))
    })
}

#[derive(Clone, Copy)]
enum Operand {
    Null,
    Whole(i64),
    Real(f64),
    Time(Timestamp, Type),
    Months(i64),
    Other,
}

fn operand(value: ValueRef) -> Operand {
    let at = |time: NaiveDateTime| Timestamp(time.and_utc().timestamp_millis());
    let of_text = |text: &str| {
        let time =
            NaiveDateTime::parse_from_str(text, "%Y-%m-%d %H:%M:%S%.f").map(at).ok().or_else(|| text.parse().ok());
        let date = || Some(Operand::Time(at(text.parse::<NaiveDate>().ok()?.into()), Type::Date));
        let months = || text.strip_suffix(" months")?.parse().ok().map(Operand::Months);
        time.map(|time| Operand::Time(time, Type::Time)).or_else(date).or_else(months)
    };
    match value {
        ValueRef::Null => Operand::Null,
        ValueRef::Integer(whole) => Operand::Whole(whole),
        ValueRef::Real(real) => Operand::Real(real),
        text => text.as_str().ok().and_then(of_text).unwrap_or(Operand::Other),
    }
}

fn refuse(why: &str) -> Result<Value> {
    Err(Error::UserFunctionError(why.into()))
}

fn seconds(milliseconds: i64) -> Value {
    Value::Real(milliseconds as f64 / 1000.0)
}

fn like(call: &Context, kind: Type) -> Result<Value> {
    match operand(call.get_raw(0)) {
        Operand::Time(at, _) => Ok(written(at, kind).into()),
        _ => call.get(0),
    }
}

fn sum(call: &Context, sign: i64) -> Result<Value> {
    use Operand::{Months as InMonths, Null, Real, Time, Whole};
    let shifted = |at: Timestamp, by: f64, kind| {
        let at = chrono::DateTime::from_timestamp_millis((at.0 as f64 + sign as f64 * by).round() as i64)?;
        Some(written(Timestamp(at.timestamp_millis()), kind).into())
    };
    let sum = match (operand(call.get_raw(0)), operand(call.get_raw(1))) {
        (Null, _) | (_, Null) => Some(Value::Null),
        (Whole(a), Whole(b)) => b.checked_mul(sign).and_then(|b| a.checked_add(b)).map(Value::Integer),
        (Whole(_) | Real(_), Whole(_) | Real(_)) => {
            Some((call.get::<f64>(0)? + sign as f64 * call.get::<f64>(1)?).into())
        }
        (Time(a, Type::Date), Time(b, Type::Date)) if sign < 0 => Some(((a.0 - b.0) / DAY).into()),
        (Time(a, _), Time(b, _)) if sign < 0 => Some(seconds(a.0 - b.0)),
        (Time(at, Type::Date), Whole(days)) => shifted(at, days as f64 * DAY as f64, Type::Date),
        (Time(at, _), Real(seconds)) => shifted(at, seconds * 1000.0, Type::Time),
        (Real(seconds), Time(at, _)) if sign > 0 => shifted(at, seconds * 1000.0, Type::Time),
        (Time(at, _), InMonths(count)) => {
            let (at, months) = (at.to_utc(), Months::new(count.unsigned_abs() as u32));
            let at = if count.signum() == sign { at.checked_add_months(months) } else { at.checked_sub_months(months) };
            at.map(|at| written(Timestamp(at.timestamp_millis()), Type::Time).into())
        }
        _ => return refuse("+ and - are for numbers, a time and an interval, or a date and a number of days"),
    };
    sum.map_or_else(|| refuse("A sum is out of range"), Ok)
}

fn date_trunc(call: &Context) -> Result<Value> {
    let Operand::Time(at, _) = operand(call.get_raw(1)) else { return Ok(Value::Null) };
    let days_back = |days: u32| at.floor(DAY) - i64::from(days) * DAY;
    let start = match call.get::<String>(0)?.to_lowercase().as_str() {
        "second" => at.floor(SECOND),
        "minute" => at.floor(MINUTE),
        "hour" => at.floor(HOUR),
        "day" => at.floor(DAY),
        "week" => days_back(at.to_utc().weekday().num_days_from_monday()),
        "month" => days_back(at.to_utc().day0()),
        "year" => days_back(at.to_utc().ordinal0()),
        _ => return refuse("date_trunc takes second, minute, hour, day, week, month or year"),
    };
    Ok(written(start, Type::Time).into())
}

/// Unlike SQLite's `max` and `min`, it passes over nulls.
fn extreme(call: &Context, wanted: Ordering) -> Result<Value> {
    let key = |index: usize| (call.get::<f64>(index).ok(), call.get_raw(index).as_str().ok());
    let known = (0..call.len()).filter(|index| call.get_raw(*index) != ValueRef::Null);
    let best = known.reduce(|best, next| if key(next).partial_cmp(&key(best)) == Some(wanted) { next } else { best });
    best.map_or(Ok(Value::Null), |index| call.get(index))
}

fn split_part(call: &Context) -> Result<Value> {
    let (Some(text), mark, place) = (call.get::<Option<String>>(0)?, call.get::<String>(1)?, call.get::<i64>(2)?)
    else {
        return Ok(Value::Null);
    };
    let part = match place.unsigned_abs().checked_sub(1) {
        Some(skip) if place > 0 => text.split(&mark).nth(skip as usize),
        Some(skip) => text.rsplit(&mark).nth(skip as usize),
        None => return refuse("split_part counts from 1"),
    };
    Ok(part.unwrap_or_default().to_owned().into())
}
