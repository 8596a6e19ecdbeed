//! API tokens, sign-in links and browser sessions. Only their hashes are stored.

use model::access::Rights;
use model::{Result, Timestamp};

use crate::{Conn, Row, Tx};

#[derive(Clone, Debug)]
pub struct Credential {
    pub hash: Vec<u8>,
    pub kind: String,
    /// Who acts when it is used.
    pub name: String,
    /// It serves only the agents of this cluster.
    pub cluster: Option<String>,
    /// `None` for a session, if it has its person's or its issuer's.
    pub rights: Option<Rights>,
    pub issuer: Option<Vec<u8>>,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
}

const SELECT: &str = "SELECT hash, kind, name, cluster, rights, issuer, created_at, expires_at FROM credentials";

fn read(row: &mut Row) -> Result<Credential> {
    Ok(Credential {
        hash: row.get()?,
        kind: row.get()?,
        name: row.get()?,
        cluster: row.get()?,
        rights: row.get()?,
        issuer: row.get()?,
        created_at: row.get()?,
        expires_at: row.get()?,
    })
}

pub async fn get(conn: &mut Conn, hash: &[u8]) -> Result<Option<Credential>> {
    conn.first(sql!(format!("{SELECT} WHERE hash = ?"), hash), read).await
}

pub async fn of_kind(conn: &mut Conn, kind: &str) -> Result<Vec<Credential>> {
    conn.all(sql!(format!("{SELECT} WHERE kind = ? ORDER BY name"), kind), read).await
}

/// Says how many there were. A token stays, so that people can see why it has stopped working.
pub async fn delete_expired(tx: &mut Tx, now: Timestamp) -> Result<usize> {
    Ok(tx
        .all(sql!("DELETE FROM credentials WHERE kind <> 'token' AND expires_at < ? RETURNING 1", now), |_| Ok(()))
        .await?
        .len())
}

pub async fn insert(tx: &mut Tx, credential: &Credential) -> Result<()> {
    let Credential { hash, kind, name, cluster, rights, issuer, created_at, expires_at } = credential;
    let text = "INSERT INTO credentials (hash, kind, name, cluster, rights, issuer, created_at, expires_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
    tx.execute(sql!(
        text,
        &hash[..],
        kind.as_str(),
        name.as_str(),
        cluster.as_deref(),
        *rights,
        issuer.as_deref(),
        *created_at,
        *expires_at
    ))
    .await
}

pub async fn delete(tx: &mut Tx, hash: &[u8]) -> Result<()> {
    tx.execute(sql!("DELETE FROM credentials WHERE hash = ?", hash)).await
}

pub async fn end_sessions_of(tx: &mut Tx, person: &str) -> Result<()> {
    tx.execute(sql!(
        "DELETE FROM credentials WHERE kind = 'session' AND rights IS NULL AND issuer IS NULL AND name = ?",
        person
    ))
    .await
}

/// Voids the links that are unused, and ends by `then` the sessions that links have opened.
pub async fn end_links(tx: &mut Tx, then: Timestamp) -> Result<()> {
    tx.execute(sql!("DELETE FROM credentials WHERE kind = 'link'")).await?;
    let update =
        "UPDATE credentials SET expires_at = ? WHERE kind = 'session' AND rights IS NOT NULL AND expires_at > ?";
    tx.execute(sql!(update, then, then)).await
}
