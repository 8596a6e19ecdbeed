//! JSON as templates see it. A number is a number to compare and add, and is written out with the digits it came with.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use minijinja::value::{Enumerator, Object, ObjectRepr, Value, ValueKind as Kind};
use minijinja::{Error, ErrorKind};
use model::snapshot::{Json, ValueKind, members, object_text, plain_text};
use serde_json::value::RawValue;

thread_local! {
    /// How each float that the present render has read was written, by its bits.
    static DIGITS: RefCell<HashMap<u64, String>> = RefCell::default();
}

pub(super) fn keeping_digits<T>(render: impl FnOnce() -> T) -> T {
    let rendered = render();
    DIGITS.take();
    rendered
}

pub(super) fn of(json: Json) -> Value {
    let text = json.get();
    match ValueKind::of(&json) {
        ValueKind::Object | ValueKind::Array => Value::from_object(Container(json)),
        ValueKind::Text => plain_text(&json).into(),
        ValueKind::Constant => text.parse::<bool>().ok().into(),
        ValueKind::Number => {
            text.parse::<i64>().map(Value::from).or_else(|_| text.parse::<i128>().map(Value::from)).unwrap_or_else(
                |_| {
                    let float: f64 = text.parse().expect("a JSON number is a float");
                    DIGITS.with_borrow_mut(|digits| digits.insert(float.to_bits(), text.to_owned()));
                    float.into()
                },
            )
        }
    }
}

pub(super) fn to_json(value: &Value) -> Result<String, Error> {
    if let Some(Container(json)) = value.downcast_object_ref() {
        return Ok(json.get().to_owned());
    }
    Ok(match value.kind() {
        Kind::Undefined => return Err(ErrorKind::UndefinedError.into()),
        Kind::None => "null".into(),
        Kind::Bool => value.is_true().to_string(),
        Kind::Number => {
            let float = f64::try_from(value.clone()).ok().filter(|_| !value.is_integer());
            float
                .and_then(|float| DIGITS.with_borrow(|digits| digits.get(&float.to_bits()).cloned()))
                .unwrap_or_else(|| value.to_string())
        }
        Kind::Seq | Kind::Iterable => {
            format!("[{}]", value.try_iter()?.map(|item| to_json(&item)).collect::<Result<Vec<_>, _>>()?.join(","))
        }
        Kind::Map => {
            let fields = value
                .try_iter()?
                .map(|key| Ok((key.to_string(), to_json(&value.get_item(&key)?)?)))
                .collect::<Result<Vec<_>, Error>>()?;
            object_text(fields.iter().map(|(key, json)| (key.as_str(), json.as_str())))
        }
        _ => serde_json::Value::from(value.to_string()).to_string(),
    })
}

/// An object or array, parsed only as far as a template looks into it.
#[derive(Debug)]
struct Container(Json);

fn member(json: &RawValue) -> Value {
    of(json.to_owned().into())
}

impl Object for Container {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if ValueKind::of(&self.0) == ValueKind::Array { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, wanted: &Value) -> Option<Value> {
        let is_wanted = |(index, (key, _)): &(usize, (Option<&RawValue>, &RawValue))| match key {
            Some(key) => wanted.as_str() == Some(&plain_text(key)),
            None => wanted.as_usize() == Some(*index),
        };
        members(&self.0).into_iter().enumerate().rfind(is_wanted).map(|(_, (_, value))| member(value))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(members(&self.0).into_iter().map(|(key, value)| member(key.unwrap_or(value))).collect())
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.get())
    }
}
