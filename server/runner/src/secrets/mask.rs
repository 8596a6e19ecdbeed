//! Finds secrets as programs print them by accident: plain, escaped for JSON or a URL, or in Base64.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use model::snapshot::{Json, plain_text};
use regex::bytes::{Regex, RegexBuilder};
use serde_json::value::RawValue;

const STARS: &[u8] = b"***";
/// A shorter piece of a secret would match ordinary text, and gives little away.
const SHORTEST_PIECE: usize = 6;
/// The longest way to write one byte: `\\\u0040`.
const MOST_BYTES_PER_BYTE: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Mask {
    /// `None` without secrets. No match holds a line break.
    pattern: Option<Regex>,
    longest_match: usize,
}

/// The texts that give a secret away, each on one line.
fn spellings(secret: &str) -> Vec<String> {
    let lines: Vec<&str> = secret.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty()).collect();
    let longest_line = lines.iter().map(|line| line.len()).max().unwrap_or(0);
    let mut found: Vec<String> =
        lines.into_iter().filter(|line| line.len() >= SHORTEST_PIECE.min(longest_line)).map(str::to_owned).collect();
    let password = reqwest::Url::parse(secret).ok().and_then(|url| url.password().map(str::to_owned));
    found.extend(
        password.map(|password| percent_encoding::percent_decode_str(&password).decode_utf8_lossy().into_owned()),
    );
    let mut encoded = vec![BASE64_STANDARD.encode(secret)];
    // Within longer text it may begin at any of three offsets, and its first and last letters are then mixed.
    for offset in 0..3usize {
        let shifted = [&[0; 2][..offset], secret.as_bytes()].concat();
        for letters in [BASE64_STANDARD.encode(&shifted), BASE64_URL_SAFE_NO_PAD.encode(&shifted)] {
            encoded.extend(letters.get((offset * 4).div_ceil(3)..shifted.len() * 4 / 3).map(str::to_owned));
        }
    }
    // `base64` breaks its lines after 76 letters.
    let wrapped =
        encoded[0].as_bytes().chunks(76).map(|line| String::from_utf8_lossy(line).into_owned()).collect::<Vec<_>>();
    found.extend(encoded.into_iter().chain(wrapped).filter(|letters| letters.len() >= SHORTEST_PIECE));
    found.retain(|spelling| !spelling.is_empty() && !spelling.contains(['\n', '\r']));
    found
}

/// Encoders differ in which characters they escape, so each may be written either way.
fn pattern_of(character: char) -> String {
    let plain = regex::escape(character.encode_utf8(&mut [0; 4]));
    if character.is_ascii_alphanumeric() {
        return plain;
    }
    let in_url: String = character.to_string().bytes().map(|byte| format!("%{byte:02x}")).collect();
    let in_json: String =
        character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\\{{1,2}}u{unit:04x}")).collect();
    let short = match character {
        ' ' => r"|\+",
        // As shells and SQL quote it.
        '\'' => r#"|'\\''|'"'"'|''"#,
        '\t' => r"|\\{1,2}t",
        _ => "",
    };
    format!(r"(?:\\{{0,3}}{plain}|(?i-u:{in_url}|{in_json}){short})")
}

impl Mask {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let mut spellings: Vec<String> = secrets.into_iter().flat_map(spellings).collect();
        // Longest first, so that a secret which begins with another is masked whole.
        spellings.sort_by(|a, b| (b.len(), a).cmp(&(a.len(), b)));
        spellings.dedup();
        let Some(longest) = spellings.first() else { return Self::default() };
        let patterns: Vec<String> =
            spellings.iter().map(|spelling| spelling.chars().map(pattern_of).collect()).collect();
        let pattern = RegexBuilder::new(&patterns.join("|")).size_limit(usize::MAX).build();
        Self {
            pattern: Some(pattern.expect("every character is escaped")),
            longest_match: longest.len() * MOST_BYTES_PER_BYTE,
        }
    }

    pub fn finds(&self, text: &str) -> bool {
        self.pattern.as_ref().is_some_and(|pattern| pattern.is_match(text.as_bytes()))
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.pattern.as_ref().map(|pattern| pattern.replace_all(text.as_bytes(), STARS)) {
            Some(Cow::Owned(masked)) => String::from_utf8_lossy_owned(masked).into(),
            _ => text.into(),
        }
    }

    /// `None` if it holds no secret. Otherwise the same JSON, but for the keys and values that did.
    pub fn json(&self, json: &RawValue) -> Option<Json> {
        let mut rest = Some(json.get()).filter(|text| self.finds(text))?;
        let mut masked = String::with_capacity(rest.len());
        while let Some(start) = rest.find(|character: char| !"{}[],: \t\r\n".contains(character)) {
            let token = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<&RawValue>().next()?.ok()?;
            masked.push_str(&rest[..start]);
            if self.finds(token.get()) {
                masked.push_str(&serde_json::Value::from(self.text(&plain_text(token))).to_string());
            } else {
                masked.push_str(token.get());
            }
            rest = &rest[start + token.get().len()..];
        }
        masked.push_str(rest);
        // A secret that is itself JSON spans several values.
        let masked = if self.finds(&masked) { serde_json::Value::from(self.text(&masked)).to_string() } else { masked };
        Some(RawValue::from_string(masked).expect("only whole values were replaced").into())
    }
}

/// Masks a stream however it is split into writes, by keeping back the end of its unfinished line.
#[derive(Default)]
pub(crate) struct MaskedStream {
    kept_back: Vec<u8>,
}

impl MaskedStream {
    pub fn feed<'a>(&mut self, mask: &Mask, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let Some(pattern) = &mask.pattern else { return bytes.into() };
        self.kept_back.extend_from_slice(bytes);
        let text = &self.kept_back;
        let line_start = memchr::memrchr2(b'\n', b'\r', text).map_or(0, |end| end + 1);
        let settled = line_start.max(text.len().saturating_sub(mask.longest_match));
        let (mut masked, mut copied) = (Vec::with_capacity(settled), 0);
        for found in pattern.find_iter(text).take_while(|found| found.start() < settled) {
            masked.extend_from_slice(&text[copied..found.start()]);
            masked.extend_from_slice(STARS);
            copied = found.end();
        }
        masked.extend_from_slice(&text[copied..settled.max(copied)]);
        self.kept_back.drain(..settled.max(copied));
        masked.into()
    }

    pub fn keeps_back(&self) -> bool {
        !self.kept_back.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const SECRET: &str = "p@ss/w0rd \"x9\"";

    #[test]
    fn every_usual_spelling_is_masked() {
        let mask = Mask::new([SECRET, "-----BEGIN KEY-----\nMIIEvQIBADAN\n}", "postgres://app:s%40fe@db/shop"]);
        for spelling in [
            SECRET,
            r#"p@ss/w0rd \"x9\""#,
            r#"p\u0040ss\/w0rd \\\"x9\\\""#,
            "p%40ss%2Fw0rd%20%22x9%22",
            "p%40ss%2fw0rd+%22x9%22",
            "p@ss/w0rd%20%22x9%22",
            "cEBzcy93MHJkICJ4OSI=",
            "MIIEvQIBADAN",
            "s@fe",
        ] {
            assert_eq!(mask.text(&format!("<{spelling}>")), "<***>", "{spelling}");
        }
        for user in ["a:", "ab:", "abc:"] {
            assert!(mask.finds(&BASE64_STANDARD.encode(format!("{user}{SECRET}\n"))), "{user}");
        }
        assert_eq!(Mask::new(["it's-a$ecret"]).text(r"+ : 'it'\''s-a$ecret'"), "+ : '***'");
        assert_eq!(mask.text("{ p@ss }"), "{ p@ss }");
    }

    #[test]
    fn masked_json_is_json_and_keeps_its_other_digits() {
        let mask = Mask::new([SECRET, "424242", r#"{"key":"value"}"#]);
        let masked = |json: &str| mask.json(serde_json::from_str(json).unwrap()).map(|json| json.get().to_owned());
        let json = r#"{"p@ss/w0rd \"x9\"": [1424242, "a p@ss/w0rd \"x9\"", 0.10, true]}"#;
        assert_eq!(masked(json).unwrap(), r#"{"***": ["1***", "a ***", 0.10, true]}"#);
        assert_eq!(masked(r#"[{"key":"value"}]"#).unwrap(), r#""[***]""#);
        assert_eq!(masked("[42]"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn how_output_is_split_into_writes_does_not_matter(
            parts in prop::collection::vec(prop::sample::select(vec![SECRET, "p@ss", "p%40ss%2Fw0rd%20%22x9%22", "x", "\n", "................"]), 0..60),
            size in 1..300usize,
        ) {
            let (mask, text, mut stream) = (Mask::new([SECRET]), parts.concat() + "\n", MaskedStream::default());
            let streamed: Vec<u8> = text.as_bytes().chunks(size).flat_map(|bytes| stream.feed(&mask, bytes).into_owned()).collect();
            prop_assert_eq!(String::from_utf8(streamed).unwrap(), mask.text(&text));
        }
    }
}
