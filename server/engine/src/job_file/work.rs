//! The keys of each kind of step.

use std::collections::BTreeMap;

use model::definition::Method;
use model::plan::{Call, Http, JsonTemplate, Shell, Sql, Work};
use runner::template::Names;
use toml::de::DeValue;

use super::fields::Fields;
use super::values;

type Reader = fn(&mut Fields, &Names) -> Work;

/// The key that marks each kind. A step that has none is told that it lacks the first.
const KINDS: &[(&str, Reader)] = &[
    ("run", |fields, names| Work::Shell(shell(fields, names))),
    ("http", |fields, names| {
        fields.table_or("http", "url", |fields| http(fields, names)).map_or(Work::Shell(Shell::default()), Work::Http)
    }),
    ("sql", |fields, names| Work::Sql(sql(fields, names))),
    ("call", |fields, names| Work::Call(call(fields, names))),
];

pub(super) fn keys() -> Vec<&'static str> {
    KINDS.iter().map(|(key, _)| *key).collect()
}

pub(super) fn read(fields: &mut Fields, names: &Names) -> Work {
    fields.refuse(&["parallel"], "is for a step with steps within it, each under [[step.step]]");
    fields.one_of(&keys());
    let (_, read) = KINDS[1..].iter().find(|(key, _)| fields.has(key)).unwrap_or_else(|| {
        fields.need(
            "run",
            &format!("a command, such as run = \"echo hello\", or else one of {}", keys()[1..].join(", ")),
        );
        &KINDS[0]
    });
    read(fields, names)
}

fn template(value: DeValue, names: &Names) -> Result<String, String> {
    values::as_text(value).and_then(|text| names.check_template(&text).map(|()| text))
}

fn json(fields: &mut Fields, key: &'static str, names: &Names) -> Option<JsonTemplate> {
    fields.value(key, |value| values::json(value).and_then(|json| names.check_json(&json).map(|()| json)))
}

/// Code that is never a template. `instead` says how values reach it.
fn code(text: &str, instead: &str) -> Result<String, String> {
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

fn shell(fields: &mut Fields, names: &Names) -> Shell {
    let variable = |name: &str, value| Ok((values::identifier(name)?, template(value, names)?));
    Shell {
        run: fields
            .parsed("run", |script| code(script, "Set env = { NAME = \"{{ ... }}\" } and use \"$NAME\""))
            .unwrap_or_default(),
        lines: fields.flag("lines").unwrap_or(false),
        env: fields.table("env", |env| env.each(variable)).unwrap_or_default().into_iter().collect(),
    }
}

fn http(fields: &mut Fields, names: &Names) -> Http {
    fields.need("url", "an address");
    fields.one_of(&["json", "body"]);
    let url = fields.value("url", |value| match template(value, names)?.trim() {
        url if ["http://", "https://", "{"].iter().any(|start| url.to_lowercase().starts_with(start)) => {
            Ok(url.to_owned())
        }
        _ => Err("expected an address that starts with https:// or http://".into()),
    });
    let header = |name: &str, value| {
        let is_token = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        Ok((is_token.then(|| name.to_lowercase()).ok_or("it is not a header's name")?, template(value, names)?))
    };
    let (json, body) = (json(fields, "json", names), fields.value("body", |value| template(value, names)));
    Http {
        method: fields.word("method").unwrap_or(if json.is_some() || body.is_some() {
            Method::Post
        } else {
            Method::Get
        }),
        url: url.unwrap_or_default(),
        headers: fields.table("headers", |headers| headers.each(header)).unwrap_or_default().into_iter().collect(),
        expect: fields
            .value("expect", |value| values::list(value, |status| Ok(values::number(status, 100..=599)? as u16)))
            .unwrap_or_default(),
        json,
        body,
    }
}

fn sql(fields: &mut Fields, names: &Names) -> Sql {
    fields.need("database", "a database, such as \"sqlite:orders.db\" or \"{{ secrets.SHOP_URL }}\"");
    let database = fields.value("database", |value| match template(value, names)?.trim() {
        url if ["postgres://", "postgresql://", "sqlite:", "{"].iter().any(|start| url.starts_with(start)) => {
            Ok(url.to_owned())
        }
        _ => Err("expected a URL that starts with postgres:// or sqlite:".into()),
    });
    let had_params = fields.has("params");
    let params = fields.value("params", |value| {
        let params = values::json(value)?;
        names.check_json(&params)?;
        match params {
            JsonTemplate::Object(named) => {
                named.into_iter().map(|(name, value)| Ok((values::identifier(&name)?, value))).collect()
            }
            JsonTemplate::Array(listed) => {
                Ok((1..).map(|number: usize| number.to_string()).zip(listed).collect::<BTreeMap<_, _>>())
            }
            _ => Err("expected a table of values for :name, or a list of them for $1".into()),
        }
    });
    let params_have_fault = had_params && params.is_none();
    let params = params.unwrap_or_default();
    let transaction = fields.flag("transaction").unwrap_or(true);
    let text = fields.parsed("sql", |text| {
        let text = code(text, "Set params = { name = \"{{ ... }}\" } and use :name")?;
        if params_have_fault { Ok(text) } else { runner::check_sql(&text, &params, transaction).map(|()| text) }
    });
    Sql { database: database.unwrap_or_default(), text: text.unwrap_or_default(), params, transaction }
}

fn call(fields: &mut Fields, names: &Names) -> Call {
    let input = json(fields, "input", &Names { secrets: None, ..names.clone() });
    Call { job: fields.name("call").unwrap_or_default(), input }
}
