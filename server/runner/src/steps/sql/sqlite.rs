//! SQL on a SQLite file, which is made if it is missing.

use std::time::Duration;

use futures_util::TryStreamExt;
use model::snapshot::{ValueKind, plain_text};
use sqlparser::dialect::SQLiteDialect;
use sqlx::sqlite::{SqliteConnectOptions, SqliteRow};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Either, Executor, Row, SqliteConnection, TypeInfo, ValueRef};

use super::script::{Effect, Statement};
use super::{Results, Rows, Task, quoted, unreachable};
use crate::failure::Failure;

/// A cancel cannot interrupt a wait for another program's lock, so this is also the longest that one may take.
const LOCK_WAIT: Duration = Duration::from_secs(10);
const STEPS_BETWEEN_CHECKS: i32 = 10_000;

pub(super) async fn execute(task: &Task<'_>, path: &str) -> Result<Results, Failure> {
    let statements = task.statements(&SQLiteDialect {})?;
    let file = if path == ":memory:" { path.into() } else { task.frame.run.directory_of_job().join(path) };
    let options = SqliteConnectOptions::new().filename(file).create_if_missing(true);
    let mut connection =
        options.busy_timeout(LOCK_WAIT).disable_statement_logging().connect().await.map_err(unreachable)?;
    let stop = task.frame.stop.clone();
    connection
        .lock_handle()
        .await
        .map_err(unreachable)?
        .set_progress_handler(STEPS_BETWEEN_CHECKS, move || stop.reason().is_none());
    let result = run(task, &mut connection, &statements).await;
    // Closing rolls back whatever was not committed.
    _ = connection.close().await;
    result
}

async fn run(task: &Task<'_>, connection: &mut SqliteConnection, statements: &[Statement]) -> Result<Results, Failure> {
    let (failed, mut results) = (|error| task.failed(error), Results::default());
    if task.sql.transaction {
        // A transaction that reads first would be refused its write lock, rather than wait for it.
        let only_reads = statements.iter().all(|statement| statement.effect == Effect::Reads);
        connection.execute(if only_reads { "BEGIN" } else { "BEGIN IMMEDIATE" }).await.map_err(failed)?;
    }
    for statement in statements {
        task.check_stop()?;
        let values = statement.params.iter().map(|name| &task.params[name.as_str()]);
        let query = values.fold(sqlx::query(AssertSqlSafe(statement.numbered())), |query, value| {
            match (ValueKind::of(value), value.get()) {
                (ValueKind::Constant, text) => query.bind(text.parse::<bool>().ok()),
                (ValueKind::Number, text) if let Ok(integer) = text.parse::<i64>() => query.bind(integer),
                // A whole number that is too large stays text, with all its digits.
                (ValueKind::Number, text) if text.contains(['.', 'e', 'E']) => query.bind(text.parse::<f64>().ok()),
                _ => query.bind(plain_text(value)),
            }
        });
        let (mut rows, mut affected, mut answers) = (Rows::default(), 0, connection.fetch_many(query));
        while let Some(answer) = answers.try_next().await.map_err(failed)? {
            match answer {
                Either::Left(done) => affected = done.rows_affected(),
                Either::Right(row) => rows.push(row.columns(), &values_of(&row).map_err(failed)?)?,
            }
        }
        task.note(&mut results, statement, rows, affected);
    }
    if task.sql.transaction {
        task.check_stop()?;
        connection.execute("COMMIT").await.map_err(failed)?;
    }
    Ok(results)
}

fn values_of(row: &SqliteRow) -> sqlx::Result<Vec<String>> {
    let value = |index: usize| {
        let value = row.try_get_raw(index)?;
        Ok(match value.type_info().name() {
            _ if value.is_null() => "null".into(),
            "INTEGER" => row.try_get_unchecked::<i64, _>(index)?.to_string(),
            "REAL" => serde_json::Value::from(row.try_get_unchecked::<f64, _>(index)?).to_string(),
            "BLOB" => quoted(&format!("\\x{}", hex::encode(row.try_get_unchecked::<&[u8], _>(index)?))),
            _ => quoted(row.try_get_unchecked(index)?),
        })
    };
    (0..row.len()).map(value).collect()
}
