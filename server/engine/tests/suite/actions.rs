use model::action::Action;
use model::areas::History;
use model::run::Trigger;
use model::time::MINUTE;
use model::{Error, Outcome, RunId, State};
use serde_json::json;
use serde_json::value::RawValue;

use runboard_engine::Request;

use crate::app::{STEP, TestApp, at};

on_both_databases!(
    a_parked_run_waits_and_counts_as_backlog,
    cancelling_a_waiting_run_ends_it_at_once,
    a_running_run_reads_cancelled_only_once_its_agent_says_so,
    a_restart_is_a_new_linked_run_with_the_same_input,
    a_refused_action_changes_nothing,
);

async fn a_parked_run_waits_and_counts_as_backlog(app: TestApp) {
    app.define(&[("job", STEP)]).await;
    let (run, mut agent) = (app.trigger("job").await, app.agent("a"));
    assert_eq!(app.act(Action::Park, run).await.parked_by.as_deref(), Some("admin"));
    app.tick(at("09:42")).await;
    assert_eq!(agent.claim().await, []);
    assert_eq!(app.job("job").await.backlog_ms(at("09:42")), 12 * MINUTE);
    app.act(Action::Unpark, run).await;
    assert_eq!(agent.claim().await, [run]);
    assert_eq!(app.job("job").await.backlog_ms(at("09:42")), 0);
}

async fn cancelling_a_waiting_run_ends_it_at_once(app: TestApp) {
    app.define(&[("job", STEP)]).await;
    let later =
        app.admin.trigger("job", Request { at: Some(at("10:00")), ..Trigger::Api.into() }).await.unwrap().run.id;
    let (queued, parked) = (app.trigger("job").await, app.trigger("job").await);
    app.act(Action::Park, parked).await;
    for run in [later, queued, parked] {
        assert_eq!(app.act(Action::Cancel, run).await.state(), State::Ended(Outcome::Cancelled));
    }
    app.tick(at("11:00")).await;
    assert_eq!(app.agent("a").claim().await, []);
    let again = app.admin.act(Action::Cancel, queued, Trigger::Api).await.unwrap();
    assert_eq!(again.needless, Some("It has already ended."));
}

async fn a_running_run_reads_cancelled_only_once_its_agent_says_so(app: TestApp) {
    app.define(&[("job", STEP)]).await;
    let (run, next, mut agent) = (app.trigger("job").await, app.trigger("job").await, app.agent("a"));
    let attempt = agent.claim_one().await.attempt();
    // Through another server, so the agent can learn of it only from the database.
    assert_eq!(app.another().await.act(Action::Cancel, run).await.state(), State::Running);
    let orders = agent.check_in().await;
    assert_eq!((orders.stop, orders.start.len()), (vec![(attempt, model::agent::StopReason::Cancelled)], 0));
    agent.end(run, Outcome::Cancelled).await;
    let run = app.run(run).await;
    assert_eq!((run.state(), run.cancelled_by.as_deref()), (State::Ended(Outcome::Cancelled), Some("admin")));
    assert_eq!(agent.claim().await, [next]);
}

async fn a_restart_is_a_new_linked_run_with_the_same_input(app: TestApp) {
    const INPUT: &str = r#"{"id": 18446744073709551617, "odd": "\u0000\ud800"}"#;
    app.define(&[("job", STEP)]).await;
    let input = Some(RawValue::from_string(INPUT.into()).unwrap().into());
    let (first, mut agent) =
        (app.admin.trigger("job", Request { input, ..Trigger::Api.into() }).await.unwrap().run.id, app.agent("a"));
    agent.claim().await;
    agent.end(first, Outcome::Error).await;
    let failed = app.run(first).await;

    app.define(&[("job", &STEP.replace("true", "echo fixed"))]).await;
    let second = app.act(Action::Restart, first).await;
    let assignment = agent.claim_one().await;
    assert_eq!((second.restart_of, assignment.attempt().run), (Some(first), second.id));
    assert_eq!(
        (assignment.input.unwrap().get(), assignment.definition.steps[0].settings()[0].1.as_str()),
        (INPUT, "echo fixed")
    );
    let detail = app.admin.run(first).await.unwrap();
    assert_eq!((detail.run, detail.restarts[0].id), (failed, second.id));
    assert_eq!(detail.definition.unwrap().steps[0].settings()[0].1, "true");
}

async fn a_refused_action_changes_nothing(app: TestApp) {
    app.define(&[("job", STEP)]).await;
    let running = app.trigger("job").await;
    app.agent("a").claim().await;
    let watched = app.report(json!({"job": "other", "external_id": "1", "status": "failed"})).await.id;
    let before = app.runs().await;
    for (action, run) in [(Action::Park, running), (Action::Restart, running), (Action::Restart, watched)] {
        std::assert_matches!(app.admin.act(action, run, Trigger::Api).await, Err(Error::Conflict(_)));
    }
    std::assert_matches!(app.admin.act(Action::Cancel, RunId(99), Trigger::Api).await, Err(Error::NotFound(_)));
    std::assert_matches!(app.admin.trigger("other", Trigger::Api).await, Err(Error::Conflict(_)));
    std::assert_matches!(app.admin.trigger("none", Trigger::Api).await, Err(Error::NotFound(_)));
    assert_eq!(app.runs().await, before);
}
