//! `{{ input.region }}` in a step's settings, and the expressions of `if` and `for_each`.
//! Values are put in once and never read as templates themselves.

mod check;
mod scope;
mod value;

use std::cell::Cell;
use std::sync::LazyLock;

pub use check::Names;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Value, ValueKind};
use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use model::plan::JsonTemplate;
use model::snapshot::{Json, object_text};
use model::text::shorten;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
pub(crate) use scope::{Facts, Scope};
use serde_json::value::RawValue;

use crate::failure::Failure;

const NOT_IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

thread_local! {
    /// Rendering never waits, so this belongs to the render that is under way on the thread.
    static IN_URL: Cell<bool> = const { Cell::new(false) };
}

/// Something missing may be tested for and given a default, and any other use of it is an error.
static STRICT: LazyLock<Environment> = LazyLock::new(|| environment(UndefinedBehavior::SemiStrict));
static LENIENT: LazyLock<Environment> = LazyLock::new(|| environment(UndefinedBehavior::Chainable));

fn environment(undefined: UndefinedBehavior) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(undefined);
    environment.set_fuel(Some(10_000_000));
    environment.set_syntax(
        SyntaxConfig::builder().keep_trailing_newline(true).build().expect("the default delimiters are valid"),
    );
    environment.add_filter("tojson", |value: Value| value::to_json(&value));
    environment.set_formatter(|out, _, value| {
        let text = match value.kind() {
            ValueKind::Undefined | ValueKind::None => String::new(),
            ValueKind::String => value.to_string(),
            _ => value::to_json(value)?,
        };
        match text.as_str() {
            text if !IN_URL.get() || value.is_safe() => Ok(out.write_str(text)?),
            "." | ".." => Err(minijinja::Error::new(
                ErrorKind::InvalidOperation,
                "a value of dots would change the address's path",
            )),
            text => Ok(write!(out, "{}", utf8_percent_encode(text, NOT_IN_URL))?),
        }
    });
    environment
}

/// Where each value is a path with a default, the path may be missing at any depth.
fn environment_for(template: &str) -> &'static Environment<'static> {
    static PATH_WITH_DEFAULT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^\s*\w+(\.\w+|\[[^\]]*\])*\s*\|\s*default\((\d+|'[^']*'|"[^"]*"|\[\]|true|false|none)\)\s*\}\}"#)
            .expect("it is valid")
    });
    let all_have_defaults = template.split("{{").skip(1).all(|rest| PATH_WITH_DEFAULT.is_match(rest));
    if all_have_defaults && !template.contains("{%") { &LENIENT } else { &STRICT }
}

fn describe(error: minijinja::Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::UndefinedError, _) => {
            "it names something that this run lacks; add | default(...) if that may be missing".into()
        }
        (kind, detail) => detail.map_or_else(|| kind.to_string(), str::to_owned),
    }
}

/// The expression of a template that is one `{{ ... }}` and nothing else.
pub fn sole_expression(template: &str) -> Option<&str> {
    let inner = template.trim().strip_prefix("{{")?.strip_suffix("}}")?;
    (!inner.contains("{{") && !inner.contains("{%")).then_some(inner)
}

impl Scope {
    fn evaluate<T>(
        &self,
        source: &str,
        evaluate: impl FnOnce(Value) -> Result<T, minijinja::Error>,
    ) -> Result<T, Failure> {
        let result = value::keeping_digits(|| evaluate(self.value()));
        self.take_missing_secret().map_or(Ok(()), |why| Err(Failure::new(model::Outcome::Connector, why)))?;
        result.map_err(|error| {
            Failure::input(format!("“{}” has no usable value: {}.", shorten(source.trim(), 200), describe(error)))
        })
    }

    fn render(&self, environment: &Environment, template: &str, in_url: bool) -> Result<String, Failure> {
        IN_URL.set(in_url);
        if template.contains('{') {
            self.evaluate(template, |scope| environment.render_str(template, scope))
        } else {
            Ok(template.to_owned())
        }
    }

    pub fn text(&self, template: &str) -> Result<String, Failure> {
        self.render(environment_for(template), template, false)
    }

    /// Each value is percent-encoded, unless it is marked `| safe` or is a secret with which the address begins.
    pub fn url(&self, template: &str) -> Result<String, Failure> {
        let first = template.find("}}").map(|end| &template[..end + 2]);
        let base = first
            .filter(|first| sole_expression(first).is_some_and(|inner| inner.trim().starts_with("secrets.")))
            .unwrap_or_default();
        Ok(self.text(base)? + &self.render(environment_for(template), &template[base.len()..], true)?)
    }

    /// Something missing is false and equals nothing. Whether it is more or less than a value has no answer.
    pub fn is_true(&self, expression: &str) -> Result<bool, Failure> {
        let environment = if expression.contains(['<', '>']) { &STRICT } else { &LENIENT };
        self.evaluate(expression, |scope| Ok(environment.compile_expression(expression)?.eval(scope)?.is_true()))
    }

    pub fn json(&self, template: &JsonTemplate) -> Result<Json, Failure> {
        let json = RawValue::from_string(self.json_text(template)?);
        Ok(json.map_err(|error| Failure::input(format!("A value cannot be written as JSON: {error}.")))?.into())
    }

    fn json_text(&self, template: &JsonTemplate) -> Result<String, Failure> {
        Ok(match template {
            JsonTemplate::String(text) => match sole_expression(text) {
                Some(expression) => self.evaluate(text, |scope| {
                    value::to_json(&environment_for(text).compile_expression(expression)?.eval(scope)?)
                })?,
                None => serde_json::Value::from(self.text(text)?).to_string(),
            },
            JsonTemplate::Array(items) => {
                format!("[{}]", items.iter().map(|item| self.json_text(item)).collect::<Result<Vec<_>, _>>()?.join(","))
            }
            JsonTemplate::Object(fields) => {
                let values = fields.values().map(|value| self.json_text(value)).collect::<Result<Vec<_>, _>>()?;
                object_text(fields.keys().map(String::as_str).zip(values.iter().map(String::as_str)))
            }
            constant => constant.to_string(),
        })
    }
}

#[cfg(test)]
mod tests;
