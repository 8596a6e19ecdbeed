//! `{{ input.region }}` in a step's `env`. Values are put in once and never read as templates themselves.

use std::fmt;
use std::sync::{Arc, LazyLock};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Enumerator, Object, ObjectRepr, Value};
use minijinja::{Environment, UndefinedBehavior};
use model::snapshot::{Json, StepOutput, ValueKind, members, plain_text};
use serde_json::value::RawValue;

const NAMES: [&str; 2] = ["input", "steps"];

fn environment(undefined: UndefinedBehavior) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(undefined);
    environment.set_fuel(Some(1_000_000));
    environment.set_syntax(
        SyntaxConfig::builder().keep_trailing_newline(true).build().expect("the default delimiters are valid"),
    );
    // As JSON spells them, not as Python does.
    environment.set_formatter(|out, state, value| match value.kind() {
        minijinja::value::ValueKind::None => Ok(()),
        minijinja::value::ValueKind::Bool => Ok(write!(out, "{}", value.is_true())?),
        _ => minijinja::escape_formatter(out, state, value),
    });
    environment
}

static STRICT: LazyLock<Environment> = LazyLock::new(|| environment(UndefinedBehavior::SemiStrict));
static LENIENT: LazyLock<Environment> = LazyLock::new(|| environment(UndefinedBehavior::Chainable));

fn describe(error: minijinja::Error) -> String {
    error.detail().map_or_else(|| error.kind().to_string(), str::to_owned)
}

/// Says what is wrong with a template, before any run needs it.
pub fn check(template: &str) -> Result<(), String> {
    let used = STRICT.template_from_str(template).map_err(describe)?.undeclared_variables(false);
    let known = |name: &String| NAMES.contains(&name.as_str()) || STRICT.globals().any(|(global, _)| global == name);
    match used.into_iter().filter(|name| !known(name)).min() {
        Some(name) => Err(format!("\"{name}\" is unknown; a template can use {}", NAMES.join(" and "))),
        None => Ok(()),
    }
}

pub(crate) struct Scope(Value);

pub(crate) struct Rendered {
    pub text: String,
    /// The template named something that does not exist.
    pub incomplete: bool,
}

impl Scope {
    pub fn new(input: Option<&Json>, outputs: &[StepOutput]) -> Self {
        let steps =
            Value::from_pairs(outputs.iter().map(|output| (output.step.as_str(), value_of(output.json.clone()))));
        let input = input.map_or_else(|| Value::from_pairs::<_, &str, Value>([]), |input| value_of(input.clone()));
        Self(Value::from_pairs([("input", input), ("steps", steps)]))
    }

    pub fn render(&self, template: &str) -> Result<Rendered, String> {
        let render = |environment: &Environment, incomplete| {
            environment.render_str(template, &self.0).map(|text| Rendered { text, incomplete })
        };
        render(&STRICT, false).or_else(|_| render(&LENIENT, true)).map_err(describe)
    }
}

fn value_of(json: Json) -> Value {
    let text = json.get();
    match ValueKind::of(&json) {
        ValueKind::Object | ValueKind::Array => Value::from_object(Container(json)),
        ValueKind::Text => plain_text(&json).into(),
        ValueKind::Constant => text.parse::<bool>().ok().into(),
        // A number that would print with other digits stays text.
        ValueKind::Number => {
            let number = text.parse::<i64>().map(Value::from).or_else(|_| text.parse::<f64>().map(Value::from));
            number.ok().filter(|number| number.to_string() == text).unwrap_or_else(|| text.into())
        }
    }
}

/// An object or array, parsed only as far as a template looks into it.
#[derive(Debug)]
struct Container(Json);

impl Container {
    fn member(json: &RawValue) -> Value {
        value_of(json.to_owned().into())
    }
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
        members(&self.0).into_iter().enumerate().rfind(is_wanted).map(|(_, (_, value))| Self::member(value))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(
            members(&self.0).into_iter().map(|(key, value)| Self::member(key.unwrap_or(value))).collect(),
        )
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.get())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(input: &str, template: &str) -> Rendered {
        let input: Json = RawValue::from_string(input.into()).unwrap().into();
        let output = StepOutput { step: "read".into(), attempt: 1, json: input.clone() };
        Scope::new(Some(&input), &[output]).render(template).unwrap()
    }

    #[test]
    fn values_arrive_as_they_were_sent() {
        for value in [
            "9007199254740993",
            "18446744073709551617",
            "0.12345678901234567891",
            "129.90",
            "1.5",
            "true",
            "[1, {\"a\": 2}]",
        ] {
            assert_eq!(render(&format!(r#"{{"v": {value}}}"#), "{{ input.v }}").text, value);
        }
        for text in ["a; touch hit", "$(touch hit)", "O'Brien <&>", "{{ secrets.DB }}"] {
            assert_eq!(render(&format!(r#"{{"v": ["{text}"]}}"#), "{{ steps.read.v[0] }}\n").text, format!("{text}\n"));
        }
    }

    #[test]
    fn something_missing_is_empty_and_noticed() {
        let rendered = render("{}", "<{{ input.a.b }}>");
        assert_eq!((rendered.text.as_str(), rendered.incomplete), ("<>", true));
        let rendered = render("{}", "{{ input.a | default('eu') }}");
        assert_eq!((rendered.text.as_str(), rendered.incomplete), ("eu", false));
    }

    #[test]
    fn a_faulty_template_is_caught_early() {
        assert!(check("{{ inptu.region }}").unwrap_err().contains("\"inptu\" is unknown"));
        assert!(check("{{ input.region ").is_err());
        assert_eq!(check("{{ input.region | upper }} $HOME"), Ok(()));
    }
}
