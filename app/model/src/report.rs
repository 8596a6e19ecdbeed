//! Reports: the one way in for whatever happens to a run.

use serde::{Deserialize, Deserializer, Serialize};

use crate::execution::{Counts, Execution, MAX_COUNT, MAX_ERROR_CHARS};
use crate::job::MAX_NAME_CHARS;
use crate::log::{Burst, Level, LogChunk, LogUpdate, Stream};
use crate::snapshot::{Json, StepOutput};
use crate::stage::Class;
use crate::step::{Kept, Step};
use crate::text::{grouped, shorten};
use crate::watched::{Facts, Handle, JobKey, WatchedUpdate};
use crate::{Error, Outcome, Result, RunId, State, Status, Timestamp};

pub const MAX_STEPS: usize = 10_000;
const MAX_LEASE_SECONDS: i64 = 30 * 24 * 3600;

/// What any source has to say about one run, checked and in Runboard's terms.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunUpdate {
    pub execution: Execution,
    // These four are not an agent's to say.
    #[serde(skip)]
    pub scheduled_at: Option<Timestamp>,
    #[serde(skip)]
    pub agent: Option<String>,
    #[serde(skip)]
    pub parent_id: Option<RunId>,
    #[serde(skip)]
    pub lease_ms: Option<i64>,
    pub steps: Vec<Step>,
    pub outputs: Vec<StepOutput>,
    pub log: LogUpdate,
    pub empty_is_fine: bool,
    /// The agent hands the run back, having come to a write that it was told to hold.
    pub held: bool,
}

impl RunUpdate {
    /// Whether an agent has no more to say about its attempt.
    pub fn is_last(&self) -> bool {
        self.held || self.execution.state.has_ended()
    }

    /// Two updates of one attempt as one.
    pub fn followed_by(self, next: Self) -> Self {
        let (chunks, unfinished) =
            ([self.log.chunks, next.log.chunks].concat(), next.log.unfinished.or(self.log.unfinished));
        let (steps, outputs) = ([self.steps, next.steps].concat(), [self.outputs, next.outputs].concat());
        Self { steps, outputs, log: LogUpdate { chunks, unfinished }, ..next }
    }

    pub fn add_lines(&mut self, lines: impl IntoIterator<Item = LineReport>) {
        self.log.chunks.extend(chunks_of(lines));
    }

    /// For one that came from an agent over the network.
    pub fn check(&self) -> Result<()> {
        let executions = self.steps.iter().map(|step| &step.execution).chain([&self.execution]);
        executions.map(|execution| execution.counts).try_for_each(check_counts).and(self.log.check())
    }
}

/// What a program posts about a run of its own. Reports may come in any order and any number of times.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Report {
    /// The job appears with its first report.
    pub job: String,
    /// The reporter's id for the run, unique within the job.
    #[serde(deserialize_with = "text_or_integer")]
    pub external_id: String,
    pub status: Status,
    pub outcome: Option<Outcome>,
    /// Defaults to the earliest time known.
    pub scheduled_at: Option<Timestamp>,
    /// Defaults to the arrival of the first `running` report.
    pub started_at: Option<Timestamp>,
    /// Defaults to the arrival of the first report of an ending.
    pub finished_at: Option<Timestamp>,
    /// Records processed so far. Zero, on a finished run, means `no_data`.
    pub items: Option<i64>,
    pub rejected: Option<i64>,
    pub bytes: Option<i64>,
    pub error: Option<String>,
    /// The machine that runs it.
    pub host: Option<String>,
    /// Runboard's id of the run that started this one.
    pub parent_id: Option<RunId>,
    /// The time up to which the job has processed its data; its backlog is the time since.
    pub watermark: Option<Timestamp>,
    /// A promise to report again within this time. If it passes, the run reads `agent_killed` until a report comes.
    pub lease_seconds: Option<i64>,
    /// A promise to stop the run once its `cancelled_by` is set. It enables the run's Cancel button.
    #[serde(default)]
    pub cancellable: bool,
    #[serde(default)]
    pub steps: Vec<StepReport>,
    /// Lines to add to the run's log. The same lines sent again are stored once.
    #[serde(default)]
    pub log: Vec<LineReport>,
    /// Captured output with its place in the log, as `runboard exec` sends it.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    pub captured: Option<LogUpdate>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct StepReport {
    pub name: String,
    pub status: Status,
    pub outcome: Option<Outcome>,
    /// From 1, which is the default.
    pub attempt: Option<i64>,
    /// The name of the step that this one is a part of.
    pub parent: Option<String>,
    pub stage: Option<String>,
    /// Defaults to that of a known stage, and otherwise to `user`.
    pub classification: Option<Class>,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    pub items: Option<i64>,
    pub rejected: Option<i64>,
    pub bytes: Option<i64>,
    pub error: Option<String>,
    pub exit_code: Option<i64>,
    pub cpu_ms: Option<i64>,
    pub peak_memory_bytes: Option<i64>,
    /// Any JSON, kept as the step's snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Value>))]
    pub output: Option<Json>,
}

/// A log line: plain text, or an object that says more.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a log line is text, or an object with \"text\" and perhaps \"at\" (a time with a zone), \"level\" (debug, info, warn or error) and \"step\""
)]
pub enum LineReport {
    Text(String),
    Full {
        #[serde(alias = "message")]
        text: String,
        at: Option<Timestamp>,
        level: Option<Level>,
        step: Option<String>,
    },
}

impl LineReport {
    pub fn at(at: Timestamp, level: Level, text: impl Into<String>) -> Self {
        Self::Full { text: text.into(), at: Some(at), level: Some(level), step: None }
    }
}

impl Report {
    pub fn new(job: impl Into<String>, external_id: impl Into<String>, execution: Execution) -> Self {
        let Execution { state, started_at, finished_at, counts: Counts { items, rejected, bytes }, error } = execution;
        Self {
            job: job.into(),
            external_id: external_id.into(),
            status: state.status(),
            outcome: state.outcome(),
            scheduled_at: None,
            started_at,
            finished_at,
            items,
            rejected,
            bytes,
            error,
            host: None,
            parent_id: None,
            watermark: None,
            lease_seconds: None,
            cancellable: false,
            steps: Vec::new(),
            log: Vec::new(),
            captured: None,
        }
    }

    pub fn check(self) -> Result<WatchedUpdate> {
        check_name("job", &self.job)?;
        check_name("external_id", &self.external_id)?;
        self.host.as_deref().map_or(Ok(()), |host| check_name("host", host))?;
        if self.steps.len() > MAX_STEPS {
            return Err(Error::Invalid(format!("a report holds at most {} steps", grouped(MAX_STEPS as i64))));
        }
        if self.lease_seconds.is_some_and(|seconds| !(1..=MAX_LEASE_SECONDS).contains(&seconds)) {
            return Err(Error::invalid("lease_seconds must be between 1 and 2,592,000 (30 days)"));
        }
        let counts = Counts { items: self.items, rejected: self.rejected, bytes: self.bytes };
        let mut update = RunUpdate {
            execution: execution(self.status, self.outcome, [self.started_at, self.finished_at], counts, self.error)?,
            scheduled_at: self.scheduled_at,
            agent: self.host,
            parent_id: self.parent_id,
            lease_ms: self.lease_seconds.map(|seconds| seconds * 1000),
            log: self.captured.unwrap_or_default(),
            ..RunUpdate::default()
        };
        for (position, step) in self.steps.into_iter().enumerate() {
            let (step, output) =
                step.check(position).map_err(|why| Error::Invalid(format!("steps[{position}]: {why}")))?;
            update.steps.push(step);
            update.outputs.extend(output);
        }
        update.add_lines(self.log);
        update.log.check()?;
        let facts = Facts {
            watermark: self.watermark,
            handle: self.cancellable.then_some(Handle::Cancellable),
            ..Facts::default()
        };
        Ok(WatchedUpdate {
            job: JobKey::new(crate::source::REPORT, "", self.job),
            external_id: self.external_id,
            update,
            facts,
        })
    }
}

impl StepReport {
    fn check(self, position: usize) -> Result<(Step, Option<StepOutput>)> {
        check_name("name", &self.name)?;
        self.stage.as_deref().map_or(Ok(()), |stage| check_name("stage", stage))?;
        self.parent.as_deref().map_or(Ok(()), |parent| check_name("parent", parent))?;
        if [self.cpu_ms, self.peak_memory_bytes].into_iter().flatten().any(i64::is_negative) {
            return Err(Error::invalid("cpu_ms and peak_memory_bytes cannot be negative"));
        }
        let attempt = self.attempt.unwrap_or(1);
        if attempt < 1 {
            return Err(Error::invalid("attempt counts from 1"));
        }
        let counts = Counts { items: self.items, rejected: self.rejected, bytes: self.bytes };
        let step = Step {
            execution: execution(self.status, self.outcome, [self.started_at, self.finished_at], counts, self.error)?,
            name: self.name,
            attempt,
            position: position as i64,
            stage: self.stage,
            classification: self.classification,
            exit_code: self.exit_code,
            parent: self.parent,
            cpu_ms: self.cpu_ms,
            peak_bytes: self.peak_memory_bytes,
            output_bytes: self.output.as_ref().map(|output| output.get().len() as i64),
            kept: self.output.as_ref().map(|_| Kept::Whole),
            ..Step::default()
        };
        let output = self.output.map(|json| StepOutput { step: step.name.clone(), attempt, json });
        Ok((step, output))
    }
}

impl From<Step> for StepReport {
    fn from(step: Step) -> Self {
        let Execution { state, started_at, finished_at, counts: Counts { items, rejected, bytes }, error } =
            step.execution;
        Self {
            name: step.name,
            status: state.status(),
            outcome: state.outcome(),
            attempt: Some(step.attempt),
            stage: step.stage,
            classification: step.classification,
            started_at,
            finished_at,
            items,
            rejected,
            bytes,
            error,
            exit_code: step.exit_code,
            parent: step.parent,
            cpu_ms: step.cpu_ms,
            peak_memory_bytes: step.peak_bytes,
            output: None,
        }
    }
}

fn execution(
    status: Status,
    outcome: Option<Outcome>,
    [started_at, finished_at]: [Option<Timestamp>; 2],
    counts: Counts,
    error: Option<String>,
) -> Result<Execution> {
    let empty = status == Status::Finished && counts.items == Some(0);
    let state = State::new(status, outcome.or(empty.then_some(Outcome::NoData)))?;
    if finished_at.is_some() && !state.has_ended() {
        return Err(Error::Invalid(format!("finished_at goes with the status finished or failed, not \"{status}\"")));
    }
    if finished_at.is_some() && finished_at < started_at {
        return Err(Error::invalid("finished_at is before started_at"));
    }
    check_counts(counts)?;
    let error = error.filter(|error| !error.is_empty()).map(|error| shorten(&error, MAX_ERROR_CHARS).into_owned());
    Ok(Execution { state, started_at, finished_at, counts, error })
}

fn check_counts(counts: Counts) -> Result<()> {
    for (name, count, most) in [
        ("items", counts.items, MAX_COUNT),
        ("rejected", counts.rejected, MAX_COUNT),
        ("bytes", counts.bytes, i64::MAX),
    ] {
        if count.is_some_and(|count| !(0..=most).contains(&count)) {
            return Err(Error::Invalid(format!("{name} must be between 0 and {}", grouped(most))));
        }
    }
    Ok(())
}

pub fn check_name(field: &str, name: &str) -> Result<()> {
    let fault = if name.trim().is_empty() {
        "is empty".to_owned()
    } else if name.chars().count() > MAX_NAME_CHARS {
        format!("is longer than {MAX_NAME_CHARS} characters")
    } else if name.contains(char::is_control) {
        "contains a control character".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::Invalid(format!("{field} {fault}")))
}

fn chunks_of(lines: impl IntoIterator<Item = LineReport>) -> Vec<LogChunk> {
    let mut chunks: Vec<LogChunk> = Vec::new();
    let mut room = 0;
    for line in lines {
        let (text, at, level, step) = match line {
            LineReport::Text(text) => (text, None, None, None),
            LineReport::Full { text, at, level, step } => (text, at, level, step),
        };
        let mut bytes = text.into_bytes();
        if bytes.last() != Some(&b'\n') {
            bytes.push(b'\n');
        }
        for piece in crate::log::pieces(&bytes) {
            if room < piece.len() || chunks.last().is_none_or(|chunk| chunk.step != step) {
                chunks.push(LogChunk { place: None, step: step.clone(), bursts: Vec::new() });
                room = crate::log::CHUNK_BYTES;
            }
            room -= piece.len();
            let burst = Burst { at, stream: Stream::Stdout, level, bytes: piece.to_vec() };
            chunks.last_mut().expect("a chunk was just made").bursts.push(burst);
        }
    }
    chunks
}

/// Programs often number their runs.
fn text_or_integer<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected text or a whole number")]
    enum Id {
        Text(String),
        Integer(i64),
    }
    Ok(match Id::deserialize(deserializer)? {
        Id::Text(text) => text,
        Id::Integer(integer) => integer.to_string(),
    })
}
