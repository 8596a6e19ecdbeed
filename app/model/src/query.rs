//! People's own SQL: its limits, its tables and its answers.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::Type::{Date, Number, Text, Time};

pub const MAX_QUERY_BYTES: usize = 20_000;
pub const MAX_DEPTH: usize = 200;
pub const MAX_SECONDS: u64 = 30;
pub const MAX_ROWS: usize = 10_000;
pub const MAX_ROW_BYTES: usize = 1 << 20;
pub const MAX_ANSWER_BYTES: usize = 16 << 20;
pub const MOST_AT_ONCE: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = QueryAnswer))]
pub struct Answer {
    pub columns: Vec<String>,
    /// Times are in UTC, as `2027-01-02 16:55:00.250`.
    pub rows: Vec<Vec<Value>>,
    /// There were more rows than an answer holds.
    pub truncated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Text,
    Number,
    Time,
    Date,
}

pub struct Table {
    pub name: &'static str,
    pub about: &'static str,
    /// Name, type and meaning.
    pub columns: &'static [(&'static str, Type, &'static str)],
}

pub const TABLES: [Table; 3] = [TASK_EXECUTIONS, RUNS, JOBS];

pub const TASK_EXECUTIONS: Table = Table {
    name: "task_executions",
    about: "A row for each event in the life of a step attempt",
    columns: &[
        ("cluster_name", Text, "The cluster; null for a watched job"),
        ("cluster_id", Text, "The same: a cluster is known by its name"),
        ("cloud_server_name", Text, "The agent's or the reporter's host"),
        ("job_name", Text, "The job; “runboard” for housekeeping"),
        ("job_id", Number, "The id in jobs; 0 for housekeeping"),
        ("task_name", Text, "The job's id and the step's name, as in 12_extract"),
        ("stage_name", Text, "The step's stage; a known one is in lower case"),
        ("task_start_time", Time, "The start of the data window, or else the scheduled time"),
        ("task_end_time", Time, "The end of the data window, or else the scheduled time"),
        ("shard", Number, "From 0"),
        ("total_shards", Number, "The job's parallelism for that run"),
        ("task_start_processing_time", Time, "When the work began"),
        ("task_end_processing_time", Time, "When it ended; set only on an ending"),
        ("duration", Number, "Milliseconds between those two"),
        ("task_delay_from_start", Number, "Milliseconds from the window's end until the work began"),
        ("task_items_read", Number, "Records; on a heartbeat, the total so far"),
        ("bytes_read", Number, "Source bytes, as the step reported them"),
        ("bytes_read_as_json", Number, "The size of the step's output as JSON"),
        ("task_classification", Text, "input, metadata, system or user"),
        ("task_event_type", Text, "One of the event types"),
        ("task_error_message", Text, "Why it failed, or what it lacked"),
        ("organization_name", Text, "The server's --organization"),
        ("organization_id", Text, "The same"),
        ("log_processing_time", Time, "When the event was stored"),
        ("partition_date", Date, "The day of that. A filter on it uses an index"),
        ("partition_date_str", Text, "That day as text"),
        ("upsolver_schema_version", Number, "The version of the job's definition"),
    ],
};

pub const RUNS: Table = Table {
    name: "runs",
    about: "A row for each run",
    columns: &[
        ("id", Number, "As in History"),
        ("job_id", Number, "The id in jobs"),
        ("job", Text, "The job's name"),
        ("kind", Text, "main, child, shard or debug"),
        ("status", Text, "scheduled, queued, parked, running, finished or failed"),
        ("outcome", Text, "How it ended"),
        ("trigger", Text, "What made it"),
        ("scheduled_at", Time, "When it was due"),
        ("started_at", Time, "When it began"),
        ("finished_at", Time, "When it ended"),
        ("wait_ms", Number, "From due to begun"),
        ("exec_ms", Number, "From begun to ended"),
        ("items", Number, "Records processed"),
        ("rejected", Number, "Records rejected"),
        ("bytes", Number, "Bytes read"),
        ("error", Text, "Why it failed"),
        ("window_start", Time, "The start of its data window"),
        ("window_end", Time, "The end of its data window"),
        ("queue", Text, "Null for a watched run"),
        ("cluster", Text, "Null for a watched run"),
        ("agent", Text, "The agent, or the reporter's host"),
        ("external_id", Text, "The reporter's id for it"),
        ("parent_id", Number, "The run that started it"),
        ("restart_of", Number, "The run that it restarts, retries or debugs"),
    ],
};

pub const JOBS: Table = Table {
    name: "jobs",
    about: "A row for each job",
    columns: &[
        ("id", Number, "As in the address of its page"),
        ("name", Text, "Its name"),
        ("source", Text, "own, or what reports it"),
        ("description", Text, "From its file"),
        ("schedule", Text, "What starts its runs, in words"),
        ("queue", Text, "Null for a watched job"),
        ("cluster", Text, "Null for a watched job"),
        ("max_running", Number, "How many of its runs execute at once"),
        ("version", Number, "Of its definition"),
        ("created_at", Time, "When Runboard first saw it"),
    ],
};

pub const EVENT_TYPES: [(&str, &str); 10] = [
    ("started", "The work began"),
    ("heartbeat", "It has gone on for another 5 minutes"),
    ("finished", "It ended well"),
    ("canceled", "It was cancelled"),
    ("failed", "It failed for good"),
    ("failed-recoverable", "It failed, and the step or its run is tried again"),
    ("failed-build", "It could not be prepared: bad input, or a missing command or secret"),
    ("no-resources", "It had no slot or agent for 5 seconds, or it ended for want of a connection"),
    ("dry-run-failed", "A debug run failed"),
    ("ignored-dry-run-failure", "Someone dismissed that failure"),
];

/// Names and texts. Each gives the same answer on both databases.
pub const READY_MADE: [(&str, &str); 4] = [
    (
        "Slowest stages",
        "SELECT coalesce(stage_name, '(no stage)') AS stage, job_name,
       round(avg(duration)) AS average_ms, max(duration) AS longest_ms, count(*) AS tasks
FROM task_executions
WHERE task_event_type = 'finished' AND duration IS NOT NULL
  AND partition_date > current_date - interval '7 days'
GROUP BY 1, 2
ORDER BY average_ms DESC, stage, job_name
LIMIT 20",
    ),
    (
        "Most failures",
        "SELECT job_name, count(*) AS failures, max(task_end_processing_time) AS latest
FROM task_executions
WHERE task_event_type IN ('failed', 'failed-recoverable', 'failed-build', 'no-resources')
  AND task_end_processing_time IS NOT NULL
  AND partition_date > current_date - interval '7 days'
GROUP BY job_name
ORDER BY failures DESC, job_name
LIMIT 20",
    ),
    (
        "Longest delays",
        "SELECT job_name, max(task_delay_from_start) AS longest_ms, round(avg(task_delay_from_start)) AS average_ms
FROM task_executions
WHERE task_event_type = 'started' AND job_id > 0
  AND partition_date > current_date - interval '7 days'
GROUP BY job_name
ORDER BY longest_ms DESC, job_name
LIMIT 20",
    ),
    (
        "Bytes per day",
        "SELECT CAST(task_end_processing_time AS DATE) AS day, sum(bytes_read) AS bytes
FROM task_executions
WHERE task_event_type = 'finished' AND bytes_read IS NOT NULL
  AND partition_date > current_date - interval '30 days'
GROUP BY 1
ORDER BY 1",
    ),
];
