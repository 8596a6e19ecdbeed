//! A query on SQLite: a read-only connection with an authorizer, on a thread that yields to all others.

use std::path::Path;

use chrono::{Datelike, NaiveDate, NaiveDateTime};
use model::query::{Answer, MAX_ROW_BYTES, TABLES, Type};
use model::time::{DAY, HOUR, MINUTE, SECOND};
use model::{Result, Timestamp};
use rusqlite::functions::FunctionFlags;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::{Value as Stored, ValueRef};
use rusqlite::{Connection, Error, ErrorCode, OpenFlags};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::statement::Statement;
use super::times::written;
use super::views::{SOURCES, Views};
use super::{Dialect, Rows, guard};

const STEPS_BETWEEN_CHECKS: i32 = 10_000;
const MOST_COLUMNS: i32 = 200;
const OWN_FUNCTIONS: [&str; 3] = ["time_of", "like_time", "like_date"];

pub(super) fn run(file: &Path, statement: &Statement, organization: &str, stop: CancellationToken) -> Result<Answer> {
    // On Linux this is the priority of this thread alone.
    _ = rustix::process::setpriority_process(None, 19);
    let connection = open(file, organization, stop).map_err(crate::db::failed)?;
    read(&connection, &statement.sql).map_err(|error| match error {
        Error::SqlInputError { msg, sql, offset, .. } => {
            statement.refused(&msg, sql.get(..offset as usize).map(|before| before.chars().count()))
        }
        error if error.sqlite_error_code() == Some(ErrorCode::TooBig) => super::too_wide(),
        error => statement.refused(&error.to_string(), None),
    })
}

fn open(file: &Path, organization: &str, stop: CancellationToken) -> rusqlite::Result<Connection> {
    let mut connection =
        Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    add_functions(&connection)?;
    // Sorting and grouping go to disk once they outgrow the cache.
    connection.execute_batch("PRAGMA temp_store = FILE; PRAGMA cache_size = -16384")?;
    connection.execute_batch(&Views { dialect: Dialect::Sqlite, schema: "main", organization }.statements())?;
    connection.execute_batch("PRAGMA query_only = ON")?;
    // Otherwise a misspelt "name" would be read as text.
    connection.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_ROW_BYTES as i32)?;
    connection.set_limit(Limit::SQLITE_LIMIT_COLUMN, MOST_COLUMNS)?;
    connection.progress_handler(STEPS_BETWEEN_CHECKS, Some(move || stop.is_cancelled()))?;
    connection.authorizer(Some(authorize))?;
    Ok(connection)
}

fn authorize(AuthContext { action, database_name, accessor }: AuthContext) -> Authorization {
    let is_allowed = match action {
        AuthAction::Select | AuthAction::Recursive => true,
        AuthAction::Function { function_name } => {
            guard::is_allowed(function_name) || OWN_FUNCTIONS.contains(&function_name)
        }
        AuthAction::Read { table_name, column_name } => {
            let is_view = |name: &str| TABLES.iter().any(|table| table.name == name);
            match database_name {
                Some("temp") => is_view(table_name),
                // Without a column its rows are only counted, and SQLite no longer says for which view.
                Some(_) => {
                    SOURCES.contains(&table_name)
                        && column_name != "webhook_secret"
                        && (accessor.is_some() || column_name.is_empty())
                }
                None => column_name.is_empty(),
            }
        }
        _ => false,
    };
    if is_allowed { Authorization::Allow } else { Authorization::Deny }
}

fn time_in(value: ValueRef) -> Option<Timestamp> {
    let text = value.as_str().ok()?;
    let plain = NaiveDateTime::parse_from_str(text, "%Y-%m-%d %H:%M:%S%.f")
        .or_else(|_| text.parse::<NaiveDate>().map(NaiveDateTime::from));
    plain.map(|time| Timestamp(time.and_utc().timestamp_millis())).ok().or_else(|| text.parse().ok())
}

fn add_functions(connection: &Connection) -> rusqlite::Result<()> {
    let pure = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC | FunctionFlags::SQLITE_INNOCUOUS;
    connection.create_scalar_function("time_of", 1, pure, |call| {
        Ok(call.get::<Option<i64>>(0)?.map(|at| written(Timestamp(at), Type::Time)))
    })?;
    for (name, like) in [("like_time", Type::Time), ("like_date", Type::Date)] {
        connection.create_scalar_function(name, 1, pure, move |call| {
            time_in(call.get_raw(0)).map_or_else(|| call.get(0), |at| Ok(Stored::Text(written(at, like))))
        })?;
    }
    connection.create_scalar_function("date_trunc", 2, pure, |call| {
        let Some(at) = time_in(call.get_raw(1)) else { return Ok(None) };
        let days_back = |days: u32| at.floor(DAY) - i64::from(days) * DAY;
        let start = match call.get::<String>(0)?.to_lowercase().as_str() {
            "second" => at.floor(SECOND),
            "minute" => at.floor(MINUTE),
            "hour" => at.floor(HOUR),
            "day" => at.floor(DAY),
            "week" => days_back(at.to_utc().weekday().num_days_from_monday()),
            "month" => days_back(at.to_utc().day0()),
            "year" => days_back(at.to_utc().ordinal0()),
            _ => {
                return Err(Error::UserFunctionError(
                    "date_trunc takes second, minute, hour, day, week, month or year".into(),
                ));
            }
        };
        Ok(Some(written(start, Type::Time)))
    })
}

fn read(connection: &Connection, sql: &str) -> rusqlite::Result<Answer> {
    let mut prepared = connection.prepare(sql)?;
    let (mut rows, width) =
        (Rows::new(prepared.column_names().into_iter().map(str::to_owned).collect()), prepared.column_count());
    let value = |value: ValueRef| match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(integer) => integer.into(),
        ValueRef::Real(real) => super::number(real),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into(),
    };
    let mut found = prepared.query([])?;
    while let Some(row) = found.next()?
        && rows.push((0..width).map(|column| value(row.get_ref_unwrap(column))).collect())
    {}
    Ok(rows.answer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_database_refuses_what_gets_past_the_parser() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("test.db");
        let _db = crate::Location::Sqlite(file.clone()).open().await.unwrap();
        let connection = open(&file, "default", CancellationToken::new()).unwrap();
        assert_eq!(read(&connection, "SELECT count(*) FROM task_executions").unwrap().rows, [[0]]);
        for sql in [
            "SELECT hash FROM credentials",
            "SELECT webhook_secret FROM main.jobs",
            "WITH jobs AS (SELECT webhook_secret FROM main.jobs) SELECT * FROM jobs",
            "SELECT sql FROM sqlite_schema",
            "SELECT * FROM pragma_database_list",
            "SELECT randomblob(10)",
            "DELETE FROM main.runs",
            "ATTACH ':memory:' AS other",
            "PRAGMA query_only = OFF",
        ] {
            assert!(read(&connection, sql).is_err(), "{sql}");
        }
    }
}
