//! Python's display text of a value, as JSON. Celery cuts that text and does not escape it, so only what is plain is read.

use serde_json::value::RawValue;

const MOST_DEPTH: usize = 32;

pub(super) fn to_json(text: &str) -> Option<String> {
    if text.contains('\\') || text.contains("...") {
        return None;
    }
    let mut json = String::with_capacity(text.len());
    value(text, &mut json, 0)?.trim().is_empty().then_some(json)
}

/// Each of these adds to `json`, and gives the text that is left.
fn value<'a>(text: &'a str, json: &mut String, depth: usize) -> Option<&'a str> {
    let text = text.trim_start();
    match text.chars().next().filter(|_| depth < MOST_DEPTH)? {
        '(' => members(&text[1..], ')', json, depth),
        '[' => members(&text[1..], ']', json, depth),
        '{' => members(&text[1..], '}', json, depth),
        quote @ ('\'' | '"') => {
            let (string, rest) = text[1..].split_once(quote)?;
            json.push_str(&serde_json::to_string(string).ok()?);
            Some(rest)
        }
        _ => {
            let (word, rest) = text.split_at(text.find([',', ')', ']', '}', ' ']).unwrap_or(text.len()));
            json.push_str(match word {
                "None" => "null",
                "True" => "true",
                "False" => "false",
                // Its digits are kept.
                number => serde_json::from_str::<&RawValue>(number).ok()?.get(),
            });
            Some(rest)
        }
    }
}

fn members<'a>(mut text: &'a str, close: char, json: &mut String, depth: usize) -> Option<&'a str> {
    let (is_object, start) = (close == '}', json.len() + 1);
    json.push(if is_object { '{' } else { '[' });
    loop {
        text = text.trim_start();
        if let Some(rest) = text.strip_prefix(close) {
            json.push(if is_object { '}' } else { ']' });
            return Some(rest);
        }
        json.extend((json.len() > start).then_some(','));
        if is_object {
            text = value(Some(text).filter(|key| key.starts_with(['\'', '"']))?, json, depth + 1)?.strip_prefix(':')?;
            json.push(':');
        }
        text = value(text, json, depth + 1)?;
        text = text.strip_prefix(',').or(text.starts_with(close).then_some(text))?;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::to_json;

    #[test]
    fn plain_values_keep_their_digits() {
        let text = "(18446744073709551617, -1e-07, 'a \"b\", c', {'k': [None, True, ()]}, (1,))";
        assert_eq!(to_json(text).unwrap(), r#"[18446744073709551617,-1e-07,"a \"b\", c",{"k":[null,true,[]]},[1]]"#);
    }

    #[test]
    fn what_was_cut_escaped_or_is_no_plain_value_is_refused() {
        let deep = "[".repeat(10_000);
        for text in [
            "('abc...",
            "([...],)",
            r"('it\'s',)",
            "(<User 1>,)",
            "{1, 2}",
            "{1: 2}",
            "(b'x',)",
            "(nan,)",
            "(1 2)",
            "() ()",
            "",
            &deep,
        ] {
            assert_eq!(to_json(text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn whatever_is_read_is_json(text in r#"(\(|\)|\[|\]|\{|\}|'|"|,|: | |1|\.|é|None){0,12}"#) {
            prop_assert!(to_json(&text).is_none_or(|json| serde_json::from_str::<serde::de::IgnoredAny>(&json).is_ok()));
        }
    }
}
