//! A made-up month for each example job, shaped like what the job really does.

use std::f64::consts::TAU;

use engine::calendar::Slots;
use fastrand::Rng;
use model::definition::JobDefinition;
use model::execution::Execution;
use model::log::{Burst, Level, LogChunk, LogPlace, Stream};
use model::report::RunUpdate;
use model::snapshot::{StepOutput, json_or_text};
use model::step::{Kept, Step};
use model::time::{DAY, SECOND};
use model::{Outcome, Timestamp};

const ITEM_BYTES: i64 = 48;

pub struct Profile {
    pub job: &'static str,
    usual_items: f64,
    step_ms: i64,
    failure_rate: f64,
    error: &'static str,
    /// For how long before now it has found no data.
    empty_for_ms: i64,
}

pub const PROFILES: [Profile; 4] = [
    Profile {
        job: "orders-load",
        usual_items: 800.0,
        step_ms: 90,
        failure_rate: 0.01,
        error: "database is locked",
        empty_for_ms: 0,
    },
    Profile {
        job: "partner-sync",
        usual_items: 120.0,
        step_ms: 1000,
        failure_rate: 0.2,
        error: "503 Service Unavailable",
        empty_for_ms: 0,
    },
    Profile {
        job: "search-reindex",
        usual_items: 60_000.0,
        step_ms: 600 * SECOND,
        failure_rate: 0.0,
        error: "",
        empty_for_ms: 0,
    },
    Profile {
        job: "invoice-export",
        usual_items: 1200.0,
        step_ms: 20,
        failure_rate: 0.0,
        error: "",
        empty_for_ms: 3 * DAY,
    },
];

impl Profile {
    /// With the length of their windows, if the job has any.
    pub fn month_before(&self, now: Timestamp, job: &JobDefinition) -> (Vec<RunUpdate>, Option<i64>) {
        let (timetable, window_ms) = (
            Slots::of(&job.timing, now).ok().flatten(),
            job.timing.windows.as_ref().and_then(|windows| windows.length_ms),
        );
        let after =
            |at: Timestamp| window_ms.map(|length| at.floor(length) + length).or_else(|| timetable.as_ref()?.after(at));
        let (mut random, last) = (Rng::with_seed(7), now - 2 * self.step_ms * job.steps.len() as i64);
        let slots = std::iter::successors(after(now - 30 * DAY), |slot| after(*slot));
        (slots.take_while(|slot| *slot < last).map(|slot| self.run(slot, now, job, &mut random)).collect(), window_ms)
    }

    fn run(&self, slot: Timestamp, now: Timestamp, job: &JobDefinition, random: &mut Rng) -> RunUpdate {
        let wave = |period: i64| (TAU * (slot.0 % period) as f64 / period as f64).sin();
        let volume =
            self.usual_items * (1.0 - 0.4 * wave(DAY)) * (1.0 + 0.25 * wave(7 * DAY)) * (0.9 + 0.2 * random.f64());
        let items = if now.since(slot) < self.empty_for_ms { 0 } else { volume as i64 };
        let fails = random.f64() < self.failure_rate;

        let mut at = slot + random.i64(1..6);
        let mut run = RunUpdate { scheduled_at: Some(slot), execution: Execution::started(at), ..RunUpdate::default() };
        let mut place = LogPlace::default();
        for (position, planned) in job.steps.iter().enumerate() {
            let mut execution = Execution::started(at);
            at = at + random.i64(self.step_ms * 3 / 4..=self.step_ms * 5 / 4);
            let (level, text) = if fails && position + 1 == job.steps.len() {
                execution.end(Outcome::Error, at, Some(self.error.into()));
                (Level::Error, self.error.to_owned())
            } else {
                execution.counts.items = Some(items);
                execution.counts.bytes = (position == 0).then_some(items * ITEM_BYTES);
                execution.end(if items == 0 { Outcome::NoData } else { Outcome::Success }, at, None);
                (Level::Info, model::text::counted(items, "item"))
            };
            let burst = Burst {
                at: Some(at),
                stream: Stream::Stdout,
                level: Some(level),
                bytes: format!("(generated) {text}\n").into_bytes(),
            };
            let chunk = LogChunk { place: Some(place), step: Some(planned.name.clone()), bursts: vec![burst] };
            place = LogPlace { lines: place.lines + 1, bytes: place.bytes + chunk.byte_count() };
            run.log.chunks.push(chunk);
            run.execution = Execution { started_at: run.execution.started_at, ..execution.clone() };
            let (name, stage) = (planned.name.clone(), planned.stage.clone());
            // So that the empty runs can be compared with a good one.
            let output = (now.since(slot) < 2 * self.empty_for_ms).then(|| {
                let rows =
                    (1..=items).map(|number| format!(r#"{{"invoice": {number}, "total": 19.90, "currency": "EUR"}}"#));
                StepOutput {
                    step: name.clone(),
                    attempt: 1,
                    json: json_or_text(&format!("[{}]", Vec::from_iter(rows).join(","))),
                }
            });
            let (kept, output_bytes) =
                output.as_ref().map(|output| (Kept::Whole, output.json.get().len() as i64)).unzip();
            run.outputs.extend(output);
            run.steps.push(Step {
                name,
                attempt: 1,
                position: position as i64,
                stage,
                execution,
                kept,
                output_bytes,
                ..Step::default()
            });
        }
        run
    }
}
