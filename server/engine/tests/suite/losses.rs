//! Messages and agents that go missing.

use model::action::Action;
use model::agent::{CheckIn, Dispatcher, StopReason};
use model::job::JobStatus;
use model::time::MINUTE;
use model::{Outcome, State};

use crate::app::{STEP, TestApp, at};

on_both_databases!(
    a_run_whose_assignment_was_lost_is_given_again,
    a_check_in_that_was_overtaken_loses_nothing,
    a_run_that_its_agent_let_go_of_is_not_given_again,
    a_lost_run_is_retried_only_if_its_job_says_so,
    a_lost_window_stops_a_job_that_says_so,
    a_slow_agent_cannot_undo_the_retry,
    a_job_that_kills_its_agents_stops_and_the_rest_go_on,
    a_cancel_arrives_without_any_hint,
);

const KILLED: State = State::Ended(Outcome::AgentKilled);

async fn a_run_whose_assignment_was_lost_is_given_again(app: TestApp) {
    app.define(&[("job", &format!("max_running = 2{STEP}"))]).await;
    let (run, cancelled, mut agent) = (app.trigger("job").await, app.trigger("job").await, app.agent("a"));
    assert_eq!(app.engine.check_in(agent.next_check_in()).await.unwrap().start.len(), 2);
    app.act(Action::Cancel, cancelled).await;
    assert_eq!(agent.claim().await, []);
    assert_eq!((agent.claim().await, app.run(run).await.attempt), (vec![run], 1));
    assert_eq!(app.run(cancelled).await.state(), State::Ended(Outcome::Cancelled));
}

async fn a_check_in_that_was_overtaken_loses_nothing(app: TestApp) {
    app.define(&[("job", STEP), ("other", STEP)]).await;
    let (run, mut agent) = (app.trigger("job").await, app.agent("a"));
    let late = agent.next_check_in();
    assert_eq!(agent.claim().await, [run]);
    let other = app.trigger("other").await;
    app.engine.check_in(late).await.unwrap();
    assert_eq!(agent.check_in().await.stop, []);
    assert_eq!((agent.claim().await, app.run(run).await.state()), (vec![other], State::Running));
}

async fn a_run_that_its_agent_let_go_of_is_not_given_again(app: TestApp) {
    app.define(&[("job", STEP)]).await;
    let (run, mut agent) = (app.trigger("job").await, app.agent("a"));
    agent.claim().await;
    let ended = std::mem::take(&mut agent.held);
    assert!(app.engine.check_in(CheckIn { ended, ..agent.next_check_in() }).await.unwrap().start.is_empty());
    assert_eq!(app.run(run).await.state(), State::Ended(Outcome::Runtime));
}

async fn a_lost_run_is_retried_only_if_its_job_says_so(app: TestApp) {
    let [wary, safe] = ["", "retry_lost = true\n"].map(|key| format!("{key}retries = 1{STEP}"));
    app.define(&[("wary", &wary), ("safe", &safe), ("split", &format!("parallelism = 2\n{wary}"))]).await;
    let (_, safe, split) = (app.trigger("wary").await, app.trigger("safe").await, app.trigger("split").await);
    let mut agent = app.agent("a");
    let claimed = [agent.claim().await, agent.claim().await].concat();
    agent.end(claimed[2], Outcome::Error).await;
    app.tick(at("09:31")).await;
    assert_eq!(app.run(split).await.state(), KILLED);
    assert_eq!(app.runs().await.iter().filter_map(|run| run.restart_of).collect::<Vec<_>>(), [safe]);
}

async fn a_lost_window_stops_a_job_that_says_so(app: TestApp) {
    let windows = format!("start_from = 2027-01-08T08:00:00Z\nrun_interval = '1h'{STEP}");
    app.define(&[("usual", &windows), ("wary", &format!("retry_lost = false\n{windows}"))]).await;
    assert_eq!(app.agent("a").claim().await.len(), 2);
    app.tick(at("09:31")).await;
    assert_eq!(
        [app.job("usual").await.status(), app.job("wary").await.status()],
        [JobStatus::Retrying, JobStatus::Paused]
    );
}

async fn a_slow_agent_cannot_undo_the_retry(app: TestApp) {
    let (job, next) = (format!("retries = 3\nretry_lost = true{STEP}"), format!("after = 'job'{STEP}"));
    app.define(&[("job", &job), ("next", &next)]).await;
    let (first, mut slow) = (app.trigger("job").await, app.agent("a"));
    let attempt = slow.claim_one().await.attempt();
    for time in ["09:31", "09:32"] {
        app.tick(at(time)).await;
    }
    assert_eq!(app.agent("b").work().await[0].restart_of, Some(first));
    assert_eq!(slow.check_in().await.stop, [(attempt, StopReason::GivenUp)]);
    slow.end(first, Outcome::Error).await;
    assert_eq!(
        app.runs().await.iter().map(|run| run.state()).collect::<Vec<_>>(),
        [KILLED, State::Ended(Outcome::Success), State::Ended(Outcome::Success)]
    );
}

async fn a_job_that_kills_its_agents_stops_and_the_rest_go_on(app: TestApp) {
    app.define(&[("poison", &format!("retries = 2\nretry_lost = true{STEP}")), ("good", STEP)]).await;
    app.trigger("poison").await;
    for _ in 0..10 {
        app.trigger("good").await;
    }
    let (mut agent, mut deaths) = (app.agent("a"), 0);
    agent.slots = 1;
    for minute in 1..30 {
        match agent.check_in().await.start.pop() {
            Some(given) if given.job == "good" => agent.end(given.run.id, Outcome::Success).await,
            Some(_) => {
                deaths += 1;
                agent.restart();
            }
            None => {}
        }
        app.tick(at("09:30") + minute * MINUTE).await;
    }
    let runs = app.runs().await;
    assert_eq!((deaths, runs.iter().filter(|run| run.state() == State::Ended(Outcome::Success)).count()), (3, 10));
    assert!(runs.last().unwrap().execution.error.as_ref().unwrap().contains("went silent while this ran"));
}

/// No loop passes hints between these servers.
async fn a_cancel_arrives_without_any_hint(app: TestApp) {
    app.define(&[("job", &format!("retries = 1\nretry_lost = true{STEP}"))]).await;
    let (running, queued, other) = (app.trigger("job").await, app.trigger("job").await, app.another().await);
    let mut agent = other.agent("a");
    agent.slots = 1;
    let (presence, poll) = (agent.presence(), async { other.engine.tick_agents().await.unwrap() });
    assert!(tokio::join!(other.engine.await_orders(presence), poll).0.unwrap());
    let attempt = agent.claim_one().await.attempt();
    app.act(Action::Cancel, running).await;
    assert_eq!(app.act(Action::Cancel, queued).await.state(), State::Ended(Outcome::Cancelled));
    assert_eq!(agent.check_in().await.stop, [(attempt, StopReason::Cancelled)]);
    agent.end(running, Outcome::Cancelled).await;
    assert_eq!((agent.claim().await, app.runs().await.len()), (vec![], 2));
}
