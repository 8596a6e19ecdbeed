//! The audit log.

use model::access::{AuditEntry, AuditFilter, AuditPage};
use model::{Result, Timestamp};

use crate::{Conn, Row, Sql, Tx};

/// The most entries that one request looks through.
const LOOKED_AT: i64 = 100_000;

/// The entry's id is given out here.
pub async fn add(tx: &mut Tx, AuditEntry { at, who, action, subject, detail, .. }: &AuditEntry) -> Result<()> {
    let insert = "INSERT INTO audit (id, done_at, done_by, action, subject, detail)
        VALUES (COALESCE((SELECT MAX(id) FROM audit), 0) + 1, ?, ?, ?, ?, ?)";
    tx.execute(sql!(insert, *at, who.as_str(), action.as_str(), subject.as_str(), detail.as_str())).await
}

pub async fn page(conn: &mut Conn, filter: &AuditFilter, limit: usize) -> Result<AuditPage> {
    let (from, to) = (filter.from.unwrap_or(Timestamp::MIN), filter.to.unwrap_or(Timestamp::MAX));
    let edge = |order: &str| {
        sql!(
            format!(
                "(SELECT id FROM audit WHERE done_at >= ? AND done_at < ? ORDER BY done_at {order}, id {order} LIMIT 1)"
            ),
            from,
            to
        )
    };
    let ends = conn.first(sql!("SELECT").then(edge("")).then(",").then(edge("DESC")), |row| {
        Ok(row.get::<Option<i64>>()?.zip(row.get::<Option<i64>>()?))
    });
    let Some((first, last)) = ends.await?.flatten() else { return Ok(AuditPage { items: Vec::new(), next: None }) };
    // The clocks of several servers may put ids and times slightly out of step.
    let (first, below) = (first - 1000, filter.before.unwrap_or(i64::MAX).min(last + 1000));
    let floor = first.max(below - LOOKED_AT);
    let select = sql!(
        "SELECT id, done_at, done_by, action, subject, detail FROM audit WHERE id < ? AND id >= ? AND done_at + 0 >= ? AND done_at + 0 < ?",
        below,
        floor,
        from,
        to
    );
    let texts = [("done_by", &filter.who), ("action", &filter.action), ("subject || ' ' || detail", &filter.text)];
    let select = texts
        .iter()
        .filter_map(|(column, text)| Some(Sql::contains(column, text.as_ref()?)))
        .fold(select, |select, more| select.then("AND").then(more));
    let read = |row: &mut Row| {
        Ok(AuditEntry {
            id: row.get()?,
            at: row.get()?,
            who: row.get()?,
            action: row.get()?,
            subject: row.get()?,
            detail: row.get()?,
        })
    };
    let mut items = conn.all(select.then("ORDER BY id DESC").limit(limit + 1), read).await?;
    let next = if items.len() > limit { Some(items[limit - 1].id) } else { (floor > first).then_some(floor) };
    items.truncate(limit);
    Ok(AuditPage { items, next: next.map(|id| id.to_string()) })
}

pub async fn count_before(conn: &mut Conn, cutoff: Timestamp) -> Result<i64> {
    Ok(conn.first(sql!("SELECT COUNT(*) FROM audit WHERE done_at < ?", cutoff), Row::get).await?.unwrap_or(0))
}
