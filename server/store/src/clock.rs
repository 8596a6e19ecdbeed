//! What the scheduler remembers of the clock, so that it can tell when that was changed.

use model::{Result, Timestamp};

use crate::{Conn, Row, Tx};

#[derive(Clone, Copy)]
pub enum Reading {
    /// When runs were last planned.
    Latest,
    /// The last reading before a long gap: downtime, a quiet spell, or a jump.
    BeforeLeap,
    SetBackFrom,
    SetBackTo,
}

impl Reading {
    fn name(self) -> &'static str {
        match self {
            Self::Latest => "clock",
            Self::BeforeLeap => "clock_before_leap",
            Self::SetBackFrom => "clock_set_back_from",
            Self::SetBackTo => "clock_set_back_to",
        }
    }

    pub async fn get(self, conn: &mut Conn) -> Result<Timestamp> {
        Ok(conn
            .first(sql!("SELECT value FROM counters WHERE name = ?", self.name()), Row::get)
            .await?
            .unwrap_or_default())
    }

    pub async fn set(self, tx: &mut Tx, at: Timestamp) -> Result<()> {
        tx.execute(sql!("UPDATE counters SET value = ? WHERE name = ?", at, self.name())).await
    }
}
