//! The people who may sign in.

use model::Result;
use model::access::Person;

use crate::{Conn, Row, Sql, Tx};

#[derive(Clone)]
pub struct Account {
    pub person: Person,
    pub password_hash: Option<String>,
    pub subject: Option<String>,
}

const COLUMNS: &str = "name, rights, password, subject, created_at, signed_in_at";

fn select(condition: impl Into<Sql>) -> Sql {
    sql!(format!("SELECT {COLUMNS} FROM people")).then(condition)
}

fn read(row: &mut Row) -> Result<Account> {
    let (name, rights, password_hash, subject) = (row.get()?, row.get()?, row.get()?, row.get::<Option<String>>()?);
    let person =
        Person { name, rights, is_external: subject.is_some(), created_at: row.get()?, signed_in_at: row.get()? };
    Ok(Account { person, password_hash, subject })
}

pub async fn all(conn: &mut Conn) -> Result<Vec<Account>> {
    conn.all(select("ORDER BY name"), read).await
}

pub async fn named(conn: &mut Conn, name: &str) -> Result<Option<Account>> {
    conn.first(select(sql!("WHERE name = ?", name)), read).await
}

pub async fn with_subject(conn: &mut Conn, subject: &str) -> Result<Option<Account>> {
    conn.first(select(sql!("WHERE subject = ?", subject)), read).await
}

pub async fn save(tx: &mut Tx, Account { person, password_hash, subject }: &Account) -> Result<()> {
    let row = args![
        person.name.as_str(),
        person.rights,
        password_hash.as_deref(),
        subject.as_deref(),
        person.created_at,
        person.signed_in_at
    ];
    let or_update = format!("ON CONFLICT (name) DO UPDATE SET {}", crate::sql::overwrite(COLUMNS));
    tx.execute_all(Sql::batches(&format!("INSERT INTO people ({COLUMNS})"), vec![row], &or_update)).await
}

pub async fn delete(tx: &mut Tx, name: &str) -> Result<()> {
    tx.execute(sql!("DELETE FROM people WHERE name = ?", name)).await
}
