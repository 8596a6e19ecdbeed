//! A query on SQLite: a read-only connection with an authorizer, on a thread that yields to all others.

use std::path::Path;

use model::Result;
use model::query::{Answer, MAX_ROW_BYTES, TABLES};
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, ErrorCode, OpenFlags};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::statement::Statement;
use super::views::{SOURCES, Views};
use super::{Dialect, Rows, functions, guard};

const STEPS_BETWEEN_CHECKS: i32 = 10_000;
const MOST_COLUMNS: i32 = 200;

pub(super) fn run(file: &Path, statement: &Statement, organization: &str, stop: CancellationToken) -> Result<Answer> {
    // Only on Linux is this the priority of this thread alone.
    if cfg!(target_os = "linux") {
        _ = rustix::process::setpriority_process(None, 19);
    }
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
    functions::add(&connection)?;
    // Sorting and grouping go to disk once they outgrow the cache.
    connection
        .execute_batch("PRAGMA temp_store = FILE; PRAGMA cache_size = -16384; PRAGMA case_sensitive_like = ON")?;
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
            guard::is_allowed(function_name) || functions::ALL.iter().any(|(name, ..)| *name == function_name)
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

fn read(connection: &Connection, sql: &str) -> rusqlite::Result<Answer> {
    let mut prepared = connection.prepare(sql)?;
    let (mut rows, width) = (Rows::new(prepared.column_names().map(str::to_owned).collect()), prepared.column_count());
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
