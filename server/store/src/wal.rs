//! Keeps SQLite's WAL short. Its pages are copied to the database beside the writer, which stops only for the last few.

use model::Result;

use crate::Db;
use crate::sql::Rows;
use crate::sqlite::Lease;

/// In pages of 4 KiB. A page that many commits change is copied once.
const COPIED_FROM: i64 = 4096;
/// The writer then waits for the copy.
const MOST: i64 = 10_240;
const LAST_FEW: i64 = 256;
const COPY: &str = "PRAGMA wal_checkpoint(PASSIVE)";

impl Db {
    /// For the writer, between its transactions.
    pub async fn trim_wal(&self) -> Result<()> {
        let Self::Sqlite { writer, copier, pins, .. } = self else { return Ok(()) };
        let mut writer = writer.acquire().await?;
        let state = Rows::Sqlite(writer.run(&"PRAGMA wal_checkpoint(NOOP)".into())?);
        let [_, pages, copied] = state.read(|row| Ok([row.get::<i64>()?, row.get()?, row.get()?]))?[0];
        let is_pinned = pins.try_write().is_err();
        let (is_due, must_wait) = (pages >= if is_pinned { MOST } else { COPIED_FROM }, pages >= MOST && !is_pinned);
        if !is_due || !(copier.is_free() || must_wait) {
            return Ok(());
        }
        let mut copier = copier.acquire().await?;
        // A query may read for many seconds, which no write can wait for. New queries wait instead.
        if is_pinned {
            let pins = pins.clone();
            tokio::task::spawn_blocking(move || {
                let _no_query = pins.blocking_write();
                copier.batch(COPY).and_then(|()| restart(&mut copier, 1000))
            });
            return Ok(());
        }
        if pages < MOST && pages - copied > LAST_FEW {
            // Should it fail, the writer's own try says why.
            tokio::task::spawn_blocking(move || copier.batch(COPY));
            return Ok(());
        }
        restart(&mut writer, if pages < MOST { 20 } else { 100 })
    }

    /// Lets the next write use the WAL from its start, so that the file does not grow.
    pub async fn reuse_wal(&self) -> Result<()> {
        let Self::Sqlite { writer, .. } = self else { return Ok(()) };
        writer.acquire().await?.batch(COPY)
    }
}

/// The WAL starts afresh only at a moment with no reader, which a busy dashboard would never give it.
fn restart(connection: &mut Lease, patience_ms: u32) -> Result<()> {
    connection.batch(&format!(
        "PRAGMA busy_timeout = {patience_ms}; PRAGMA wal_checkpoint(RESTART); PRAGMA busy_timeout = 10000"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn queries_that_overlap_do_not_grow_the_wal() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("test.db");
        let db = crate::Location::Sqlite(file.clone()).open().await.unwrap();
        let Db::Sqlite { pins, writer, .. } = &db else { unreachable!() };
        let write = async |statement: &str| {
            writer.acquire().await.unwrap().batch(statement).unwrap();
            db.trim_wal().await.unwrap();
        };
        let begin_query = async || {
            let (pin, connection) = (pins.read().await, rusqlite::Connection::open(&file).unwrap());
            connection.execute_batch("BEGIN; SELECT COUNT(*) FROM counters").unwrap();
            (connection, pin)
        };
        let first = begin_query().await;
        write("CREATE TABLE filler AS SELECT zeroblob(45000000)").await;
        let holds_back = async {
            while pins.try_read().is_ok() {
                tokio::task::yield_now().await;
            }
        };
        tokio::time::timeout(std::time::Duration::from_secs(60), holds_back).await.unwrap();
        drop(first);
        let _second = begin_query().await;
        write("UPDATE counters SET value = value + 1").await;
        let state = Rows::Sqlite(writer.acquire().await.unwrap().run(&"PRAGMA wal_checkpoint(NOOP)".into()).unwrap());
        assert!(state.read(|row| Ok([row.get::<i64>()?, row.get()?])).unwrap()[0][1] < 10);
    }
}
