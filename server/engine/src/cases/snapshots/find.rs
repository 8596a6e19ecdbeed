//! Finds text in JSON of any depth, in one pass and without recursion.

use model::snapshot::{Cell, Found, plain_text};
use model::text::shorten;
use regex::Regex;
use serde_json::value::RawValue;

use super::row;

const MATCHES: usize = 50;
const LEVELS_NAMED: usize = 8;

struct Level<'a> {
    is_object: bool,
    position: usize,
    key: Option<&'a RawValue>,
}

pub(super) fn matches(json: &RawValue, search: &Regex, skip: usize) -> Found {
    let (mut rest, mut levels, mut found) = (json.get(), Vec::<Level>::new(), Found::default());
    let holds = |token: &RawValue| {
        if token.get().contains('\\') {
            search.is_match(&plain_text(token))
        } else {
            search.is_match(token.get().trim_matches('"'))
        }
    };
    while let Some(next) = rest.bytes().next() {
        let value = || serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>().next().and_then(Result::ok);
        let token = if b"{}[],: \t\r\n".contains(&next) { None } else { value() };
        match (next, levels.last_mut()) {
            (b'}' | b']', _) => _ = levels.pop(),
            (b',', Some(level)) => (level.position, level.key) = (level.position + 1, None),
            (b'"', Some(level @ Level { is_object: true, key: None, .. })) => level.key = token,
            (b':' | b' ' | b'\t' | b'\r' | b'\n', _) => {}
            (_, level) => {
                let is_match = token.is_some_and(holds) || level.and_then(|level| level.key).is_some_and(holds);
                found.total += usize::from(is_match);
                if is_match && found.total > skip && found.matches.len() < MATCHES {
                    let path = levels.iter().map(|level| level.position).collect();
                    found
                        .matches
                        .extend(token.or_else(value).map(|value| Cell { path, value: row(label(&levels), value) }));
                }
                levels.extend(token.is_none().then_some(Level { is_object: next == b'{', position: 0, key: None }));
            }
        }
        rest = &rest[token.map_or(1, |token| token.get().len())..];
    }
    found
}

/// `orders[3].note`
fn label(levels: &[Level]) -> String {
    let part = |level: &Level| {
        level.key.map_or_else(|| format!("[{}]", level.position), |key| format!(".{}", shorten(&plain_text(key), 40)))
    };
    let named: String = levels[levels.len().saturating_sub(LEVELS_NAMED)..].iter().map(part).collect();
    if levels.len() > LEVELS_NAMED { format!("…{named}") } else { named.trim_start_matches('.').to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cases::search::searcher;

    #[test]
    fn keys_and_values_are_found_with_their_paths() {
        let json = r#"{"a": [{"x": 1, "Note": "caf\u00e9, [ok]"}, "no"], "notes": {"n": 12}}"#;
        let find = |text: &str| {
            let found = matches(serde_json::from_str(json).unwrap(), &searcher(text).unwrap(), 0).matches;
            found.into_iter().map(|cell| (cell.value.label, cell.path)).collect::<Vec<_>>()
        };
        assert_eq!(find("CAFÉ"), [("a[0].Note".to_owned(), vec![0, 0, 1])]);
        assert_eq!(find("note"), [("a[0].Note".to_owned(), vec![0, 0, 1]), ("notes".to_owned(), vec![1])]);
        assert_eq!(find("12"), [("notes.n".to_owned(), vec![1, 0])]);
    }
}
