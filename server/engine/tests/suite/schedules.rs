use model::action::Action;
use model::areas::Jobs;
use model::time::{DAY, MINUTE, SECOND};
use model::{Outcome, State, Timestamp};

use crate::app::{STEP, TestApp, at};

on_both_databases!(
    a_stored_schedule_that_cannot_be_read_stops_no_other,
    the_next_run_is_a_row_that_is_queued_on_time,
    parking_the_next_run_holds_only_that_one,
    after_downtime_the_latest_slot_runs_and_one_row_stands_for_the_rest,
    each_policy_catches_up_in_its_own_way,
    catching_up_in_full_has_a_cap,
    an_interval_keeps_its_phase_through_restarts_and_edits,
    a_single_run_fires_once_and_not_if_it_was_saved_late,
    a_repeated_hour_fires_once_even_after_a_restart,
    a_clock_that_steps_back_repeats_no_slot,
    a_clock_that_jumps_ahead_and_is_corrected_fires_normally_again,
    a_clock_that_reads_1970_leaves_history_alone,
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

const MISSED: State = State::Ended(Outcome::Missed);

async fn each_policy_catches_up_in_its_own_way(app: TestApp) {
    let file = |policy: &str| format!("schedule = '0 * * * *'\ncatch_up = '{policy}'{STEP}");
    app.define(&[("skip", &file("skip")), ("all", &file("all"))]).await;
    app.tick(at("13:10")).await;
    let (runs, skip) = (app.runs().await, app.job("skip").await.id);
    let of = |skips: bool| {
        runs.iter()
            .filter(|run| (run.job_id == skip) == skips)
            .map(|run| (run.scheduled_at, run.state()))
            .collect::<Vec<_>>()
    };
    assert_eq!(of(true), [(at("10:00"), MISSED), (at("14:00"), State::Scheduled)]);
    assert!(runs.iter().any(|run| run.execution.error.as_ref().is_some_and(|why| why.starts_with("4 slots"))));
    let worked: Vec<_> = app.agent("a").work().await.iter().map(|run| run.scheduled_at).collect();
    assert_eq!((worked, of(false).len()), (["10:00", "11:00", "12:00", "13:00"].map(at).to_vec(), 5));
}

async fn catching_up_in_full_has_a_cap(app: TestApp) {
    app.define(&[("job", &format!("every = '1m'\ncatch_up = 'all'{STEP}"))]).await;
    app.tick(at("09:30") + 1200 * MINUTE).await;
    let runs = app.every_run().await;
    assert_eq!(runs.iter().filter(|run| run.state() == State::Queued).count(), 1000);
    assert!(runs[0].execution.error.as_ref().unwrap().starts_with("200 slots"));
}

async fn an_interval_keeps_its_phase_through_restarts_and_edits(app: TestApp) {
    for day in 0..=7 {
        app.set_time(at("09:30") + day * DAY);
        let restarted = app.another().await;
        restarted.define(&[("job", &format!("every = '7d'\ndescription = 'day {day}'{STEP}"))]).await;
        restarted.tick(at("09:31") + day * DAY).await;
    }
    assert_eq!(rows(&app).await, [(at("09:30") + 7 * DAY, State::Queued), (at("09:30") + 14 * DAY, State::Scheduled)]);
}

async fn a_single_run_fires_once_and_not_if_it_was_saved_late(app: TestApp) {
    app.define(&[
        ("soon", &format!("at = 2027-01-08T10:00:00Z{STEP}")),
        ("past", &format!("at = 2027-01-08T09:00:00Z{STEP}")),
    ])
    .await;
    for time in ["12:00", "13:00"] {
        app.tick(at(time)).await;
        assert_eq!(rows(&app).await, [(at("10:00"), State::Queued)]);
    }
}

async fn a_repeated_hour_fires_once_even_after_a_restart(app: TestApp) {
    let file = format!("schedule = '30 1 * * *'\nzone = 'America/New_York'{STEP}");
    app.set_time(at("2027-11-07T00:00"));
    for time in ["00:00", "05:30", "06:10", "06:30"] {
        app.tick(at(&format!("2027-11-07T{time}"))).await;
        app.another().await.define(&[("job", &file)]).await;
    }
    assert_eq!(rows(&app).await, [(at("2027-11-07T05:30"), State::Queued), (at("2027-11-08T06:30"), State::Scheduled)]);
}

async fn minutely_until_noon(app: &TestApp) {
    app.set_time(at("11:58"));
    app.define(&[("job", &format!("schedule = '* * * * *'{STEP}"))]).await;
    for time in ["11:59", "12:00"] {
        app.tick(at(time)).await;
        assert_eq!(app.agent("a").work().await.len(), 1);
    }
}

async fn a_clock_that_steps_back_repeats_no_slot(app: TestApp) {
    minutely_until_noon(&app).await;
    for (time, runs) in [("11:58", 0), ("11:59", 0), ("12:00", 0), ("12:01", 1)] {
        app.tick(at(time)).await;
        assert_eq!(app.agent("a").work().await.len(), runs, "{time}");
    }
}

async fn a_clock_that_jumps_ahead_and_is_corrected_fires_normally_again(app: TestApp) {
    minutely_until_noon(&app).await;
    app.tick(at("12:00") + 365 * DAY).await;
    let (mut agent, corrected) = (app.agent("a"), at("12:00") + 40 * SECOND);
    let [from_the_jump] = agent.claim().await[..] else { panic!("expected one run") };
    app.tick(corrected).await;
    agent.end(from_the_jump, Outcome::Success).await;
    assert_eq!(app.run(from_the_jump).await.execution.exec_ms(), Some(0));
    assert_eq!(app.admin.troubles().await.unwrap().clock_set_back, Some([at("12:00") + 365 * DAY, corrected]));
    app.tick(at("12:01")).await;
    assert_eq!(agent.work().await.iter().map(|run| run.slot).collect::<Vec<_>>(), [Some(at("12:01"))]);
    assert_eq!(app.job("job").await.status(), model::job::JobStatus::Running);
}

async fn a_clock_that_reads_1970_leaves_history_alone(app: TestApp) {
    minutely_until_noon(&app).await;
    let history = app.runs().await[..2].to_vec();
    app.tick(Timestamp(DAY)).await;
    app.tick(at("12:01")).await;
    assert!(app.runs().await.windows(2).any(|runs| runs == history));
    assert_eq!(app.agent("a").work().await.iter().map(|run| run.slot).collect::<Vec<_>>(), [Some(at("12:01"))]);
}

async fn a_stored_schedule_that_cannot_be_read_stops_no_other(app: TestApp) {
    let hourly = |zone: &str| format!("schedule = '@hourly'\nzone = '{zone}'{STEP}");
    app.define(&[("bad", &hourly("Asia/Tokyo")), ("good", &hourly("UTC"))]).await;
    let mut tx = app.db.begin().await.unwrap();
    tx.execute("UPDATE job_versions SET definition = replace(definition, 'Tokyo', 'Nowhere')".into()).await.unwrap();
    tx.commit().await.unwrap();
    app.tick(at("10:00")).await;
    assert_eq!([app.job("bad").await.next_run_at(), app.job("good").await.next_run_at()], [None, Some(at("11:00"))]);
}
