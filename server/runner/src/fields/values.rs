//! Single TOML values, as people write them.

use std::ops::RangeInclusive;

use model::plan::JsonTemplate;
use toml::de::DeValue;

use crate::template::Names;

pub fn expected(what: &str, found: &DeValue) -> String {
    format!("expected {what}, found {}", found.type_str())
}

pub fn text<'a>(value: &'a DeValue) -> Result<&'a str, String> {
    value.as_str().ok_or_else(|| expected("text in quotes", value))
}

/// Any single value, as it would be written in a variable or a header.
pub fn as_text(value: DeValue) -> Result<String, String> {
    match json(value)? {
        JsonTemplate::String(text) => Ok(text),
        JsonTemplate::Array(_) | JsonTemplate::Object(_) => Err("expected text in quotes".into()),
        other => Ok(other.to_string()),
    }
}

/// A short, single line of text.
pub fn name(value: DeValue) -> Result<String, String> {
    let text = text(&value)?;
    model::report::check_name("it", text).map(|()| text.trim().to_owned()).map_err(|fault| fault.to_string())
}

pub fn word<T: std::str::FromStr<Err = model::Error>>(value: DeValue) -> Result<T, String> {
    text(&value)?.trim().replace(['-', ' '], "_").parse().map_err(|error: model::Error| error.to_string())
}

/// The name of a variable, a secret or a parameter.
pub fn identifier(name: &str) -> Result<String, String> {
    let is_valid =
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let why = || format!("\"{name}\" is not letters, digits and underscores, or it starts with a digit");
    is_valid.then(|| name.to_owned()).ok_or_else(why)
}

pub fn number(value: DeValue, range: RangeInclusive<i64>) -> Result<i64, String> {
    let number = as_text(value).ok().and_then(|text| text.trim().parse().ok());
    number.filter(|number| range.contains(number)).ok_or(format!(
        "expected a whole number from {} to {}",
        range.start(),
        range.end()
    ))
}

pub fn flag(value: DeValue) -> Result<bool, String> {
    match as_text(value).unwrap_or_default().trim().to_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" => Ok(false),
        _ => Err("expected true or false".into()),
    }
}

/// A list, or one value that stands for a list of one.
pub fn list<'a, T>(value: DeValue<'a>, read: impl Fn(DeValue<'a>) -> Result<T, String>) -> Result<Vec<T>, String> {
    match value {
        DeValue::Array(items) => items.into_iter().map(|item| read(item.into_inner())).collect(),
        single => Ok(vec![read(single)?]),
    }
}

pub fn json(value: DeValue) -> Result<JsonTemplate, String> {
    Ok(match value {
        DeValue::String(text) => text.into_owned().into(),
        DeValue::Integer(integer) => {
            i64::from_str_radix(integer.as_str(), integer.radix()).map_err(|error| error.to_string())?.into()
        }
        DeValue::Float(float) => {
            float.as_str().parse().ok().and_then(serde_json::Number::from_f64).ok_or("expected a finite number")?.into()
        }
        DeValue::Boolean(flag) => flag.into(),
        DeValue::Datetime(time) => time.to_string().into(),
        DeValue::Array(items) => items.into_iter().map(|item| json(item.into_inner())).collect::<Result<_, _>>()?,
        DeValue::Table(table) => {
            let field = |(key, value): (toml::Spanned<toml::de::DeString>, toml::Spanned<DeValue>)| {
                Ok((key.into_inner().into_owned(), json(value.into_inner())?))
            };
            JsonTemplate::Object(table.into_iter().map(field).collect::<Result<_, String>>()?)
        }
    })
}

/// In milliseconds.
pub fn duration(text: &str) -> Result<i64, String> {
    Some(model::typed::parse_duration(text).map_err(|error| error.to_string())?)
        .filter(|length| *length > 0)
        .ok_or("expected at least 1 ms".into())
}

pub(crate) fn template(value: DeValue, names: &Names) -> Result<String, String> {
    as_text(value).and_then(|text| names.check_template(&text).map(|()| text))
}

pub(crate) fn json_template(value: DeValue, names: &Names) -> Result<JsonTemplate, String> {
    json(value).and_then(|json| names.check_json(&json).map(|()| json))
}

/// Code that is never a template. `instead` says how values reach it.
pub(crate) fn code(text: &str, instead: &str) -> Result<String, String> {
    let names_data = |inner: &str| {
        let name = inner.trim_start().split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
        ["input", "steps", "item", "secrets", "window", "shard", "run"].contains(&name)
    };
    match text {
        _ if text.trim().is_empty() => Err("it is empty".into()),
        _ if text.contains('\0') => Err("it holds a NUL character".into()),
        _ if text.split("{{").skip(1).any(names_data) => {
            Err(format!("it is never a template, so that data cannot become code. {instead}"))
        }
        _ => Ok(text.to_owned()),
    }
}
