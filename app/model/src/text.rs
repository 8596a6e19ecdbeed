//! Numbers, sizes and durations in words.

use std::borrow::Cow;

use crate::time::{DAY, HOUR, MINUTE, SECOND};

/// At most `max_chars` characters, with an ellipsis where more followed.
pub fn shorten(text: &str, max_chars: usize) -> Cow<'_, str> {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// `18204` as `18,204`.
pub fn grouped(number: i64) -> String {
    let digits = number.unsigned_abs().to_string();
    let mut text = String::from(if number < 0 { "-" } else { "" });
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 item`, `1,200 items`.
pub fn counted(number: i64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// To two digits: `42`, `8,300`, `61K`, `1.2M`.
pub fn rough_count(number: i64) -> String {
    let step = 10_i64.pow(number.max(10).ilog10() - 1);
    let rounded = (number + step / 2) / step * step;
    let units = [(1_000_000_000, 1e9, "B"), (1_000_000, 1e6, "M"), (10_000, 1e3, "K")];
    let unit = units.into_iter().find(|(from, ..)| rounded >= *from);
    unit.map_or(grouped(rounded), |(_, unit, name)| format!("{}{name}", rounded as f64 / unit))
}

/// `512 B`, `3.1 MB`.
pub fn byte_size(bytes: i64) -> String {
    let mut tenths = bytes / 100;
    for unit in ["KB", "MB", "GB", "TB"] {
        match tenths {
            ..10 => break,
            10..10_000 => return format!("{}.{} {unit}", tenths / 10, tenths % 10),
            _ => tenths /= 1000,
        }
    }
    format!("{} B", grouped(bytes))
}

/// `4 ms`, `1.4 s`, `2 min 5 s`, `3 h 10 min`.
pub fn duration(milliseconds: i64) -> String {
    let in_two = |(large, large_unit): (i64, &str), (small, small_unit): (i64, &str)| match milliseconds % large / small
    {
        0 => format!("{} {large_unit}", milliseconds / large),
        rest => format!("{} {large_unit} {rest} {small_unit}", milliseconds / large),
    };
    match milliseconds {
        ..SECOND => format!("{milliseconds} ms"),
        SECOND..MINUTE => format!("{}.{} s", milliseconds / SECOND, milliseconds % SECOND / 100),
        MINUTE..HOUR => in_two((MINUTE, "min"), (SECOND, "s")),
        HOUR..DAY => in_two((HOUR, "h"), (MINUTE, "min")),
        DAY.. => in_two((DAY, "d"), (HOUR, "h")),
    }
}

/// `90 seconds`, `6 hours`, `7 days`: exact, in the largest unit that fits.
pub fn interval(milliseconds: i64) -> String {
    let units = [(DAY, "day"), (HOUR, "hour"), (MINUTE, "minute"), (SECOND, "second")];
    let (unit, noun) = units.into_iter().find(|(unit, _)| milliseconds % unit == 0).unwrap_or((1, "millisecond"));
    counted(milliseconds / unit, noun)
}

/// `42 minutes`, `3 months`.
pub fn rough_duration(milliseconds: i64) -> String {
    let units = [
        (365 * DAY, 365 * DAY, "year"),
        (60 * DAY, 30 * DAY, "month"),
        (14 * DAY, 7 * DAY, "week"),
        (DAY, DAY, "day"),
        (HOUR, HOUR, "hour"),
        (MINUTE, MINUTE, "minute"),
    ];
    let (_, unit, noun) = units.into_iter().find(|(from, ..)| milliseconds >= *from).unwrap_or((0, SECOND, "second"));
    counted(milliseconds / unit, noun)
}

/// The innermost, which is the one that says what to mend.
pub fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_naturally() {
        assert_eq!([0, 999, 1000, -18_204].map(grouped), ["0", "999", "1,000", "-18,204"]);
        assert_eq!([1, 1200].map(|n| counted(n, "item")), ["1 item", "1,200 items"]);
        assert_eq!([999, 1234, 3_100_000].map(byte_size), ["999 B", "1.2 KB", "3.1 MB"]);
        assert_eq!([7, 8_260, 61_400, 999_000, 1_234_567].map(rough_count), ["7", "8,300", "61K", "1M", "1.2M"]);
        assert_eq!([4, 1450, 125_000, 3 * HOUR].map(duration), ["4 ms", "1.4 s", "2 min 5 s", "3 h"]);
        assert_eq!([1000, 42 * MINUTE, 36 * DAY].map(rough_duration), ["1 second", "42 minutes", "5 weeks"]);
    }

    #[test]
    fn shortening_keeps_whole_characters() {
        assert_eq!(shorten("€€€", 2), "€€…");
        assert_eq!(shorten("€€", 2), "€€");
    }
}
