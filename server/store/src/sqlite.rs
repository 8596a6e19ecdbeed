//! SQLite's connections. A statement takes microseconds, which is less than it takes to hand it to another thread, so
//! it runs on the caller's.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use model::Result;
use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::types::{ToSqlOutput, Value, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, params_from_iter};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::connect::STATEMENTS_CACHED;
use crate::db::failed;
use crate::sql::{Arg, Sql};

/// A read that takes longer starts again on a thread of its own, where it holds up no other request.
const LONGEST_IN_PLACE: Duration = Duration::from_millis(2);
const STEPS_BETWEEN_CHECKS: i32 = 500;
pub(crate) const BUSY_WAIT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub struct Pool {
    file: PathBuf,
    settings: &'static str,
    size: u32,
    idle: Mutex<Vec<Connection>>,
    /// The statements that were slow when they last ran, which are not tried in place.
    slow: Mutex<HashSet<String>>,
    room: Arc<Semaphore>,
}

/// It goes back to its pool when dropped, with any transaction rolled back.
pub(crate) struct Lease {
    connection: Option<Connection>,
    pool: Arc<Pool>,
    _room: OwnedSemaphorePermit,
}

/// All values of an answer, row after row.
pub(crate) struct Table {
    pub width: usize,
    pub values: Vec<Value>,
}

impl Pool {
    /// Connections are opened as they are needed, and each first runs `settings`.
    pub(crate) fn new(file: &Path, size: u32, settings: &'static str) -> Arc<Self> {
        let room = Semaphore::new(size as usize).into();
        Arc::new(Self { file: file.to_owned(), settings, size, idle: Mutex::default(), slow: Mutex::default(), room })
    }

    pub(crate) async fn acquire(self: &Arc<Self>) -> Result<Lease> {
        let room = self.room.clone().acquire_owned().await.map_err(|_| failed("it has been closed"))?;
        let idle = self.idle.lock().pop();
        let connection = idle.map_or_else(|| self.open(), Ok).map_err(failed)?;
        Ok(Lease { connection: Some(connection), pool: self.clone(), _room: room })
    }

    pub(crate) fn is_free(&self) -> bool {
        self.room.available_permits() > 0
    }

    pub(crate) async fn close(&self) {
        let _all = self.room.acquire_many(self.size).await;
        self.room.close();
        self.idle.lock().clear();
    }

    fn note(&self, statement: String, took: Duration) {
        let mut slow = self.slow.lock();
        if took < LONGEST_IN_PLACE / 2 {
            slow.remove(&statement);
        } else if slow.len() == STATEMENTS_CACHED {
            slow.clear();
        } else {
            slow.insert(statement);
        }
    }

    fn open(&self) -> rusqlite::Result<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.file, flags)?;
        connection.set_prepared_statement_cache_capacity(STATEMENTS_CACHED);
        // A plan then never depends on the arguments, so a statement is prepared once.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        connection.busy_timeout(BUSY_WAIT)?;
        connection.execute_batch("PRAGMA temp_store = MEMORY")?;
        connection.execute_batch(self.settings)?;
        Ok(connection)
    }
}

impl Lease {
    fn connection(&mut self) -> Result<&mut Connection> {
        self.connection.as_mut().ok_or_else(|| failed("an earlier read was given up"))
    }

    pub fn batch(&mut self, statements: &str) -> Result<()> {
        self.connection()?.execute_batch(statements).map_err(failed)
    }

    /// It blocks, however long it takes.
    pub fn run(&mut self, sql: &Sql) -> Result<Table> {
        run(self.connection()?, sql).map_err(failed)
    }

    pub async fn read(&mut self, sql: Sql) -> Result<Table> {
        if !self.pool.slow.lock().contains(&sql.text) {
            let deadline = Instant::now() + LONGEST_IN_PLACE;
            let is_late = Some(move || Instant::now() > deadline);
            self.connection()?.progress_handler(STEPS_BETWEEN_CHECKS, is_late).map_err(failed)?;
            let quick = run(self.connection()?, &sql);
            let code = quick.as_ref().err().and_then(rusqlite::Error::sqlite_error_code);
            if code != Some(ErrorCode::OperationInterrupted) {
                // Otherwise a long series of quick reads would keep this thread.
                tokio::task::yield_now().await;
                return quick.map_err(failed);
            }
        }
        self.connection()?.progress_handler(0, None::<fn() -> bool>).map_err(failed)?;
        let (connection, pool) = (self.connection.take().expect("it has just been used"), self.pool.clone());
        let aside = tokio::task::spawn_blocking(move || {
            let (began, table) = (Instant::now(), run(&connection, &sql));
            pool.note(sql.text, began.elapsed());
            (table, connection)
        });
        let (table, connection) = aside.await.map_err(failed)?;
        self.connection = Some(connection);
        table.map_err(failed)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let is_clean = |one: &Connection| one.is_autocommit() || one.execute_batch("ROLLBACK").is_ok();
        let connection = self.connection.take().filter(is_clean);
        self.pool.idle.lock().extend(connection);
    }
}

fn run(connection: &Connection, sql: &Sql) -> rusqlite::Result<Table> {
    if cfg!(debug_assertions) {
        crate::plans::check(connection, sql);
    }
    let mut statement = connection.prepare_cached(&sql.text)?;
    let (width, mut values) = (statement.column_count(), Vec::new());
    let mut rows = statement.query(params_from_iter(&sql.args))?;
    while let Some(row) = rows.next()? {
        for column in 0..width {
            values.push(row.get(column)?);
        }
    }
    Ok(Table { width, values })
}

impl ToSql for Arg {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(ToSqlOutput::Borrowed(match self {
            Self::Integer(Some(integer)) => ValueRef::Integer(*integer),
            Self::Text(Some(text)) => ValueRef::Text(text.as_bytes()),
            Self::Bytes(Some(bytes)) => ValueRef::Blob(bytes),
            Self::Integer(None) | Self::Text(None) | Self::Bytes(None) => ValueRef::Null,
        }))
    }
}
