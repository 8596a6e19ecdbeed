//! Ids for new rows. They are given out before the rows are written, so that many rows go in one statement.

use model::Result;

use crate::{Row, Tx};

pub struct Counter {
    name: &'static str,
    /// The last id given out in this transaction, if any was.
    last: Option<i64>,
}

impl Counter {
    pub const JOBS: Self = Self { name: "jobs", last: None };
    pub const RUNS: Self = Self { name: "runs", last: None };
    pub const INCIDENTS: Self = Self { name: "incidents", last: None };

    pub async fn next(&mut self, tx: &mut Tx) -> Result<i64> {
        if self.last.is_none() {
            self.last = tx.first(sql!("SELECT value FROM counters WHERE name = ?", self.name), Row::get).await?;
        }
        Ok(*self.last.insert(self.last.unwrap_or(0) + 1))
    }

    pub async fn save(&mut self, tx: &mut Tx) -> Result<()> {
        match self.last.take() {
            Some(last) => tx.execute(sql!("UPDATE counters SET value = ? WHERE name = ?", last, self.name)).await,
            None => Ok(()),
        }
    }
}

/// The first of `count` new ids, for the kinds of row that are made seldom.
pub(crate) async fn take(tx: &mut Tx, name: &'static str, count: usize) -> Result<i64> {
    let update = sql!("UPDATE counters SET value = value + ? WHERE name = ? RETURNING value", count, name);
    Ok(tx.first(update, Row::get::<i64>).await?.unwrap_or(0) - count as i64 + 1)
}
