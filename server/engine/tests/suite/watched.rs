use model::areas::{Jobs, Sources};
use model::job::JobStatus;
use model::run::{Run, RunKind};
use model::time::{DAY, HOUR, SECOND};
use model::watch::WatchForm;
use model::{JobId, Outcome, State};
use runboard_engine::Check;
use serde_json::{Value, json};
use sources::pings::{Ping, Signal};

use crate::alerts::{hook, told};
use crate::app::{TestApp, at};

on_both_databases!(
    a_run_that_hangs_is_flagged_although_a_later_one_ends,
    an_early_ping_fills_its_slot,
    one_missed_run_stands_for_each_gap,
    spark_events_in_any_order_and_from_any_server_give_one_result,
    a_batch_run_that_never_ends_is_settled_and_a_stream_is_not,
    one_name_is_another_job_in_each_namespace_and_source,
    a_namespace_holds_a_bounded_number_of_jobs,
);

const LOST: State = State::Ended(Outcome::AgentKilled);

async fn check(app: &TestApp, form: WatchForm) -> JobId {
    let job = app.admin.add_check("job", "").await.unwrap().id;
    app.admin.watch(job, &form).await.unwrap().id
}

async fn ping(app: &TestApp, job: JobId, signal: Signal) {
    let id = app.admin.ping_id(job).await.unwrap().unwrap().parse().unwrap();
    app.engine.ping(Check::Id(id), Ping { signal, rid: None, body: Vec::new() }).await.unwrap();
}

async fn states(app: &TestApp) -> Vec<State> {
    app.runs().await.iter().map(Run::state).collect()
}

async fn a_run_that_hangs_is_flagged_although_a_later_one_ends(app: TestApp) {
    hook(&app, "all", serde_json::json!({})).await;
    let (job, start) =
        (check(&app, WatchForm { silence: "60s".into(), ..WatchForm::default() }).await, at("09:30") + 9 * SECOND);
    for (second, signal) in [(0, Signal::Start), (30, Signal::Start), (35, Signal::Exit(0))] {
        app.tick(start + second * SECOND).await;
        ping(&app, job, signal).await;
    }
    app.tick(start + 59 * SECOND).await;
    assert_eq!(states(&app).await, [State::Running, State::Ended(Outcome::Success)]);
    app.tick(start + 60 * SECOND).await;
    assert_eq!((states(&app).await[0], app.runs().await[1].execution.exec_ms()), (LOST, Some(5000)));
    assert_eq!(told(&app, "all").await.len(), 1);
}

async fn an_early_ping_fills_its_slot(app: TestApp) {
    app.set_time(at("2027-01-15T10:00"));
    hook(&app, "all", serde_json::json!({})).await;
    let job = check(
        &app,
        WatchForm { schedule: "0 8 * * *".into(), zone: "America/New_York".into(), ..WatchForm::default() },
    )
    .await;
    for (time, next) in [("2027-01-15T12:50", "2027-01-15T13:00"), ("2027-01-15T12:58", "2027-01-16T13:00")] {
        app.tick(at(time)).await;
        ping(&app, job, Signal::Exit(0)).await;
        assert_eq!(app.job("job").await.next_run_at(), Some(at(next)));
    }
    app.tick(at("2027-01-16T13:59")).await;
    assert_eq!(states(&app).await, [State::Ended(Outcome::Success); 2]);
    assert_eq!(told(&app, "all").await, [""; 0]);
}

async fn one_missed_run_stands_for_each_gap(app: TestApp) {
    let job = check(&app, WatchForm { schedule: "@hourly".into(), grace: "10m".into(), ..WatchForm::default() }).await;
    let other = app.another().await;
    for time in ["10:09", "10:10", "13:05"] {
        tokio::join!(app.tick(at(time)), other.tick(at(time)));
        assert_eq!(app.runs().await.len(), usize::from(time != "10:09"));
    }
    assert_eq!(app.job("job").await.status(), JobStatus::Failed);
    ping(&app, job, Signal::Exit(0)).await;
    assert_eq!(app.job("job").await.status(), JobStatus::Running);
    app.tick(at("14:10")).await;
    let rows: Vec<_> = app.runs().await.into_iter().map(|run| (run.scheduled_at, run.execution.error)).collect();
    let missed = |count: &str| Some(format!("{count} did not report in time."));
    assert_eq!(
        rows,
        [(at("10:00"), missed("3 expected runs")), (at("13:05"), None), (at("14:00"), missed("1 expected run"))]
    );
}

fn event(kind: &str, id: &str, [namespace, name]: [&str; 2], job_type: Value) -> Value {
    json!({"eventType": kind, "eventTime": at("09:00"), "run": {"runId": id}, "job": {"namespace": namespace, "name": name, "facets": {"jobType": job_type}}})
}

async fn send(app: &TestApp, events: &[Value]) {
    let updates = events.iter().map(|event| sources::openlineage::read(&event.to_string()).transpose().unwrap());
    assert!(app.send(updates.collect()).await.unwrap().iter().all(Result::is_ok));
}

async fn spark_events_in_any_order_and_from_any_server_give_one_result(app: TestApp) {
    let (servers, mut random) = ([&app, &app.another().await], fastrand::Rng::with_seed(1));
    for round in 0..20 {
        let [whole, part] = ["app", "sql"].map(|id| format!("{id}-{round}"));
        let of_whole =
            |kind| event(kind, &whole, ["spark", "app"], json!({"integration": "SPARK", "jobType": "APPLICATION"}));
        let mut events = vec![of_whole("START"), of_whole("COMPLETE")];
        events.extend(
            ["START", "FAIL", "COMPLETE", "COMPLETE"]
                .map(|kind| event(kind, &part, ["spark", "app.insert"], Value::Null)),
        );
        events[5]["run"]["facets"] = json!({"parent": {"run": {"runId": whole}}});
        random.shuffle(&mut events);
        for batch in events.chunks(random.usize(1..4)) {
            send(servers[random.usize(..2)], batch).await;
        }
        let runs = app.every_run().await;
        let [whole, part] =
            [whole, part].map(|id| runs.iter().find(|run| run.external_id.as_ref() == Some(&id)).unwrap());
        assert_eq!(
            (part.kind, part.parent_id, part.state()),
            (RunKind::Child, Some(whole.id), State::Ended(Outcome::Error)),
            "{events:?}"
        );
        assert_eq!((whole.state(), runs.len()), (State::Ended(Outcome::WithErrors), 2 * round + 2), "{events:?}");
    }
}

async fn a_batch_run_that_never_ends_is_settled_and_a_stream_is_not(app: TestApp) {
    let stream = event("START", "2", ["n", "stream"], json!({"processingType": "STREAMING"}));
    send(
        &app,
        &[event("RUNNING", "1", ["n", "batch"], Value::Null), stream, event("OTHER", "3", ["n", "batch"], Value::Null)],
    )
    .await;
    app.tick(at("09:30") + DAY - HOUR).await;
    assert_eq!(states(&app).await, [State::Running, State::Running, State::Queued]);
    app.tick(at("09:30") + DAY).await;
    assert_eq!(states(&app).await, [LOST, State::Running, LOST]);
    send(&app, &[event("COMPLETE", "1", ["n", "renamed"], Value::Null)]).await;
    let corrected = app.runs().await.remove(0).execution;
    assert_eq!((corrected.state, corrected.started_at, corrected.error), (State::Ended(Outcome::Success), None, None));
    assert_eq!(app.admin.jobs().await.unwrap().len(), 2);
}

async fn one_name_is_another_job_in_each_namespace_and_source(app: TestApp) {
    send(
        &app,
        &[event("FAIL", "1", ["test", "job"], Value::Null), event("COMPLETE", "2", ["prod", "job"], Value::Null)],
    )
    .await;
    app.report(json!({"job": "job", "external_id": "1", "status": "finished"})).await;
    let jobs: Vec<_> = app.admin.jobs().await.unwrap().iter().map(|job| (job.origin(), job.status())).collect();
    let expected = [
        ("OpenLineage · prod", JobStatus::Running),
        ("OpenLineage · test", JobStatus::Failed),
        ("Reported", JobStatus::Running),
    ];
    assert_eq!(jobs, expected.map(|(origin, status)| (origin.to_owned(), status)));
    assert!(app.admin.watched_job_named("job").await.unwrap_err().to_string().contains("Use the id of one"));
}

async fn a_namespace_holds_a_bounded_number_of_jobs(app: TestApp) {
    let name =
        |number: u32| number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'g')).collect::<String>();
    send(
        &app,
        &Vec::from_iter((0..5010).map(|number| event("COMPLETE", &name(number), ["n", &name(number)], Value::Null))),
    )
    .await;
    let jobs = app.admin.jobs().await.unwrap();
    assert_eq!((jobs.len(), &*jobs[0].name, jobs[0].summary.activity.recent.len()), (5001, "(other jobs)", 10));
    assert!(app.run(jobs[0].summary.activity.recent[0].id).await.outside.reported_as.is_some());
}
