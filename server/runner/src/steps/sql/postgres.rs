//! SQL on PostgreSQL.
//!
//! The driver would send and receive values in binary, which needs code for every type. So each parameter is bound as
//! text to a setting of the session, and the statement reads that setting as the type which the server inferred for
//! it. Rows then come back as text, and numbers keep their digits.

use std::sync::OnceLock;
use std::time::Duration;

use futures_util::TryStreamExt;
use model::Outcome;
use model::snapshot::{ValueKind, plain_text};
use serde_json::value::RawValue;
use sqlparser::dialect::PostgreSqlDialect;
use sqlx::postgres::{PgConnectOptions, PgRow, PgTypeKind};
use sqlx::{
    AssertSqlSafe, Column, ConnectOptions, Connection, Either, Executor, PgConnection, Row, SqlSafeStr, Statement as _,
    TypeInfo,
};

use super::script::Statement;
use super::{Results, Rows, Task, quoted, unreachable};
use crate::failure::Failure;

const CONNECT_WAIT: Duration = Duration::from_secs(30);
const CANCEL_AGAIN: Duration = Duration::from_millis(200);
const TERMINATE_WAIT: Duration = Duration::from_secs(5);
const MOST_DIMENSIONS: usize = 6;

pub(super) async fn execute(task: &Task<'_>, url: &str) -> Result<Results, Failure> {
    let statements = task.statements(&PostgreSqlDialect {})?;
    let options = options(url).map_err(unreachable)?;
    let connecting = task.frame.stop.unless_stopped(tokio::time::timeout(CONNECT_WAIT, options.connect())).await?;
    let connected = connecting.map_err(|_| Failure::new(Outcome::Connector, "Could not connect: no answer in 30 s"))?;
    let (mut connection, backend) = (connected.map_err(unreachable)?, OnceLock::new());
    let result = tokio::select! {
        result = run(task, &mut connection, &statements, &backend) => result,
        why = cancel_when_stopped(task, &options, &backend) => return Err(why),
    };
    // Closing rolls back whatever was not committed.
    _ = connection.close().await;
    result
}

fn options(url: &str) -> sqlx::Result<PgConnectOptions> {
    let options = url.parse::<PgConnectOptions>()?.disable_statement_logging();
    // The driver falls back on this variable, which is for Runboard's own database.
    let has_password = reqwest::Url::parse(url)
        .is_ok_and(|url| url.password().is_some() || url.query_pairs().any(|(key, _)| key == "password"));
    Ok(if !has_password && std::env::var_os("PGPASSWORD").is_some() { options.password("") } else { options })
}

/// Asks the server to cancel until the statement returns, and after the job's grace to end the session. It returns
/// only if even that did not help.
async fn cancel_when_stopped(task: &Task<'_>, options: &PgConnectOptions, backend: &OnceLock<i32>) -> Failure {
    let why = task.frame.stop.stopped().await;
    let grace = Duration::from_millis(task.frame.run.assignment.definition.grace_ms as u64);
    let keep_asking = async |function: &'static str| {
        let mut connection = None;
        loop {
            connection = match connection {
                None => options.connect().await.ok(),
                connected => connected,
            };
            if let Some(connection) = &mut connection {
                _ = sqlx::query(function).bind(backend.get()).execute(connection).await;
            }
            tokio::time::sleep(CANCEL_AGAIN).await;
        }
    };
    _ = tokio::time::timeout(grace, keep_asking("SELECT pg_cancel_backend($1)")).await;
    _ = tokio::time::timeout(TERMINATE_WAIT, keep_asking("SELECT pg_terminate_backend($1)")).await;
    Failure { message: format!("{} The database did not confirm that the statement stopped.", why.message), ..why }
}

async fn run(
    task: &Task<'_>,
    connection: &mut PgConnection,
    statements: &[Statement],
    backend: &OnceLock<i32>,
) -> Result<Results, Failure> {
    let failed = |error| task.failed(error);
    // Lets the server notice that a killed agent has gone. Not every version and system has it.
    _ = connection.execute("SET client_connection_check_interval = '2s'").await;
    connection.execute("SET client_min_messages = error").await.map_err(failed)?;
    if task.sql.transaction {
        connection.execute("BEGIN").await.map_err(failed)?;
    }
    let mut results = Results::default();
    for statement in statements {
        // Within the transaction, for a pooler's sake, but not before SET TRANSACTION, which no query may precede.
        if backend.get().is_none() && statement.verb != "SET" {
            let pid = sqlx::query_scalar("SELECT pg_backend_pid()").fetch_one(&mut *connection);
            _ = backend.set(pid.await.map_err(failed)?);
        }
        let values = bind(task, connection, statement).await.map_err(failed)?;
        task.check_stop()?;
        let (mut rows, mut affected) = (Rows::default(), 0);
        let mut answers =
            connection.fetch_many(sqlx::raw_sql(AssertSqlSafe(statement.text(|index| values[index].clone()))));
        while let Some(answer) = answers.try_next().await.map_err(failed)? {
            match answer {
                Either::Left(done) => affected += done.rows_affected(),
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

/// Binds a statement's parameters, and gives the expression that reads each.
async fn bind(task: &Task<'_>, connection: &mut PgConnection, statement: &Statement) -> sqlx::Result<Vec<String>> {
    if statement.params.is_empty() {
        return Ok(Vec::new());
    }
    let prepared = connection.prepare(AssertSqlSafe(statement.numbered()).into_sql_str()).await?;
    let types = prepared.parameters().and_then(Either::left).unwrap_or_default();
    let mut expressions = Vec::new();
    for (index, (name, kind)) in statement.params.iter().zip(types).enumerate() {
        let (value, setting) = (&task.params[name.as_str()], format!("runboard.p{index}"));
        let is_json = kind.name().starts_with("JSON");
        let text = match kind.kind() {
            PgTypeKind::Array(_) if ValueKind::of(value) == ValueKind::Array => {
                array_literal(value, if is_json { 0 } else { MOST_DIMENSIONS - 1 })
            }
            _ => plain_text(value),
        };
        let set = sqlx::query_scalar("SELECT format_type($1, -1) FROM set_config($2, $3, $4)");
        let set = set.bind(kind.oid()).bind(&setting).bind(text).bind(task.sql.transaction);
        let kind: String = set.fetch_one(&mut *connection).await?;
        expressions.push(match kind.as_str() {
            _ if value.get() == "null" => format!("(NULL::{kind})"),
            // A subquery is parsed once, and not for each row. CALL takes none.
            "json" | "jsonb" if statement.verb != "CALL" => format!("(SELECT current_setting('{setting}')::{kind})"),
            _ => format!("(current_setting('{setting}')::{kind})"),
        });
    }
    Ok(expressions)
}

/// Lists within it are further dimensions, down to `depth`.
fn array_literal(list: &RawValue, depth: usize) -> String {
    let element = |value: &RawValue| match ValueKind::of(value) {
        _ if value.get() == "null" => "NULL".to_owned(),
        ValueKind::Array if depth > 0 => array_literal(value, depth - 1),
        _ => format!("\"{}\"", plain_text(value).replace('\\', r"\\").replace('"', r#"\""#)),
    };
    let values: Vec<&RawValue> = serde_json::from_str(list.get()).expect("it is a list");
    format!("{{{}}}", Vec::from_iter(values.into_iter().map(element)).join(","))
}

fn values_of(row: &PgRow) -> sqlx::Result<Vec<String>> {
    let value = |column: &sqlx::postgres::PgColumn| {
        let Some(text) = row.try_get_unchecked::<Option<&str>, _>(column.ordinal())? else { return Ok("null".into()) };
        Ok(match column.type_info().name() {
            "BOOL" => (text == "t").to_string(),
            "INT2" | "INT4" | "INT8" | "NUMERIC" | "FLOAT4" | "FLOAT8" | "JSON" | "JSONB"
                if serde_json::from_str::<&RawValue>(text).is_ok() =>
            {
                text.to_owned()
            }
            _ => quoted(text),
        })
    };
    row.columns().iter().map(value).collect()
}
