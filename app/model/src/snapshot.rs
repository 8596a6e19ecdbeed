//! The data that goes into and between steps. It stays JSON text throughout, so numbers keep their digits.

use std::fmt;
use std::sync::Arc;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub const MAX_INPUT_BYTES: usize = 8 << 20;
pub const MAX_OUTPUT_BYTES: usize = 64 << 20;

pub type Json = Arc<RawValue>;

#[derive(Clone, Debug)]
pub struct StepOutput {
    pub step: String,
    pub attempt: i64,
    pub json: Json,
}

/// `{"input": ..., "steps": {NAME: output}}`: a step's `$RUNBOARD_INPUT`, and the snapshot that the API returns.
pub fn document(input: Option<&Json>, outputs: &[StepOutput]) -> String {
    let mut text = format!("{{\"input\":{},\"steps\":{{", input.map_or("null", |input| input.get()));
    for (index, output) in outputs.iter().enumerate() {
        let name = serde_json::Value::from(output.step.as_str());
        text.extend([if index == 0 { "" } else { "," }, &name.to_string(), ":", output.json.get()]);
    }
    text + "}}"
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
