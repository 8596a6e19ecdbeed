//! A debug build checks each statement the first time that it runs, so every test also tests the plans.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use rusqlite::{Connection, params_from_iter};

use serde_json::Value;
use sqlx::{AssertSqlSafe, Executor, PgConnection, Row};

use crate::{Arg, Sql};

/// Those that grow with history.
const GROWING: [&str; 7] = ["runs", "steps", "log_chunks", "snapshots", "rollups", "task_notes", "incident_runs"];
/// A statement that reads a whole table on purpose ends with this.
const WHOLE_TABLE: &str = "/* whole table */";

/// PostgreSQL's plans depend on what is stored, so they are checked only by the test that sets this and stores enough.
const ON_POSTGRES: &str = "RUNBOARD_TEST_PLANS";

/// Of each database.
static CHECKED: [Mutex<BTreeSet<String>>; 2] = [const { Mutex::new(BTreeSet::new()) }; 2];

pub(crate) fn check(connection: &Connection, sql: &Sql) {
    if CHECKED[0].lock().contains(&sql.text) {
        return;
    }
    if let Ok(Some(fault)) = fault(connection, sql) {
        panic!("{fault}, in: {}", sql.text);
    }
    CHECKED[0].lock().insert(sql.text.clone());
}

pub(crate) async fn check_on_postgres(connection: &mut PgConnection, sql: &Sql) {
    let is_plain =
        ["SELECT", "INSERT", "UPDATE", "DELETE", "WITH"].iter().any(|verb| sql.text.trim().starts_with(verb));
    if !is_plain
        || std::env::var_os(ON_POSTGRES).is_none()
        || sql.text.ends_with(WHOLE_TABLE)
        || CHECKED[1].lock().contains(&sql.text)
    {
        return;
    }
    if let Ok(Some(fault)) = fault_on_postgres(connection, sql).await {
        eprintln!("{fault}, in: {}", sql.text.replace('\n', " "));
    }
    CHECKED[1].lock().insert(sql.text.clone());
}

/// In the generic plan, which is the one that is kept. An index narrows only by its first columns, or by being partial.
async fn fault_on_postgres(connection: &mut PgConnection, sql: &Sql) -> sqlx::Result<Option<String>> {
    let types = sql.args.iter().map(|arg| match arg {
        Arg::Integer(_) => "BIGINT",
        Arg::Text(_) => "TEXT",
        Arg::Bytes(_) => "BYTEA",
    });
    // One more than it has, since neither list may be empty.
    let types = Vec::from_iter(types.chain(["TEXT"]));
    let nulls = vec!["NULL"; types.len()].join(", ");
    let explain = format!(
        "PREPARE checked ({}) AS {}; EXPLAIN (FORMAT JSON) EXECUTE checked ({nulls}); DEALLOCATE checked",
        types.join(", "),
        sql.numbered()
    );
    let plan: String = connection.fetch_all(sqlx::raw_sql(AssertSqlSafe(explain))).await?[0].try_get_unchecked(0)?;
    let plan: Value = serde_json::from_str(&plan).expect("it was asked for as JSON");
    let mut nodes = vec![&plan[0]["Plan"]];
    while let Some(node) = nodes.pop() {
        nodes.extend(node["Plans"].as_array().into_iter().flatten());
        let [kind, table, index, condition] = ["Node Type", "Relation Name", "Index Name", "Index Cond"]
            .map(|key| node[key].as_str().unwrap_or_default());
        let is_large =
            sqlx::query_scalar("SELECT EXISTS (SELECT FROM pg_class WHERE oid = to_regclass($1) AND reltuples > 1000)");
        if !kind.ends_with("Scan")
            || !GROWING.contains(&table)
            || !is_large.bind(table).fetch_one(&mut *connection).await?
        {
            continue;
        }
        let columns = r"SELECT $2 ~ ('[( ]' || pg_get_indexdef(indexrelid, place, true) || '\M'), indpred IS NOT NULL
            FROM pg_index, generate_series(1, indnkeyatts) AS place WHERE indexrelid = to_regclass($1) ORDER BY place";
        let columns: Vec<(bool, bool)> =
            sqlx::query_as(columns).bind(index).bind(condition).fetch_all(&mut *connection).await?;
        let skips_one = table == "runs" && !columns.is_sorted_by_key(|(is_used, _)| !is_used);
        if skips_one || columns.first().is_none_or(|(is_used, is_partial)| !is_used && !is_partial) {
            return Ok(Some(format!("{kind} of {table} {index} {condition}")));
        }
    }
    Ok(None)
}

fn fault(connection: &Connection, sql: &Sql) -> rusqlite::Result<Option<String>> {
    let text = &sql.text;
    let changes_a_job = ["UPDATE jobs ", "UPDATE job_summaries "].iter().any(|start| text.starts_with(start))
        || (text.starts_with("INSERT INTO job_summaries ") && text.contains("DO UPDATE"));
    if changes_a_job && !text.contains("MAX(revision) + 1") {
        return Ok(Some("a job changes and its revision does not".into()));
    } else if text.ends_with(WHOLE_TABLE) {
        return Ok(None);
    }
    let mut plan = connection.prepare(&format!("EXPLAIN QUERY PLAN {text}"))?;
    for line in plan.query_map(params_from_iter(&sql.args), |row| row.get::<_, String>(3))? {
        let line = line?;
        let mut words = line.split(' ');
        let (verb, name) = (words.next(), words.next().unwrap_or_default());
        let grows = GROWING.iter().any(|table| name == *table || text.contains(&format!(" {table} AS {name} ")));
        // All runs of a kind are as good as all runs.
        let is_too_wide = ["AUTOMATIC", "ANY(", "(kind=?)", "(width=?)"].iter().any(|sign| line.contains(sign));
        let index = words.skip_while(|word| *word != "INDEX").nth(1).unwrap_or_default();
        let is_partial = "SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = ? AND sql LIKE '% WHERE %')";
        if grows
            && (is_too_wide || verb == Some("SCAN"))
            && !connection.query_row(is_partial, [index], |row| row.get(0))?
        {
            return Ok(Some(line));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_scan_of_history_is_found() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("test.db");
        let _db = crate::Location::Sqlite(file.clone()).open().await.unwrap();
        let is_found = |text: &str| fault(&Connection::open(&file).unwrap(), &text.into()).unwrap().is_some();
        assert!(is_found("SELECT id FROM runs WHERE error = 'x'"));
        assert!(is_found("SELECT id FROM runs AS old WHERE kind = 0 AND items = 1"));
        assert!(is_found("UPDATE jobs SET holds = NULL WHERE id = 1"));
        assert!(!is_found("SELECT id FROM runs WHERE kind = 0 AND state = 3"));
    }
}
