//! Saved views of History. Everyone sees the same ones.

use model::Result;
use model::history::SavedView;

use crate::{Conn, Tx};

pub async fn all(conn: &mut Conn) -> Result<Vec<SavedView>> {
    let select = sql!("SELECT name, query, saved_by FROM saved_views ORDER BY name");
    conn.all(select, |row| Ok(SavedView { name: row.get()?, query: row.get()?, saved_by: row.get()? })).await
}

pub async fn insert(tx: &mut Tx, SavedView { name, query, saved_by }: &SavedView) -> Result<()> {
    tx.execute(sql!(
        "INSERT INTO saved_views (name, query, saved_by) VALUES (?, ?, ?)",
        name.as_str(),
        query.as_str(),
        saved_by.as_str()
    ))
    .await
}

pub async fn delete(tx: &mut Tx, name: &str) -> Result<()> {
    tx.execute(sql!("DELETE FROM saved_views WHERE name = ?", name)).await
}
