//! Keeps SQLite's WAL short. Its pages are copied to the database beside the writer, which stops only for the last few.

use model::Result;

use crate::Db;
use crate::sql::Rows;
use crate::sqlite::{BUSY_WAIT, Lease};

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
        if pins.try_write().is_err() {
            // A query may read for many seconds, which no write can wait for. New queries wait instead.
            if pages >= MOST && copier.is_free() {
                let (mut copier, pins) = (copier.acquire().await?, pins.clone());
                tokio::task::spawn_blocking(move || {
                    let _no_query = pins.blocking_write();
                    copier.batch(COPY).and_then(|()| restart(&mut copier, 1000))
                });
            }
        } else if pages >= MOST {
            let _no_copy = copier.acquire().await?;
            restart(&mut writer, 100)?;
        } else if pages >= COPIED_FROM && copier.is_free() {
            if pages - copied <= LAST_FEW {
                return restart(&mut writer, 20);
            }
            let mut copier = copier.acquire().await?;
            // Should it fail, the writer's own try says why.
            tokio::task::spawn_blocking(move || copier.batch(COPY));
        }
        Ok(())
    }

    /// Lets the next write use the WAL from its start, so that the file does not grow.
    pub async fn reuse_wal(&self) -> Result<()> {
        let Self::Sqlite { writer, .. } = self else { return Ok(()) };
        writer.acquire().await?.batch(COPY)
    }
}

/// The WAL starts afresh only at a moment with no reader, which a busy dashboard would never give it.
fn restart(connection: &mut Lease, patience_ms: u32) -> Result<()> {
    let usual_ms = BUSY_WAIT.as_millis();
    connection.batch(&format!(
        "PRAGMA busy_timeout = {patience_ms}; PRAGMA wal_checkpoint(RESTART); PRAGMA busy_timeout = {usual_ms}"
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
