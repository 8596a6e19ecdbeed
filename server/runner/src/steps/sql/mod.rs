//! A step that runs SQL, in one transaction. Values reach it only as bound parameters.

mod postgres;
mod script;
mod sqlite;

use std::collections::BTreeMap;

use model::Outcome;
use model::log::Level;
use model::plan::JsonTemplate;
use model::snapshot::{Json, MAX_OUTPUT_BYTES, object_text};
use model::step::Step;
use model::text::counted;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sqlx::Column;

use self::script::{Effect, Statement};
use super::{Done, Kind};
use crate::failure::Failure;
use crate::fields::{Fields, values};
use crate::flow::Frame;
use crate::output::Output;
use crate::template::Names;

#[derive(Serialize, Deserialize)]
pub(super) struct Sql {
    /// Never a template.
    #[serde(rename = "sql")]
    text: String,
    database: String,
    params: BTreeMap<String, JsonTemplate>,
    transaction: bool,
}

impl Kind for Sql {
    const KEY: &str = "sql";

    fn schemas() -> Value {
        json!({
            "sql": { "description": "One or more statements. Never a template.", "type": "string" },
            "database": { "description": "postgres://... or sqlite:PATH. A template.", "type": "string" },
            "params": { "description": "Values for :name, or a list of them for $1. Strings are templates.", "type": ["object", "array"] },
            "transaction": { "description": "Whether the statements share one transaction.", "type": "boolean", "default": true },
        })
    }

    fn read(fields: &mut Fields, names: &Names) -> Self {
        fields.need("database", "a database, such as \"sqlite:orders.db\" or \"{{ secrets.SHOP_URL }}\"");
        let database = fields.value("database", |value| match values::template(value, names)?.trim() {
            url if ["postgres://", "postgresql://", "sqlite:", "{"].iter().any(|start| url.starts_with(start)) => {
                Ok(url.to_owned())
            }
            _ => Err("expected a URL that starts with postgres:// or sqlite:".into()),
        });
        let had_params = fields.has("params");
        let params = fields.value("params", |value| match values::json_template(value, names)? {
            Value::Object(named) => {
                named.into_iter().map(|(name, value)| Ok((values::identifier(&name)?, value))).collect()
            }
            Value::Array(listed) => Ok(BTreeMap::from_iter((1..).map(|number: usize| number.to_string()).zip(listed))),
            _ => Err("expected a table of values for :name, or a list of them for $1".into()),
        });
        let params_have_fault = had_params && params.is_none();
        let (params, transaction) = (params.unwrap_or_default(), fields.flag("transaction").unwrap_or(true));
        let text = fields.parsed("sql", |text| {
            let text = values::code(text, "Set params = { name = \"{{ ... }}\" } and use :name")?;
            if params_have_fault { Ok(text) } else { script::check(&text, &params, transaction).map(|()| text) }
        });
        Self { database: database.unwrap_or_default(), text: text.unwrap_or_default(), params, transaction }
    }

    async fn execute(&self, frame: &Frame<'_>, step: &mut Step) -> Done {
        execute(frame, self, step).await
    }
}

struct Task<'a> {
    frame: &'a Frame<'a>,
    sql: &'a Sql,
    step: &'a str,
    params: BTreeMap<&'a str, Json>,
}

/// The rows of the last statement that gave any, and how many rows all of them changed.
#[derive(Default)]
struct Results {
    rows: Option<Rows>,
    changed: Option<i64>,
}

#[derive(Default)]
struct Rows {
    json: String,
    count: i64,
}

async fn execute(frame: &Frame<'_>, sql: &Sql, step: &mut Step) -> Done {
    let scope = frame.scope();
    let database = scope.text(&sql.database)?;
    let params = sql
        .params
        .iter()
        .map(|(name, value)| Ok((name.as_str(), scope.json(value)?)))
        .collect::<Result<_, Failure>>()?;
    let task = Task { frame, sql, step: &step.name, params };
    let Results { rows, changed } = match database.split_once(':') {
        Some(("postgres" | "postgresql", _)) => postgres::execute(&task, &database).await?,
        Some(("sqlite", path)) => sqlite::execute(&task, path.strip_prefix("//").unwrap_or(path)).await?,
        _ => {
            return Err(Failure::new(
                Outcome::Connector,
                "The database is a URL that starts with postgres:// or sqlite:.",
            ));
        }
    };
    step.execution.counts.items = changed.filter(|changed| *changed > 0 || rows.is_none());
    let output = |Rows { json, count }| Output {
        json: RawValue::from_string(format!("[{json}]")).expect("each value was written as JSON").into(),
        items: Some(count),
    };
    Ok(rows.map(output))
}

impl Task<'_> {
    fn statements(&self, dialect: &dyn sqlparser::dialect::Dialect) -> Result<Vec<Statement>, Failure> {
        script::split(&self.sql.text, dialect, &self.sql.params).map_err(|why| Failure::new(Outcome::Error, why))
    }

    fn check_stop(&self) -> Result<(), Failure> {
        self.frame.stop.reason().map_or(Ok(()), Err)
    }

    /// A statement that was interrupted on our word failed for that reason, whatever the database says.
    fn failed(&self, error: sqlx::Error) -> Failure {
        self.frame.stop.reason().unwrap_or_else(|| Failure::new(Outcome::Error, describe(&error)))
    }

    fn note(&self, results: &mut Results, statement: &Statement, rows: Rows, affected: u64) {
        let remark = match statement.effect {
            Effect::Changes => format!("{} changed {}.", statement.verb, counted(affected as i64, "row")),
            Effect::Reads => format!("{} gave {}.", statement.verb, counted(rows.count, "row")),
            Effect::Other => format!("{} is done.", statement.verb),
        };
        self.frame.run.remark(self.step, Level::Info, &remark);
        if statement.effect == Effect::Changes {
            *results.changed.get_or_insert(0) += affected as i64;
        }
        if statement.effect == Effect::Reads || rows.count > 0 {
            results.rows = Some(rows);
        }
    }
}

fn describe(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(error) => error.message().to_owned(),
        sqlx::Error::Io(error) => error.to_string(),
        other => other.to_string(),
    }
}

fn unreachable(error: sqlx::Error) -> Failure {
    Failure::new(Outcome::Connector, format!("Could not connect: {}", describe(&error)))
}

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

impl Rows {
    /// `values` are JSON text.
    fn push(&mut self, columns: &[impl Column], values: &[String]) -> Result<(), Failure> {
        let names = || columns.iter().map(Column::name);
        if self.count == 0
            && let Some((_, name)) =
                names().enumerate().find(|(index, name)| names().take(*index).any(|earlier| earlier == *name))
        {
            return Err(Failure::new(Outcome::Output, format!("Two columns are named “{name}”. Rename one with AS.")));
        }
        self.json.extend([
            if self.count == 0 { "" } else { "," },
            &object_text(names().zip(values.iter().map(String::as_str))),
        ]);
        self.count += 1;
        if self.json.len() > MAX_OUTPUT_BYTES { Err(Failure::too_large()) } else { Ok(()) }
    }
}
