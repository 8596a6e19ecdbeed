//! Times and counts as exports and spreadsheets spell them.

use std::sync::Arc;

use model::Timestamp;
use model::text::shorten;
use model::time::Zone;
use model::typed::{parse_count, parse_time};

#[derive(Clone)]
pub struct Zones {
    /// For a time that names none.
    pub usual: Arc<dyn Zone>,
    pub named: fn(&str) -> Option<Box<dyn Zone>>,
}

#[derive(Clone)]
pub(super) struct Times {
    pub zones: Zones,
    /// For dates such as `01/03/2024`, if another in the file shows it.
    pub is_day_first: Option<bool>,
}

/// The three numbers of a date such as `01/03/2024`, and what follows them.
pub(super) fn slashed(text: &str) -> Option<([u32; 3], &str)> {
    let (date, rest) = text.split_at(text.find([' ', ',', 'T']).unwrap_or(text.len()));
    let mut parts = date.split(['/', '-']).map(|part| part.parse::<u32>().ok());
    let numbers = [parts.next()?.filter(|first| *first <= 31)?, parts.next()??, parts.next()??];
    Some((numbers, rest))
}

/// Whether the day comes first, if the date itself shows that.
pub(super) fn shows_day_first([first, second, _]: [u32; 3]) -> Option<bool> {
    (first.max(second) > 12).then_some(first > 12)
}

fn is_null(text: &str) -> bool {
    text.is_empty() || text.eq_ignore_ascii_case("null") || text == "\\N"
}

impl Times {
    pub fn read(&self, column: &str, text: &str) -> Result<Option<Timestamp>, String> {
        if is_null(text) || text == "0" || text == "-1" {
            return Ok(None);
        }
        let reordered = slashed(text).and_then(|(numbers @ [first, second, year], rest)| {
            let [day, month] =
                if self.is_day_first.or(shows_day_first(numbers))? { [first, second] } else { [second, first] };
            Some(format!("{}-{month}-{day}{rest}", if year < 100 { year + 2000 } else { year }))
        });
        let text = reordered.as_deref().unwrap_or(text);
        let region = text
            .rsplit_once(' ')
            .filter(|(_, region)| region.contains('/'))
            .and_then(|(time, region)| Some((time, (self.zones.named)(region)?)));
        let (text, zone) = region.as_ref().map_or((text, &*self.zones.usual), |(time, zone)| (*time, &**zone));
        parse_time(text, zone, false).map(Some).map_err(|error| format!("{column}: {error}"))
    }
}

/// A negative count means that there is none.
pub(super) fn count(column: &str, text: &str) -> Result<Option<i64>, String> {
    if is_null(text) {
        return Ok(None);
    }
    let refuse = |why| format!("{column}: “{}” {why}", shorten(text, 40));
    if text.split_once('.').is_some_and(|(whole, part)| whole.len() <= 3 && whole != "0" && part == "000") {
        return Err(refuse("could have a decimal point or a mark between thousands"));
    }
    let decimal = || {
        text.replace(',', ".")
            .parse::<f64>()
            .ok()
            .filter(|number| number.fract() == 0.0 && number.abs() < 1e15)
            .map(|number| number as i64)
    };
    let count = text
        .parse()
        .ok()
        .or_else(|| {
            parse_count(&text.replace('.', ","))
                .ok()
                .filter(|_| !text.ends_with(".000") || text.matches('.').count() > 1)
        })
        .or_else(decimal);
    count.map(|count| Some(count).filter(|count| *count >= 0)).ok_or_else(|| refuse("is not a whole number"))
}

#[cfg(test)]
mod tests {
    use super::count;

    #[test]
    fn counts_read_as_spreadsheets_spell_them() {
        for text in ["1200", "1,200", "1 200", "1.200", "1200.0", "1200,00", "1200.000", "1.2E+03"] {
            assert_eq!(count("rows", text), Ok(Some(1200)), "{text}");
        }
        assert_eq!(["", "NULL", "-1"].map(|text| count("rows", text)), [Ok(None), Ok(None), Ok(None)]);
        assert!(count("rows", "12.000").unwrap_err().contains("decimal point") && count("rows", "1.5").is_err());
    }
}
