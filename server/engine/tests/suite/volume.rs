use model::areas::History;
use model::filter::{Condition, RunFilter};
use model::history::Effort;
use model::job::JobStatus;
use model::report::Report;
use model::time::{DAY, HOUR, MINUTE};
use model::{RunId, Timestamp};
use serde_json::json;

use crate::alerts::{hook, told};
use crate::app::{TestApp, at};

on_both_databases!(
    far_too_few_is_judged_by_the_weekday,
    a_job_that_is_often_empty_stays_quiet_and_an_outage_does_not,
    a_busy_job_is_not_judged_by_its_peak_hours,
    a_run_is_compared_with_the_last_good_one,
);

/// One run each `step`, for `days` up to an hour ago.
async fn history(app: &TestApp, job: &str, (days, step): (i64, i64), items: impl Fn(Timestamp) -> i64) {
    let last = app.engine.now() - HOUR;
    let report = |back: i64| {
        let time = last - back * step;
        let report = json!({ "job": job, "external_id": back.to_string(), "status": "finished", "started_at": time, "finished_at": time + 5000, "items": items(time) });
        serde_json::from_str::<Report>(&report.to_string()).unwrap().check()
    };
    app.send((0..days * DAY / step).rev().map(report).collect()).await.unwrap();
    app.engine.tick_learning().await.unwrap();
}

async fn run(app: &TestApp, job: &str, items: i64) -> RunId {
    app.set_time(app.engine.now() + MINUTE);
    app.report(json!({ "job": job, "external_id": app.engine.now().to_string(), "status": "finished", "items": items }))
        .await
        .id
}

async fn verdict(app: &TestApp, job: &str, items: i64) -> String {
    run(app, job, items).await;
    let job = app.job(job).await;
    assert_eq!(job.status() == JobStatus::Warnings, job.shortfall().is_some());
    job.shortfall().map(|shortfall| shortfall.to_string()).unwrap_or_default()
}

async fn far_too_few_is_judged_by_the_weekday(app: TestApp) {
    hook(&app, "all", json!({})).await;
    // The tests begin on a Friday.
    let is_weekend = |time: Timestamp| [2, 3].contains(&(time.0 / DAY % 7));
    history(&app, "load", (28, DAY), |time| if is_weekend(time) { 900 } else { 1_230_000 }).await;
    assert_eq!(verdict(&app, "load", 700_000).await, "");
    assert_eq!(verdict(&app, "load", 800).await, "Only 800 items, usually about 1.2M");
    assert_eq!(verdict(&app, "load", 0).await, "No data, usually about 1.2M");
    app.set_time(at("2027-01-09T09:00"));
    assert_eq!(verdict(&app, "load", 800).await, "");
    assert_eq!(
        told(&app, "all").await,
        ["Unusual volume", "Recovered"].map(|lead| format!("{lead} in load: Only 800 items, usually about 1.2M"))
    );
    let gaps = RunFilter { conditions: vec![Condition::Gap], ..RunFilter::default() };
    assert_eq!(app.admin.runs(&gaps, None, 50, Effort::Usual).await.unwrap().runs.len(), 2);
}

async fn a_job_that_is_often_empty_stays_quiet_and_an_outage_does_not(app: TestApp) {
    history(&app, "poll", (2, HOUR), |time| time.0 / HOUR % 2 * 500).await;
    history(&app, "outage", (4, HOUR), |time| if time > at("2027-01-06T00:00") { 0 } else { 500 }).await;
    assert_eq!([verdict(&app, "poll", 0).await, verdict(&app, "poll", 1).await], ["", ""]);
    history(&app, "mornings", (9, HOUR), |time| if (8..11).contains(&(time.0 / HOUR % 24)) { 0 } else { 500 }).await;
    history(&app, "rare", (34, DAY), |time| i64::from(time < at("2026-12-07T00:00"))).await;
    assert_eq!([verdict(&app, "mornings", 0).await, verdict(&app, "rare", 0).await], ["", ""]);
    assert_eq!(verdict(&app, "outage", 0).await, "No data, usually about 500");
    assert_eq!((verdict(&app, "new", 0).await.as_str(), app.incidents().await.len()), ("No data", 1));
}

async fn a_busy_job_is_not_judged_by_its_peak_hours(app: TestApp) {
    let is_night = |time: Timestamp| time.0 / HOUR % 24 >= 16;
    history(&app, "orders", (3, MINUTE), |time| if is_night(time) { 100 } else { 10_000 }).await;
    assert_eq!(
        [verdict(&app, "orders", 90).await, verdict(&app, "orders", 9).await],
        ["", "Only 9 items, usually about 10K"]
    );
}

async fn a_run_is_compared_with_the_last_good_one(app: TestApp) {
    history(&app, "load", (9, DAY), |_| 1000).await;
    let [good, short, empty] = [run(&app, "load", 990).await, run(&app, "load", 3).await, run(&app, "load", 0).await];
    let comparison = app.admin.compare(empty, None).await.unwrap();
    let differing: Vec<&str> =
        comparison.rows.iter().filter(|row| row.differs).map(|row| row.subject.as_str()).collect();
    assert_eq!((comparison.runs, differing), ([empty, good], vec!["Outcome", "Items"]));
    assert_eq!(app.admin.compare(empty, Some(short)).await.unwrap().runs, [empty, short]);
    assert!(app.admin.compare(run(&app, "new", 0).await, None).await.is_err());
    let json = model::snapshot::json_or_text(r#"[{"id": 1, "tags": ["a"]}, {"id": null, "at": {"a": {"b": {}}}}]"#);
    assert_eq!(model::compare::shape(&json), "[{at: {a: …}, id: null or number, tags: [text]}]");
}
