use model::alert::{Channel, Event};
use model::areas::Alerts;
use model::hold::HoldKind;
use model::incident::{IncidentAction, IncidentKind};
use model::time::MINUTE;
use model::{Error, Outcome};
use serde_json::{Value, json};

use crate::app::{STEP, TestApp, at};

on_both_databases!(
    a_rule_waits_for_its_failures_and_hears_only_its_jobs,
    a_silence_ends_and_what_is_still_open_is_told,
    only_a_service_with_incidents_of_its_own_hears_of_an_acknowledgement,
    a_storm_of_incidents_is_one_more_message,
    waits_backlogs_and_overlong_runs_last_as_long_as_they_hold,
    a_channel_keeps_its_secrets_and_refuses_bad_settings,
);

/// Nothing in these tests sends.
const URL: &str = "http://127.0.0.1:9/secret";

async fn save(app: &TestApp, channel: Value) -> model::Result<Channel> {
    app.admin.save_channel(serde_json::from_value(channel).unwrap(), false).await
}

pub async fn hook(app: &TestApp, name: &str, rule: Value) {
    save(app, json!({ "name": name, "kind": "webhook", "settings": { "url": URL }, "rule": rule })).await.unwrap();
}

/// Oldest first.
pub async fn told(app: &TestApp, channel: &str) -> Vec<String> {
    app.admin
        .deliveries(Some(channel), None, 500)
        .await
        .unwrap()
        .iter()
        .rev()
        .filter(|delivery| delivery.state != model::alert::DeliveryState::Skipped)
        .map(|delivery| delivery.message.subject())
        .collect()
}

async fn a_rule_waits_for_its_failures_and_hears_only_its_jobs(app: TestApp) {
    hook(&app, "all", json!({})).await;
    hook(&app, "patient", json!({ "failures": 3, "recovery": false })).await;
    hook(&app, "billing", json!({ "jobs": "Billing-*; invoices" })).await;
    app.failure("orders", "no route").await;
    app.failure("orders", "no route").await;
    assert_eq!((told(&app, "patient").await.len(), told(&app, "billing").await.len()), (0, 0));
    for job in ["billing-eu", "orders"] {
        app.failure(job, "no route").await;
    }
    for job in ["billing-eu", "orders"] {
        app.success(job).await;
    }
    assert_eq!(told(&app, "all").await, ["Failure in orders: no route", "Recovered in 2 jobs: no route"]);
    assert_eq!(told(&app, "patient").await, ["Failure in 2 jobs: no route"]);
    assert_eq!(told(&app, "billing").await.len(), 2);
    let first = app.admin.deliveries(Some("all"), None, 9).await.unwrap().pop().unwrap().message;
    assert_eq!(first.link, format!("http://127.0.0.1:7700/incidents/1?from={}&to={}", at("09:00"), at("10:00")));
}

async fn a_silence_ends_and_what_is_still_open_is_told(app: TestApp) {
    hook(&app, "all", json!({})).await;
    app.success("a1").await;
    for typed in ["a.*", ","] {
        assert!(app.admin.silence(typed, "", at("10:00")).await.is_err());
    }
    app.admin.silence("'a*'", "moving", at("10:00")).await.unwrap();
    assert!(app.admin.silence("", "", at("09:00")).await.is_err());
    app.failure("a1", "no route").await;
    app.failure("a2", "disk is full").await;
    app.success("a2").await;
    app.failure("b", "bad row").await;
    app.tick(at("09:59")).await;
    assert_eq!(told(&app, "all").await, ["Failure in b: bad row"]);
    app.tick(at("10:00")).await;
    assert_eq!(
        (&told(&app, "all").await[1..], app.admin.silences().await.unwrap().len()),
        (&["Failure in a1: no route".to_owned()][..], 0)
    );
}

async fn only_a_service_with_incidents_of_its_own_hears_of_an_acknowledgement(app: TestApp) {
    hook(&app, "hook", json!({ "recovery": false })).await;
    let settings = json!({ "routing_key": "k".repeat(32), "endpoint": URL });
    save(&app, json!({ "name": "pager", "kind": "PagerDuty", "settings": settings, "rule": { "recovery": false } }))
        .await
        .unwrap();
    app.failure("a", "no route").await;
    for action in
        [IncidentAction::Acknowledge, IncidentAction::Acknowledge, IncidentAction::Resolve, IncidentAction::Resolve]
    {
        app.on_incident(1, action).await;
    }
    app.failure("a", "no route").await;
    let events: Vec<Event> = app
        .admin
        .deliveries(Some("pager"), None, 9)
        .await
        .unwrap()
        .iter()
        .rev()
        .map(|sent| sent.message.event)
        .collect();
    assert_eq!(events, [Event::Opened, Event::Acknowledged, Event::Resolved, Event::Opened]);
    assert_eq!(told(&app, "hook").await, ["Failure in a: no route"; 2]);

    hook(&app, "team", json!({ "jobs": "b", "failures": 2 })).await;
    app.on_incident(1, IncidentAction::Acknowledge).await;
    for expected in [0, 1] {
        app.failure("b", "no route").await;
        assert_eq!(told(&app, "team").await.len(), expected);
    }
}

async fn a_storm_of_incidents_is_one_more_message(app: TestApp) {
    hook(&app, "all", json!({})).await;
    for job in 0..40 {
        app.failure(&job.to_string(), "exit 1").await;
    }
    assert_eq!(told(&app, "all").await[30..], ["Many incidents are opening at once"]);
    app.tick(at("09:41")).await;
    assert_eq!(told(&app, "all").await.len(), 41);
}

async fn waits_backlogs_and_overlong_runs_last_as_long_as_they_hold(app: TestApp) {
    app.define(&[("a", STEP), ("b", STEP), ("held", STEP)]).await;
    app.hold("held", HoldKind::Park).await;
    for job in ["a", "b", "held"] {
        app.trigger(job).await;
    }
    let report = |id: &str, status: &str, more: (&str, Value)| json!({ "job": "stream", "external_id": id, "status": status, more.0: more.1 });
    app.report(json!({ "job": "stream", "external_id": "1", "status": "finished", "started_at": at("09:28"), "finished_at": at("09:29") })).await;
    app.report(report("2", "running", ("watermark", json!(at("09:00"))))).await;
    app.tick(at("09:39")).await;
    assert_eq!(app.incidents().await, [], "no rule asks for them");

    hook(&app, "quick", json!({ "queue_wait_ms": 10 * MINUTE, "backlog_ms": 45 * MINUTE, "overlong_ms": 20 * MINUTE }))
        .await;
    hook(&app, "slow", json!({ "queue_wait_ms": 30 * MINUTE, "backlog_ms": null, "overlong_ms": null })).await;
    for time in ["09:39", "09:40", "09:45", "09:50", "09:55"] {
        app.tick(at(time)).await;
    }
    let kinds: Vec<_> =
        app.incidents().await.iter().map(|incident| (incident.kind, incident.job_count, incident.began_at)).collect();
    assert_eq!(
        kinds,
        [
            (IncidentKind::QueueWait, 2, at("09:40")),
            (IncidentKind::Backlog, 1, at("09:45")),
            (IncidentKind::Overlong, 1, at("09:50"))
        ]
    );
    assert_eq!((told(&app, "quick").await.len(), told(&app, "slow").await.len()), (3, 0));
    assert!(matches!(
        app.admin.act_on_incident(1, IncidentAction::Resolve, "", model::bulk::Backlog::All).await,
        Err(Error::Conflict(_))
    ));
    app.tick(at("10:00")).await;
    let late = app.admin.deliveries(Some("slow"), None, 9).await.unwrap().remove(0).message;
    assert!(
        late.link.ends_with("/monitor?tab=queues&queue=default")
            && late.subject().contains("has waited for 30 minutes")
    );

    let mut agent = app.agent("a");
    for run in agent.claim().await {
        agent.end(run, Outcome::Success).await;
    }
    app.report(report("2", "finished", ("watermark", json!(at("10:00"))))).await;
    app.tick(at("10:01")).await;
    assert!(app.incidents().await.iter().all(|incident| !incident.is_open()));
    assert_eq!((told(&app, "quick").await.len(), told(&app, "slow").await.len()), (6, 2));
}

async fn a_channel_keeps_its_secrets_and_refuses_bad_settings(app: TestApp) {
    hook(&app, "hook", json!({})).await;
    let before = app.admin.channels().await.unwrap().remove(0).settings;
    assert_eq!(Vec::from_iter(before.keys()), ["secret"]);
    assert_eq!(
        save(&app, json!({ "name": "hook", "kind": "webhook", "settings": { "url": " " } })).await.unwrap().settings,
        before
    );
    let mail = |key: &str, value: &str| {
        let mut settings =
            json!({ "server": "mail.test:587", "from": "a@example.com", "to": "b@example.com; C <c@example.com>," });
        settings[key] = value.into();
        json!({ "name": "mail", "kind": "email", "settings": settings })
    };
    for (channel, why) in [
        (json!({ "name": "x", "kind": "pigeon" }), "kind:"),
        (json!({ "name": "hook", "kind": "slack" }), "url:"),
        (json!({ "name": "x", "kind": "pagerduty", "settings": { "routing_key": "short" } }), "32 characters"),
        (json!({ "name": "hook", "kind": "webhook", "rule": { "failures": 0 } }), "failures:"),
        (mail("to", "b@example.com\r\nBcc: c@example.com"), "to:"),
        (mail("server", "https://user:hunter2@mail.test"), "server:"),
        (mail("subject", "x"), "is no setting"),
    ] {
        let refusal = save(&app, channel).await.unwrap_err().to_string();
        assert!(refusal.contains(why) && !refusal.contains("hunter2"), "{refusal}");
    }
    save(&app, mail("from", "Runboard <a@example.com>")).await.unwrap();
}
