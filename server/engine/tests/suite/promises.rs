//! Any action on any run or job, in any state and order, breaks none of the engine's promises.

use std::collections::HashSet;

use fastrand::Rng;
use model::action::Action;
use model::areas::History;
use model::filter::RunFilter;
use model::history::Tally;
use model::hold::HoldKind;
use model::run::{Lane, Run, RunKind, Trigger, Window};
use model::time::{HOUR, MINUTE};
use model::{Error, Outcome, State, Status};
use runboard_engine::Restart;
use store::monitor::{WAITING, waiting_counts};

use crate::app::{MockAgent, STEP, TestApp, at};
use crate::windows::WRITE;

on_both_databases!(whatever_is_done_limits_hold_and_all_work_ends);

const JOBS: [&str; 4] = ["windows", "sharded", "cron", "plain"];
const LIMIT: usize = 3;

async fn whatever_is_done_limits_hold_and_all_work_ends(app: TestApp) {
    let windows = "run_interval = '1h'\nstart_from = 2027-01-08T06:00:00Z";
    let keys = [
        windows,
        &format!("{windows}\nparallelism = 2"),
        "schedule = '@hourly'\nretries = 1",
        "parallelism = 2\nmax_running = 2",
    ];
    let files = keys.map(|keys| format!("{keys}{STEP}{WRITE}"));
    app.define(&JOBS.into_iter().zip(files.iter().map(String::as_str)).collect::<Vec<_>>()).await;
    app.admin.configure_queue("default", Some(LIMIT as i64), None).await.unwrap();
    let (mut random, mut agent, mut before) = (Rng::with_seed(7), app.agent("a"), Vec::new());
    for _ in 0..500 {
        let refused = do_something(&app, &mut agent, &before, &mut random).await;
        assert!(!matches!(refused, Err(Error::Storage(_))), "{refused:?}");
        let runs = app.every_run().await;
        check(&runs, &before);
        check_counts(&app, &runs).await;
        before = runs;
    }

    for (job, kind) in JOBS.into_iter().flat_map(|job| HoldKind::ALL.iter().map(move |kind| (job, *kind))) {
        app.release(job, kind).await;
    }
    for attempt in agent.held.clone() {
        agent.end(attempt.run, Outcome::Success).await;
    }
    for _ in 0..40 {
        for run in app.every_run().await.iter().filter(|run| run.state() == State::Parked && !run.has_held_writes()) {
            app.act(Action::Unpark, run.id).await;
        }
        for job in &JOBS[..2] {
            app.release(job, HoldKind::Pause).await;
        }
        app.tick(app.engine.now() + 15 * MINUTE).await;
        agent.work().await;
    }
    let runs = app.every_run().await;
    let stuck: Vec<_> = runs.iter().filter(|run| !run.state().has_ended() && run.state() != State::Scheduled).collect();
    assert!(stuck.is_empty(), "{stuck:#?}");
    for job in &JOBS[..2] {
        let job = app.job(job).await;
        let done = |run: &&Run| {
            run.job_id == job.id
                && run.kind == RunKind::Main
                && run.lane == Some(Lane::Live)
                && run.state().status() == Status::Finished
        };
        let starts: Vec<_> = runs.iter().filter(done).map(|run| run.window.unwrap().start).collect();
        let hours = app.engine.now().since(at("06:00")) / HOUR;
        assert_eq!(
            starts.iter().copied().collect::<HashSet<_>>(),
            (0..hours).map(|hour| at("06:00") + hour * HOUR).collect()
        );
        assert_eq!(starts.len(), hours as usize, "each window finishes once");
    }
    let mut tally = Tally::default();
    runs.iter().for_each(|run| tally.add(run.state(), 1));
    assert_eq!(
        app.admin.tally(&RunFilter { also: RunKind::ALL.to_vec(), ..RunFilter::default() }).await.unwrap(),
        tally
    );
}

async fn do_something(app: &TestApp, agent: &mut MockAgent, runs: &[Run], random: &mut Rng) -> Result<(), Error> {
    let (admin, job, hold) = (&app.admin, JOBS[random.usize(..4)], *random.choice(HoldKind::ALL).unwrap());
    // Mostly a recent run, which is the likelier to be open.
    let run = random.choice(&runs[runs.len().saturating_sub(12)..]).map(|run| run.id).unwrap_or_default();
    match random.u8(..20) {
        0..4 => admin.act(*random.choice(Action::ALL).unwrap(), run, Trigger::Api).await.map(drop)?,
        4 => admin.restart(run, Restart::FromFailedStep, Trigger::Api).await.map(drop)?,
        5 => admin.hold(job, hold, None, None).await.map(drop)?,
        6..9 => admin.release(job, hold, Trigger::Api).await.map(drop)?,
        9 => admin.trigger(job, Trigger::Api).await.map(drop)?,
        10 if random.bool() => {
            admin.backfill(job, Window { start: at("04:00"), end: at("06:00") }, Trigger::Api).await.map(drop)?
        }
        10..12 => {
            app.set_time(app.engine.now() + random.i64(0..30 * MINUTE));
            app.engine.tick_scheduler().await?;
        }
        12 if random.u8(..4) == 0 => agent.restart(),
        _ => {
            let orders = agent.check_in().await;
            for attempt in agent.held.clone().into_iter().filter(|_| random.bool()).collect::<Vec<_>>() {
                match [Outcome::Success, Outcome::Success, Outcome::Error][random.usize(..3)] {
                    _ if orders.stop.iter().any(|(stopped, _)| *stopped == attempt) => {
                        agent.end(attempt.run, Outcome::Cancelled).await
                    }
                    Outcome::Success if orders.hold.contains(&attempt) => agent.hand_back(attempt.run).await,
                    outcome => agent.end(attempt.run, outcome).await,
                }
            }
        }
    }
    Ok(())
}

async fn check_counts(app: &TestApp, runs: &[Run]) {
    let jobs = Vec::from_iter(runs.iter().map(|run| run.job_id).collect::<HashSet<_>>());
    let stored = waiting_counts(&mut app.db.read().await.unwrap(), &jobs).await.unwrap();
    assert_eq!(stored.len(), jobs.len());
    for (job, counts, _) in stored {
        let count = |state| runs.iter().filter(|run| run.job_id == job && run.state() == state).count() as i64;
        assert_eq!(counts, WAITING.map(count));
    }
}

fn check(runs: &[Run], before: &[Run]) {
    let running = || runs.iter().filter(|run| run.state() == State::Running);
    assert!(running().filter(|run| !run.is_split()).count() <= LIMIT);
    for job in running().map(|run| run.job_id) {
        assert!(running().filter(|run| run.job_id == job && run.kind != RunKind::Shard).count() <= 2);
    }
    let mut open_windows = HashSet::new();
    for run in
        runs.iter().filter(|run| run.kind == RunKind::Main && run.lane == Some(Lane::Live) && !run.state().has_ended())
    {
        assert!(open_windows.insert((run.job_id, run.window.unwrap().start)), "two open runs of a window: {run:?}");
    }
    for ended in before.iter().filter(|run| run.state().has_ended()) {
        assert!(runs.contains(ended), "an ended run changed: {ended:?}");
    }
    for part in
        runs.iter().filter(|run| run.kind == RunKind::Shard && !run.state().has_ended() && run.cancelled_by.is_none())
    {
        assert!(
            runs.iter().any(|whole| Some(whole.id) == part.parent_id && !whole.state().has_ended()),
            "a shard outlived its run: {part:?}"
        );
    }
}
