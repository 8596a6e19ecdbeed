//! The two databases behind one interface. They differ in how a write begins, in upkeep, and in little else.

use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use model::{Error, Result};
use sqlx::pool::PoolConnection;

use sqlx::{AssertSqlSafe, PgConnection, PgPool, Postgres, Transaction};
use tokio::sync::{RwLock, Semaphore};

use crate::sql::{Arg, Row, Rows, Sql};
use crate::sqlite::{Lease, Pool};

/// `queries` is the room for people's own SQL, which has connections of its own: on PostgreSQL, `sessions`.
#[derive(Clone, Debug)]
pub enum Db {
    Sqlite {
        writer: Arc<Pool>,
        readers: Arc<Pool>,
        copier: Arc<Pool>,
        file: PathBuf,
        queries: Arc<Semaphore>,
        /// Each query holds it to read, for as long as it keeps the WAL from starting afresh.
        pins: Arc<RwLock<()>>,
    },
    Postgres {
        writer: PgPool,
        readers: PgPool,
        queries: Arc<Semaphore>,
        sessions: Arc<OnceLock<PgPool>>,
    },
}

pub struct Conn(Driver);

enum Driver {
    SqliteRead(Lease),
    SqliteWrite(Lease),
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
            Self::Sqlite { readers, .. } => Driver::SqliteRead(readers.acquire().await?),
            Self::Postgres { readers, .. } => Driver::PostgresRead(readers.acquire().await.map_err(failed)?),
        }))
    }

    /// Starts the task that writes. SQLite's writes block their thread, so there it gets one of its own.
    pub fn spawn_writer(&self, work: impl Future<Output = ()> + Send + 'static) {
        let runtime = tokio::runtime::Handle::current();
        match self {
            Self::Sqlite { .. } => _ = std::thread::spawn(move || runtime.block_on(work)),
            Self::Postgres { .. } => _ = runtime.spawn(work),
        }
    }

    pub async fn begin(&self) -> Result<Tx> {
        const LOCKED_BEGIN: &str =
            "BEGIN; SELECT pg_advisory_xact_lock(hashtext('runboard'), hashtext(current_schema()))";
        Ok(Tx(Conn(match self {
            Self::Sqlite { writer, .. } => {
                let mut connection = writer.acquire().await?;
                connection.run(&"BEGIN IMMEDIATE".into())?;
                Driver::SqliteWrite(connection)
            }
            Self::Postgres { writer, .. } => {
                Driver::PostgresWrite(writer.begin_with(LOCKED_BEGIN).await.map_err(failed)?)
            }
        })))
    }

    pub async fn close(&self) {
        match self {
            Self::Sqlite { writer, readers, copier, .. } => {
                copier.close().await;
                readers.close().await;
                writer.close().await;
            }
            Self::Postgres { writer, readers, sessions, .. } => {
                if let Some(sessions) = sessions.get() {
                    sessions.close().await;
                }
                readers.close().await;
                writer.close().await;
            }
        }
    }
}

async fn on_postgres(connection: &mut PgConnection, sql: Sql) -> Result<Rows> {
    if cfg!(debug_assertions) {
        Box::pin(crate::plans::check_on_postgres(connection, &sql)).await;
    }
    let query = sqlx::query(AssertSqlSafe(sql.numbered()));
    let query = sql.args.into_iter().fold(query, |query, arg| match arg {
        Arg::Integer(value) => query.bind(value),
        Arg::Text(value) => query.bind(value),
        Arg::Bytes(value) => query.bind(value),
    });
    query.fetch_all(connection).await.map(Rows::Postgres).map_err(failed)
}

impl Conn {
    pub(crate) fn is_postgres(&self) -> bool {
        matches!(self.0, Driver::PostgresRead(_) | Driver::PostgresWrite(_))
    }

    pub async fn all<T>(&mut self, sql: Sql, read: impl FnMut(&mut Row) -> Result<T>) -> Result<Vec<T>> {
        self.fetch(sql).await?.read(read)
    }

    async fn fetch(&mut self, sql: Sql) -> Result<Rows> {
        match &mut self.0 {
            Driver::SqliteRead(connection) => connection.read(sql).await.map(Rows::Sqlite),
            Driver::SqliteWrite(connection) => connection.run(&sql).map(Rows::Sqlite),
            Driver::PostgresRead(connection) => on_postgres(connection, sql).await,
            Driver::PostgresWrite(connection) => on_postgres(connection, sql).await,
        }
    }

    pub async fn first<T>(&mut self, sql: Sql, read: impl FnMut(&mut Row) -> Result<T>) -> Result<Option<T>> {
        Ok(self.all(sql, read).await?.into_iter().next())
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
            Driver::SqliteWrite(mut connection) => connection.run(&"COMMIT".into()).map(drop),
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
