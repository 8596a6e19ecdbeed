//! People's own SQL. It is parsed and checked, written out again, and run on a connection of its own, where the
//! database itself shows it only three read-only views.

mod functions;
mod guard;
mod math;
mod portable;
mod postgres;
mod sqlite;
mod statement;
mod times;
mod views;

use std::time::Duration;

use model::query::{Answer, MAX_ANSWER_BYTES, MAX_ROW_BYTES, MAX_ROWS, MAX_SECONDS, MOST_AT_ONCE};
use model::time::Zone;
use model::{Error, Result, Timestamp};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use self::statement::Statement;
use crate::Db;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Sqlite,
    Postgres,
}

/// What a query means depends on these.
pub struct Context<'a> {
    pub now: Timestamp,
    pub utc: &'a dyn Zone,
    pub organization: &'a str,
}

/// Checks a query for both databases, and runs it on neither.
pub fn check(text: &str, context: &Context<'_>) -> [Result<()>; 2] {
    [Dialect::Sqlite, Dialect::Postgres].map(|dialect| Statement::new(text, dialect, context).map(drop))
}

/// Dropping the future stops the query in the database.
pub async fn run(db: &Db, text: &str, context: &Context<'_>) -> Result<Answer> {
    let (dialect, queries) = match db {
        Db::Sqlite { queries, .. } => (Dialect::Sqlite, queries),
        Db::Postgres { queries, .. } => (Dialect::Postgres, queries),
    };
    let (statement, organization) = (Statement::new(text, dialect, context)?, context.organization.to_owned());
    let room = queries.clone().try_acquire_owned().map_err(|_| {
        Error::Conflict(format!("{MOST_AT_ONCE} queries are running already. Try again when one has ended."))
    })?;
    let stop = CancellationToken::new();
    let _stop_when_dropped = stop.clone().drop_guard();
    let (reply, answer) = tokio::sync::oneshot::channel();
    let deliver = move |answer| {
        drop(room);
        _ = reply.send(answer);
    };
    match db.clone() {
        Db::Sqlite { file, pins, .. } => {
            let pin = pins.read_owned().await;
            std::thread::spawn(move || {
                let answer = sqlite::run(&file, &statement, &organization, stop);
                drop(pin);
                deliver(answer)
            });
        }
        Db::Postgres { readers, sessions, .. } => {
            let sessions = sessions.get_or_init(|| postgres::sessions(&readers, organization)).clone();
            _ = tokio::spawn(async move { deliver(postgres::run(&readers, &sessions, &statement, stop).await) })
        }
    }
    tokio::time::timeout(Duration::from_secs(MAX_SECONDS), answer)
        .await
        .map_err(|_| too_slow())?
        .map_err(crate::db::failed)?
}

fn too_slow() -> Error {
    Error::Invalid(format!(
        "The query was stopped after {MAX_SECONDS} seconds. Narrow it, for example by partition_date."
    ))
}

fn too_wide() -> Error {
    Error::Invalid(format!("A row or a value is over the limit of {} MiB.", MAX_ROW_BYTES >> 20))
}

/// Gathers an answer, up to its limits.
struct Rows {
    answer: Answer,
    bytes: usize,
}

impl Rows {
    fn new(columns: Vec<String>) -> Self {
        Self { answer: Answer { columns, ..Answer::default() }, bytes: 0 }
    }

    /// False once there is no room for it.
    fn push(&mut self, row: Vec<Value>) -> bool {
        self.bytes += row.iter().map(|value| value.as_str().map_or(0, str::len) + size_of::<Value>()).sum::<usize>();
        self.answer.truncated = self.answer.rows.len() == MAX_ROWS || self.bytes > MAX_ANSWER_BYTES;
        self.answer.rows.extend((!self.answer.truncated).then_some(row));
        !self.answer.truncated
    }
}

/// A whole number has no fraction, whichever type the database gave it.
fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 9e15 { (value as i64).into() } else { value.into() }
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
