//! Keeps SQLite's WAL short. Its pages are copied to the database beside the writer, which stops only for the last few.

use model::Result;

use crate::Db;
use crate::sql::Rows;

/// In pages of 4 KiB. A page that many commits change is copied once.
const COPIED_FROM: i64 = 4096;
/// The writer then waits for the copy.
const MOST: i64 = 10_240;
const LAST_FEW: i64 = 256;

impl Db {
    /// For the writer, between its transactions.
    pub async fn trim_wal(&self) -> Result<()> {
        let Self::Sqlite { writer, copier, queries, .. } = self else { return Ok(()) };
        let mut writer = writer.acquire().await?;
        let state = Rows::Sqlite(writer.run(&"PRAGMA wal_checkpoint(NOOP)".into())?);
        let [_, pages, copied] = state.read(|row| Ok([row.get::<i64>()?, row.get()?, row.get()?]))?[0];
        // A query may read for many seconds, and each write would wait for it in vain.
        let is_pinned = queries.available_permits() < model::query::MOST_AT_ONCE;
        if pages < COPIED_FROM || is_pinned || (pages < MOST && !copier.is_free()) {
            return Ok(());
        }
        let mut copier = copier.acquire().await?;
        if pages < MOST && pages - copied > LAST_FEW {
            // Should it fail, the writer's own try says why.
            tokio::task::spawn_blocking(move || copier.batch("PRAGMA wal_checkpoint(PASSIVE)"));
            return Ok(());
        }
        // The WAL starts afresh only at a moment with no reader, which a busy dashboard would never give it.
        let patience_ms = if pages < MOST { 20 } else { 100 };
        writer.batch(&format!(
            "PRAGMA busy_timeout = {patience_ms}; PRAGMA wal_checkpoint(RESTART); PRAGMA busy_timeout = 10000"
        ))
    }

    /// Lets the next write use the WAL from its start, so that the file does not grow.
    pub async fn reuse_wal(&self) -> Result<()> {
        let Self::Sqlite { writer, .. } = self else { return Ok(()) };
        writer.acquire().await?.batch("PRAGMA wal_checkpoint(PASSIVE)")
    }
}
