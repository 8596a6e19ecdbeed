use std::collections::{BTreeMap, HashSet};

use fastrand::Rng;
use model::areas::{History, Jobs};
use model::execution::Execution;
use model::filter::{Condition, Measure, RunFilter};
use model::history::{Effort, GraphSpan, NamedRun, Tally};
use model::report::Report;
use model::run::RunKind;
use model::time::{DAY, HOUR, MINUTE, SECOND};
use model::{Outcome, State, Status, Timestamp};

use crate::app::{TestApp, at};

on_both_databases!(pages_counts_and_graphs_equal_a_plain_count_of_the_rows, pages_do_not_shift_when_runs_arrive);

async fn store(app: &TestApp, reports: impl Iterator<Item = Report>) -> Vec<NamedRun> {
    let stored = app.send(reports.map(Report::check).collect()).await.unwrap();
    stored.into_iter().map(Result::unwrap).collect()
}

pub async fn all_pages(app: &TestApp, filter: &RunFilter, limit: usize) -> Vec<NamedRun> {
    let (mut runs, mut cursor) = (Vec::new(), None);
    loop {
        let page = app.admin.runs(filter, cursor, limit, Effort::Usual).await.unwrap();
        runs.extend(page.runs);
        cursor = page.next;
        if cursor.is_none() {
            return runs;
        }
    }
}

/// Often exactly on, or just beside, the edge of a bucket.
fn some_time(random: &mut Rng) -> Timestamp {
    let time = at("09:30") - random.i64(0..[5 * MINUTE, 5 * HOUR, 40 * DAY][random.clone().usize(..3)]);
    time.floor([1, SECOND, MINUTE, HOUR, DAY][random.usize(..5)]) - random.i64(0..=1)
}

fn tally<'a>(runs: impl Iterator<Item = &'a NamedRun>) -> Tally {
    let mut tally = Tally::default();
    runs.for_each(|named| tally.add(named.run.state(), 1));
    tally
}

async fn pages_counts_and_graphs_equal_a_plain_count_of_the_rows(app: TestApp) {
    let (mut random, states, jobs) = (Rng::with_seed(7), State::all().collect::<Vec<_>>(), ["a", "a", "a", "b", "c"]);
    // Runs are reported several times over, so that they move between states, times and kinds.
    let mut latest = BTreeMap::new();
    for round in 0..6 {
        let report = |_| {
            let execution = Execution { state: random.choice(&states).copied().unwrap(), ..Execution::default() };
            let job = jobs[random.usize(..jobs.len())];
            Report {
                scheduled_at: Some(some_time(&mut random)),
                items: (job != "c").then(|| random.i64(1..100)),
                parent_id: (round > 0 && random.u8(..10) == 0).then_some(model::RunId(1)),
                ..Report::new(job, (random.usize(..300) + round.min(1)).to_string(), execution)
            }
        };
        let first = Report { scheduled_at: Some(at("09:00")), ..Report::new("c", "parent", Execution::default()) };
        let stored = store(&app, [first].into_iter().chain((0..200).map(report))).await;
        latest.extend(stored.into_iter().map(|named| (named.run.id, named)));
    }
    let mut rows: Vec<NamedRun> = latest.into_values().collect();
    rows.sort_by_key(|named| std::cmp::Reverse((named.run.scheduled_at, named.run.id)));

    for _ in 0..120 {
        let mut ends = [some_time(&mut random), some_time(&mut random)];
        ends.sort();
        let filter = RunFilter {
            jobs: (0..random.usize(..3)).map(|_| ["a", "b", "c", "unknown"][random.usize(..4)].to_owned()).collect(),
            statuses: Vec::from_iter(random.bool().then(|| *random.choice(Status::ALL).unwrap())),
            outcomes: Vec::from_iter((random.u8(..5) == 0).then(|| *random.choice(Outcome::ALL).unwrap())),
            from: (random.u8(..5) > 0).then_some(ends[0]),
            to: random.bool().then_some(ends[1]),
            also: Vec::from_iter(random.bool().then_some(RunKind::Child)),
            ..RunFilter::default()
        };
        let matches = |NamedRun { job, run }: &&NamedRun| {
            (filter.jobs.is_empty() || filter.jobs.contains(job))
                && filter.admits(run.state())
                && (filter.from.unwrap_or(Timestamp::MIN)..filter.to.unwrap_or(Timestamp::MAX))
                    .contains(&run.scheduled_at)
                && (!filter.also.is_empty() || run.parent_id.is_none())
        };
        let expected: Vec<NamedRun> = rows.iter().filter(matches).cloned().collect();
        assert_eq!(all_pages(&app, &filter, 97).await, expected, "{filter:?}");
        assert_eq!(app.admin.tally(&filter).await.unwrap(), tally(expected.iter()), "{filter:?}");
        let histogram = app.admin.histogram(&filter).await.unwrap();
        assert!(
            histogram.buckets.count <= 98
                && histogram.tallies.iter().map(Tally::total).sum::<i64>() == expected.len() as i64
        );
        for (index, counted) in histogram.tallies.iter().enumerate() {
            let inside =
                expected.iter().filter(|named| histogram.buckets.index_of(named.run.scheduled_at) == Some(index));
            assert_eq!(*counted, tally(inside), "{filter:?}");
        }

        let least = random.i64(1..100);
        let filter = RunFilter { conditions: vec![Condition::AtLeast(Measure::Items, least)], ..filter };
        let expected: Vec<NamedRun> =
            expected.into_iter().filter(|named| named.run.execution.counts.items >= Some(least)).collect();
        assert_eq!(all_pages(&app, &filter, 41).await, expected, "{filter:?}");
        assert_eq!(app.admin.survey(&filter, Effort::Usual).await.unwrap().tally, tally(expected.iter()), "{filter:?}");
    }

    let jobs = Vec::from_iter(app.admin.jobs().await.unwrap().iter().map(|job| model::job::Job::clone(job)));
    for &span in GraphSpan::ALL {
        for (job, graph) in jobs.iter().zip(app.admin.graphs(&jobs, span).await.unwrap()) {
            let mut expected = vec![0; graph.buckets.count];
            for NamedRun { run, .. } in rows.iter().filter(|NamedRun { run, .. }| run.job_id == job.id) {
                if let Some(index) = graph.buckets.index_of(run.scheduled_at).filter(|_| !run.state().is_waiting()) {
                    expected[index] += if job.name == "c" {
                        1
                    } else {
                        run.execution.counts.items.filter(|_| !run.state().has_failed()).unwrap_or(0)
                    };
                }
            }
            assert_eq!((graph.values, graph.counts_items), (expected, job.name != "c"), "{} over {span}", job.name);
        }
    }
}

async fn pages_do_not_shift_when_runs_arrive(app: TestApp) {
    let finished = |number: usize| {
        Report::new(
            "job",
            number.to_string(),
            Execution { state: State::Ended(Outcome::Success), ..Execution::default() },
        )
    };
    let original: HashSet<_> =
        store(&app, (0..250).map(finished)).await.into_iter().map(|named| named.run.id).collect();
    let (mut cursor, mut seen) = (None, HashSet::new());
    for (round, size) in [100, 100, 50].into_iter().enumerate() {
        let page = app.admin.runs(&RunFilter::default(), cursor, 100, Effort::Usual).await.unwrap();
        assert_eq!((page.runs.len(), page.next.is_some()), (size, size == 100));
        seen.extend(page.runs.iter().map(|named| named.run.id));
        cursor = page.next;
        store(&app, (0..30).map(|number| finished(1000 * (round + 1) + number))).await;
    }
    assert_eq!(seen, original);
}
