//! A query on PostgreSQL: a read-only session, under a role that may read only the three views.

use std::time::Duration;

use chrono::{DateTime, NaiveDateTime};
use futures_util::TryStreamExt;
use model::query::{Answer, MAX_ROW_BYTES, MAX_ROWS, MAX_SECONDS, MOST_AT_ONCE, Type};
use model::{Result, Timestamp};
use serde_json::Value;
use sqlx::postgres::{PgColumn, PgDatabaseError, PgErrorPosition, PgPoolOptions, PgRow};
use sqlx::{AssertSqlSafe, Column, Executor, PgConnection, PgPool, Row, SqlSafeStr, Statement as _, TypeInfo};
use tokio_util::sync::CancellationToken;

use super::statement::Statement;
use super::views::Views;
use super::{Dialect, Rows, times};
use crate::db::failed;

const BEFORE: &str = "SELECT * FROM (";

/// Runboard's user may lack the right to do either. The parser then stands alone between a query and other tables.
const CONFINE: &str = "DO $$ BEGIN
    BEGIN SET temp_file_limit = '2GB'; EXCEPTION WHEN insufficient_privilege THEN END;
    BEGIN
        IF to_regrole('runboard_query') IS NULL THEN CREATE ROLE runboard_query NOLOGIN ROLE CURRENT_USER; END IF;
    EXCEPTION WHEN insufficient_privilege OR duplicate_object OR unique_violation THEN END;
    BEGIN
        GRANT SELECT ON pg_temp.task_executions, pg_temp.runs, pg_temp.jobs TO runboard_query;
        SET ROLE runboard_query;
    EXCEPTION WHEN insufficient_privilege OR undefined_object THEN END;
END $$";

/// A query leaves nothing in its session, since it is rolled back and may call only functions that compute. A session
/// soon ends all the same: its views would stand in the way of a migration.
pub(super) fn sessions(readers: &PgPool, organization: String) -> PgPool {
    let options = (*readers.connect_options()).clone().statement_cache_capacity(1);
    PgPoolOptions::new()
        .max_connections(MOST_AT_ONCE as u32)
        .idle_timeout(Duration::from_secs(20))
        .max_lifetime(Duration::from_secs(60))
        .acquire_timeout(Duration::from_secs(5))
        .after_connect(move |connection, _| Box::pin(prepare_session(connection, organization.clone())))
        .connect_lazy_with(options)
}

pub(super) async fn run(
    readers: &PgPool,
    sessions: &PgPool,
    statement: &Statement,
    stop: CancellationToken,
) -> Result<Answer> {
    let mut connection = sessions.acquire().await.map_err(failed)?;
    let began = begin(&mut connection, statement.is_listing).await;
    let backend = began.inspect_err(|_| connection.close_on_drop()).map_err(failed)?;
    let answer = stop.run_until_cancelled(read(&mut connection, &statement.sql)).await;
    // Otherwise rows may still be on their way.
    let is_whole = answer.as_ref().is_some_and(|answer| !answer.as_ref().is_ok_and(|answer| answer.truncated));
    if !is_whole || connection.execute("ROLLBACK").await.is_err() {
        drop(connection.detach());
    }
    let Some(answer) = answer else {
        _ = sqlx::query("SELECT pg_terminate_backend($1)").bind(backend).execute(readers).await;
        return Err(super::too_slow());
    };
    answer.map_err(|error| {
        match error.as_database_error().and_then(|error| error.try_downcast_ref::<PgDatabaseError>()) {
            None => failed(error),
            Some(error) if error.code() == "57014" => super::too_slow(),
            Some(error) if error.code() == "P0001" => super::too_wide(),
            Some(error) => match error.position() {
                Some(PgErrorPosition::Original(position)) => {
                    statement.refused(error.message(), position.checked_sub(BEFORE.len() + 1))
                }
                _ => statement.refused(error.message(), None),
            },
        }
    })
}

async fn prepare_session(connection: &mut PgConnection, organization: String) -> sqlx::Result<()> {
    let schema: String = sqlx::query_scalar("SELECT quote_ident(current_schema())").fetch_one(&mut *connection).await?;
    connection.execute("SET standard_conforming_strings = on; SET synchronous_commit = off").await?;
    let views = Views { dialect: Dialect::Postgres, schema: &schema, organization: &organization }.statements();
    // The function keeps an outsize row from being sent at all.
    let set_up = format!(
        "{views} CREATE FUNCTION pg_temp.fits(bytes INT) RETURNS BOOL LANGUAGE plpgsql
            AS 'BEGIN IF bytes > {MAX_ROW_BYTES} THEN RAISE EXCEPTION ''too wide''; END IF; RETURN true; END';
        SET search_path = pg_temp; SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET IntervalStyle = 'postgres'; SET client_min_messages = error;
        SET work_mem = '16MB'; SET max_parallel_workers_per_gather = 0; SET jit = off; SET random_page_cost = 1.1;
        SET statement_timeout = '{MAX_SECONDS}s'; {CONFINE}"
    );
    connection.execute(sqlx::raw_sql(AssertSqlSafe(set_up))).await.map(drop)
}

/// Gives the session's process id. It is never committed: before version 16, a read-only transaction may still write
/// large objects.
async fn begin(connection: &mut PgConnection, is_listing: bool) -> sqlx::Result<i32> {
    // A limit does not reach the plans of a union's parts, which would hash every run before giving a row.
    let joins = if is_listing { "SET enable_hashjoin = off; SET enable_mergejoin = off;" } else { "" };
    let begin = sqlx::raw_sql(AssertSqlSafe(format!("BEGIN READ ONLY; {joins} SELECT pg_backend_pid()")));
    connection.fetch_one(begin).await?.try_get(0)
}

async fn read(connection: &mut PgConnection, sql: &str) -> sqlx::Result<Answer> {
    let sql = format!("{BEFORE}{sql}) AS answer WHERE pg_temp.fits(pg_column_size(answer.*)) LIMIT {}", MAX_ROWS + 1);
    // Preparing refuses a second statement, and names the columns of an empty answer. Sent plainly, rows come as text.
    let prepared = connection.prepare(AssertSqlSafe(sql.clone()).into_sql_str()).await?;
    let mut rows = Rows::new(prepared.columns().iter().map(|column| column.name().to_owned()).collect());
    let mut found = connection.fetch(sqlx::raw_sql(AssertSqlSafe(sql)));
    while let Some(row) = found.try_next().await?
        && rows.push(row.columns().iter().map(|column| value(&row, column)).collect::<sqlx::Result<_>>()?)
    {}
    Ok(rows.answer)
}

fn value(row: &PgRow, column: &PgColumn) -> sqlx::Result<Value> {
    let Some(text) = row.try_get_unchecked::<Option<&str>, _>(column.ordinal())? else { return Ok(Value::Null) };
    let time = |time: NaiveDateTime| times::written(Timestamp(time.and_utc().timestamp_millis()), Type::Time).into();
    let value = match column.type_info().name() {
        "BOOL" => Some((text == "t").into()),
        "INT2" | "INT4" | "INT8" | "NUMERIC" | "FLOAT4" | "FLOAT8" => {
            text.parse::<i64>().map(Value::from).or_else(|_| text.parse().map(super::number)).ok()
        }
        "TIMESTAMP" => NaiveDateTime::parse_from_str(text, "%Y-%m-%d %H:%M:%S%.f").ok().map(time),
        "TIMESTAMPTZ" => DateTime::parse_from_str(text, "%Y-%m-%d %H:%M:%S%.f%#z").ok().map(|at| time(at.naive_utc())),
        "INTERVAL" => seconds_in(text).map(super::number),
        _ => None,
    };
    Ok(value.unwrap_or_else(|| text.into()))
}

/// Of an interval such as `-3 days +01:00:30.5`. One with months has no fixed length.
fn seconds_in(interval: &str) -> Option<f64> {
    let (days, clock) =
        interval.split_once(" day").map_or(("0", interval), |(days, rest)| (days, rest.trim_start_matches(['s', ' '])));
    let mut parts = clock.trim_start_matches(['+', '-']).split_terminator(':');
    let seconds = parts.try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))?;
    Some(days.parse::<f64>().ok()? * 86_400.0 + if clock.starts_with('-') { -seconds } else { seconds })
}

#[cfg(test)]
mod tests {
    use sqlx::Connection;

    use super::*;

    #[tokio::test]
    async fn the_database_refuses_what_gets_past_the_parser() {
        let url = std::env::var("RUNBOARD_TEST_POSTGRES").expect("this test needs PostgreSQL: run `make test`");
        let _db = crate::Location::Postgres(url.clone()).open().await.unwrap();
        let ask = async |sql: &str| {
            let mut connection = PgConnection::connect(&url).await.unwrap();
            prepare_session(&mut connection, "default".into()).await.unwrap();
            begin(&mut connection, false).await.unwrap();
            read(&mut connection, sql).await
        };
        assert_eq!(ask("SELECT count(*) FROM task_executions").await.unwrap().rows, [[0]]);
        _ = ask("SELECT lo_create(0)").await;
        assert_eq!(ask("SELECT count(*) FROM pg_largeobject_metadata").await.unwrap().rows, [[0]]);
        for sql in [
            "SELECT hash FROM public.credentials",
            "SELECT webhook_secret FROM public.jobs",
            "SELECT * FROM pg_shadow",
            "SELECT pg_ls_dir('.')",
            "SELECT 1) AS a; SELECT * FROM (SELECT 1",
        ] {
            assert!(ask(sql).await.is_err(), "{sql}");
        }
    }
}
