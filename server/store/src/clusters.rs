//! Agents, and the clusters that they make up. An agent is live if it was seen after `since`.

use std::collections::HashMap;

use model::agent::{AgentState, Presence};
use model::cluster::{Agent, Halt};
use model::monitor::Stall;
use model::{Result, Timestamp};

use crate::sql::overwrite;
use crate::{Conn, Row, Sql, Tx};

const TAKES_WORK: &str = "state = 'working' AND seen_at > ?";
const QUEUED_JOBS: &str = "job_summaries CROSS JOIN jobs WHERE oldest_queued IS NOT NULL AND jobs.id = job_id";

/// What another server heard later stays, unless its clock is far ahead.
pub async fn note_agents(tx: &mut Tx, heard: &[(Presence, Timestamp)]) -> Result<()> {
    let row = |(Presence { agent, version, state, slots, load, .. }, at): &(Presence, Timestamp)| {
        args![agent.cluster.as_str(), agent.name.as_str(), *at, version.as_str(), state.as_str(), *slots, *load]
    };
    let columns = "seen_at, version, state, slots, load";
    let or_update = format!(
        "ON CONFLICT (cluster, name) DO UPDATE SET {} WHERE agents.seen_at - excluded.seen_at NOT BETWEEN 1 AND 60000",
        overwrite(columns)
    );
    let insert = format!("INSERT INTO agents (cluster, name, {columns})");
    tx.execute_all(Sql::batches(&insert, heard.iter().map(row).collect(), &or_update)).await
}

pub async fn forget_agents(tx: &mut Tx, before: Timestamp) -> Result<()> {
    tx.execute(sql!("DELETE FROM agents WHERE seen_at < ?", before)).await
}

/// Each with its cluster, in order of name.
pub async fn agents(conn: &mut Conn, since: Timestamp) -> Result<Vec<(String, Agent)>> {
    let select = "SELECT cluster, name, version, state, seen_at, slots, load, (SELECT COUNT(*) FROM runs
        WHERE runs.state = 3 AND external_id IS NULL AND agent = cluster || ' / ' || name) FROM agents ORDER BY cluster, name";
    conn.all(sql!(select), |row| {
        let (cluster, name, version, state, seen_at) = (row.get()?, row.get()?, row.get()?, row.get()?, row.get()?);
        let (slots, load, running) = (row.get()?, row.get::<i64>()? as f64 / 100.0, row.get()?);
        let live = state != AgentState::Gone && seen_at > since;
        Ok((cluster, Agent { name, version, state, live, slots, running, load, seen_at }))
    })
    .await
}

/// How many agents take work, in each cluster that has any.
pub async fn working(conn: &mut Conn, since: Timestamp) -> Result<HashMap<String, i64>> {
    let select = sql!(format!("SELECT cluster, COUNT(*) FROM agents WHERE {TAKES_WORK} GROUP BY cluster"), since);
    Ok(conn.all(select, |row| Ok((row.get()?, row.get()?))).await?.into_iter().collect())
}

fn read_halt(row: &mut Row) -> Result<Option<Halt>> {
    let Some(action) = row.get()? else { return Ok(None) };
    Ok(Some(Halt { action, by: row.get()?, since: row.get()? }))
}

pub async fn halts(conn: &mut Conn) -> Result<HashMap<String, Halt>> {
    let select = sql!("SELECT name, action, halted_by, since FROM halted_clusters");
    Ok(conn.all(select, |row| Ok(Some(row.get()?).zip(read_halt(row)?))).await?.into_iter().flatten().collect())
}

pub async fn set_halt(tx: &mut Tx, cluster: &str, halt: Option<&Halt>) -> Result<()> {
    tx.execute(sql!("DELETE FROM halted_clusters WHERE name = ?", cluster)).await?;
    let Some(Halt { action, by, since }) = halt else { return Ok(()) };
    let insert = "INSERT INTO halted_clusters (name, action, halted_by, since) VALUES (?, ?, ?, ?)";
    tx.execute(sql!(insert, cluster, action.as_str(), by.as_str(), *since)).await
}

/// Whether a cluster has queued runs, and its halt.
pub async fn standing(conn: &mut Conn, cluster: &str) -> Result<(bool, Option<Halt>)> {
    let select = format!(
        "SELECT (SELECT job_id FROM {QUEUED_JOBS} AND cluster = ? LIMIT 1), action, halted_by, since
        FROM (SELECT 1) AS one LEFT JOIN halted_clusters ON halted_clusters.name = ?"
    );
    let read = |row: &mut Row| Ok((row.get::<Option<i64>>()?.is_some(), read_halt(row)?));
    Ok(conn.first(sql!(select, cluster, cluster), read).await?.unwrap_or_default())
}

pub async fn with_queued_runs(conn: &mut Conn) -> Result<Vec<String>> {
    conn.all(sql!(format!("SELECT DISTINCT cluster FROM {QUEUED_JOBS} AND cluster IS NOT NULL")), Row::get).await
}

/// Each cluster that a job names, with how many do, and their runs in progress and queued.
pub async fn loads(conn: &mut Conn) -> Result<Vec<(String, [i64; 3])>> {
    let select =
        "SELECT cluster, CAST(SUM(named) AS BIGINT), CAST(SUM(running) AS BIGINT), CAST(SUM(queued) AS BIGINT) FROM (
        SELECT cluster, 1 - retired AS named, 0 AS running, queued_runs AS queued
        FROM jobs CROSS JOIN job_summaries WHERE job_id = id AND cluster IS NOT NULL AND removal IS NULL
        UNION ALL SELECT ran_on_cluster, 0, 1, 0 FROM runs WHERE state = 3 AND external_id IS NULL AND agent IS NOT NULL
        ) AS parts GROUP BY cluster HAVING SUM(named + running + queued) > 0";
    conn.all(sql!(select), |row| Ok((row.get()?, [row.get()?, row.get()?, row.get()?]))).await
}

/// Queues with work for a cluster that takes none.
pub async fn unserved(conn: &mut Conn, since: Timestamp, limit: usize) -> Result<Vec<Stall>> {
    let select = format!(
        "SELECT queue, cluster, halted_by FROM (SELECT DISTINCT queue, cluster FROM {QUEUED_JOBS} AND queue IS NOT NULL) AS waiting
        LEFT JOIN halted_clusters ON name = cluster WHERE halted_by IS NOT NULL OR NOT EXISTS
            (SELECT 1 FROM agents WHERE agents.cluster = waiting.cluster AND {TAKES_WORK}) ORDER BY 1, 2"
    );
    let read = |row: &mut Row| Ok(Stall::NoAgent { queue: row.get()?, cluster: row.get()?, stopped_by: row.get()? });
    conn.all(sql!(select, since).limit(limit), read).await
}
