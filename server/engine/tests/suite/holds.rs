use model::action::Action;
use model::areas::{History, Jobs};
use model::filter::RunFilter;
use model::hold::HoldKind;
use model::job::JobStatus;
use model::queue::Wait;
use model::run::Trigger;
use model::{Error, Outcome, State};
use serde_json::json;
use store::{Row, Sql};

use crate::app::{STEP, TestApp, at};
use crate::windows::WRITE;

on_both_databases!(
    a_pause_makes_no_run_and_resuming_fires_nothing,
    a_pause_can_end_by_itself,
    a_parked_job_parks_its_runs_and_unparks_only_those,
    held_writes_of_a_job_without_windows_keep_their_order,
    a_retry_outlasts_a_pause_and_keeps_its_place_among_held_writes,
    a_backfill_outlasts_a_missing_file,
    a_deleted_job_leaves_nothing_and_returns_only_with_a_changed_file,
);

async fn a_pause_makes_no_run_and_resuming_fires_nothing(app: TestApp) {
    app.define(&[("job", &format!("schedule = '45 20 * * 5'\nzone = 'Europe/Moscow'{STEP}"))]).await;
    app.set_time(at("14:00"));
    app.hold("job", HoldKind::Pause).await;
    std::assert_matches!(app.admin.trigger("job", Trigger::Api).await, Err(Error::Conflict(_)));
    assert!(app.admin.hold("job", HoldKind::PauseWriting, None, None).await.is_err());
    app.tick(at("2027-01-11T09:00")).await;
    assert_eq!((app.runs().await, app.job("job").await.status()), (vec![], JobStatus::Paused));
    app.release("job", HoldKind::Pause).await;
    let rows: Vec<_> = app.runs().await.iter().map(|run| (run.scheduled_at, run.state())).collect();
    assert_eq!(rows, [(at("2027-01-15T17:45"), State::Scheduled)]);
}

async fn a_pause_can_end_by_itself(app: TestApp) {
    app.define(&[("job", &format!("schedule = '@hourly'{STEP}"))]).await;
    let job = app.admin.hold("job", HoldKind::Pause, Some(" moving ".into()), Some(at("11:30"))).await.unwrap();
    assert_eq!((job.holds[0].by.as_str(), job.holds[0].reason.as_deref()), ("admin", Some("moving")));
    assert_eq!(app.engine.tick_scheduler().await.unwrap(), Some(at("11:30")));
    app.tick(at("11:30")).await;
    assert_eq!((app.job("job").await.holds, app.runs().await[0].scheduled_at), (vec![], at("12:00")));
}

async fn a_parked_job_parks_its_runs_and_unparks_only_those(app: TestApp) {
    app.define(&[("job", &format!("schedule = '@hourly'{STEP}"))]).await;
    let (by_hand, queued) = (app.trigger("job").await, app.trigger("job").await);
    app.act(Action::Park, by_hand).await;
    app.hold("job", HoldKind::Park).await;
    app.trigger("job").await;
    app.tick(at("10:00")).await;
    assert_eq!(
        (app.agent("a").work().await, app.wait_of(queued).await),
        (vec![], Some(Wait::JobParked { by: "admin".into() }))
    );
    app.release("job", HoldKind::Park).await;
    assert_eq!((app.agent("a").work().await.len(), app.run(by_hand).await.state()), (3, State::Parked));
}

async fn held_writes_of_a_job_without_windows_keep_their_order(app: TestApp) {
    app.define(&[("job", &format!("max_running = 5{STEP}{WRITE}"))]).await;
    app.hold("job", HoldKind::PauseWriting).await;
    let (mut runs, mut agent) =
        (vec![app.trigger("job").await, app.trigger("job").await, app.trigger("job").await], app.agent("a"));
    assert_eq!((agent.work().await, app.wait_of(runs[0]).await), (vec![], Some(Wait::WritingPaused)));
    assert!(app.admin.act(Action::Unpark, runs[0], Trigger::Api).await.is_err());
    app.release("job", HoldKind::PauseWriting).await;
    assert_eq!(app.wait_of(runs[1]).await, Some(Wait::EarlierWrites));
    runs.push(app.trigger("job").await);
    assert_eq!(agent.work().await.iter().map(|run| run.id).collect::<Vec<_>>(), runs);
}

async fn a_deleted_job_leaves_nothing_and_returns_only_with_a_changed_file(app: TestApp) {
    let file = format!("schedule = '@hourly'{STEP}");
    app.define(&[("job", &file)]).await;
    let (running, mut agent) = (app.trigger("job").await, app.agent("a"));
    agent.claim().await;
    let steps = json!([{ "name": "a", "status": "finished", "output": [1] }]);
    app.report(json!({ "job": "watched", "external_id": 1, "status": "finished", "log": ["x"], "steps": steps })).await;
    app.report(json!({ "job": "watched", "external_id": 2, "status": "running" })).await;
    for job in app.admin.jobs().await.unwrap().iter() {
        app.admin.delete_job(job.id).await.unwrap();
    }
    while app.engine.tick_removals().await.unwrap() {}
    let statuses: Vec<_> = app.admin.jobs().await.unwrap().iter().map(|job| job.status()).collect();
    assert_eq!((statuses, agent.check_in().await.stop.len()), (vec![JobStatus::Deleting], 1));

    agent.end(running, Outcome::Cancelled).await;
    let mut seen = Vec::new();
    while app.engine.tick_removals().await.unwrap() {
        seen.extend(app.admin.jobs().await.unwrap().iter().map(|job| job.status()));
    }
    assert_eq!(
        (seen.last(), app.admin.tally(&RunFilter::default()).await.unwrap().total()),
        (Some(&JobStatus::CleanUp), 0)
    );
    app.define(&[("job", &file)]).await;
    for table in ["jobs", "job_versions", "job_summaries", "runs", "steps", "snapshots", "log_chunks", "purges"] {
        let count = app
            .db
            .read()
            .await
            .unwrap()
            .first(Sql::from(&*format!("SELECT COUNT(*) FROM {table} /* whole table */")), Row::get::<i64>)
            .await;
        assert_eq!(count, Ok(Some(0)), "{table}");
    }
    app.define(&[("job", &format!("{file}\n# back"))]).await;
    assert_eq!(app.runs().await.len(), 1);
}

async fn a_retry_outlasts_a_pause_and_keeps_its_place_among_held_writes(app: TestApp) {
    app.define(&[("job", &format!("retries = 1{STEP}{WRITE}"))]).await;
    app.hold("job", HoldKind::PauseWriting).await;
    let (first, second, mut agent) = (app.trigger("job").await, app.trigger("job").await, app.agent("a"));
    agent.work().await;
    app.release("job", HoldKind::PauseWriting).await;
    agent.claim().await;
    app.hold("job", HoldKind::Pause).await;
    agent.end(first, Outcome::Error).await;
    app.tick(at("09:40")).await;
    assert_eq!(agent.work().await, []);
    app.release("job", HoldKind::Pause).await;
    assert_eq!(
        agent.work().await.iter().map(|run| run.restart_of.unwrap_or(run.id)).collect::<Vec<_>>(),
        [first, second]
    );
}

async fn a_backfill_outlasts_a_missing_file(app: TestApp) {
    let (file, mut agent) = (format!("run_interval = '1h'{STEP}"), app.agent("a"));
    app.define(&[("job", &file)]).await;
    app.admin.backfill("job", model::run::Window { start: at("05:00"), end: at("08:00") }, Trigger::Api).await.unwrap();
    app.define(&[]).await;
    assert_eq!((agent.work().await.len(), app.wait_of(app.runs().await[1].id).await), (1, Some(Wait::FileRemoved)));
    app.define(&[("job", &file)]).await;
    assert_eq!(agent.work().await.len(), 2);
}
