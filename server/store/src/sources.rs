//! How each source is doing, and the settings that sources share.

use model::Result;
use model::traffic::Traffic;

use crate::{Arg, Conn, Row, Tx};

pub async fn all(conn: &mut Conn) -> Result<Vec<((String, String), Traffic)>> {
    let read = |row: &mut Row| Ok(((row.get()?, row.get()?), row.json()?.unwrap_or_default()));
    conn.all(sql!("SELECT kind, name, traffic FROM sources"), read).await
}

/// Without traffic, the source is forgotten.
pub async fn set(tx: &mut Tx, (kind, name): &(String, String), traffic: Option<&Traffic>) -> Result<()> {
    let (kind, name) = (kind.as_str(), name.as_str());
    tx.execute(sql!("DELETE FROM sources WHERE kind = ? AND name = ?", kind, name)).await?;
    let insert = |_| sql!("INSERT INTO sources (kind, name, traffic) VALUES (?, ?, ?)", kind, name, Arg::json(traffic));
    tx.execute_all(traffic.map(insert).into_iter().collect()).await
}

pub async fn ping_key(conn: &mut Conn) -> Result<Option<String>> {
    conn.first(sql!("SELECT value FROM settings WHERE name = 'ping key'"), Row::get).await
}

pub async fn set_ping_key(tx: &mut Tx, key: &str) -> Result<()> {
    let upsert = "INSERT INTO settings (name, value) VALUES ('ping key', ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value";
    tx.execute(sql!(upsert, key)).await
}
