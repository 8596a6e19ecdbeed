use model::action::Action;
use model::areas::Bulks;
use model::bulk::{Backlog, Bulk, BulkState, Order, Pick};
use model::filter::RunFilter;
use model::hold::HoldKind;
use model::run::{Run, Trigger, Window};
use model::{Error, Outcome, RunId, State, Status};

use crate::app::{MockAgent, STEP, TestApp, at};

on_both_databases!(
    runs_that_always_fail_get_two_turns_and_the_restart_ends,
    no_work_is_done_twice_or_without_its_preview,
    a_preview_leaves_out_what_has_recovered_or_cannot_be_restarted,
    a_window_is_restarted_once_and_not_after_a_backfill,
    restarts_are_tried_then_paced_and_made_once_by_two_servers,
    restarts_stop_when_they_fail_again_and_can_go_on_or_be_aborted,
    parking_unparking_and_cancelling_take_only_what_was_previewed,
);

fn order(action: Action) -> Order {
    Order { action, key: None, up_to: None, whole: false, backlog: None }
}

fn with(status: Status) -> Pick {
    Pick::Matching(RunFilter { statuses: vec![status], ..RunFilter::default() })
}

async fn end_all(agent: &mut MockAgent, outcome: Outcome) -> Vec<RunId> {
    let claimed = agent.claim().await;
    for run in &claimed {
        agent.end(*run, outcome).await;
    }
    claimed
}

async fn failed_runs(app: &TestApp, count: usize) -> MockAgent {
    let file = format!("max_running = 50{STEP}");
    app.define(&[("a", &file), ("b", &file), ("c", &file)]).await;
    app.admin.configure_queue("default", Some(64), None).await.unwrap();
    for index in 0..count {
        app.trigger(["a", "b", "c"][index * 3 / count]).await;
    }
    let mut agent = app.agent("a");
    end_all(&mut agent, Outcome::Error).await;
    agent
}

async fn step(app: &TestApp) -> Bulk {
    app.engine.tick_bulks().await.unwrap();
    app.admin.bulks(None, 1).await.unwrap().remove(0)
}

async fn fates(app: &TestApp) -> (i64, i64, Vec<(i64, String)>) {
    let preview = app.admin.preview(Action::Restart, &with(Status::Failed)).await.unwrap();
    (
        preview.chosen,
        preview.recovered,
        preview.left_out.into_iter().map(|share| (share.runs, share.name[..14].to_owned())).collect(),
    )
}

async fn a_preview_leaves_out_what_has_recovered_or_cannot_be_restarted(app: TestApp) {
    let hourly = format!("schedule = '@hourly'{STEP}");
    app.define(&[("api", &format!("max_running = 9{STEP}")), ("hourly", &hourly)]).await;
    let (mut agent, mut runs) = (app.agent("a"), Vec::new());
    for _ in 0..4 {
        runs.push(app.trigger("api").await);
    }
    for time in ["10:00", "11:00"] {
        app.tick(at(time)).await;
        end_all(&mut agent, Outcome::Error).await;
    }
    app.failure("watched", "x").await;
    for (run, outcome) in [(runs[0], Outcome::Success), (runs[1], Outcome::Error)] {
        app.act(Action::Restart, run).await;
        end_all(&mut agent, outcome).await;
    }
    app.act(Action::Restart, runs[2]).await;
    let left_out =
        ["A later run ha", "A later try of", "Another progra", "It is being tr"].map(|why| (1, why.to_owned()));
    assert_eq!(fates(&app).await, (3, 1, left_out.to_vec()));

    // A later scheduled run has done the same work. One that was asked for may have had other work.
    app.tick(at("12:00")).await;
    end_all(&mut agent, Outcome::Success).await;
    let (chosen, recovered, _) = fates(&app).await;
    assert_eq!((chosen, recovered), (2, 4));
}

async fn a_window_is_restarted_once_and_not_after_a_backfill(app: TestApp) {
    app.define(&[("job", &format!("run_interval = '1h'{STEP}"))]).await;
    let mut agent = app.agent("a");
    for (time, outcome) in
        [("10:00", Outcome::NoData), ("11:00", Outcome::NoData), ("12:00", Outcome::Error), ("12:10", Outcome::Error)]
    {
        app.tick(at(time)).await;
        end_all(&mut agent, outcome).await;
    }
    app.admin.backfill("job", Window { start: at("09:00"), end: at("10:00") }, Trigger::Api).await.unwrap();
    end_all(&mut agent, Outcome::Success).await;
    app.hold("job", HoldKind::Park).await;
    let all = Pick::Matching(RunFilter { to: Some(at("12:10") + 1), ..RunFilter::default() });
    assert_eq!(app.admin.begin_bulk(order(Action::Restart), &all).await.unwrap().total, 2);
    step(&app).await;
    let starts: Vec<_> = agent.work().await.iter().map(|run| run.window.unwrap().start).collect();
    assert_eq!((starts, step(&app).await.state), (vec![at("10:00"), at("11:00")], BulkState::Done));
    assert_eq!(app.job("job").await.progress.unwrap().done_to, at("12:00"));
}

async fn restarts_are_tried_then_paced_and_made_once_by_two_servers(app: TestApp) {
    let (mut agent, other) = (failed_runs(&app, 30).await, app.another().await);
    app.hold("a", HoldKind::Park).await;
    let keyed = Order { key: Some("click".into()), ..order(Action::Restart) };
    let failed = with(Status::Failed);
    let (first, second) =
        tokio::join!(app.admin.begin_bulk(keyed.clone(), &failed), other.admin.begin_bulk(keyed.clone(), &failed));
    assert_eq!(first.unwrap().id, second.unwrap().id);
    // Someone else mends one meanwhile.
    app.act(Action::Restart, RunId(30)).await;
    end_all(&mut agent, Outcome::Success).await;

    let mut waves = Vec::new();
    while tokio::join!(step(&app), step(&other)).0.is_active() {
        waves.push(end_all(&mut agent, Outcome::Success).await.len());
    }
    waves.retain(|wave| *wave > 0);
    let (bulk, runs) = (step(&app).await, app.runs().await);
    assert_eq!(
        (waves, bulk.state, bulk.done, bulk.left_out, runs.len()),
        (vec![3, 16, 10], BulkState::Done, 29, 1, 60)
    );
    assert_eq!(Vec::from_iter(runs[31..34].iter().map(|run| run.job_id.0)), [1, 2, 3]);
    assert_eq!(app.admin.begin_bulk(keyed, &with(Status::Failed)).await.unwrap().id, bulk.id);
    assert!(matches!(
        app.admin.begin_bulk(order(Action::Restart), &with(Status::Failed)).await,
        Err(Error::Conflict(_))
    ));
}

async fn restarts_stop_when_they_fail_again_and_can_go_on_or_be_aborted(app: TestApp) {
    let mut agent = failed_runs(&app, 45).await;
    let id = app.admin.begin_bulk(order(Action::Restart), &with(Status::Failed)).await.unwrap().id;
    step(&app).await;
    end_all(&mut agent, Outcome::Error).await;
    let bulk = step(&app).await;
    assert_eq!((bulk.state, bulk.begun, bulk.failed_again, bulk.problems.len()), (BulkState::Stopped, 3, 3, 3));

    app.admin.continue_bulk(id).await.unwrap();
    for outcome in [Outcome::Success, Outcome::Error] {
        step(&app).await;
        end_all(&mut agent, outcome).await;
    }
    assert_eq!(step(&app).await.progress_in_words(), "3 restarted and succeeded, 16 failed again, 26 not begun");
    app.admin.continue_bulk(id).await.unwrap();
    step(&app).await;
    app.admin.abort_bulk(id).await.unwrap();
    end_all(&mut agent, Outcome::Success).await;
    let bulk = step(&app).await;
    assert_eq!((bulk.state, bulk.begun, bulk.done, bulk.is_active()), (BulkState::Aborted, 6, 6, false));
    assert!(app.admin.continue_bulk(id).await.is_err());
}

async fn parking_unparking_and_cancelling_take_only_what_was_previewed(app: TestApp) {
    app.define(&[("a", STEP), ("b", STEP), ("windowed", &format!("run_interval = '1h'{STEP}"))]).await;
    app.tick(at("10:00")).await;
    for job in ["a", "a", "a", "b"] {
        app.trigger(job).await;
    }
    let up_to = Some(app.admin.preview(Action::Park, &with(Status::Queued)).await.unwrap().up_to);
    let later = app.trigger("b").await;
    let states = async || {
        while step(&app).await.is_active() {}
        app.every_run().await.iter().map(Run::state).collect::<Vec<_>>()
    };
    let (parked, queued, cancelled) = (State::Parked, State::Queued, State::Ended(Outcome::Cancelled));
    app.admin.begin_bulk(Order { up_to, ..order(Action::Park) }, &with(Status::Queued)).await.unwrap();
    assert_eq!(states().await, [parked, parked, parked, parked, parked, queued]);

    assert_eq!(app.admin.preview(Action::Unpark, &with(Status::Parked)).await.unwrap().kept, [3, 1]);
    app.admin
        .begin_bulk(Order { backlog: Some(Backlog::Latest), ..order(Action::Unpark) }, &with(Status::Parked))
        .await
        .unwrap();
    assert_eq!(states().await, [queued, cancelled, cancelled, queued, queued, queued]);
    app.admin.begin_bulk(order(Action::Cancel), &Pick::Runs(vec![later, later, RunId(2), RunId(99)])).await.unwrap();
    assert_eq!(states().await, [queued, cancelled, cancelled, queued, queued, cancelled]);
}

async fn no_work_is_done_twice_or_without_its_preview(app: TestApp) {
    let (hourly, follower) = (format!("schedule = '@hourly'{STEP}"), format!("after = 'hourly'{STEP}"));
    app.define(&[("hourly", &hourly), ("follower", &follower), ("slow", STEP)]).await;
    let mut agent = app.agent("a");
    app.tick(at("10:00")).await;
    for _ in 0..2 {
        end_all(&mut agent, Outcome::NoData).await;
    }
    assert_eq!(app.admin.preview(Action::Restart, &with(Status::Finished)).await.unwrap().jobs.len(), 1);

    let mut last = RunId(0);
    for time in ["11:00", "12:00"] {
        app.tick(at(time)).await;
        last = end_all(&mut agent, Outcome::Error).await[0];
    }
    for _ in 0..2 {
        last = app.act(Action::Restart, last).await.id;
        end_all(&mut agent, Outcome::Error).await;
    }
    let slow = app.trigger("slow").await;
    agent.claim().await;
    let preview = app.admin.preview(Action::Restart, &with(Status::Failed)).await.unwrap();
    app.set_time(at("12:01"));
    agent.end(slow, Outcome::Error).await;
    let confirmed = Order { up_to: Some(preview.up_to), ..order(Action::Restart) };
    assert_eq!((preview.chosen, app.admin.begin_bulk(confirmed, &with(Status::Failed)).await.unwrap().total), (1, 1));
}

async fn runs_that_always_fail_get_two_turns_and_the_restart_ends(app: TestApp) {
    let mut agent = failed_runs(&app, 9).await;
    let id = app.admin.begin_bulk(order(Action::Restart), &with(Status::Failed)).await.unwrap().id;
    for _ in 0..6 {
        app.admin.continue_bulk(id).await.unwrap();
        step(&app).await;
        end_all(&mut agent, Outcome::Error).await;
        step(&app).await;
    }
    let bulk = step(&app).await;
    assert_eq!((bulk.state, bulk.failed_again, app.runs().await.len()), (BulkState::Done, 9, 27));
}
