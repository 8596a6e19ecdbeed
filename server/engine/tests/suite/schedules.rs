use model::action::Action;
use model::{Outcome, State, Timestamp};

use crate::app::{STEP, TestApp, at};

on_both_databases!(
    the_next_run_is_a_row_that_is_queued_on_time,
    parking_the_next_run_holds_only_that_one,
    after_downtime_the_latest_slot_runs_and_one_row_stands_for_the_rest,
    servers_that_tick_together_make_one_run_a_slot,
    editing_a_schedule_replaces_its_next_run_and_fires_nothing,
    a_bad_file_keeps_its_last_good_version_and_a_removed_one_keeps_its_history,
);

async fn hourly(app: &TestApp) {
    app.define(&[("job", &format!("schedule = '0 * * * *'{STEP}"))]).await;
}

async fn rows(app: &TestApp) -> Vec<(Timestamp, State)> {
    app.runs().await.iter().map(|run| (run.scheduled_at, run.state())).collect()
}

async fn the_next_run_is_a_row_that_is_queued_on_time(app: TestApp) {
    hourly(&app).await;
    app.tick(at("10:00") - 1).await;
    assert_eq!(rows(&app).await, [(at("10:00"), State::Scheduled)]);
    app.tick(at("10:00")).await;
    assert_eq!(rows(&app).await, [(at("10:00"), State::Queued), (at("11:00"), State::Scheduled)]);
    assert_eq!(app.job("job").await.summary.waiting.scheduled, Some(at("11:00")));
}

async fn parking_the_next_run_holds_only_that_one(app: TestApp) {
    hourly(&app).await;
    let parked = app.act(Action::Park, app.runs().await[0].id).await.id;
    app.act(Action::Cancel, app.runs().await[1].id).await;
    app.tick(at("12:00")).await;
    let expected = [State::Parked, State::Ended(Outcome::Cancelled), State::Queued, State::Scheduled];
    assert_eq!(
        rows(&app).await,
        ["10:00", "11:00", "12:00", "13:00"].map(at).into_iter().zip(expected).collect::<Vec<_>>()
    );
    assert_eq!(app.act(Action::Unpark, parked).await.state(), State::Queued);
}

async fn after_downtime_the_latest_slot_runs_and_one_row_stands_for_the_rest(app: TestApp) {
    hourly(&app).await;
    app.tick(at("13:10")).await;
    assert_eq!(
        rows(&app).await,
        [(at("10:00"), State::Ended(Outcome::Missed)), (at("13:00"), State::Queued), (at("14:00"), State::Scheduled)]
    );
    assert!(app.runs().await[0].execution.error.as_ref().unwrap().starts_with("3 slots"));
}

async fn servers_that_tick_together_make_one_run_a_slot(app: TestApp) {
    hourly(&app).await;
    let other = app.another().await;
    for hour in 10..20 {
        let time = at(&format!("{hour}:00"));
        tokio::join!(app.tick(time), other.tick(time), hourly(&other));
    }
    let slots: Vec<_> = app.runs().await.iter().map(|run| run.slot.unwrap()).collect();
    assert_eq!(slots, (10..=20).map(|hour| at(&format!("{hour}:00"))).collect::<Vec<_>>());
}

async fn editing_a_schedule_replaces_its_next_run_and_fires_nothing(app: TestApp) {
    hourly(&app).await;
    let planned = app.runs().await;
    app.define(&[("job", &format!("schedule = '0 * * * *'\ntimeout = '1m'{STEP}"))]).await;
    assert_eq!((app.runs().await, app.job("job").await.own.unwrap().version), (planned, 2));
    app.define(&[("job", &format!("schedule = '0 8 * * *'{STEP}"))]).await;
    app.tick(at("12:00")).await;
    assert_eq!(rows(&app).await, [(at("2027-01-09T08:00"), State::Scheduled)]);
}

async fn a_bad_file_keeps_its_last_good_version_and_a_removed_one_keeps_its_history(app: TestApp) {
    hourly(&app).await;
    app.define(&[("job", "schedule = ")]).await;
    app.engine.apply_definitions("/elsewhere", Vec::new()).await.unwrap();
    app.tick(at("10:00")).await;
    assert_eq!(rows(&app).await.len(), 2);

    app.define(&[]).await;
    app.tick(at("15:30")).await;
    assert_eq!(
        (rows(&app).await, app.job("job").await.own.unwrap().retired),
        (vec![(at("10:00"), State::Queued)], true)
    );
    hourly(&app).await;
    assert_eq!((rows(&app).await[1], app.job("job").await.own.unwrap().version), ((at("16:00"), State::Scheduled), 1));
}
