use store::{Db, Row, Sql};

use crate::app::TestApp;

async fn lines(db: &Db, query: &str) -> Vec<String> {
    let mut lines: Vec<String> = db.read().await.unwrap().all(Sql::from(query), Row::get).await.unwrap();
    lines.retain(|line| !line.starts_with("_sqlx"));
    lines.sort();
    lines
}

#[tokio::test]
async fn sqlite_and_postgres_have_the_same_columns_and_indexes() {
    let (sqlite, postgres) = (TestApp::on_sqlite().await, TestApp::on_postgres().await);
    let columns = lines(
        &sqlite.db,
        "SELECT t.name || ' ' || c.name || ' ' || c.type || ' ' || c.\"notnull\"
         FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'",
    );
    let same_columns = lines(
        &postgres.db,
        "SELECT concat_ws(' ', table_name, column_name, replace(replace(upper(data_type), 'BIGINT', 'INTEGER'), 'BYTEA', 'BLOB'),
                          (is_nullable = 'NO')::int)
         FROM information_schema.columns WHERE table_schema = current_schema() AND is_generated = 'NEVER'",
    );
    let columns = columns.await;
    assert!(columns.len() > 50);
    assert_eq!(columns, same_columns.await);

    let indexes = lines(
        &sqlite.db,
        "SELECT t.name || ' ' || i.name || ' ' || i.\"unique\" || i.partial || ' ' || (SELECT group_concat(name, ',') FROM pragma_index_info(i.name))
         FROM sqlite_schema t, pragma_index_list(t.name) i WHERE t.type = 'table' AND i.origin = 'c'",
    );
    let same_indexes = lines(
        &postgres.db,
        "SELECT concat(t.relname, ' ', c.relname, ' ', indisunique::int, (indpred IS NOT NULL)::int, ' ',
                       (SELECT string_agg(attname, ',' ORDER BY attnum) FROM pg_attribute WHERE attrelid = indexrelid))
         FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_class t ON t.oid = indrelid
         WHERE t.relnamespace = current_schema()::regnamespace AND NOT indisprimary",
    );
    assert_eq!(indexes.await, same_indexes.await);
}

#[tokio::test]
async fn sqlite_is_recent_and_syncs_every_commit() {
    let app = TestApp::on_sqlite().await;
    let mut tx = app.db.begin().await.unwrap();
    let query = "SELECT sqlite_version(), journal_mode, synchronous FROM pragma_journal_mode, pragma_synchronous";
    let read = |row: &mut Row| Ok((row.get::<String>()?, row.get::<String>()?, row.get::<i64>()?));
    let (version, journal, synchronous) = tx.first(Sql::from(query), read).await.unwrap().unwrap();
    assert!(version.split('.').map(|part| part.parse::<u32>().unwrap()).ge([3, 51, 3]));
    assert_eq!((journal.as_str(), synchronous), ("wal", 2));
}
