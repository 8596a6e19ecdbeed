use model::areas::{History, Jobs};
use model::execution::Execution;
use model::filter::RunFilter;
use model::history::{Effort, GraphSpan};
use model::report::Report;
use model::run::Trigger;
use model::snapshot::json_or_text;
use model::time::SECOND;
use model::{Outcome, State};
use runboard_engine::Request;
use runboard_engine::calendar::Zone;
use serde_json::json;

use crate::app::{STEP, TestApp, at};
use crate::history::all_pages;

on_both_databases!(
    logs_are_searched_across_runs_within_the_filter,
    each_column_has_a_filter,
    a_bounded_search_says_so_and_goes_on,
    percentiles_are_those_of_the_runs
);

fn filter(query: &str) -> RunFilter {
    let mut filter = RunFilter::default();
    for (key, value) in query.split('&').map(|pair| pair.split_once('=').unwrap()) {
        assert_eq!(filter.narrow(key, value, &Zone::UTC), Ok(true), "{key}");
    }
    filter
}

async fn each_column_has_a_filter(app: TestApp) {
    app.report(json!({ "job": "a", "external_id": "nightly-7", "status": "failed", "error": "Disk 100% Full", "host": "db-1", "items": 1200,
        "scheduled_at": at("08:00"), "started_at": at("08:02"), "finished_at": at("08:10") })).await;
    app.report(json!({ "job": "a", "external_id": "x", "status": "finished", "error": "100 a_b", "items": 5,
        "started_at": at("2027-01-07T08:00"), "finished_at": at("2027-01-07T08:00") }))
        .await;
    app.define(&[("own", &format!("queue = 'production'{STEP}"))]).await;
    app.admin
        .trigger("own", Request { input: Some(json_or_text(r#"{"region": "Zürich"}"#)), ..Trigger::Manual.into() })
        .await
        .unwrap();
    for (query, expected) in [
        ("error=100% full", &[1][..]),
        ("error=0_ ", &[]),
        ("id=NIGHTLY", &[1]),
        ("id=#2", &[2]),
        ("agent=db", &[1]),
        ("input=ZÜRICH", &[3]),
        ("input=bern", &[]),
        ("items_over=1,199", &[1]),
        ("items_over=5&items_under=1200", &[]),
        ("wait_over=90s", &[1]),
        ("exec_under=1s", &[2]),
        ("started_on=7 Jan 2027", &[2]),
        ("finished_after=2027-01-08 08:10", &[1]),
        ("finished_before=2027-01-08", &[2]),
        ("trigger=manual&trigger=api", &[3]),
        ("queue=production&cluster=local", &[3]),
        ("queue=default", &[]),
        ("on=2027-01-08&job=a&job=own", &[3, 1]),
    ] {
        let found: Vec<i64> = all_pages(&app, &filter(query), 1).await.iter().map(|named| named.run.id.0).collect();
        assert_eq!(found, expected, "{query}");
    }
}

async fn store(app: &TestApp, count: i64, execution: impl Fn(i64) -> Execution) {
    let report = |number: i64| Report {
        scheduled_at: Some(at("09:00") - number),
        ..Report::new("job", number.to_string(), execution(number))
    };
    for first in (0..count).step_by(5000) {
        app.send((first..count.min(first + 5000)).map(|number| report(number).check()).collect()).await.unwrap();
    }
}

async fn a_bounded_search_says_so_and_goes_on(app: TestApp) {
    let error = |number: i64| [10, 9_999, 10_000, 44_000].contains(&number).then(|| "needle".to_owned());
    store(&app, 45_000, |number| Execution {
        state: State::Ended(Outcome::Error),
        error: error(number),
        ..Execution::default()
    })
    .await;
    let needles = filter("error=needle");
    let first = app.admin.runs(&needles, None, 50, Effort::Usual).await.unwrap();
    let rest = app.admin.runs(&needles, first.next, 50, Effort::Usual).await.unwrap();
    assert_eq!((first.runs.len(), first.is_partial, rest.runs.len(), rest.next), (3, true, 1, None));
    for (effort, total, is_bounded) in [(Effort::Usual, 3, true), (Effort::More, 4, false)] {
        let survey = app.admin.survey(&needles, effort).await.unwrap();
        assert_eq!((survey.tally.total(), survey.stopped_at.is_some()), (total, is_bounded));
    }
}

async fn percentiles_are_those_of_the_runs(app: TestApp) {
    let took = |number: i64| {
        let mut execution = Execution::started(at("09:00"));
        execution.end(Outcome::Success, at("09:00") + number * SECOND, None);
        execution
    };
    store(&app, 101, took).await;
    let timings = app.admin.timings(&app.job("job").await, GraphSpan::Day).await.unwrap();
    let bucket = timings.buckets.index_of(at("08:59")).unwrap();
    assert_eq!(
        (timings.exec_ms.map(|line| line[bucket]), timings.backlog_ms[bucket], timings.sampled),
        ([Some(50_000), Some(95_000)], Some(100), None)
    );
}

async fn logs_are_searched_across_runs_within_the_filter(app: TestApp) {
    let large = "x".repeat(8000);
    for index in 0..300 {
        let mut log = vec![large.clone(); if index % 100 == 1 { 700 } else { 0 }];
        log.push(if index % 50 == 1 { "Lost \u{1b}[31mÜBER\u{1b}[0m 100%" } else { "lost über 1000" }.into());
        app.report(json!({ "job": (index % 3).to_string(), "external_id": index.to_string(), "status": "finished", "log": log })).await;
    }
    let conditions = vec![model::filter::Condition::Contains(model::filter::TextField::Log, "lost über 100%".into())];
    for (jobs, expected) in [(vec![], vec![252, 202, 152, 102, 52, 2]), (vec!["1".into()], vec![152, 2])] {
        let filter = RunFilter { jobs, conditions: conditions.clone(), ..RunFilter::default() };
        assert_eq!(
            Vec::from_iter(crate::history::all_pages(&app, &filter, 4).await.iter().map(|named| named.run.id.0)),
            expected
        );
    }
}
