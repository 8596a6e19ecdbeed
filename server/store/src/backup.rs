//! A copy of a database at one moment, as a SQLite file, made while servers use it.

use std::path::Path;

use futures_util::TryStreamExt;
use model::Result;
use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags, params_from_iter};
use sqlx::postgres::{PgConnectOptions, PgRow};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection as _, Executor, Row, TypeInfo, ValueRef};

use crate::Location;
use crate::connect::{APPLIED, POSTGRES, check_format};
use crate::db::failed;
use crate::transfer::Transfer;

/// The source is only read, so it may be of any release; if it is PostgreSQL, it must be of this one.
pub async fn copy(source: &Location, target: &Path) -> Result<()> {
    match source {
        Location::Sqlite(file) => {
            let source = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(failed)?;
            source.execute("VACUUM INTO ?", [target.to_string_lossy()]).map(drop).map_err(failed)
        }
        Location::Postgres(url) => from_postgres(url, target).await,
    }
}

async fn from_postgres(url: &str, target: &Path) -> Result<()> {
    let mut source = url.parse::<PgConnectOptions>().map_err(failed)?.connect().await.map_err(failed)?;
    let mut snapshot = source.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await.map_err(failed)?;
    let applied: Vec<(i64, Vec<u8>)> = sqlx::query_as(APPLIED).fetch_all(&mut *snapshot).await.map_err(failed)?;
    check_format(&POSTGRES, &applied)?;
    if applied.len() < POSTGRES.iter().count() {
        return Err(model::Error::Conflict(
            "It is of an older release. Back it up with that release, or with pg_dump.".into(),
        ));
    }
    Location::Sqlite(target.to_owned()).open().await?.close().await;
    let (tables, copy) = (Transfer::of(target)?.tables, Connection::open(target).map_err(failed)?);
    copy.execute_batch("PRAGMA journal_mode = OFF; PRAGMA cache_size = -65536; BEGIN; DELETE FROM counters")
        .map_err(failed)?;
    for table in tables {
        let (name, columns) = (&table.name, &table.columns);
        let placeholders = vec!["?"; columns.split(',').count()].join(",");
        let mut insert =
            copy.prepare(&format!("INSERT INTO {name} ({columns}) VALUES ({placeholders})")).map_err(failed)?;
        let mut rows = snapshot.fetch(sqlx::query(AssertSqlSafe(format!("SELECT {columns} FROM {name}"))));
        while let Some(row) = rows.try_next().await.map_err(failed)? {
            let values =
                (0..row.len()).map(|column| value(&row, column)).collect::<sqlx::Result<Vec<_>>>().map_err(failed)?;
            insert.execute(params_from_iter(values)).map_err(failed)?;
        }
    }
    copy.execute_batch("COMMIT").map_err(failed)
}

fn value(row: &PgRow, column: usize) -> sqlx::Result<Value> {
    Ok(match row.try_get_raw(column)?.type_info().name() {
        "INT8" => row.try_get::<Option<i64>, _>(column)?.into(),
        "BYTEA" => row.try_get::<Option<Vec<u8>>, _>(column)?.into(),
        _ => row.try_get::<Option<String>, _>(column)?.into(),
    })
}
