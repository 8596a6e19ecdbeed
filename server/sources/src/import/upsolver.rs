//! An export of Upsolver's `task_executions`. Its rows are events; a task's name, window and shard make one run.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::ControlFlow::{Break, Continue};

use model::execution::{Counts, Execution, MAX_COUNT};
use model::run::Window;
use model::source::{Nature, Source};
use model::step::Step;
use model::text::shorten;
use model::watched::{Facts, JobKey, WatchedUpdate};
use model::{Outcome, Result, State, Timestamp};

use super::records::rows;
use super::values::{Times, count, shows_day_first, slashed};
use super::{History, SILENCE_MS, Survey, Take, Upload};
use crate::text;

pub(super) const SOURCE: Source = &Nature { is_import: true, ..Nature::new("upsolver", "Upsolver import") };

const COLUMNS: [&str; 18] = [
    "task_event_type",
    "task_name",
    "task_start_time",
    "task_end_time",
    "task_start_processing_time",
    "task_end_processing_time",
    "log_processing_time",
    "job_name",
    "job_id",
    "stage_name",
    "task_classification",
    "shard",
    "total_shards",
    "task_items_read",
    "bytes_read",
    "task_error_message",
    "cluster_name",
    "cloud_server_name",
];
const NEEDED: usize = 3;

type Values = [String; COLUMNS.len()];

#[derive(Clone, Copy, PartialEq)]
enum Event {
    Going,
    Finished,
    /// Whatever it is called, another attempt may follow.
    Failed(Outcome),
    DryRunFailed,
}

struct Row<'a> {
    event: Event,
    job: &'a str,
    task: &'a str,
    window: Window,
    shard: Option<i64>,
    total_shards: Option<i64>,
    started_at: Option<Timestamp>,
    finished_at: Option<Timestamp>,
    counts: Counts,
}

impl<'a> Row<'a> {
    fn read(values: &'a Values, times: &Times) -> Result<Self, String> {
        let [event, task, _, _, _, _, _, job_name, job_id, ..] = values;
        let time = |index: usize| times.read(COLUMNS[index], &values[index]);
        let number = |index: usize| count(COLUMNS[index], &values[index]);
        let event = match event.to_ascii_lowercase().replace(['_', ' '], "-").as_str() {
            "started" | "heartbeat" => Event::Going,
            "finished" => Event::Finished,
            "canceled" | "cancelled" => Event::Failed(Outcome::Cancelled),
            "failed" | "failed-recoverable" => Event::Failed(Outcome::Error),
            "failed-build" => Event::Failed(Outcome::Input),

            "no-resources" => Event::Failed(Outcome::Connector),
            "dry-run-failed" | "ignored-dry-run-failure" => Event::DryRunFailed,
            other => return Err(format!("task_event_type: “{}” is not one of Upsolver's", shorten(other, 40))),
        };
        model::report::check_name("task_name", task).map_err(|error| error.to_string())?;
        let (start, started_at) = (time(2)?.ok_or("task_start_time is empty")?, time(4)?);
        let finished_at = if event == Event::Going {
            None
        } else {
            time(5)?.map_or_else(|| time(6), |at| Ok(Some(at)))?.or(started_at)
        };
        Ok(Self {
            event,
            job: [job_name, job_id].into_iter().find(|name| !name.is_empty()).unwrap_or(task),
            task,
            window: Window { start, end: time(3)?.unwrap_or(start).max(start) },
            shard: number(11)?,
            total_shards: number(12)?,
            started_at,
            finished_at,
            counts: Counts { items: number(13)?.map(|items| items.min(MAX_COUNT)), rejected: None, bytes: number(14)? },
        })
    }

    fn key(&self) -> (&str, &str, Timestamp, Option<i64>, bool) {
        (self.job, self.task, self.window.start, self.shard, self.event == Event::DryRunFailed)
    }

    /// Tells the attempts at a task apart.
    fn attempt_at(&self) -> Timestamp {
        self.started_at.or(self.finished_at).unwrap_or_default()
    }
}

/// What one row cannot tell of its run. Runs are known by a hash, to keep a large file's survey small.
pub(super) struct Export {
    times: Times,
    hasher: RandomState,
    /// Each run, and whether one row gives both its start and its end.
    is_whole: HashMap<u64, bool>,
    failed: HashMap<u64, Vec<Timestamp>>,
}

fn day_order(file: &Upload) -> Result<Option<bool>> {
    let (mut found, mut first_doubt) = (None, None);
    rows(file, COLUMNS, NEEDED, &mut |place, values| {
        let Ok(values) = values else { return Ok(Continue(())) };
        let dates = || values[2..7].iter().filter_map(|text| Some((text, slashed(text)?.0)));
        found = dates().find_map(|(_, date)| shows_day_first(date));
        first_doubt =
            first_doubt.take().or(dates().next().map(|(text, _)| format!("{place}: “{}”", shorten(text, 40))));
        Ok(if found.is_some() { Break(()) } else { Continue(()) })
    })?;
    match first_doubt.filter(|_| found.is_none()) {
        Some(date) => Err(model::Error::Invalid(format!(
            "{date} could have the day or the month first, and no other date in the file shows which. Write dates as 2027-01-02."
        ))),
        None => Ok(found),
    }
}

pub(super) fn survey(file: &Upload, times: Times, survey: &mut Survey) -> Result<Export> {
    let mut needs_day_order = false;
    let mut export = Export { times, hasher: RandomState::new(), is_whole: HashMap::new(), failed: HashMap::new() };
    rows(file, COLUMNS, NEEDED, &mut |place, values| {
        needs_day_order = export.times.is_day_first.is_none()
            && values.as_ref().is_ok_and(|values| values[2..7].iter().any(|text| slashed(text).is_some()));
        if needs_day_order {
            return Ok(Break(()));
        }
        survey.preview.rows += 1;
        match values.and_then(|values| Row::read(values, &export.times)) {
            Err(why) => survey.preview.refuse(place, why),
            Ok(row) => {
                let run = export.hasher.hash_one(row.key());
                if !export.is_whole.contains_key(&run) {
                    survey.add_run(row.job, row.window.end)?;
                }
                *export.is_whole.entry(run).or_default() |= row.event == Event::Finished && row.started_at.is_some();
                if matches!(row.event, Event::Failed(_)) {
                    export.failed.entry(run).or_default().push(row.attempt_at());
                }
            }
        }
        Ok(Continue(()))
    })?;
    if needs_day_order {
        *survey = Survey::default();
        return self::survey(file, Times { is_day_first: day_order(file)?, ..export.times }, survey);
    }
    for attempts in export.failed.values_mut() {
        attempts.sort();
        attempts.dedup();
    }
    Ok(export)
}

impl History for Export {
    fn read(&self, file: &Upload, take: Take) -> Result<()> {
        rows(file, COLUMNS, NEEDED, &mut |_, values| {
            let update = values.ok().and_then(|values| self.update(Row::read(values, &self.times).ok()?, values));
            update.map_or(Ok(()), &mut *take).map(Continue)
        })
    }
}

impl Export {
    /// `None` for a start or a heartbeat that another row makes needless.
    fn update(&self, row: Row, [.., stage, class, _, _, _, _, error, cluster, host]: &Values) -> Option<WatchedUpdate> {
        let run = self.hasher.hash_one(row.key());
        let failed = self.failed.get(&run).map_or(&[][..], Vec::as_slice);
        let (earlier, is_whole) =
            (failed.partition_point(|at| *at < row.attempt_at()), self.is_whole.get(&run) == Some(&true));
        let Row { event, window, started_at, counts, .. } = row;
        let (state, attempt) = match event {
            Event::Going if is_whole || !failed.is_empty() => return None,
            Event::Going => (State::Running, 0),
            Event::Failed(outcome) => (State::Ended(outcome), earlier),
            Event::Finished => {
                (State::Ended(if counts.items == Some(0) { Outcome::NoData } else { Outcome::Success }), failed.len())
            }
            Event::DryRunFailed => (State::Ended(Outcome::Error), 0),
        };
        let finished_at =
            state.has_ended().then(|| row.finished_at.unwrap_or(window.end).max(started_at.unwrap_or_default()));
        let execution = Execution {
            state,
            started_at,
            finished_at,
            counts,
            error: state.has_failed().then_some(error).and_then(|error| text::error(&text::without_credentials(error))),
        };
        let named = |text: &str| Some(text::name(text)).filter(|name| !name.is_empty());
        let step = Step {
            name: named(stage).unwrap_or_else(|| row.task.to_owned()),
            attempt: attempt as i64 + 1,
            stage: named(stage),
            classification: class.parse().ok(),
            execution: execution.clone(),
            ..Step::default()
        };
        // A run stands as its latest failure left it, unless this file or another has its success.
        let is_presumed = matches!(event, Event::Failed(_));
        let execution =
            if event == Event::Finished { execution } else { Execution { counts: Counts::default(), ..execution } };
        let shard = row.shard.map(|shard| format!(" {shard}")).unwrap_or_default();
        let id =
            format!("{} {}{shard}{}", window.start, row.task, if event == Event::DryRunFailed { " dry" } else { "" });
        let job = JobKey { silence_ms: Some(SILENCE_MS), ..JobKey::new(SOURCE, "", text::name(row.job)) };
        let mut watched = WatchedUpdate::new(job, id, execution);
        // Most of its tasks find nothing to do, most minutes.
        (watched.update.scheduled_at, watched.update.agent, watched.update.empty_is_fine) =
            (Some(window.end), named(host), true);
        watched.update.steps.push(step);
        let shard = row.shard.map(|shard| (shard, row.total_shards.unwrap_or(shard.saturating_add(1))));
        watched.facts = Facts {
            window: Some(window),
            cluster: named(cluster),
            shard,
            is_debug: event == Event::DryRunFailed,
            is_presumed,
            ..Facts::default()
        };
        Some(watched)
    }
}
