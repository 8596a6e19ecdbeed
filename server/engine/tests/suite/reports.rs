use futures_util::future::join_all;
use model::areas::{History, Jobs};
use model::execution::Execution;
use model::job::JobStatus;
use model::report::Report;
use model::time::{MINUTE, SECOND};
use model::{Error, Outcome, RunId, State};
use serde_json::json;
use store::Sql;

use crate::alerts::{hook, told};
use crate::app::{STEP, TestApp, at};

on_both_databases!(
    reports_in_any_order_from_any_server_make_one_run,
    a_reporter_cannot_write_into_an_own_job,
    closing_stores_what_waits_and_refuses_the_rest,
    a_bad_report_fails_alone_and_leaves_nothing,
    requests_that_wait_together_each_get_their_own_answers,
    a_write_that_the_database_refuses_fails_alone,
    a_silent_reporter_is_presumed_killed_until_it_reports,
    a_jobs_status_and_backlog_follow_its_reports,
    a_full_buffer_answers_busy_and_stores_nothing_of_it,
);

async fn reports_in_any_order_from_any_server_make_one_run(app: TestApp) {
    let step =
        |status: &str| json!([{"name": "load", "status": status, "items": if status == "running" { 1 } else { 7 }}]);
    let start = json!({"job": "j", "external_id": "1", "status": "running", "started_at": at("09:00"), "steps": step("running")});
    let end = json!({"job": "j", "external_id": 1, "status": "FAILED", "finished_at": at("09:02"), "error": "a\0b", "steps": step("failed")});
    hook(&app, "all", json!({})).await;
    let other = app.another().await;
    join_all(
        [(&app, &end), (&other, &start), (&app, &start), (&other, &end)]
            .map(|(server, report)| server.report(report.clone())),
    )
    .await;
    let [run] = &app.runs().await[..] else { panic!("expected one run") };
    assert_eq!(
        (run.state(), run.scheduled_at, run.execution.exec_ms()),
        (State::Ended(Outcome::Error), at("09:00"), Some(2 * MINUTE))
    );
    assert_eq!(run.execution.error.as_deref(), Some("a\u{fffd}b"));
    let [step] = &app.admin.run(run.id).await.unwrap().steps[..] else { panic!("expected one step") };
    assert_eq!((step.execution.state, step.execution.counts.items), (State::Ended(Outcome::Error), Some(7)));
    assert_eq!(told(&app, "all").await.len(), 1);
}

async fn a_reporter_cannot_write_into_an_own_job(app: TestApp) {
    app.define(&[("job", STEP)]).await;
    let reported = app.report(json!({"job": "job", "external_id": "1", "status": "queued"})).await;
    let own = app.trigger("job").await;
    assert_ne!(reported.job_id, app.run(own).await.job_id);
    assert_eq!(app.agent("a").claim().await, [own]);
}

fn finished(job: &str, id: usize) -> Report {
    Report::new(job, id.to_string(), Execution { state: State::Ended(Outcome::Success), ..Execution::default() })
}

async fn a_bad_report_fails_alone_and_leaves_nothing(app: TestApp) {
    let orphan = Report { parent_id: Some(RunId(99)), ..finished("bad", 1) };
    let results = app.send([finished("good", 1), orphan, finished("good", 2)].map(Report::check).into()).await.unwrap();
    assert_eq!(results.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, true]);
    assert_eq!((app.runs().await.len(), app.admin.jobs().await.unwrap().len()), (2, 1));
}

async fn requests_that_wait_together_each_get_their_own_answers(app: TestApp) {
    app.define(&[("own", STEP)]).await;
    let request = async |number: usize| {
        // Another kind of write comes between some of them.
        if number == 300 {
            app.trigger("own").await;
            return;
        }
        let wanted = Vec::from_iter((number..=number + number % 3).map(|id| (id % 5 > 0).then_some(id)));
        let report = |id: &Option<usize>| match id {
            Some(id) => finished(&format!("job-{}", id % 7), *id).check(),
            None => Report { parent_id: Some(RunId(9999)), ..finished("bad", 0) }.check(),
        };
        let answers = app.send(wanted.iter().map(report).collect()).await.unwrap();
        let ids = answers.into_iter().map(|answer| answer.ok()?.run.external_id?.parse().ok());
        assert_eq!(Vec::from_iter(ids), wanted);
    };
    let busy = app.db.begin().await.unwrap();
    let mut requests = Box::pin(join_all((0..400).map(request)));
    assert!(tokio::time::timeout(std::time::Duration::from_millis(200), &mut requests).await.is_err());
    busy.commit().await.unwrap();
    requests.await;
    assert_eq!(app.admin.tally(&Default::default()).await.unwrap().total(), 400 / 5 * 4 + 1);
}

async fn a_write_that_the_database_refuses_fails_alone(app: TestApp) {
    let mut tx = app.db.begin().await.unwrap();
    tx.execute(Sql::from("CREATE UNIQUE INDEX poison ON runs (error)")).await.unwrap();
    tx.commit().await.unwrap();
    let send = |id, error: &str| app.send(vec![Report { error: Some(error.into()), ..finished("job", id) }.check()]);
    let results = join_all([send(1, "a"), send(2, "a"), send(3, "b")]).await;
    std::assert_matches!(results[..], [Ok(_), Err(Error::Storage(_)), Ok(_)]);
    assert_eq!(app.admin.tally(&Default::default()).await.unwrap().total(), 2);
}

async fn a_silent_reporter_is_presumed_killed_until_it_reports(app: TestApp) {
    let run = app.report(json!({"job": "j", "external_id": "1", "status": "running", "lease_seconds": 90})).await.id;
    let unleased = app.report(json!({"job": "other", "external_id": "1", "status": "running"})).await.id;
    app.tick(at("09:30") + 90 * SECOND).await;
    assert_eq!(
        (app.run(run).await.state(), app.run(unleased).await.state()),
        (State::Ended(Outcome::AgentKilled), State::Running)
    );
    assert_eq!(app.job("j").await.status(), JobStatus::Failed);
    app.report(json!({"job": "j", "external_id": "1", "status": "finished"})).await;
    assert_eq!(app.job("j").await.status(), JobStatus::Running);
    assert_eq!(app.admin.tally(&Default::default()).await.unwrap().count(State::has_failed), 0);
}

async fn a_jobs_status_and_backlog_follow_its_reports(app: TestApp) {
    for (time, fields, expected) in [
        ("09:01", json!({"status": "failed"}), JobStatus::Failed),
        ("09:02", json!({"status": "failed", "outcome": "cancelled"}), JobStatus::Failed),
        ("09:03", json!({"status": "finished", "items": 5, "rejected": 1}), JobStatus::Warnings),
        ("09:04", json!({"status": "finished", "watermark": at("09:10")}), JobStatus::Running),
        ("09:00", json!({"status": "failed", "watermark": at("08:00")}), JobStatus::Running),
    ] {
        let mut report = json!({"job": "j", "external_id": time, "started_at": at(time)});
        report.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        app.report(report).await;
        assert_eq!(app.job("j").await.status(), expected, "{time}");
    }
    assert_eq!(app.job("j").await.backlog_ms(at("09:30")), 20 * MINUTE);
}

async fn a_full_buffer_answers_busy_and_stores_nothing_of_it(app: TestApp) {
    // The same step many times over weighs much and stores little.
    let heavy = |id| {
        let mut watched = finished("job", id).check().unwrap();
        watched.update.steps =
            vec![model::step::Step { name: "step".into(), attempt: 1, ..Default::default() }; 40_000];
        app.send(vec![Ok(watched)])
    };
    let results = join_all([heavy(1), heavy(2), heavy(3)]).await;
    std::assert_matches!(results[..], [Ok(_), Ok(_), Err(Error::Busy)]);
    assert_eq!(app.runs().await.len(), 2);
    assert!(heavy(3).await.is_ok());
}

async fn closing_stores_what_waits_and_refuses_the_rest(app: TestApp) {
    let (other, report) =
        (app.another().await, |id: usize| json!({ "job": "job", "external_id": id, "status": "finished" }));
    let waiting = futures_util::future::join_all((0..20).map(|id| app.report(report(id))));
    tokio::join!(biased; waiting, app.engine.close());
    assert_eq!(other.runs().await.len(), 20);
    let late = serde_json::from_str::<model::report::Report>(&report(20).to_string()).unwrap().check();
    assert_eq!(app.send(vec![late]).await.err(), Some(model::Error::Busy));
}
