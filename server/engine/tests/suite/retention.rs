use model::action::Action;
use model::areas::{Administration, History, Jobs, Logs, Snapshots};
use model::filter::RunFilter;
use model::history::GraphSpan;
use model::log::{LogFilter, LogWindow};
use model::retention::{Expired, Keep, Retention};
use model::time::{DAY, HOUR};
use model::{Outcome, RunId};
use serde_json::{Value, json};
use store::{Row, Sql};

use crate::app::{STEP, TestApp, at};

on_both_databases!(
    only_an_ordinary_old_run_goes_and_its_graph_stays,
    logs_and_snapshots_have_times_of_their_own_and_so_has_a_job,
    a_job_that_keeps_its_logs_keeps_their_runs_and_incidents,
    no_slot_or_window_runs_again,
    the_disks_growth_is_known_after_an_hour,
);

fn keeping(times: Value) -> Retention {
    serde_json::from_value(times).unwrap()
}

async fn ended(app: &TestApp, job: &str, [began, ended]: [i64; 2]) -> RunId {
    let [began, ended] = [began, ended].map(|days| app.engine.now() - days * DAY);
    let steps = json!([{ "name": "load", "status": "finished", "output": [1, 2] }]);
    let report = json!({ "job": job, "external_id": began.to_string(), "status": "finished", "started_at": began, "finished_at": ended, "items": 7, "log": ["hello"], "steps": steps });
    app.report(report).await.id
}

async fn count(app: &TestApp, rows: &str) -> i64 {
    app.db
        .read()
        .await
        .unwrap()
        .first(Sql::from(format!("SELECT COUNT(*) FROM {rows} /* whole table */").as_str()), Row::get)
        .await
        .unwrap()
        .unwrap()
}

async fn only_an_ordinary_old_run_goes_and_its_graph_stays(app: TestApp) {
    app.define(&[("own", STEP)]).await;
    let parked = app.act(Action::Park, app.trigger("own").await).await.id;
    app.set_time(app.engine.now() + 40 * DAY);
    let [long, yearly, ordinary, latest] = [
        ended(&app, "a", [40, 1]).await,
        ended(&app, "yearly", [300, 300]).await,
        ended(&app, "a", [31, 31]).await,
        ended(&app, "a", [0, 0]).await,
    ];
    let graph = async || app.admin.graphs(&[app.job("a").await], GraphSpan::SinceStart).await.unwrap();
    let (before, month) = (graph().await, keeping(json!({ "runs": "30d" })));
    assert_eq!(app.engine.tick_retention().await.unwrap(), Expired::default());
    assert_eq!(app.admin.dry_run(None, month).await.unwrap(), Expired { runs: 1, ..Expired::default() });
    assert_eq!(app.runs().await.len(), 5);

    app.admin.set_retention(None, month).await.unwrap();
    assert_eq!(app.engine.tick_retention().await.unwrap().runs, 1);
    assert_eq!(Vec::from_iter(app.every_run().await.iter().map(|run| run.id)), [parked, long, yearly, latest]);
    assert_eq!((graph().await, app.admin.tally(&RunFilter::default()).await.unwrap().total()), (before, 4));
    assert_eq!((app.job("a").await.summary.activity.recent.len(), count(&app, "rollups WHERE runs = 0").await), (2, 0));
    for table in ["steps", "log_chunks", "snapshots"] {
        assert_eq!(
            [count(&app, table).await, count(&app, &format!("{table} WHERE run_id = {ordinary}")).await],
            [3, 0]
        );
    }
    for typed in ["0", "30", "0d", "5m", "-1d", "never"] {
        assert!(typed.parse::<Keep>().is_err(), "{typed}");
    }
}

async fn logs_and_snapshots_have_times_of_their_own_and_so_has_a_job(app: TestApp) {
    let mut runs = Vec::new();
    for (job, days) in ["a", "kept", "brief"].into_iter().flat_map(|job| [20, 8, 3, 0].map(|days| (job, days))) {
        runs.push(ended(&app, job, [days, days]).await);
    }
    app.admin
        .set_retention(Some(app.job("kept").await.id), keeping(json!({ "runs": "forever", "logs": "forever" })))
        .await
        .unwrap();
    app.admin.set_retention(Some(app.job("brief").await.id), keeping(json!({ "runs": "2 days" }))).await.unwrap();
    let all = keeping(json!({ "runs": "2w", "logs": "7d", "snapshots": "2d" }));
    let expected = Expired { runs: 4, logs: 1, snapshots: 5, audit: 0 };
    assert_eq!(app.admin.dry_run(None, all).await.unwrap(), expected);
    app.admin.set_retention(None, all).await.unwrap();
    assert_eq!(
        [app.engine.tick_retention().await.unwrap(), app.engine.tick_retention().await.unwrap()],
        [expected, Expired::default()]
    );

    let mut left = Vec::new();
    for run in runs {
        let Ok(detail) = app.admin.run(run).await else { continue };
        let has_log = !app.admin.log(run, &LogFilter::default(), LogWindow::START, 1).await.unwrap().lines.is_empty();
        assert_eq!(detail.has_log_expired, !has_log);
        left.push(u8::from(has_log) + u8::from(app.admin.stored_json(run, Some("load")).await.unwrap().is_some()));
    }
    assert_eq!(left, [0, 1, 2, 1, 1, 1, 2, 2]);
}

async fn a_job_that_keeps_its_logs_keeps_their_runs_and_incidents(app: TestApp) {
    for (id, status) in ["failed", "finished"].into_iter().enumerate() {
        app.report(json!({ "job": "kept", "external_id": id, "status": status })).await;
        app.set_time(app.engine.now() + HOUR);
    }
    app.set_time(app.engine.now() + 10 * DAY);
    app.admin.set_retention(Some(app.job("kept").await.id), keeping(json!({ "logs": "forever" }))).await.unwrap();
    assert!(app.admin.set_retention(None, keeping(json!({ "runs": "5d", "logs": "6d" }))).await.is_err());
    app.admin.set_retention(None, keeping(json!({ "runs": "5d", "logs": "3d" }))).await.unwrap();
    assert_eq!(app.engine.tick_retention().await.unwrap(), Expired::default());
    assert_eq!(count(&app, "incidents WHERE resolved_at IS NOT NULL").await, 1);
}

async fn no_slot_or_window_runs_again(app: TestApp) {
    app.define(&[
        ("daily", &format!("schedule = '@daily'{STEP}")),
        ("windowed", &format!("run_interval = '1d'{STEP}")),
    ])
    .await;
    let mut agent = app.agent("a");
    for day in 9..=12 {
        app.tick(at(&format!("2027-01-{day:02}T00:00"))).await;
        for run in agent.claim().await {
            agent.end(run, if day == 12 { Outcome::Error } else { Outcome::Success }).await;
        }
    }
    app.admin.set_retention(None, keeping(json!({ "runs": "1d" }))).await.unwrap();
    app.set_time(at("2027-01-20T01:00"));
    assert_eq!(app.engine.tick_retention().await.unwrap().runs, 5);
    app.tick(app.engine.now()).await;
    let done = agent.work().await;
    let windows: Vec<_> = done.iter().filter_map(|run| run.window).map(|window| window.start).collect();
    assert_eq!((windows[0], windows.len(), done.len()), (at("2027-01-11T00:00"), 9, 10));

    app.set_time(at("2027-01-23T01:00"));
    assert_eq!((count(&app, "incidents").await, count(&app, "incidents WHERE resolved_at IS NULL").await), (3, 0));
    app.engine.tick_retention().await.unwrap();
    assert_eq!(count(&app, "incidents").await + count(&app, "incident_jobs").await, 0);
}

async fn the_disks_growth_is_known_after_an_hour(app: TestApp) {
    let before = app.admin.disk().await.unwrap();
    let mut tx = app.db.begin().await.unwrap();
    store::retention::note_disk_use(&mut tx, before.used_bytes - 1_000_000, app.engine.now()).await.unwrap();
    tx.commit().await.unwrap();
    assert_eq!(app.admin.disk().await.unwrap().bytes_per_day, None);
    app.set_time(app.engine.now() + HOUR);
    let disk = app.admin.disk().await.unwrap();
    assert!(disk.bytes_per_day >= Some(24_000_000));
    let filling =
        model::retention::Disk { free_bytes: Some(5_000_000_000), bytes_per_day: Some(2_000_000_000), ..disk };
    assert!(filling.warning().unwrap().contains("within 3 days"));
}
