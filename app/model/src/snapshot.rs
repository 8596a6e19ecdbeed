//! The data that goes into and between steps. It stays JSON text throughout, so numbers keep their digits.

use std::fmt;
use std::sync::Arc;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub const MAX_INPUT_BYTES: usize = 8 << 20;
pub const MAX_OUTPUT_BYTES: usize = 64 << 20;

pub type Json = Arc<RawValue>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepOutput {
    pub step: String,
    pub attempt: i64,
    pub json: Json,
}

/// `{"input": ..., "steps": {NAME: output}}`: a step's `$RUNBOARD_INPUT`, and the snapshot that the API returns.
pub fn document(input: Option<&Json>, outputs: &[(String, Json)]) -> String {
    let steps = object_text(outputs.iter().map(|(name, json)| (name.as_str(), json.get())));
    object_text([("input", input.map_or("null", |input| input.get())), ("steps", &steps)])
}

/// An object of values that are JSON text already.
pub fn object_text<'a>(fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let mut text = String::from("{");
    for (name, json) in fields {
        text.extend([if text.len() == 1 { "" } else { "," }, &serde_json::Value::from(name).to_string(), ":", json]);
    }
    text + "}"
}

/// Text that is JSON as that JSON, and any other as a string.
pub fn json_or_text(text: &str) -> Json {
    let json = serde_json::from_str::<Box<RawValue>>(text.trim_start_matches('\u{feff}'));
    json.or_else(|_| serde_json::value::to_raw_value(text)).expect("any text is a JSON string").into()
}

/// The same JSON on several lines, to be edited. Its values are untouched.
pub fn indented(json: &RawValue) -> String {
    fn write(json: &RawValue, depth: usize, text: &mut String) {
        let (members, whole) = (members(json), json.get());
        if members.is_empty() || whole.len() < 60 || depth == 4 {
            return text.push_str(whole);
        }
        text.push_str(&whole[..1]);
        for (index, (key, value)) in members.into_iter().enumerate() {
            text.extend([if index == 0 { "\n" } else { ",\n" }, &"  ".repeat(depth + 1)]);
            text.extend(key.into_iter().flat_map(|key| [key.get(), ": "]));
            write(value, depth + 1, text);
        }
        text.extend(["\n", &"  ".repeat(depth), &whole[whole.len() - 1..]]);
    }
    let mut text = String::new();
    write(json, 0, &mut text);
    text
}

/// JSON as a person typed it. Nothing but spaces is no value.
pub fn typed_json(text: &str) -> crate::Result<Option<Json>> {
    let text = Some(text.trim_start_matches('\u{feff}').trim()).filter(|text| !text.is_empty());
    text.map(serde_json::from_str)
        .transpose()
        .map_err(|error| crate::Error::Invalid(format!("The input is not JSON: {error}.")))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ValueKind {
    Object,
    Array,
    Text,
    Number,
    /// `true`, `false` or `null`.
    Constant,
}

impl ValueKind {
    pub fn of(json: &RawValue) -> Self {
        match json.get().as_bytes().first() {
            Some(b'{') => Self::Object,
            Some(b'[') => Self::Array,
            Some(b'"') => Self::Text,
            Some(b't' | b'f' | b'n') => Self::Constant,
            _ => Self::Number,
        }
    }

    pub fn has_members(self) -> bool {
        matches!(self, Self::Object | Self::Array)
    }
}

/// The members of an object, with their keys, or of an array, in order. Only this level is parsed.
pub fn members(json: &RawValue) -> Vec<(Option<&RawValue>, &RawValue)> {
    struct Fields;

    impl<'de> Visitor<'de> for Fields {
        type Value = Vec<(Option<&'de RawValue>, &'de RawValue)>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut fields = Vec::new();
            while let Some((key, value)) = map.next_entry()? {
                fields.push((Some(key), value));
            }
            Ok(fields)
        }
    }

    let parsed = match ValueKind::of(json) {
        ValueKind::Object => serde_json::Deserializer::from_str(json.get()).deserialize_map(Fields),
        ValueKind::Array => serde_json::from_str::<Vec<&RawValue>>(json.get())
            .map(|items| items.into_iter().map(|item| (None, item)).collect()),
        _ => Ok(Vec::new()),
    };
    parsed.expect("a RawValue holds valid JSON")
}

/// A string's content, or any other value as written. A string that is not valid Unicode keeps its escapes.
pub fn plain_text(json: &RawValue) -> String {
    match ValueKind::of(json) {
        ValueKind::Text => {
            serde_json::from_str(json.get()).unwrap_or_else(|_| json.get()[1..json.get().len() - 1].to_owned())
        }
        _ => json.get().to_owned(),
    }
}

/// A value in the snapshot viewer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ValueAddress {
    pub run: crate::RunId,
    /// `None` for the run's input.
    pub step: Option<String>,
    /// The position taken at each level.
    pub path: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ValueRow {
    /// The key, or the index in an array.
    pub label: String,
    pub kind: ValueKind,
    /// The start of its text.
    pub preview: String,
    /// The preview is not the whole text.
    pub cut: bool,
    pub members: usize,
    pub bytes: usize,
}

/// One level of a value, a page at a time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ValuePage {
    pub value: ValueRow,
    pub members: Vec<ValueRow>,
}

/// A value, with its path from the one that was asked about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cell {
    pub path: Vec<usize>,
    pub value: ValueRow,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableRow {
    pub label: String,
    pub cells: Vec<Option<Cell>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Table {
    pub columns: Vec<String>,
    pub has_more_columns: bool,
    pub rows: Vec<TableRow>,
    pub total_rows: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Found {
    pub matches: Vec<Cell>,
    pub total: usize,
}
