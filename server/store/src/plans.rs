//! A debug build checks each statement the first time that it runs on SQLite, so every test also tests the plans.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use rusqlite::{Connection, params_from_iter};

use crate::Sql;

/// Those that grow with history.
const GROWING: [&str; 7] = ["runs", "steps", "log_chunks", "snapshots", "rollups", "task_notes", "incident_runs"];
/// A statement that reads a whole table on purpose ends with this.
const WHOLE_TABLE: &str = "/* whole table */";

pub(crate) fn check(connection: &Connection, sql: &Sql) {
    static CHECKED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let checked = || CHECKED.lock();
    if checked().contains(&sql.text) {
        return;
    }
    if let Ok(Some(fault)) = fault(connection, sql) {
        panic!("{fault}, in: {}", sql.text);
    }
    checked().insert(sql.text.clone());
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
