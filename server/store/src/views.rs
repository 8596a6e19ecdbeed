//! Saved views of History, and saved queries. Everyone sees the same ones.

use model::Result;
use model::history::{SavedView, Shelf};

use crate::{Conn, Tx};

pub async fn all(conn: &mut Conn, shelf: Shelf) -> Result<Vec<SavedView>> {
    let select = sql!("SELECT name, query, saved_by FROM saved_views WHERE shelf = ? ORDER BY name", shelf.as_str());
    conn.all(select, |row| Ok(SavedView { name: row.get()?, query: row.get()?, saved_by: row.get()? })).await
}

pub async fn insert(tx: &mut Tx, shelf: Shelf, SavedView { name, query, saved_by }: &SavedView) -> Result<()> {
    let insert = "INSERT INTO saved_views (shelf, name, query, saved_by) VALUES (?, ?, ?, ?)";
    tx.execute(sql!(insert, shelf.as_str(), name.as_str(), query.as_str(), saved_by.as_str())).await
}

pub async fn delete(tx: &mut Tx, shelf: Shelf, name: &str) -> Result<()> {
    tx.execute(sql!("DELETE FROM saved_views WHERE shelf = ? AND name = ?", shelf.as_str(), name)).await
}
