//! `::runboard items=120 rejected=2 bytes=4096 progress=0.5`

use model::execution::{Counts, MAX_COUNT};
use model::text::shorten;

const PREFIX: &[u8] = b"::runboard ";

/// Totals so far, so each only grows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Totals {
    pub counts: Counts,
    /// In thousandths.
    pub progress: Option<i64>,
}

impl Totals {
    /// `None` for an ordinary line. A line with a fault changes nothing.
    pub fn read(&mut self, line: &[u8]) -> Option<Result<(), String>> {
        let fields = line.trim_ascii_start().strip_prefix(PREFIX)?;
        Some(self.with(&String::from_utf8_lossy(fields)).map(|totals| *self = totals))
    }

    fn with(mut self, fields: &str) -> Result<Self, String> {
        // `items=$(wc -l)` puts spaces after the sign on some systems.
        let mut words = fields.split(|c: char| c == '=' || c.is_whitespace()).filter(|word| !word.is_empty());
        while let Some(name) = words.next() {
            let value = words.next().unwrap_or_default();
            let count = |most: i64| {
                value.parse().ok().filter(|count| (0..=most).contains(count)).ok_or("a whole number without separators")
            };
            let fraction =
                || value.parse::<f64>().ok().filter(|done| (0.0..=1.0).contains(done)).ok_or("a number from 0 to 1");
            let (total, parsed) = match name.to_ascii_lowercase().as_str() {
                "items" => (&mut self.counts.items, count(MAX_COUNT)),
                "rejected" => (&mut self.counts.rejected, count(MAX_COUNT)),
                "bytes" => (&mut self.counts.bytes, count(i64::MAX)),
                "progress" => (&mut self.progress, fraction().map(|done| (done * 1000.0).round() as i64)),
                _ => return Err(format!("\"{}\" is not items, rejected, bytes or progress.", shorten(name, 40))),
            };
            let parsed =
                parsed.map_err(|wanted| format!("{name} must be {wanted}, not \"{}\".", shorten(value, 40)))?;
            *total = (*total).max(Some(parsed));
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_read_and_a_fault_changes_nothing() {
        let mut totals = Totals::default();
        assert_eq!(totals.read(b"::runboard items=     120 Rejected=2 bytes=4096 progress=0.5\n"), Some(Ok(())));
        let expected =
            Totals { counts: Counts { items: Some(120), rejected: Some(2), bytes: Some(4096) }, progress: Some(500) };
        assert_eq!(totals, expected);
        for line in
            ["::runboard items=500 rows=1", "::runboard items=1,200", "::runboard items=-1", "::runboard progress=50"]
        {
            assert!(matches!(totals.read(line.as_bytes()), Some(Err(_))), "{line}");
        }
        assert_eq!(totals.read(b"see ::runboard items=900"), None);
        assert_eq!(totals, expected);
    }
}
