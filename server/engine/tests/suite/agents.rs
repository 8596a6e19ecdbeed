use std::collections::HashSet;

use futures_util::future::join_all;
use model::areas::History;
use model::execution::Execution;
use model::report::RunUpdate;
use model::step::Step;
use model::time::SECOND;
use model::{Outcome, State};

use crate::app::{STEP, TestApp, at};

on_both_databases!(
    runs_start_oldest_first_within_the_limits,
    a_full_queue_holds_up_no_other,
    racing_agents_never_exceed_a_limit_or_share_a_run,
    a_restarted_agent_settles_what_it_lost,
    a_silent_agent_loses_its_run_and_cannot_end_it_later,
    an_agent_that_checks_in_keeps_its_run,
);

async fn runs_start_oldest_first_within_the_limits(app: TestApp) {
    app.define(&[
        ("one", STEP),
        ("two", &format!("max_running = 2{STEP}")),
        ("far", &format!("cluster = 'gpu'{STEP}")),
    ])
    .await;
    let mut runs = Vec::new();
    for job in ["far", "two", "one", "one", "two", "two"] {
        runs.push(app.trigger(job).await);
    }
    let mut agent = app.agent("a");
    assert_eq!(agent.claim().await, [runs[1], runs[2], runs[4]]);
    assert_eq!(agent.claim().await, []);
    agent.end(runs[2], Outcome::Success).await;
    assert_eq!(agent.claim().await, [runs[3]]);
    assert_eq!(app.run(runs[0]).await.state(), State::Queued);
}

async fn a_full_queue_holds_up_no_other(app: TestApp) {
    let (names, other): (Vec<String>, _) =
        ((0..60).map(|number| format!("job-{number}")).collect(), format!("queue = 'other'{STEP}"));
    app.define(&names.iter().map(|name| (name.as_str(), STEP)).chain([("other", other.as_str())]).collect::<Vec<_>>())
        .await;
    for name in &names {
        app.trigger(name).await;
    }
    app.set_time(at("09:31"));
    let (last, claimed) = (app.trigger("other").await, app.agent("a").claim().await);
    assert_eq!((claimed.len(), claimed.last()), (17, Some(&last)));
}

async fn racing_agents_never_exceed_a_limit_or_share_a_run(app: TestApp) {
    app.define(&[("job", &format!("max_running = 2{STEP}"))]).await;
    join_all((0..40).map(|_| app.trigger("job"))).await;
    let servers = [app.another().await, app.another().await];
    let mut agents: Vec<_> = (0..8).map(|number| servers[number % 2].agent(&number.to_string())).collect();
    let mut seen = HashSet::new();
    for _ in 0..20 {
        let claims = join_all(agents.iter_mut().map(|agent| agent.claim())).await;
        assert_eq!(claims.concat().len(), 2);
        for (agent, runs) in agents.iter_mut().zip(claims) {
            for run in runs {
                assert!(seen.insert(run));
                agent.end(run, Outcome::Success).await;
            }
        }
    }
}

async fn a_restarted_agent_settles_what_it_lost(app: TestApp) {
    app.define(&[("job", STEP)]).await;
    let (lost, next) = (app.trigger("job").await, app.trigger("job").await);
    assert_eq!(app.agent("a").claim().await, [lost]);
    assert_eq!(app.agent("b").claim().await, []);
    assert_eq!(app.agent("a").claim().await, [next]);
    assert_eq!(app.run(lost).await.state(), State::Ended(Outcome::AgentKilled));
}

async fn a_silent_agent_loses_its_run_and_cannot_end_it_later(app: TestApp) {
    app.define(&[("job", STEP)]).await;
    let (run, mut agent) = (app.trigger("job").await, app.agent("a"));
    let attempt = agent.claim_one().await.attempt();
    let step = Step { name: "work".into(), attempt: 1, execution: Execution::started(at("09:30")), ..Step::default() };
    agent.send(run, RunUpdate { execution: step.execution.clone(), steps: vec![step], ..RunUpdate::default() }).await;
    app.tick(at("09:30") + 29 * SECOND).await;
    assert_eq!(app.run(run).await.state(), State::Running);
    app.tick(at("09:30") + 30 * SECOND).await;
    assert_eq!(agent.check_in().await.stop, [(attempt, model::agent::StopReason::GivenUp)]);
    agent.end(run, Outcome::Success).await;
    let (detail, killed) = (app.admin.run(run).await.unwrap(), State::Ended(Outcome::AgentKilled));
    assert_eq!((detail.run.state(), detail.steps[0].execution.state), (killed, killed));
}

async fn an_agent_that_checks_in_keeps_its_run(app: TestApp) {
    app.define(&[("job", STEP)]).await;
    let (run, mut agent) = (app.trigger("job").await, app.agent("a"));
    for second in (0..120).step_by(8) {
        app.tick(at("09:30") + second * SECOND).await;
        assert_eq!(agent.check_in().await.stop, []);
    }
    // The server's own agent is alive even after the machine has slept.
    app.set_time(at("12:00"));
    app.engine.tick_leases(Some(&agent.name)).await.unwrap();
    assert_eq!((app.run(run).await.state(), app.run(run).await.attempt), (State::Running, 1));
}
