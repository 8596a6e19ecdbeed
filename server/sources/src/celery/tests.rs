use model::agent::AgentState;
use model::run::Run;
use model::{JobId, Outcome, RunId, State, Timestamp};
use serde_json::{Value, json};

use super::events::{Tracker, parse};
use super::inspection::Inspection;
use super::*;

const NOW: Timestamp = Timestamp(1_800_000_000_000);

/// The run and its attempts after these events of one task.
fn after(tracker: &mut Tracker, events: &[(&str, Value)]) -> (Run, Vec<(i64, State)>) {
    let (mut run, mut attempts) =
        (Run::unreported(RunId(1), JobId(1), -2, "t".into(), NOW), std::collections::BTreeMap::new());
    for (kind, more) in events {
        let mut event = json!({"type": format!("task-{kind}"), "uuid": "t", "hostname": "w", "pid": 7, "timestamp": 1_800_000_000.0, "utcoffset": -2});
        event.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        let watched = tracker.read(parse(event.to_string().as_bytes()).remove(0).unwrap(), NOW).unwrap().unwrap();
        run.merge_watched(super::SOURCE, &watched.update, &watched.facts, NOW);
        attempts.extend(watched.update.steps.iter().map(|step| (step.attempt, step.execution.state)));
    }
    (run, attempts.into_iter().collect())
}

fn idle(worker: &str, pid: i64) -> Inspection {
    let mut inspection = Inspection::default();
    for (method, answer) in
        [("scheduled", json!([])), ("reserved", json!([])), ("active", json!([])), ("stats", json!({"pid": pid}))]
    {
        inspection.add(method, worker.into(), &serde_json::value::to_raw_value(&answer).unwrap());
    }
    inspection
}

#[test]
fn a_retry_that_overtakes_the_failure_before_it_is_the_next_attempt() {
    let none = Value::Null;
    for last in [["retried", "succeeded"], ["succeeded", "retried"]] {
        let events = [
            ("received", json!({"retries": 0})),
            ("started", none.clone()),
            ("received", json!({"retries": 1})),
            ("started", none.clone()),
            ("retried", none.clone()),
            ("received", json!({"retries": 2})),
            ("started", none.clone()),
            (last[0], none.clone()),
            (last[1], none.clone()),
        ];
        let (run, attempts) = after(&mut Tracker::default(), &events);
        assert_eq!(
            attempts,
            [(1, Outcome::Error), (2, Outcome::Error), (3, Outcome::Success)].map(|(n, it)| (n, State::Ended(it)))
        );
        assert_eq!((run.state(), run.execution.finished_at), (State::Ended(Outcome::Success), Some(NOW)));
    }
}

#[test]
fn a_task_without_an_ending_was_ignored_only_if_its_worker_is_the_same() {
    for (pid, outcome) in [(7, Outcome::Success), (8, Outcome::AgentKilled)] {
        let mut tracker = Tracker::default();
        let (run, _) = after(&mut tracker, &[("started", Value::Null)]);
        assert!(tracker.is_missing(&run, &idle("w", pid), &Default::default(), NOW));
        assert_eq!(tracker.presume(&run, &idle("w", pid), NOW).update.execution.state, State::Ended(outcome));
    }
}

#[test]
fn a_task_is_not_missing_while_its_queue_holds_any_or_its_worker_may_be_alive() {
    let mut tracker = Tracker { source: "celery".into(), ..Tracker::default() };
    let (waiting, _) = after(&mut tracker, &[("sent", json!({"queue": "q"}))]);
    let is_missing =
        |queue: &str, depth| tracker.is_missing(&waiting, &idle("w", 7), &[(queue.into(), depth)].into(), NOW);
    assert_eq!([is_missing("q", 1), is_missing("other", 0), is_missing("q", 0)], [false, false, true]);

    let (running, _) = after(&mut tracker, &[("started", Value::Null)]);
    tracker.roster.learn(&idle("w", 7), NOW);
    let is_missing = |later| tracker.is_missing(&running, &Inspection::default(), &Default::default(), NOW + later);
    assert_eq!([is_missing(10_000), is_missing(20_000)], [false, true]);
}

#[test]
fn a_worker_that_is_finishing_its_tasks_or_has_never_answered_gets_longer() {
    for has_exited in [true, false] {
        let mut tracker = Tracker::default();
        let (run, _) = after(&mut tracker, &[("started", Value::Null)]);
        has_exited.then(|| tracker.roster.learn(&idle("w", 7), NOW));
        let last_word = json!({"type": if has_exited { "worker-offline" } else { "worker-online" }, "hostname": "w"});
        tracker.read(parse(last_word.to_string().as_bytes()).remove(0).unwrap(), NOW).unwrap();
        let is_missing = |minutes| {
            tracker.is_missing(&run, &Inspection::default(), &Default::default(), NOW + minutes * model::time::MINUTE)
        };
        assert_eq!([5, 30, 61].map(is_missing), [false, !has_exited, true]);
    }
}

#[test]
fn an_answer_from_before_a_worker_began_to_exit_does_not_bring_it_back() {
    for (asked_at, state, is_missing) in [(NOW - 500, AgentState::Gone, false), (NOW + 500, AgentState::Working, true)]
    {
        let mut tracker = Tracker::default();
        let (run, _) = after(&mut tracker, &[("started", Value::Null)]);
        tracker.read(parse(br#"{"type": "worker-offline", "hostname": "w"}"#).remove(0).unwrap(), NOW).unwrap();
        tracker.roster.learn(&idle("w", 7), asked_at);
        assert_eq!(tracker.roster.agents(&Inspection::default(), NOW + 1000)[0].state, state);
        assert_eq!(tracker.is_missing(&run, &Inspection::default(), &Default::default(), NOW + 60_000), is_missing);
    }
}

#[test]
fn a_task_behind_a_rate_limit_is_not_missing_until_its_worker_restarts() {
    let mut tracker = Tracker::default();
    let (run, _) = after(&mut tracker, &[("received", Value::Null)]);
    assert_eq!([7, 8].map(|pid| tracker.is_missing(&run, &idle("w", pid), &Default::default(), NOW)), [false, true]);
}

#[test]
fn a_bad_event_in_a_batch_fails_alone() {
    let events = parse(br#"[{"type": "task-started"}, {"type": 7}, 3]"#);
    assert_eq!(events.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, false]);
}

#[test]
fn a_setting_that_is_refused_does_not_repeat_its_password() {
    let refusal = Celery::all(&["sqs://key:hunter2@host".into()], &[]).err().unwrap().to_string();
    assert!(refusal.contains("redis://") && !refusal.contains("hunter2"), "{refusal}");
    let named = Celery::all(&["shop=redis://:a=b@host/1?global_keyprefix=x".into(), "amqp://u:a=b@host//".into()], &[])
        .unwrap();
    let shown: Vec<_> = named.iter().map(|celery| (celery.name(), crate::connection::address(&celery.url))).collect();
    assert_eq!(shown, [("shop", "redis://host/1".into()), ("celery", "amqp://host".into())]);
}
