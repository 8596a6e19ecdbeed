//! Properties of report merging and of the actions on a run.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use runboard_model::action::{Action, Verdict};
use runboard_model::execution::{Counts, Execution};
use runboard_model::job::JobStatus;
use runboard_model::report::{Report, RunUpdate};
use runboard_model::run::{Run, Trigger};
use runboard_model::summary::{Activity, JobSummary};
use runboard_model::{JobId, Outcome, RunId, State, Timestamp};

const NOW: Timestamp = Timestamp(1000);

fn merged<'a>(updates: impl IntoIterator<Item = &'a RunUpdate>) -> Run {
    let mut run = Run::unreported(RunId(1), JobId(1), 1, "x".into(), NOW);
    updates.into_iter().for_each(|update| run.merge(update, NOW));
    run
}

fn parsed(fields: &str) -> Result<RunUpdate, String> {
    let report: Report =
        serde_json::from_str(&format!(r#"{{"job":"j","external_id":1,{fields}}}"#)).map_err(|e| e.to_string())?;
    report.check().map(|watched| watched.update).map_err(|e| e.to_string())
}

fn any_state() -> impl Strategy<Value = State> {
    prop::sample::select(State::all().collect::<Vec<_>>())
}

fn any_update() -> impl Strategy<Value = RunUpdate> {
    let time = || prop::option::of((1..900i64).prop_map(Timestamp));
    let error = prop::option::of(prop::sample::select(vec!["a".to_owned(), "b".to_owned()]));
    (any_state(), time(), time(), prop::option::of(0..5i64), error).prop_map(
        |(state, scheduled_at, started_at, items, error)| {
            let finished_at = started_at.filter(|_| state.has_ended()).map(|started| started + 50);
            let counts = Counts { items, ..Counts::default() };
            RunUpdate {
                execution: Execution { state, started_at, finished_at, counts, error },
                scheduled_at,
                ..RunUpdate::default()
            }
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn order_and_repeats_do_not_change_a_run(
        (updates, shuffled) in prop::collection::vec(any_update(), 1..6)
            .prop_flat_map(|updates| (Just(updates.clone()), Just([updates.clone(), updates].concat()).prop_shuffle()))
    ) {
        prop_assert_eq!(merged(&updates), merged(&shuffled));
    }

    #[test]
    fn a_summary_does_not_depend_on_the_order_of_its_runs(
        (states, order) in prop::collection::vec(any_state(), 1..30)
            .prop_flat_map(|states| { let order: Vec<usize> = (0..states.len()).collect(); (Just(states), Just(order).prop_shuffle()) })
    ) {
        let summarise = |order: &[usize]| {
            let mut activity = Activity::default();
            for &index in order {
                let mut run = Run::waiting(RunId(index as i64), JobId(1), Trigger::Api, Timestamp(index as i64), NOW);
                run.execution.state = states[index];
                activity.record(&run);
            }
            activity
        };
        prop_assert_eq!(summarise(&order), summarise(&(0..states.len()).collect::<Vec<_>>()));
    }

    #[test]
    fn no_sequence_of_actions_revives_a_run_or_ends_a_running_one(
        state in any_state(),
        actions in prop::collection::vec(prop::sample::select(Action::ALL), 1..6),
    ) {
        let mut run = Run::waiting(RunId(1), JobId(1), Trigger::Api, NOW, NOW);
        run.execution.state = state;
        for action in actions {
            let before = run.clone();
            if action.apply(&mut run, "admin", NOW) != Verdict::Allowed {
                prop_assert_eq!(&run, &before);
            }
            prop_assert!(before.state().is_waiting() || run.state() == before.state());
        }
    }
}

#[test]
fn every_state_meets_every_action() {
    let cancelled = State::Ended(Outcome::Cancelled);
    for state in State::all() {
        for &action in Action::ALL {
            let mut run = Run::waiting(RunId(1), JobId(1), Trigger::Api, NOW, NOW);
            run.execution.state = state;
            let allowed = action.apply(&mut run, "admin", NOW) == Verdict::Allowed;
            let expected = match (action, state) {
                (Action::Cancel, State::Scheduled | State::Queued | State::Parked) => Some(cancelled),
                (Action::Cancel, State::Running) | (Action::Restart, State::Ended(_)) => Some(state),
                (Action::Park, State::Scheduled | State::Queued) => Some(State::Parked),
                (Action::Unpark, State::Parked) => Some(State::Queued),
                _ => None,
            };
            assert_eq!(allowed.then_some(run.state()), expected, "{action} on {state:?}");
        }
    }
}

#[test]
fn failure_wins_over_success_with_its_own_time_and_error() {
    let failed = parsed(r#""status":"failed","finished_at":"1970-01-01T00:00:00.1Z","error":"boom""#).unwrap();
    let finished = parsed(r#""status":"finished","finished_at":"1970-01-01T00:00:00.2Z""#).unwrap();
    let run = merged([&failed, &finished]);
    assert_eq!(run.state(), State::Ended(Outcome::Error));
    assert_eq!((run.execution.finished_at, run.execution.error.as_deref()), (Some(Timestamp(100)), Some("boom")));
    assert_eq!(run.scheduled_at, Timestamp(100));
}

#[test]
fn a_reported_ending_replaces_a_presumed_one() {
    let mut run = merged([&parsed(r#""status":"running","lease_seconds":1"#).unwrap()]);
    assert_eq!(run.lease_until, Some(NOW + 1000));
    run.lose(NOW + 1000, "silent".into());
    assert_eq!(run.state(), State::Ended(Outcome::AgentKilled));
    run.merge(&parsed(r#""status":"finished""#).unwrap(), NOW + 5000);
    assert_eq!(
        (run.state(), run.execution.exec_ms(), run.execution.error),
        (State::Ended(Outcome::Success), Some(5000), None)
    );
}

#[test]
fn a_late_repeat_does_not_move_a_presumed_time() {
    let finished = parsed(r#""status":"finished""#).unwrap();
    let mut run = merged([&finished]);
    let before = run.clone();
    run.merge(&finished, NOW + 5000);
    assert_eq!(run, before);
}

#[test]
fn zero_items_is_no_data_and_turns_the_job_amber() {
    let mut summary = JobSummary::default();
    summary.activity.record(&merged([&parsed(r#""status":"finished","items":0"#).unwrap()]));
    assert_eq!(summary.activity.recent[0].state, State::Ended(Outcome::NoData));
    assert_eq!(summary.activity.health(), JobStatus::Warnings);
}

#[test]
fn a_bad_report_is_refused_with_its_cause() {
    for (fields, cause) in [
        (r#""status":"done""#, "not a known status"),
        (r#""status":"finished","outcome":"timeout""#, "goes with the status \"failed\""),
        (r#""status":"running","finished_at":"2027-01-01T00:00:00Z""#, "finished_at goes with"),
        (
            r#""status":"failed","started_at":"2027-01-02T00:00:00Z","finished_at":"2027-01-01T00:00:00Z""#,
            "before started_at",
        ),
        (r#""status":"finished","items":-1"#, "items must be between"),
        (r#""status":"finished","itmes":1"#, "unknown field `itmes`"),
        (r#""status":"finished","steps":[{"name":"","status":"finished"}]"#, "steps[0]: name is empty"),
        (r#""status":"finished","log":[{"text":"x","level":"loud"}]"#, "a log line is text"),
    ] {
        let error = parsed(fields).unwrap_err();
        assert!(error.contains(cause), "{fields}: {error}");
    }
}
