//! Copies a SQLite database into an empty PostgreSQL one, in a single transaction.

use std::path::Path;

use model::{Error, Result};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection as _, Executor, PgConnection};

use crate::Db;
use crate::db::failed;

const PIECE_BYTES: usize = 1 << 20;

pub struct Transfer {
    source: Connection,
    pub(crate) tables: Vec<Table>,
}

pub(crate) struct Table {
    pub name: String,
    /// Quoted, and without those that are generated.
    pub columns: String,
    rows: u64,
}

impl Transfer {
    /// Nothing else may write to `file` meanwhile.
    pub fn of(file: &Path) -> Result<Self> {
        let open = || -> rusqlite::Result<Self> {
            let source = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            let list = r#"SELECT t.name, group_concat('"' || c.name || '"', ', ') FROM sqlite_schema AS t, pragma_table_info(t.name) AS c
                WHERE t.type = 'table' AND t.name NOT GLOB 'sqlite_*' AND t.name NOT GLOB '_sqlx*' GROUP BY 1"#;
            let table = |row: &rusqlite::Row| {
                let name: String = row.get(0)?;
                let rows: i64 = source.query_row(&format!("SELECT COUNT(*) FROM {name}"), [], |row| row.get(0))?;
                Ok(Table { name, columns: row.get(1)?, rows: rows as u64 })
            };
            let tables = source.prepare(list)?.query_map([], table)?.collect::<rusqlite::Result<_>>()?;
            Ok(Self { source, tables })
        };
        open().map_err(failed)
    }

    pub fn rows(&self) -> u64 {
        self.tables.iter().map(|table| table.rows).sum()
    }

    /// `progress` gets a table's name, and how many more of its rows have been sent.
    pub async fn copy_to(&self, target: &Db, progress: impl Fn(&str, u64)) -> Result<()> {
        let Db::Postgres { writer, .. } = target else {
            return Err(Error::invalid("The target must be a postgres:// URL."));
        };
        let mut connection = writer.connect_options().connect().await.map_err(failed)?;
        let mut tx = connection.begin().await.map_err(failed)?;
        let all = self.tables.iter().map(|table| table.name.as_str()).collect::<Vec<_>>().join(", ");
        tx.execute(AssertSqlSafe(format!("LOCK {all}"))).await.map_err(failed)?;
        let used = "SELECT EXISTS (SELECT FROM jobs UNION ALL SELECT FROM credentials WHERE kind = 'token'
            UNION ALL SELECT FROM people UNION ALL SELECT FROM channels UNION ALL SELECT FROM queues UNION ALL SELECT FROM saved_views)";
        if sqlx::query_scalar(used).fetch_one(&mut *tx).await.map_err(failed)? {
            return Err(Error::Conflict("That database has Runboard's data in it already. Name an empty one.".into()));
        }
        tx.execute(AssertSqlSafe(format!("TRUNCATE {all}"))).await.map_err(failed)?;
        for table in &self.tables {
            let copied = self.copy(table, &mut tx, &progress).await.map_err(failed)?;
            if copied != table.rows {
                return Err(Error::Storage(format!("{} has {} rows, but {copied} arrived", table.name, table.rows)));
            }
        }
        tx.execute(AssertSqlSafe(format!("ANALYZE {all}"))).await.map_err(failed)?;
        tx.commit().await.map_err(failed)
    }

    async fn copy(
        &self,
        Table { name, columns, .. }: &Table,
        target: &mut PgConnection,
        progress: impl Fn(&str, u64),
    ) -> Result<u64, Box<dyn std::error::Error>> {
        let mut select = self.source.prepare(&format!("SELECT {columns} FROM {name}"))?;
        let (width, mut rows) = (select.column_count(), select.query([])?);
        let mut copy =
            target.copy_in_raw(&format!("COPY {name} ({columns}) FROM STDIN (FORMAT binary, FREEZE)")).await?;
        let (mut piece, mut count) = (b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0".to_vec(), 0);
        while let Some(row) = rows.next()? {
            piece.extend((width as i16).to_be_bytes());
            (0..width).for_each(|column| write_field(row.get_ref_unwrap(column), &mut piece));
            count += 1;
            if piece.len() >= PIECE_BYTES {
                copy.send(std::mem::take(&mut piece)).await?;
                progress(name, std::mem::take(&mut count));
            }
        }
        piece.extend((-1i16).to_be_bytes());
        copy.send(piece).await?;
        progress(name, count);
        Ok(copy.finish().await?)
    }
}

/// In COPY's binary format. Every integer column is a BIGINT.
fn write_field(value: ValueRef, out: &mut Vec<u8>) {
    let bytes = match value {
        ValueRef::Null => return out.extend((-1i32).to_be_bytes()),
        ValueRef::Integer(integer) => &integer.to_be_bytes()[..],
        ValueRef::Real(real) => &real.to_be_bytes()[..],
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes,
    };
    out.extend((bytes.len() as i32).to_be_bytes());
    out.extend(bytes);
}
