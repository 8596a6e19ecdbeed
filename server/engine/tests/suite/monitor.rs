use model::action::Action;
use model::areas::Monitor;
use model::monitor::{Flow, Stall};
use model::{Error, Outcome, State};
use serde_json::json;

use crate::app::{STEP, TestApp, at};

on_both_databases!(
    active_work_is_grouped_by_job,
    a_stuck_queue_names_its_blocker,
    a_queue_weighs_arrivals_against_completions,
    quick_jobs_do_not_set_the_time_to_drain_of_a_slow_one,
    cancel_and_continue_frees_the_slot_at_once,
    cancelling_all_leaves_the_schedule,
    completed_runs_come_with_their_jobs_averages,
    a_stall_lasts_until_it_is_mended,
);

async fn active_work_is_grouped_by_job(app: TestApp) {
    app.define(&[("later", &format!("schedule = '0 12 * * *'{STEP}")), ("busy", STEP), ("idle", STEP)]).await;
    let busy = [app.trigger("busy").await, app.trigger("busy").await, app.trigger("busy").await];
    app.agent("a").claim().await;
    app.act(Action::Park, busy[1]).await;
    app.report(json!({"job": "cron", "external_id": 1, "status": "queued"})).await;

    let groups = app.admin.active(0, 10).await.unwrap().groups;
    let counts: Vec<_> =
        groups.iter().map(|group| (group.lead.job.as_str(), group.counts.values().sum::<i64>())).collect();
    assert_eq!((counts, groups[0].lead.run.id), (vec![("busy", 3), ("cron", 1), ("later", 1)], busy[0]));
    let second = app.admin.active(1, 1).await.unwrap();
    assert_eq!((second.groups[0].lead.job.as_str(), second.has_more), ("cron", true));
    let all = app.admin.active_runs(groups[0].lead.run.job_id, 10).await.unwrap();
    assert_eq!(all.iter().map(|active| active.run.id).collect::<Vec<_>>(), [busy[0], busy[2], busy[1]]);
}

async fn a_stuck_queue_names_its_blocker(app: TestApp) {
    app.define(&[("export", STEP), ("other", STEP)]).await;
    app.admin.configure_queue("default", Some(1), None).await.unwrap();
    let (usual, mut agent) = (app.trigger("export").await, app.agent("etl-2"));
    agent.claim().await;
    app.set_time(at("09:31"));
    agent.end(usual, Outcome::Success).await;
    let (hung, _) = (app.trigger("export").await, app.trigger("other").await);
    agent.claim().await;
    let held = "by export #2 on agent local / etl-2, running for";
    for (time, sentence) in [
        ("09:33", format!("1 of 1 slot held; the oldest {held} 2 minutes, usually 1 min.")),
        ("10:16", format!("1 of 1 slot held; 1 {held} 45 minutes, usually 1 min, silent for 45 minutes.")),
    ] {
        app.set_time(at(time));
        agent.check_in().await;
        let report = app.admin.queue_detail("default").await.unwrap().report;
        assert_eq!((report.sentence(at(time)), report.culprits(at(time))[0].run.id), (sentence, hung));
    }
    app.admin.configure_queue("default", None, Some(true)).await.unwrap();
    let detail = app.admin.queue_detail("default").await.unwrap();
    assert_eq!(detail.report.sentence(at("10:16")), "Paused by admin, so no run starts.");
    assert_eq!((detail.holders.len(), detail.waiting.len(), detail.log.len()), (1, 1, 5));
    assert_eq!(detail.log[0].text, "admin paused the queue.");
    std::assert_matches!(app.admin.queue_detail("none").await, Err(Error::NotFound(_)));
}

async fn a_queue_weighs_arrivals_against_completions(app: TestApp) {
    app.define(&[("job", STEP)]).await;
    for _ in 0..10 {
        app.trigger("job").await;
    }
    let mut agent = app.agent("a");
    app.set_time(at("10:00"));
    for _ in 0..4 {
        let run = agent.claim().await[0];
        agent.end(run, Outcome::Success).await;
    }
    app.trigger("job").await;
    let report = app.admin.queue_reports(0, 10).await.unwrap().remove(0);
    let Flow { arrived, completed, span_ms, .. } = report.flow;
    assert_eq!((arrived, completed, span_ms, report.load.queued), (1, 4, 900_000, 7));
    assert_eq!(report.drain_ms(at("10:00")), Some((2_100_000, false)));
}

async fn quick_jobs_do_not_set_the_time_to_drain_of_a_slow_one(app: TestApp) {
    app.define(&[("slow", STEP), ("quick", STEP)]).await;
    let (first, mut agent) = (app.trigger("slow").await, app.agent("a"));
    agent.claim().await;
    app.set_time(at("09:40"));
    agent.end(first, Outcome::Success).await;
    app.set_time(at("11:00"));
    app.trigger("quick").await;
    agent.work().await;
    for _ in 0..4 {
        app.trigger("slow").await;
    }
    agent.claim().await;
    let report = app.admin.queue_reports(0, 10).await.unwrap().remove(0);
    assert_eq!([at("11:00"), at("12:00")].map(|now| report.drain_ms(now)), [Some((2_400_000, true)), None]);
}

async fn cancel_and_continue_frees_the_slot_at_once(app: TestApp) {
    app.define(&[("job", &format!("retries = 3{STEP}"))]).await;
    let (stuck, next, mut agent) = (app.trigger("job").await, app.trigger("job").await, app.agent("a"));
    agent.claim().await;
    app.act(Action::Cancel, stuck).await;
    assert_eq!(agent.claim().await, []);

    let run = app.admin.cancel_and_continue(stuck).await.unwrap().run.run;
    assert_eq!(run.state(), State::Ended(Outcome::Cancelled));
    assert!(run.execution.error.unwrap().contains("may still be alive"));
    let orders = agent.check_in().await;
    assert_eq!((orders.stop[0].0.run, orders.start[0].run.id), (stuck, next));
    agent.end(stuck, Outcome::Success).await;
    assert_eq!((app.run(stuck).await.state(), app.runs().await.len()), (State::Ended(Outcome::Cancelled), 2));
    assert!(app.admin.cancel_and_continue(stuck).await.unwrap().needless.is_some());
}

async fn cancelling_all_leaves_the_schedule(app: TestApp) {
    app.define(&[("job", &format!("schedule = '0 12 * * *'{STEP}")), ("other", STEP)]).await;
    let (running, mut agent) = (app.trigger("job").await, app.agent("a"));
    agent.claim().await;
    futures_util::future::join_all((0..600).map(|_| app.trigger("job"))).await;
    let other = app.trigger("other").await;
    assert_eq!(app.admin.cancel_all(app.job("job").await.id).await.unwrap(), 601);
    let orders = agent.check_in().await;
    assert_eq!((orders.stop[0].0.run, orders.start.len(), orders.start[0].run.id), (running, 1, other));
    let open = app.admin.active_runs(app.job("job").await.id, 10).await.unwrap();
    assert_eq!(open.iter().map(|active| active.run.state()).collect::<Vec<_>>(), [State::Running, State::Scheduled]);
}

async fn completed_runs_come_with_their_jobs_averages(app: TestApp) {
    for (id, stored, started) in [(1, "09:31", "09:01"), (2, "09:32", "09:03")] {
        app.set_time(at(stored));
        app.report(json!({"job": "j", "external_id": id, "status": "finished", "scheduled_at": at("09:00"), "started_at": at(started), "finished_at": at("09:10")})).await;
    }
    let completed = app.admin.completed(10).await.unwrap();
    let rows: Vec<_> =
        completed.iter().map(|row| (row.named.run.id.0, row.average_exec_ms, row.average_wait_ms)).collect();
    assert_eq!(rows, [2, 1].map(|id| (id, Some(480_000), Some(120_000))));
}

async fn a_stall_lasts_until_it_is_mended(app: TestApp) {
    app.define(&[("job", &format!("schedule = '0 10 * * *'{STEP}"))]).await;
    assert_eq!(app.admin.stalls().await.unwrap(), []);
    app.set_time(at("10:01"));
    assert_eq!(app.admin.stalls().await.unwrap(), [Stall::Scheduler { since: at("10:00") }]);
    app.tick(at("10:01")).await;
    assert_eq!(
        app.admin.stalls().await.unwrap(),
        [Stall::NoAgent { queue: "default".into(), cluster: "local".into(), stopped_by: None }]
    );
    app.agent("a").claim().await;
    assert_eq!(app.admin.stalls().await.unwrap(), []);
}
