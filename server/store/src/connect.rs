//! Opening a database: settings and migrations.

use std::path::{Path, PathBuf};
use std::time::Duration;

use model::query::MOST_AT_ONCE;
use model::{Error, Result};
use sqlx::migrate::Migrator;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Executor};
use tokio::sync::Semaphore;

use crate::db::{Db, failed};

static SQLITE: Migrator = sqlx::migrate!("../../migrations/sqlite");
pub(crate) static POSTGRES: Migrator = sqlx::migrate!("../../migrations/postgres");
pub(crate) const APPLIED: &str = "SELECT version, checksum FROM _sqlx_migrations";

const READERS: u32 = 4;
const POSTGRES_CONNECTIONS: u32 = 10;
const STATEMENTS_CACHED: usize = 256;

/// Every query is written to follow an index, as SQLite runs it. These settings keep PostgreSQL from caching
/// another plan while a table is still small. A server that freezes mid-write loses the write lock after 10 s.
const POSTGRES_SESSION: &str = "SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off;
    SET enable_mergejoin = off; SET jit = off; SET idle_in_transaction_session_timeout = '10s';
    SET tcp_user_timeout = '10s'; SET client_min_messages = warning";

#[derive(Clone, Debug)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(String),
}

impl Location {
    pub fn from_url(url: &str) -> Result<Self> {
        match url.split_once(':') {
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(url.to_owned())),
            Some(("sqlite", path)) => Ok(Self::Sqlite(path.strip_prefix("//").unwrap_or(path).into())),
            _ => Err(Error::invalid("A database URL starts with postgres:// or sqlite://.")),
        }
    }

    pub async fn open(&self) -> Result<Db> {
        match self {
            Self::Sqlite(path) => open_sqlite(path).await,
            Self::Postgres(url) => open_postgres(url).await,
        }
    }
}

/// `applied` are the versions and checksums of the migrations that a database has had.
pub(crate) fn check_format(known: &Migrator, applied: &[(i64, Vec<u8>)]) -> Result<()> {
    let refuse = |made_by: &str| {
        Err(Error::Conflict(format!("It is of {made_by}, and has been left as it is. Use that, or restore a backup.")))
    };
    for (version, checksum) in applied {
        match known.iter().find(|migration| migration.version == *version) {
            None => return refuse(&format!("a newer release of Runboard (format {version})")),
            Some(migration) if *migration.checksum != **checksum => {
                return refuse("a build of Runboard that was never released");
            }
            Some(_) => {}
        }
    }
    Ok(())
}

async fn open_sqlite(path: &Path) -> Result<Db> {
    let options = SqliteConnectOptions::new()
        .filename(path)
        .busy_timeout(Duration::from_secs(10))
        .statement_cache_capacity(STATEMENTS_CACHED)
        .row_buffer_size(1024)
        .pragma("temp_store", "MEMORY")
        .disable_statement_logging();
    // Only read, since even opening it to write changes the file.
    if let Ok(mut reading) = options.clone().read_only(true).connect().await {
        check_format(&SQLITE, &sqlx::query_as(APPLIED).fetch_all(&mut reading).await.unwrap_or_default())?;
    }
    let writing = options
        .clone()
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .pragma("cache_size", "-16384")
        // 24 MiB, so that a page that many commits change is copied to the database once.
        .pragma("wal_autocheckpoint", "6144")
        .pragma("journal_size_limit", (32 << 20).to_string());
    let pool = |size| SqlitePoolOptions::new().max_connections(size).test_before_acquire(false).max_lifetime(None);
    let writer = pool(1).idle_timeout(None).connect_with(writing).await.map_err(failed)?;
    SQLITE.run(&writer).await.map_err(failed)?;
    let readers = pool(READERS).connect_lazy_with(options.pragma("query_only", "ON"));
    Ok(Db::Sqlite { writer, readers, file: path.to_owned(), queries: Semaphore::new(MOST_AT_ONCE).into() })
}

async fn open_postgres(url: &str) -> Result<Db> {
    let options: PgConnectOptions = url.parse().map_err(failed)?;
    let options = options.statement_cache_capacity(STATEMENTS_CACHED).disable_statement_logging();
    // A pool would retry a refused connection until it timed out, and then not say why.
    let mut first = options.connect().await.map_err(failed)?;
    let applied = sqlx::query_as(APPLIED).fetch_all(&mut first).await;
    check_format(&POSTGRES, &applied.unwrap_or_default())?;
    POSTGRES.run_direct(None, &mut first, false).await.map_err(failed)?;
    let pool = |size| {
        PgPoolOptions::new()
            .max_connections(size)
            .acquire_timeout(Duration::from_secs(3))
            .test_before_acquire(false)
            .after_connect(|connection, _| {
                Box::pin(async move { connection.execute(POSTGRES_SESSION).await.map(drop) })
            })
            .connect_lazy_with(options.clone())
    };
    Ok(Db::Postgres {
        writer: pool(1),
        readers: pool(POSTGRES_CONNECTIONS),
        queries: Semaphore::new(MOST_AT_ONCE).into(),
    })
}
