//! Opening a database: settings and migrations.

use std::fs::File;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use model::query::MOST_AT_ONCE;
use model::{Error, Result};
use sqlx::migrate::Migrator;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection, Executor};
use tokio::sync::Semaphore;

use crate::db::{Db, failed};
use crate::sqlite::{BUSY_WAIT, Pool};

static SQLITE: Migrator = sqlx::migrate!("../../migrations/sqlite");
pub(crate) static POSTGRES: Migrator = sqlx::migrate!("../../migrations/postgres");
pub(crate) const APPLIED: &str = "SELECT version, checksum FROM _sqlx_migrations";

const READERS: u32 = 4;
const POSTGRES_CONNECTIONS: u32 = 10;
pub(crate) const STATEMENTS_CACHED: usize = 256;

/// `wal.rs` makes the checkpoints.
const SQLITE_WRITER: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -16384;
    PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = 50331648";

/// Every query is written to follow an index, as SQLite runs it. These settings make PostgreSQL plan it so, and once,
/// even while a table is still small, and to prefer several short ranges to one long one. A server that freezes mid-write loses the write lock after 10 s.
const POSTGRES_SESSION: &str = "SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off;
    SET enable_mergejoin = off; SET plan_cache_mode = force_generic_plan; SET jit = off;
    SET random_page_cost = 1; SET cpu_index_tuple_cost = 0.1; SET max_parallel_workers_per_gather = 0;
    SET idle_in_transaction_session_timeout = '10s';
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

/// SQLite would apply the WAL of the database that a backup has replaced to that backup, and ruin it.
fn check_not_beside_old_wal(path: &Path) -> Result<()> {
    const WRITE_VERSION_AT: u64 = 18;
    const WITHOUT_WAL: [u8; 1] = [1];
    let (wal, mut version) = (PathBuf::from(format!("{}-wal", path.display())), [0]);
    _ = File::open(path).and_then(|file| file.read_exact_at(&mut version, WRITE_VERSION_AT));
    if version == WITHOUT_WAL && wal.metadata().is_ok_and(|wal| wal.len() > 0) {
        let wal = wal.display();
        return Err(Error::Conflict(format!(
            "It was restored, but {wal} is of the database that it replaced. Remove that file."
        )));
    }
    Ok(())
}

async fn open_sqlite(path: &Path) -> Result<Db> {
    let options = SqliteConnectOptions::new().filename(path).busy_timeout(BUSY_WAIT).disable_statement_logging();
    check_not_beside_old_wal(path)?;
    // Only read, since even opening it to write changes the file.
    let mut applied = Vec::new();
    if let Ok(mut reading) = options.clone().read_only(true).connect().await {
        applied = sqlx::query_as(APPLIED).fetch_all(&mut reading).await.unwrap_or_default();
        reading.close().await.map_err(failed)?;
        check_format(&SQLITE, &applied)?;
    }
    if applied.len() < SQLITE.iter().count() {
        // It holds secrets, whatever its folder lets others do. SQLite gives the WAL the same mode.
        if !path.exists() {
            File::options().write(true).create_new(true).mode(0o600).open(path).map_err(failed)?;
        }
        let mut first = options.connect().await.map_err(failed)?;
        SQLITE.run_direct(None, &mut first, false).await.map_err(failed)?;
        first.close().await.map_err(failed)?;
    }
    let (writer, readers) = (Pool::new(path, 1, SQLITE_WRITER), Pool::new(path, READERS, "PRAGMA query_only = ON"));
    writer.acquire().await?;
    let copier = Pool::new(path, 1, "PRAGMA synchronous = FULL");
    Ok(Db::Sqlite {
        writer,
        readers,
        copier,
        file: path.to_owned(),
        pins: Default::default(),
        queries: Semaphore::new(MOST_AT_ONCE).into(),
    })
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
        sessions: Default::default(),
        queries: Semaphore::new(MOST_AT_ONCE).into(),
    })
}
