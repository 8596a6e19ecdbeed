//! Messages between the servers that share a PostgreSQL database. Any of them may be lost.

use model::Result;
use sqlx::PgPool;
use sqlx::postgres::PgListener;

use crate::Db;
use crate::db::failed;

pub struct Relay {
    pool: PgPool,
    channel: String,
}

pub struct Listener(PgListener);

impl Relay {
    /// `None` on SQLite, which has one server.
    pub async fn open(db: &Db) -> Result<Option<Self>> {
        let Db::Postgres { readers, .. } = db else { return Ok(None) };
        let channel = sqlx::query_scalar("SELECT 'runboard_' || md5(current_schema())").fetch_one(readers).await;
        Ok(Some(Self { pool: readers.clone(), channel: channel.map_err(failed)? }))
    }

    pub async fn send(&self, message: &str) -> Result<()> {
        let notify = sqlx::query("SELECT set_config('synchronous_commit', 'off', true), pg_notify($1, $2)");
        notify.bind(&self.channel).bind(message).execute(&self.pool).await.map(drop).map_err(failed)
    }

    pub async fn listen(&self) -> Result<Listener> {
        let mut listener = PgListener::connect_with(&self.pool).await.map_err(failed)?;
        listener.listen(&self.channel).await.map_err(failed)?;
        Ok(Listener(listener))
    }
}

impl Listener {
    /// `None` once the connection has been lost.
    pub async fn next(&mut self) -> Option<String> {
        Some(self.0.try_recv().await.ok()??.payload().to_owned())
    }
}
