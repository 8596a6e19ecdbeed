use model::areas::{History, Incidents};
use model::bulk::Backlog;
use model::filter::{Condition, RunFilter};
use model::history::Effort;
use model::hold::HoldKind;
use model::incident::{Incident, IncidentAction, IncidentKind};
use model::run::Run;
use model::watch::WatchForm;
use model::{Outcome, State};
use serde_json::json;

use crate::app::{STEP, TestApp, at};

on_both_databases!(
    one_cause_is_one_incident_across_own_and_watched_jobs,
    a_bare_exit_code_takes_its_cause_from_the_run_or_keeps_jobs_apart,
    it_resolves_when_every_job_has_recovered_and_flapping_makes_no_more,
    history_cancels_and_debug_runs_raise_nothing,
    a_presumed_loss_that_is_corrected_is_over,
    a_missed_run_is_one_incident_until_the_job_reports,
    acknowledging_parking_and_resolving_leave_runs_as_they_are,
    a_job_with_endless_causes_has_few_incidents,
    counts_agree_with_the_runs_whatever_the_order_of_reports,
);

impl TestApp {
    /// Oldest first.
    pub async fn incidents(&self) -> Vec<Incident> {
        self.admin.incidents(None, None, 500).await.unwrap().into_iter().rev().collect()
    }

    pub async fn failure(&self, job: &str, error: &str) -> Run {
        self.report(
            json!({ "job": job, "external_id": fastrand::u64(..).to_string(), "status": "failed", "error": error }),
        )
        .await
    }

    pub async fn success(&self, job: &str) -> Run {
        self.report(json!({ "job": job, "external_id": fastrand::u64(..).to_string(), "status": "finished" })).await
    }

    pub async fn on_incident(&self, id: i64, action: IncidentAction) {
        self.admin.act_on_incident(id, action, "", Backlog::All).await.unwrap();
    }
}

async fn extents(app: &TestApp) -> Vec<(i64, i64, bool)> {
    app.incidents().await.iter().map(|incident| (incident.run_count, incident.job_count, incident.is_open())).collect()
}

async fn one_cause_is_one_incident_across_own_and_watched_jobs(app: TestApp) {
    let file = format!("target = {{ kind = 'postgres', name = 'dwh' }}{STEP}");
    app.define(&[("own", STEP)]).await;
    app.set_time(at("09:35"));
    app.define(&[("own", &file)]).await;
    app.set_time(at("09:40"));
    let (own, mut agent) = (app.trigger("own").await, app.agent("a"));
    agent.claim().await;
    agent.end_with(own, Outcome::Error, Some("09:40:01 password expired at 10.0.0.1:5432")).await;
    let shared = app.admin.incident(1).await.unwrap().shared;
    assert!(
        shared.contains(&("Target", "dwh (postgres)".into()))
            && shared.contains(&("Definition changed", "own, 5 minutes before".into()))
    );

    app.failure("cron", "09:41:17 password expired at 10.0.7.22:6432").await;
    let other = app.failure("cron", "disk is full").await;
    assert_eq!(extents(&app).await, [(2, 2, true), (1, 1, true)]);
    assert_eq!(app.admin.run(other.id).await.unwrap().incident, Some(2));
    let filter = RunFilter { conditions: vec![Condition::Incident(1)], ..RunFilter::default() };
    assert_eq!(app.admin.runs(&filter, None, 50, Effort::Usual).await.unwrap().runs.len(), 2);
}

async fn a_bare_exit_code_takes_its_cause_from_the_run_or_keeps_jobs_apart(app: TestApp) {
    for job in ["a", "a", "b"] {
        app.failure(job, "exit 1").await;
    }
    let failed = |job: &str| json!({ "job": job, "external_id": "1", "status": "failed", "error": "exit status 2" });
    let (mut by_step, mut by_log) = (failed("c"), failed("d"));
    by_step["steps"] = json!([{ "name": "load", "status": "failed", "error": "quota of 12 GB is used up" }]);
    by_log["log"] = json!(["ERROR quota of 3 GB is used up", "ERROR exit 2", "goodbye"]);
    for report in [by_step, by_log] {
        app.report(report).await;
    }
    let parent = app.report(json!({ "job": "dag", "external_id": "1", "status": "running" })).await;
    app.report(json!({ "job": "task", "external_id": "1", "status": "failed", "error": "quota of 9 GB is used up", "parent_id": parent.id })).await;
    app.report(json!({ "job": "dag", "external_id": "1", "status": "failed" })).await;
    assert_eq!(extents(&app).await, [(2, 1, true), (1, 1, true), (3, 3, true)]);
    assert_eq!(app.incidents().await[2].cause, "quota of 12 GB is used up");
}

async fn it_resolves_when_every_job_has_recovered_and_flapping_makes_no_more(app: TestApp) {
    app.report(json!({ "job": "b", "external_id": "slow", "status": "running" })).await;
    app.set_time(at("09:31"));
    app.failure("a", "no route").await;
    app.failure("b", "no route").await;
    app.set_time(at("09:32"));
    app.success("a").await;
    // It began before the failure, and so shows nothing.
    app.report(json!({ "job": "b", "external_id": "slow", "status": "finished" })).await;
    assert_eq!(extents(&app).await, [(2, 2, true)]);
    app.success("b").await;
    assert_eq!(extents(&app).await, [(2, 2, false)]);

    for time in ["09:40", "09:50"] {
        app.tick(at(time)).await;
        app.failure("a", "no route").await;
        app.success("a").await;
    }
    app.tick(at("10:04")).await;
    assert_eq!(extents(&app).await, [(4, 2, true)]);
    app.tick(at("10:05")).await;
    app.tick(at("10:20")).await;
    app.failure("a", "no route").await;
    assert_eq!(extents(&app).await, [(4, 2, false), (1, 1, true)]);
}

async fn history_cancels_and_debug_runs_raise_nothing(app: TestApp) {
    app.report(json!({ "job": "a", "external_id": "1", "status": "failed", "error": "old", "finished_at": at("2027-01-06T09:00") })).await;
    app.report(json!({ "job": "a", "external_id": "2", "status": "failed", "outcome": "cancelled" })).await;
    app.define(&[("own", STEP)]).await;
    let (run, mut agent) = (app.trigger("own").await, app.agent("a"));
    agent.work().await;
    let debug = app.admin.debug(run, "work", None, model::run::Trigger::Api).await.unwrap().run.id;
    agent.claim().await;
    agent.end_with(debug, Outcome::Error, Some("broken")).await;
    assert_eq!(app.incidents().await, []);
}

async fn a_presumed_loss_that_is_corrected_is_over(app: TestApp) {
    for id in ["1", "2"] {
        app.report(json!({ "job": id, "external_id": id, "status": "running", "lease_seconds": 30 })).await;
    }
    app.tick(at("09:40")).await;
    assert_eq!(extents(&app).await, [(1, 1, true); 2]);
    app.report(json!({ "job": "1", "external_id": "1", "status": "finished" })).await;
    app.report(json!({ "job": "2", "external_id": "2", "status": "failed", "error": "disk is full" })).await;
    assert_eq!(extents(&app).await, [(1, 1, false), (1, 1, false), (1, 1, true)]);
}

async fn a_missed_run_is_one_incident_until_the_job_reports(app: TestApp) {
    let job = app.success("backup").await.job_id;
    app.admin
        .watch(job, &WatchForm { schedule: "0 * * * *".into(), grace: "5m".into(), ..WatchForm::default() })
        .await
        .unwrap();
    app.tick(at("10:06")).await;
    app.tick(at("11:06")).await;
    assert_eq!((app.incidents().await[0].kind, extents(&app).await), (IncidentKind::Missed, vec![(1, 1, true)]));
    app.failure("backup", "tape is full").await;
    assert_eq!(extents(&app).await, [(1, 1, false), (1, 1, true)]);
}

async fn acknowledging_parking_and_resolving_leave_runs_as_they_are(app: TestApp) {
    let hourly = format!("schedule = '@hourly'{STEP}");
    app.define(&[("a", &hourly), ("b", STEP)]).await;
    let (runs, mut agent) = ([app.trigger("a").await, app.trigger("b").await], app.agent("a"));
    agent.claim().await;
    for run in runs {
        agent.end_with(run, Outcome::Error, Some("no route")).await;
    }
    app.failure("watched", "no route").await;
    app.hold("b", HoldKind::Park).await;
    app.admin.act_on_incident(1, IncidentAction::Park, " on it ", Backlog::All).await.unwrap();
    for time in ["10:00", "11:00", "12:00"] {
        app.tick(at(time)).await;
    }
    let detail = app.admin.incident(1).await.unwrap();
    assert_eq!((detail.parked_runs, detail.incident.acknowledged_by.as_deref()), (3, Some("admin")));
    assert_eq!(
        Vec::from_iter(detail.notes.iter().map(|note| note.text.as_str())),
        ["Acknowledged it. Parked 1 job.", "on it"]
    );

    app.on_incident(1, IncidentAction::Resolve).await;
    app.admin.act_on_incident(1, IncidentAction::Unpark, "", Backlog::Latest).await.unwrap();
    let states: Vec<State> = app.runs().await.iter().map(Run::state).collect();
    let [failed, cancelled] = [Outcome::Error, Outcome::Cancelled].map(State::Ended);
    assert_eq!(states, [failed, failed, failed, cancelled, cancelled, State::Queued, State::Scheduled]);
    assert_eq!((app.job("a").await.holds.len(), app.job("b").await.holds.len()), (0, 1));
    assert_eq!(app.incidents().await[0].resolved_by.as_deref(), Some("admin"));
}

async fn a_job_with_endless_causes_has_few_incidents(app: TestApp) {
    for length in 1..=40 {
        app.failure("a", &format!("no user named {}", "z".repeat(length))).await;
    }
    assert_eq!(extents(&app).await[24..], [(1, 1, true), (15, 1, true)]);
}

async fn counts_agree_with_the_runs_whatever_the_order_of_reports(app: TestApp) {
    let (mut random, mut reports) = (fastrand::Rng::with_seed(3), Vec::new());
    for id in 0..150 {
        let (job, error) = (random.usize(..4), ["no route", "disk is full", "exit 1"][random.usize(..3)]);
        for status in ["running", "finished", "failed", "failed"].into_iter().filter(|_| random.bool()) {
            let report = json!({ "job": job.to_string(), "external_id": id.to_string(), "status": status, "error": (status == "failed").then_some(error) });
            reports.push(serde_json::from_str::<model::report::Report>(&report.to_string()).unwrap().check());
        }
    }
    random.shuffle(&mut reports);
    while !reports.is_empty() {
        app.send(reports.split_off(reports.len().saturating_sub(random.usize(1..30)))).await.unwrap();
    }
    let (incidents, failed) =
        (app.incidents().await, app.runs().await.iter().filter(|run| run.state().has_failed()).count());
    assert_eq!((incidents.len(), incidents.iter().map(|incident| incident.run_count).sum()), (6, failed as i64));
    for incident in incidents {
        let jobs = app.admin.incident(incident.id).await.unwrap().jobs;
        assert_eq!(jobs.iter().map(|(_, struck)| struck.run_count).sum::<i64>(), incident.run_count);
    }
}
