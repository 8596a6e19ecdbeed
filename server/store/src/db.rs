//! The two databases behind one interface. They differ only in how a write begins, and in upkeep.

use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::sync::Arc;

use model::{Error, Result};
use sqlx::pool::PoolConnection;
use sqlx::{AssertSqlSafe, Executor, PgPool, Postgres, Sqlite, SqlitePool, Transaction};
use tokio::sync::Semaphore;

use crate::sql::{Arg, DriverRow, Row, Sql};

/// Past this size the WAL is emptied even if that means waiting for readers.
const WAL_LIMIT_BYTES: u64 = 40 << 20;

/// `queries` is the room for people's own SQL, which has connections of its own.
#[derive(Clone, Debug)]
pub enum Db {
    Sqlite { writer: SqlitePool, readers: SqlitePool, file: PathBuf, queries: Arc<Semaphore> },
    Postgres { writer: PgPool, readers: PgPool, queries: Arc<Semaphore> },
}

pub struct Conn(Driver);

enum Driver {
    SqliteRead(PoolConnection<Sqlite>),
    SqliteWrite(Transaction<'static, Sqlite>),
    PostgresRead(PoolConnection<Postgres>),
    PostgresWrite(Transaction<'static, Postgres>),
}

/// A write transaction, rolled back unless committed. Only one is open at a time, across all servers.
pub struct Tx(Conn);

pub(crate) fn failed(error: impl std::fmt::Display) -> Error {
    Error::Storage(error.to_string())
}

impl Db {
    pub async fn read(&self) -> Result<Conn> {
        Ok(Conn(match self {
            Self::Sqlite { readers, .. } => Driver::SqliteRead(readers.acquire().await.map_err(failed)?),
            Self::Postgres { readers, .. } => Driver::PostgresRead(readers.acquire().await.map_err(failed)?),
        }))
    }

    pub async fn begin(&self) -> Result<Tx> {
        const LOCKED_BEGIN: &str =
            "BEGIN; SELECT pg_advisory_xact_lock(hashtext('runboard'), hashtext(current_schema()))";
        Ok(Tx(Conn(match self {
            Self::Sqlite { writer, .. } => {
                Driver::SqliteWrite(writer.begin_with("BEGIN IMMEDIATE").await.map_err(failed)?)
            }
            Self::Postgres { writer, .. } => {
                Driver::PostgresWrite(writer.begin_with(LOCKED_BEGIN).await.map_err(failed)?)
            }
        })))
    }

    /// SQLite starts its WAL afresh only at a moment with no reader, which a busy dashboard may never give it.
    pub async fn trim_wal(&self) -> Result<()> {
        if let Self::Sqlite { writer, file, queries, .. } = self
            // A query may read for many seconds, and each write would wait for it in vain.
            && queries.available_permits() == model::query::MOST_AT_ONCE
            && PathBuf::from(format!("{}-wal", file.display())).metadata().is_ok_and(|wal| wal.len() > WAL_LIMIT_BYTES)
        {
            let trim = "PRAGMA busy_timeout = 100; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 10000";
            writer.execute(trim).await.map_err(failed)?;
        }
        Ok(())
    }

    /// Lets the next write use the WAL from its start, so that the file does not grow.
    pub async fn reuse_wal(&self) -> Result<()> {
        let Self::Sqlite { writer, .. } = self else { return Ok(()) };
        writer.execute("PRAGMA wal_checkpoint(PASSIVE)").await.map(drop).map_err(failed)
    }

    pub async fn close(&self) {
        match self {
            Self::Sqlite { writer, readers, .. } => {
                readers.close().await;
                writer.close().await;
            }
            Self::Postgres { writer, readers, .. } => {
                readers.close().await;
                writer.close().await;
            }
        }
    }
}

macro_rules! fetch {
    ($text:expr, $args:expr, $connection:expr, $wrap:expr) => {{
        let query = sqlx::query(AssertSqlSafe($text));
        let query = $args.into_iter().fold(query, |query, arg| match arg {
            Arg::Integer(value) => query.bind(value),
            Arg::Text(value) => query.bind(value),
            Arg::Bytes(value) => query.bind(value),
        });
        let rows = query.fetch_all(&mut **$connection).await.map_err(failed)?;
        rows.into_iter().map($wrap).collect::<Vec<_>>()
    }};
}

impl Conn {
    pub async fn all<T>(&mut self, sql: Sql, mut read: impl FnMut(&mut Row) -> Result<T>) -> Result<Vec<T>> {
        self.fetch(sql).await?.into_iter().map(|row| read(&mut Row { row, next_column: 0 })).collect()
    }

    pub async fn first<T>(&mut self, sql: Sql, read: impl FnMut(&mut Row) -> Result<T>) -> Result<Option<T>> {
        Ok(self.all(sql, read).await?.into_iter().next())
    }

    async fn fetch(&mut self, sql: Sql) -> Result<Vec<DriverRow>> {
        Ok(match &mut self.0 {
            Driver::SqliteRead(connection) => fetch!(sql.text, sql.args, connection, DriverRow::Sqlite),
            Driver::SqliteWrite(connection) => fetch!(sql.text, sql.args, connection, DriverRow::Sqlite),
            Driver::PostgresRead(connection) => fetch!(sql.numbered(), sql.args, connection, DriverRow::Postgres),
            Driver::PostgresWrite(connection) => fetch!(sql.numbered(), sql.args, connection, DriverRow::Postgres),
        })
    }

    /// The rows of several statements, one after another.
    pub(crate) async fn gather<T>(
        &mut self,
        statements: Vec<Sql>,
        mut read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut found = Vec::new();
        for sql in statements {
            found.extend(self.all(sql, &mut read).await?);
        }
        Ok(found)
    }
}

impl Tx {
    pub async fn execute(&mut self, sql: Sql) -> Result<()> {
        self.0.fetch(sql).await.map(drop)
    }

    pub(crate) async fn execute_all(&mut self, statements: Vec<Sql>) -> Result<()> {
        self.0.gather(statements, |_| Ok(())).await.map(drop)
    }

    /// Returns once the changes are on disk.
    pub async fn commit(self) -> Result<()> {
        match self.0.0 {
            Driver::SqliteWrite(transaction) => transaction.commit().await.map_err(failed),
            Driver::PostgresWrite(transaction) => transaction.commit().await.map_err(failed),
            Driver::SqliteRead(_) | Driver::PostgresRead(_) => unreachable!("a Tx is made only by Db::begin"),
        }
    }
}

impl Deref for Tx {
    type Target = Conn;

    fn deref(&self) -> &Conn {
        &self.0
    }
}

impl DerefMut for Tx {
    fn deref_mut(&mut self) -> &mut Conn {
        &mut self.0
    }
}
