//! `task_executions`, where it needs a clock that the test sets. The browser suite makes its events from real steps.

use model::execution::Execution;
use model::query::TASK_EXECUTIONS;
use model::report::RunUpdate;
use model::step::Step;
use model::{Outcome, Timestamp};
use serde_json::{Value, json};

use crate::app::{STEP, TestApp, at};

on_both_databases!(
    a_step_of_a_shard_fills_every_column,
    work_in_progress_beats_every_five_minutes,
    a_run_that_lacks_a_slot_says_so_once,
    a_reported_run_without_steps_is_one_task,
    a_step_ends_with_the_run_that_was_lost,
    repeated_reports_add_no_rows_and_move_none,
    a_stage_gives_the_classification_unless_the_step_does,
    what_only_the_run_reports_is_not_lost,
    housekeeping_is_a_system_task,
);

fn begun(at: Timestamp) -> Step {
    Step { name: "work".into(), attempt: 1, execution: Execution::started(at), ..Step::default() }
}

fn with(step: &Step) -> RunUpdate {
    RunUpdate { steps: vec![step.clone()], ..RunUpdate::default() }
}

async fn events(app: &TestApp, columns: &str) -> Value {
    let order = "log_processing_time, task_name, task_event_type DESC";
    app.ask(&format!("SELECT task_event_type, {columns} FROM task_executions WHERE job_id > 0 ORDER BY {order}")).await
}

async fn a_step_of_a_shard_fills_every_column(app: TestApp) {
    app.define(&[("load", STEP)]).await;
    let windows = "start_from = 2027-01-08T09:00:00Z\nrun_interval = '20m'\nparallelism = 2";
    app.define(&[("load", &format!("{windows}{STEP}"))]).await;
    app.tick(at("09:30")).await;
    let mut agent = app.agent("etl-2-a1b2c3");
    let shards = [agent.claim().await, agent.claim().await].concat();
    let mut step = Step { stage: Some("Data Ingestion".into()), ..begun(at("09:30")) };
    agent.send(shards[1], with(&step)).await;
    app.set_time(at("09:32"));
    step.execution.end(Outcome::Success, at("09:31") + 250, None);
    (step.execution.counts.items, step.execution.counts.bytes, step.output_bytes) = (Some(120), Some(4096), Some(9000));
    agent.send(shards[1], with(&step)).await;

    let rows = app.ask("SELECT * FROM logs.tasks.task_executions WHERE job_id > 0 ORDER BY log_processing_time;").await;
    let named = |row: &Value| -> Value {
        TASK_EXECUTIONS.columns.iter().map(|column| column.0).zip(row.as_array().unwrap().clone()).collect()
    };
    let mut expected = json!({
        "cluster_name": "local", "cluster_id": "local", "cloud_server_name": "etl-2",
        "job_name": "load", "job_id": 1, "task_name": "1_work", "stage_name": "data ingestion",
        "task_start_time": "2027-01-08 09:00:00", "task_end_time": "2027-01-08 09:20:00", "shard": 1, "total_shards": 2,
        "task_start_processing_time": "2027-01-08 09:30:00", "task_end_processing_time": "2027-01-08 09:31:00.250",
        "duration": 60_250, "task_delay_from_start": 600_000,
        "task_items_read": 120, "bytes_read": 4096, "bytes_read_as_json": 9000,
        "task_classification": "input", "task_event_type": "finished", "task_error_message": null,
        "organization_name": "O'Neill & Co", "organization_id": "O'Neill & Co",
        "log_processing_time": "2027-01-08 09:32:00", "partition_date": "2027-01-08", "partition_date_str": "2027-01-08",
        "upsolver_schema_version": 2,
    });
    assert_eq!((rows.as_array().unwrap().len(), expected.as_object().unwrap().len()), (2, 27));
    assert_eq!(named(&rows[1]), expected);
    for unknown in ["task_end_processing_time", "duration", "task_items_read", "bytes_read", "bytes_read_as_json"] {
        expected[unknown] = Value::Null;
    }
    (expected["task_event_type"], expected["log_processing_time"]) = ("started".into(), "2027-01-08 09:30:00".into());
    assert_eq!(named(&rows[0]), expected);
}

async fn work_in_progress_beats_every_five_minutes(app: TestApp) {
    app.define(&[("job", STEP)]).await;
    let (run, mut agent, mut step) = (app.trigger("job").await, app.agent("a"), begun(at("09:30")));
    agent.claim().await;
    for (time, items) in [("09:30", 1), ("09:34", 4), ("09:35", 5), ("09:39", 9), ("09:40", 10)] {
        app.set_time(at(time));
        step.execution.counts.items = Some(items);
        agent.check_in().await;
        agent.send(run, with(&step)).await;
        app.engine.tick_notes().await.unwrap();
    }
    // Its agent is gone, so nothing says that it is alive.
    app.set_time(at("09:50"));
    app.engine.tick_notes().await.unwrap();
    assert_eq!(events(&app, "task_items_read").await, json!([["started", null], ["heartbeat", 5], ["heartbeat", 10]]));
}

async fn a_run_that_lacks_a_slot_says_so_once(app: TestApp) {
    app.define(&[("far", &format!("cluster = 'gpu'{STEP}"))]).await;
    app.trigger("far").await;
    app.engine.tick_notes().await.unwrap();
    assert_eq!(events(&app, "job_name").await, json!([]));
    for time in ["09:31", "09:32"] {
        app.set_time(at(time));
        app.engine.tick_notes().await.unwrap();
    }
    let why = "The cluster “gpu” has no live agent.";
    assert_eq!(events(&app, "task_error_message").await, json!([["no-resources", why]]));
}

async fn a_reported_run_without_steps_is_one_task(app: TestApp) {
    let report = |status| json!({"job": "cron", "external_id": 1, "status": status, "host": "db-1", "items": 7});
    for (time, status) in [("09:30", "running"), ("09:36", "running"), ("09:37", "failed")] {
        app.set_time(at(time));
        app.report(report(status)).await;
        app.engine.tick_notes().await.unwrap();
    }
    assert_eq!(
        events(&app, "task_name, cloud_server_name, cluster_name, duration, task_items_read").await,
        json!([
            ["started", "1", "db-1", null, null, null],
            ["heartbeat", "1", "db-1", null, null, 7],
            ["failed", "1", "db-1", null, 420_000, 7]
        ])
    );
}

async fn a_step_ends_with_the_run_that_was_lost(app: TestApp) {
    app.define(&[("job", STEP)]).await;
    let (run, mut agent) = (app.trigger("job").await, app.agent("a"));
    agent.claim().await;
    agent.send(run, with(&begun(at("09:30")))).await;
    app.tick(at("09:40")).await;
    assert_eq!(events(&app, "task_name").await, json!([["started", "1_work"], ["failed", "1_work"]]));
}

async fn repeated_reports_add_no_rows_and_move_none(app: TestApp) {
    let step = json!({"name": "a", "status": "finished", "started_at": at("09:00"), "finished_at": at("09:01")});
    for time in ["09:30", "2027-01-09T10:00"] {
        app.set_time(at(time));
        app.report(json!({"job": "j", "external_id": 1, "status": "finished", "steps": [step]})).await;
        assert_eq!(
            events(&app, "partition_date").await,
            json!([["started", "2027-01-08"], ["finished", "2027-01-08"]])
        );
    }
}

async fn a_stage_gives_the_classification_unless_the_step_does(app: TestApp) {
    let steps = [
        ("a", json!("PARSE DATA"), json!(null)),
        ("b", json!("Collect Statistics"), json!(null)),
        ("c", json!("compaction"), json!(null)),
        ("d", json!("My Own"), json!(null)),
        ("e", json!("compaction"), json!("input")),
        ("f", json!(null), json!(null)),
    ]
    .map(|(name, stage, class)| json!({"name": name, "status": "failed", "stage": stage, "classification": class}));
    app.report(json!({"job": "j", "external_id": 1, "status": "failed", "steps": steps})).await;
    let failed = "FROM task_executions WHERE task_event_type = 'failed' ORDER BY task_name";
    assert_eq!(
        app.ask(&format!("SELECT stage_name, task_classification {failed}")).await,
        json!([
            ["parse data", "input"],
            ["collect statistics", "metadata"],
            ["compaction", "system"],
            ["My Own", "user"],
            ["compaction", "input"],
            [null, "user"]
        ])
    );
}

async fn what_only_the_run_reports_is_not_lost(app: TestApp) {
    let steps = json!([{"name": "a", "status": "finished", "bytes": 5}, {"name": "b", "status": "finished"}]);
    app.report(json!({"job": "j", "external_id": 1, "status": "failed", "error": "boom", "items": 99, "bytes": 5, "steps": steps})).await;
    assert_eq!(
        events(&app, "task_name, task_items_read, bytes_read, task_error_message").await,
        json!([
            ["failed", "1", null, null, "boom"],
            ["finished", "1_a", null, 5, null],
            ["finished", "1_b", 99, null, null]
        ])
    );
}

async fn housekeeping_is_a_system_task(app: TestApp) {
    app.define(&[("job", STEP)]).await;
    let columns = "job_name, task_name, stage_name, task_classification, task_event_type";
    assert_eq!(
        app.ask(&format!("SELECT {columns} FROM task_executions ORDER BY 5")).await,
        json!(["finished", "started"].map(|event| ["runboard", "0_load job files", "internal task", "system", event]))
    );
}
