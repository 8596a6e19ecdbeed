use model::action::Action;
use model::hold::HoldKind;
use model::job::JobStatus;
use model::run::{Run, RunKind, Trigger, Window};
use model::time::{HOUR, MINUTE, SECOND};
use model::{Error, Outcome, State, Timestamp};
use runboard_engine::Restart;

use crate::app::{STEP, TestApp, at};

on_both_databases!(
    windows_go_in_order_up_to_the_end_and_none_is_skipped,
    a_failed_window_blocks_the_rest_and_retries_with_back_off,
    a_restart_takes_the_place_of_a_waiting_retry,
    a_cancelled_window_waits_to_be_run_or_skipped,
    whole_days_follow_the_zones_clock,
    a_schedule_gathers_windows_or_cuts_them,
    a_backfill_runs_whole_windows_in_order_and_leaves_progress_alone,
    held_writes_go_through_in_order,
    a_window_is_split_into_shards_and_only_failed_ones_run_again,
    cancelling_a_split_run_reaches_its_shards,
    windows_from_a_false_future_run_again_in_their_time,
);

pub const WRITE: &str = "\n[[step]]\nname = 'load'\nstage = 'Write to Target'\nrun = 'true'";

async fn hourly(app: &TestApp, more: &str) {
    app.define(&[("job", &format!("run_interval = '1h'\nstart_from = 2027-01-08T06:00:00Z\n{more}{STEP}{WRITE}"))])
        .await;
}

fn starts(runs: &[Run]) -> Vec<Timestamp> {
    runs.iter().map(|run| run.window.unwrap().start).collect()
}

async fn windows_go_in_order_up_to_the_end_and_none_is_skipped(app: TestApp) {
    hourly(&app, "end_at = 2027-01-08T12:30:00Z\nmax_running = 4").await;
    assert_eq!(app.job("job").await.backlog_ms(at("09:30")), 150 * MINUTE);
    assert_eq!(starts(&app.agent("a").work().await), ["06:00", "07:00", "08:00"].map(at));
    assert_eq!(app.job("job").await.backlog_ms(at("09:30")), 0);

    app.hold("job", HoldKind::Pause).await;
    app.tick(at("15:00")).await;
    assert_eq!((app.agent("a").work().await, app.job("job").await.backlog_ms(at("15:00"))), (vec![], 5 * HOUR));
    app.release("job", HoldKind::Pause).await;
    let rest = app.agent("a").work().await;
    assert_eq!(
        (starts(&rest), rest[3].window.unwrap().end),
        (["09:00", "10:00", "11:00", "12:00"].map(at).to_vec(), at("12:30"))
    );
    assert_eq!((app.job("job").await.status(), app.runs().await.len()), (JobStatus::Completed, 7));
}

async fn a_failed_window_blocks_the_rest_and_retries_with_back_off(app: TestApp) {
    hourly(&app, "").await;
    let (mut agent, mut now) = (app.agent("a"), at("09:30"));
    for wait in [10, 20, 40] {
        let run = agent.claim_one().await.run;
        assert_eq!(run.window.unwrap().start, at("06:00"));
        agent.end(run.id, Outcome::Error).await;
        assert_eq!(app.job("job").await.status(), JobStatus::Retrying);
        app.tick(now + wait * SECOND - 1).await;
        assert_eq!(agent.claim().await, []);
        now = now + wait * SECOND;
        app.tick(now).await;
    }
    assert_eq!(starts(&agent.work().await), ["06:00", "07:00", "08:00"].map(at));
    assert_eq!(app.job("job").await.status(), JobStatus::Running);
}

async fn a_restart_takes_the_place_of_a_waiting_retry(app: TestApp) {
    hourly(&app, "").await;
    let mut agent = app.agent("a");
    let failed = agent.claim_one().await.run.id;
    agent.end(failed, Outcome::Error).await;
    app.act(Action::Restart, failed).await;
    std::assert_matches!(app.admin.restart(failed, Restart::Whole, Trigger::Api).await, Err(Error::Conflict(_)));
    app.tick(at("09:45")).await;
    assert_eq!(starts(&agent.work().await), ["06:00", "07:00", "08:00"].map(at));

    // Once its window is done, a restart is just one more run of it.
    assert_eq!(app.act(Action::Restart, failed).await.window, app.run(failed).await.window);
    assert_eq!(starts(&agent.work().await), [at("06:00")]);
}

async fn a_cancelled_window_waits_to_be_run_or_skipped(app: TestApp) {
    hourly(&app, "").await;
    let (first, mut agent) = (app.runs().await[0].id, app.agent("a"));
    app.act(Action::Cancel, first).await;
    app.tick(at("09:45")).await;
    assert_eq!((agent.claim().await, app.job("job").await.status()), (vec![], JobStatus::Paused));

    app.release("job", HoldKind::Pause).await;
    let again = app.runs().await[1].clone();
    assert_eq!((again.restart_of, again.window.unwrap().start), (Some(first), at("06:00")));
    assert!(app.admin.skip_window("job").await.is_err());
    app.act(Action::Cancel, again.id).await;
    app.admin.skip_window("job").await.unwrap();
    assert_eq!(starts(&agent.work().await), ["07:00", "08:00"].map(at));
}

async fn whole_days_follow_the_zones_clock(app: TestApp) {
    app.set_time(at("2027-03-29T12:00"));
    app.define(&[("job", &format!("run_interval = '1d'\nzone = 'Europe/Berlin'\nstart_from = 2027-03-27{STEP}"))])
        .await;
    let windows: Vec<_> = app.agent("a").work().await.iter().map(|run| run.window.unwrap()).collect();
    assert_eq!(windows.iter().map(|window| window.end.since(window.start) / HOUR).collect::<Vec<_>>(), [24, 23]);
    assert_eq!(windows[0].start, at("2027-03-26T23:00"));
}

async fn a_schedule_gathers_windows_or_cuts_them(app: TestApp) {
    let cuts = format!("schedule = '0 7,9 * * *'\nstart_from = 2027-01-08T07:00:00Z{STEP}");
    let gathers = format!("schedule = '5 12 * * *'\nrun_interval = '1h'{STEP}");
    app.define(&[("cuts", &cuts), ("gathers", &gathers)]).await;
    app.tick(at("12:04")).await;
    assert_eq!(
        app.agent("a").work().await.iter().map(|run| run.window).collect::<Vec<_>>(),
        [Some(Window { start: at("07:00"), end: at("09:00") })]
    );
    app.tick(at("12:05")).await;
    assert_eq!(starts(&app.agent("a").work().await), ["09:00", "10:00", "11:00"].map(at));
}

async fn a_backfill_runs_whole_windows_in_order_and_leaves_progress_alone(app: TestApp) {
    hourly(&app, "").await;
    let mut agent = app.agent("a");
    agent.work().await;
    let (progress, backfill) = (app.job("job").await.progress, async |from, to| {
        app.admin.backfill("job", Window { start: at(from), end: at(to) }, Trigger::Api).await
    });
    assert!(backfill("09:00", "11:00").await.is_err());

    let first = backfill("03:20", "06:10").await.unwrap().run.id;
    agent.claim().await;
    agent.end(first, Outcome::Error).await;
    app.tick(at("09:31")).await;
    assert_eq!(starts(&agent.work().await), ["03:00", "04:00", "05:00", "06:00"].map(at));

    backfill("07:00", "23:00").await.unwrap();
    assert_eq!(
        (starts(&agent.work().await), app.job("job").await.progress),
        (["07:00", "08:00"].map(at).to_vec(), progress)
    );
}

async fn held_writes_go_through_in_order(app: TestApp) {
    for (more, shards) in [("max_running = 3", 1), ("parallelism = 2", 2)] {
        app.set_time(at("09:30"));
        hourly(&app, more).await;
        app.hold("job", HoldKind::PauseWriting).await;
        let mut agent = app.agent("a");
        for _ in 0..3 {
            assert_eq!(agent.work().await, []);
        }
        let states: Vec<_> = app.runs().await.iter().map(|run| (run.state(), run.has_held_writes())).collect();
        assert_eq!(
            states,
            [(State::Parked, true), (State::Parked, true), (State::Parked, true), (State::Scheduled, false)]
        );
        assert_eq!(app.job("job").await.status(), JobStatus::WritingPaused);

        app.release("job", HoldKind::PauseWriting).await;
        let written = [agent.work().await, agent.work().await, agent.work().await].concat();
        assert_eq!(
            starts(&written),
            ["06:00", "07:00", "08:00"].iter().flat_map(|time| vec![at(time); shards]).collect::<Vec<_>>()
        );
        app.admin.delete_job(app.job("job").await.id).await.unwrap();
        while app.engine.tick_removals().await.unwrap() {}
    }
}

async fn a_window_is_split_into_shards_and_only_failed_ones_run_again(app: TestApp) {
    hourly(&app, "parallelism = 3\nend_at = 2027-01-08T08:00:00Z").await;
    let mut agent = app.agent("a");
    let shards = [agent.claim().await, agent.claim().await].concat();
    hourly(&app, "parallelism = 2\nend_at = 2027-01-08T08:00:00Z").await;
    for (shard, outcome) in shards.into_iter().zip([Outcome::Success, Outcome::Timeout, Outcome::Success]) {
        assert_eq!(app.runs().await[0].state(), State::Running);
        agent.end(shard, outcome).await;
    }
    assert_eq!(app.runs().await[0].state(), State::Ended(Outcome::Timeout));

    app.act(Action::Cancel, app.runs().await[1].id).await;
    app.release("job", HoldKind::Pause).await;
    let rest = [agent.work().await, agent.work().await].concat();
    let rest: Vec<_> =
        rest.iter().map(|run| (run.window.unwrap().start, run.shard.unwrap(), run.total_shards.unwrap())).collect();
    assert_eq!(rest, [(at("06:00"), 1, 3), (at("07:00"), 0, 2), (at("07:00"), 1, 2)]);
    assert_eq!(app.job("job").await.status(), JobStatus::Completed);
}

async fn cancelling_a_split_run_reaches_its_shards(app: TestApp) {
    app.define(&[("job", &format!("parallelism = 3{STEP}"))]).await;
    app.admin.configure_queue("default", Some(2), None).await.unwrap();
    let (whole, mut agent) = (app.trigger("job").await, app.agent("a"));
    let running = [agent.claim().await, agent.claim().await].concat();
    app.act(Action::Cancel, whole).await;
    assert_eq!((agent.check_in().await.stop.len(), app.run(whole).await.state()), (2, State::Running));
    for shard in running {
        agent.end(shard, Outcome::Cancelled).await;
    }
    let runs = app.every_run().await;
    assert_eq!(
        runs.iter().map(|run| run.kind).collect::<Vec<_>>(),
        [RunKind::Main, RunKind::Shard, RunKind::Shard, RunKind::Shard]
    );
    assert!(runs.iter().all(|run| run.state() == State::Ended(Outcome::Cancelled)));
}

async fn windows_from_a_false_future_run_again_in_their_time(app: TestApp) {
    hourly(&app, "").await;
    app.agent("a").work().await;
    app.tick(at("20:00")).await;
    assert_eq!(app.agent("a").work().await.len(), 11);
    app.tick(at("09:31")).await;
    app.tick(at("10:00")).await;
    assert_eq!(starts(&app.agent("a").work().await), [at("09:00")]);
}
