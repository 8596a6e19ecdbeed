//! What a step writes to `$RUNBOARD_OUTPUT`: JSON, or JSON Lines.

use std::io::ErrorKind;
use std::path::PathBuf;

use model::Outcome;
use model::snapshot::{Json, MAX_OUTPUT_BYTES, ValueKind};
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::failure::Failure;

#[derive(Debug)]
pub(crate) struct Output {
    pub json: Json,
    pub items: Option<i64>,
}

/// Reads the file and removes it. `None` if the step wrote none.
pub(crate) async fn take(file: PathBuf, is_lines: bool) -> Result<Option<Output>, Failure> {
    let unreadable = |error| Failure::new(Outcome::Output, format!("The step's output could not be read: {error}"));
    let size = match file.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(unreadable(error)),
        Ok(metadata) if !metadata.is_file() => return Err(unreadable(std::io::Error::other("it is not a plain file"))),
        Ok(metadata) if metadata.len() > MAX_OUTPUT_BYTES as u64 => return Err(Failure::too_large()),
        Ok(metadata) => metadata.len() as usize,
    };
    let read = move || {
        let text = std::fs::read_to_string(&file).map_err(unreadable)?;
        _ = std::fs::remove_file(file);
        parse(&text, is_lines).map(Some)
    };
    crate::sized_work(size, read).await
}

/// A single value is itself, unless it is known to be JSON Lines with one line.
pub(crate) fn parse(text: &str, is_lines: bool) -> Result<Output, Failure> {
    let malformed =
        |error| Failure::new(Outcome::Output, format!("The step's output is neither JSON nor JSON Lines: {error}"));
    let values = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter::<&RawValue>();
    let (mut joined, mut count) = (String::from("["), 0);
    for value in values {
        joined.extend([if count == 0 { "" } else { "," }, value.map_err(malformed)?.get()]);
        count += 1;
    }
    let json = RawValue::from_string(if count == 1 && !is_lines { joined.split_off(1) } else { joined + "]" })
        .map_err(malformed)?;
    let items = match ValueKind::of(&json) {
        ValueKind::Array => Some(serde_json::from_str::<Vec<IgnoredAny>>(json.get()).map_err(malformed)?.len() as i64),
        ValueKind::Object if json.get()[1..].trim_start() == "}" => Some(0),
        _ => None,
    };
    Ok(Output { json: json.into(), items })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_and_json_lines_give_their_items() {
        for (text, json, items) in [
            ("[1, 2, 3]\n", "[1, 2, 3]", Some(3)),
            ("\u{feff}{\"a\":1}\r\n\r\n{\"a\":2}\r\n", r#"[{"a":1},{"a":2}]"#, Some(2)),
            (r#"{"id": 18446744073709551617}"#, r#"{"id": 18446744073709551617}"#, None),
            (r#""\u0000\ud800""#, r#""\u0000\ud800""#, None),
            ("\n", "[]", Some(0)),
            ("{ }", "{ }", Some(0)),
        ] {
            let output = parse(text, false).unwrap();
            assert_eq!((output.json.get(), output.items), (json, items), "{text}");
        }
    }

    #[test]
    fn one_of_several_lines_is_still_a_list() {
        assert_eq!(parse("{}\n", true).unwrap().json.get(), "[{}]");
    }

    #[test]
    fn deep_nesting_is_read_without_recursion() {
        assert_eq!(parse(&("[".repeat(100_000) + &"]".repeat(100_000)), false).unwrap().items, Some(1));
    }

    #[test]
    fn other_text_is_refused_with_its_place() {
        assert!(parse("{\"a\":1}\nid,name", false).unwrap_err().message.contains("line 2 column 1"));
    }
}
