use futures_util::future::join_all;
use model::action::Action;
use model::agent::{Call, Dispatcher};
use model::queue::Wait;
use model::run::Trigger;
use model::snapshot::json_or_text;
use model::{Error, Outcome, State};
use runboard_engine::Request;
use serde_json::json;

use crate::app::{STEP, TestApp, at};

on_both_databases!(
    priority_goes_first_but_not_in_a_queue_of_one,
    nothing_gets_past_a_claim_that_is_not_committed,
    a_run_that_waits_for_its_retry_is_cancelled_for_good,
    a_queue_of_one_waits_for_the_run_at_its_head,
    a_waiting_run_says_what_is_in_its_way,
    a_queues_limit_holds_among_racing_agents_and_cancels,
    a_caller_lends_its_slot_and_cannot_call_itself,
    callers_in_two_queues_do_not_block_each_other,
    a_job_does_not_follow_a_run_that_it_called,
    one_key_makes_one_run,
    a_job_follows_another_that_finishes,
    a_failed_run_is_retried_as_often_as_its_job_says,
);

async fn priority_goes_first_but_not_in_a_queue_of_one(app: TestApp) {
    app.define(&[("low", &format!("max_running = 9{STEP}")), ("high", &format!("priority = 5{STEP}"))]).await;
    for (limit, order) in [(2, [2, 0, 1]), (1, [0, 1, 2])] {
        app.admin.configure_queue("default", Some(limit), None).await.unwrap();
        let runs = [app.trigger("low").await, app.trigger("low").await, app.trigger("high").await];
        assert_eq!(
            app.agent("a").work().await.iter().map(|run| run.id).collect::<Vec<_>>(),
            order.map(|index| runs[index])
        );
    }
}

async fn a_queue_of_one_waits_for_the_run_at_its_head(app: TestApp) {
    app.define(&[("far", &format!("cluster = 'gpu'{STEP}")), ("near", STEP)]).await;
    app.admin.configure_queue("default", Some(1), None).await.unwrap();
    let (far, near, mut agent) = (app.trigger("far").await, app.trigger("near").await, app.agent("a"));
    assert_eq!(agent.claim().await, []);
    assert_eq!(app.wait_of(far).await, Some(Wait::NoAgent { cluster: "gpu".into() }));
    assert_eq!(app.wait_of(near).await, Some(Wait::InLine { queue: "default".into() }));
    app.act(Action::Park, far).await;
    assert_eq!(agent.claim().await, [near]);
}

async fn a_waiting_run_says_what_is_in_its_way(app: TestApp) {
    app.define(&[("a", STEP), ("b", STEP), ("c", STEP)]).await;
    app.admin.configure_queue("default", Some(2), None).await.unwrap();
    let runs = [app.trigger("a").await, app.trigger("a").await, app.trigger("b").await, app.trigger("c").await];
    let mut agent = app.agent("a");
    assert_eq!(agent.claim().await, [runs[0], runs[2]]);
    assert_eq!(app.wait_of(runs[1]).await, Some(Wait::JobBusy { limit: 1, first: runs[0] }));
    assert_eq!(
        app.wait_of(runs[3]).await,
        Some(Wait::QueueFull { queue: "default".into(), held: 2, limit: 2, first: runs[0] })
    );
    let load = &app.admin.queues().await.unwrap()[0];
    assert_eq!((load.running, load.queued), (2, 2));

    app.admin.configure_queue("default", None, Some(true)).await.unwrap();
    agent.end(runs[0], Outcome::Success).await;
    assert_eq!(
        (agent.claim().await, app.wait_of(runs[1]).await),
        (vec![], Some(Wait::QueuePaused { queue: "default".into(), by: "admin".into() }))
    );
}

async fn a_queues_limit_holds_among_racing_agents_and_cancels(app: TestApp) {
    let names: Vec<String> = (0..50).map(|number| format!("job-{number}")).collect();
    let file = format!("max_running = 4{STEP}");
    app.define(&names.iter().map(|name| (name.as_str(), file.as_str())).collect::<Vec<_>>()).await;
    app.admin.configure_queue("default", Some(2), None).await.unwrap();
    let runs = join_all((0..200).map(|number| app.trigger(&names[number % 50]))).await;
    let servers = [app.another().await, app.another().await];
    let (mut agents, mut seen) =
        ((0..8).map(|number| servers[number % 2].agent(&number.to_string())).collect::<Vec<_>>(), Vec::new());
    for cancelled in runs.chunks(20) {
        let cancels = join_all(cancelled[..10].iter().map(|run| app.act(Action::Cancel, *run)));
        let (claims, _) = tokio::join!(join_all(agents.iter_mut().map(|agent| agent.claim())), cancels);
        assert_eq!(claims.concat().len(), 2);
        for (agent, runs) in agents.iter_mut().zip(claims) {
            for run in runs {
                assert!(!seen.contains(&run));
                seen.push(run);
                agent.end(run, Outcome::Success).await;
            }
        }
    }
}

async fn a_caller_lends_its_slot_and_cannot_call_itself(app: TestApp) {
    app.define(&[("caller", STEP), ("called", &format!("max_running = 2{STEP}")), ("other", STEP)]).await;
    app.admin.configure_queue("default", Some(1), None).await.unwrap();
    let (caller, other, mut agent) = (app.trigger("caller").await, app.trigger("other").await, app.agent("a"));
    let attempt = agent.claim_one().await.attempt();
    let call = async |caller, step: &str, job: &str| {
        app.engine.call(Call { caller, step: step.into(), step_attempt: 1, job: job.into(), input: None }).await
    };
    let (first, second) = (call(attempt, "a", "called").await.unwrap(), call(attempt, "b", "called").await.unwrap());
    assert_eq!(call(attempt, "a", "called").await, Ok(first));
    assert_eq!((agent.claim().await, agent.claim().await), (vec![first], vec![]));
    assert!(
        matches!(call(agent.held[1], "a", "caller").await, Err(Error::Conflict(why)) if why.contains("wait for itself"))
    );

    app.act(Action::Cancel, caller).await;
    agent.end(caller, Outcome::Cancelled).await;
    assert_eq!(
        (agent.check_in().await.stop.len(), app.run(second).await.state()),
        (1, State::Ended(Outcome::Cancelled))
    );
    agent.end(first, Outcome::Cancelled).await;
    assert_eq!(agent.claim().await, [other]);
}

async fn one_key_makes_one_run(app: TestApp) {
    app.define(&[("job", STEP)]).await;
    let (other, request) = (app.another().await, |input: &str| Request {
        input: Some(json_or_text(input)),
        key: Some("k".into()),
        ..Trigger::Api.into()
    });
    let answers = join_all((0..20).map(|number| [&app, &other][number % 2].admin.trigger("job", request("1")))).await;
    let [run] = &app.runs().await[..] else { panic!("expected one run") };
    assert!(answers.into_iter().all(|answer| answer.unwrap().run.id == run.id));
    std::assert_matches!(app.admin.trigger("job", request("2")).await, Err(Error::Conflict(_)));
}

async fn a_job_follows_another_that_finishes(app: TestApp) {
    app.define(&[("load", STEP), ("report", &format!("after = ['load', 'dbt']{STEP}"))]).await;
    let (failed, mut agent) = (app.trigger("load").await, app.agent("a"));
    agent.claim().await;
    agent.end(failed, Outcome::Error).await;
    for (job, id, finished_at) in
        [("dbt", 1, at("09:00")), ("load", 1, at("09:30")), ("dbt", 2, at("09:30")), ("dbt", 2, at("09:30"))]
    {
        app.report(json!({ "job": job, "external_id": id, "status": "finished", "finished_at": finished_at })).await;
    }
    app.trigger("load").await;
    let followers: Vec<_> = agent
        .work()
        .await
        .into_iter()
        .filter(|run| run.trigger == Trigger::Parent)
        .map(|run| run.actor.unwrap())
        .collect();
    assert_eq!(followers, ["dbt", "load"]);
}

async fn a_failed_run_is_retried_as_often_as_its_job_says(app: TestApp) {
    app.define(&[("job", &format!("retries = 2{STEP}"))]).await;
    let (_, mut agent) = (app.trigger("job").await, app.agent("a"));
    for (retry, time) in ["09:31", "09:32", "09:33"].into_iter().enumerate() {
        let run = agent.claim_one().await.run;
        assert_eq!(run.retry, retry as i64);
        agent.end(run.id, Outcome::Error).await;
        app.tick(at(time)).await;
    }
    assert_eq!((agent.claim().await, app.job("job").await.status()), (vec![], model::job::JobStatus::Failed));
}

async fn call(app: &TestApp, caller: model::agent::Attempt, job: &str) -> model::RunId {
    app.engine.call(Call { caller, step: "call".into(), step_attempt: 1, job: job.into(), input: None }).await.unwrap()
}

async fn callers_in_two_queues_do_not_block_each_other(app: TestApp) {
    let [left, right] = ["left", "right"].map(|queue| format!("queue = '{queue}'{STEP}"));
    app.define(&[("a", &left), ("b", &right), ("called-by-b", &left), ("called-by-a", &right)]).await;
    let mut agent = app.agent("a");
    for (job, queue) in [("a", "left"), ("b", "right")] {
        app.admin.configure_queue(queue, Some(1), None).await.unwrap();
        app.trigger(job).await;
    }
    agent.claim().await;
    let called = [call(&app, agent.held[0], "called-by-a").await, call(&app, agent.held[1], "called-by-b").await];
    assert_eq!(agent.claim().await, called);
}

async fn a_job_does_not_follow_a_run_that_it_called(app: TestApp) {
    app.define(&[("a", &format!("after = 'b'{STEP}")), ("b", STEP)]).await;
    let (_, mut agent) = (app.trigger("a").await, app.agent("a"));
    call(&app, agent.claim_one().await.attempt(), "b").await;
    assert_eq!((agent.work().await.len(), app.every_run().await.len()), (1, 2));
}

async fn nothing_gets_past_a_claim_that_is_not_committed(app: TestApp) {
    app.define(&[("job", &format!("max_running = 3{STEP}"))]).await;
    app.admin.configure_queue("default", Some(2), None).await.unwrap();
    let (runs, other) = (join_all([0; 3].map(|_| app.trigger("job"))).await, app.another().await);
    let mut claimed = app.run(runs[0]).await;
    (claimed.execution, claimed.queue) = (model::execution::Execution::started(at("09:30")), Some("default".into()));
    let mut open = app.db.begin().await.unwrap();
    store::runs::save(&mut open, &[&claimed], at("09:30")).await.unwrap();
    let (mut agent, failure) = (other.agent("a"), json!({ "job": "watched", "external_id": "1", "status": "failed" }));
    let mut later = Box::pin(async { tokio::join!(agent.claim(), other.report(failure)) });
    assert!(tokio::time::timeout(std::time::Duration::from_millis(200), &mut later).await.is_err());
    open.commit().await.unwrap();
    assert_eq!(later.await.0, [runs[1]]);
    assert_eq!(model::areas::Incidents::unseen_incidents(&app.admin).await, Ok(1));
}

async fn a_run_that_waits_for_its_retry_is_cancelled_for_good(app: TestApp) {
    app.define(&[("job", &format!("retries = 3{STEP}"))]).await;
    let (failed, mut agent) = (app.trigger("job").await, app.agent("a"));
    agent.claim().await;
    agent.end(failed, Outcome::Error).await;
    let retry = app.runs().await[1].id;
    assert_eq!(app.act(Action::Cancel, retry).await.state(), State::Ended(Outcome::Cancelled));
    app.tick(at("09:31")).await;
    assert_eq!((agent.claim().await, app.runs().await.len()), (vec![], 2));
    assert_eq!(app.act(Action::Restart, retry).await.restart_of, Some(retry));
}
