//! Steps as a job file plans them, and the paths that name them in a run: `clean[eu]/load`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::definition::Retries;
use crate::text::duration;

pub const MAX_NESTING: usize = 8;
pub const MAX_LOOP_ITEMS: usize = 10_000;
/// What a path is made with, and so no name may hold.
pub const PATH_MARKS: [char; 3] = ['/', '[', ']'];
pub const WRITE_STAGE: &str = "write to target";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepDefinition {
    pub name: String,
    pub stage: Option<String>,
    pub classification: Option<crate::stage::Class>,
    pub work: Work,
    pub condition: Option<String>,
    /// With a loop, all that follows applies to each item, but for `on_empty`.
    pub for_each: Option<Loop>,
    pub timeout_ms: Option<i64>,
    pub retries: Retries,
    /// `None` fails the run; for a group, it leaves the matter to the step that failed.
    pub on_error: Option<OnError>,
    pub on_empty: OnEmpty,
    pub input_schema: Option<Schema>,
    pub output_schema: Option<Schema>,
    pub snapshot: bool,
    /// A clean-up step: it runs even after a failure, a timeout or a cancel.
    pub always: bool,
}

/// JSON whose strings are templates. One that is a single `{{ ... }}` stands for that value, of any type.
pub type JsonTemplate = Value;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Task(Task),
    Group(Group),
}

/// The work of one kind of step. Only that kind's module in the runner knows what its settings mean.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    /// The key that marks the kind, such as `run`.
    pub kind: String,
    /// An object, under the job file's keys.
    pub settings: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    /// `None` for one step after another.
    pub parallel: Option<WaitFor>,
    pub steps: Vec<StepDefinition>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loop {
    pub list: JsonTemplate,
    pub concurrency: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Schema {
    Inline(Value),
    /// Read when it is needed, as a script is.
    File(PathBuf),
}

words! {
    WaitFor as "kind of parallel group" {
        All = "all",
        Any = "any",
    }
}

words! {
    OnError as "on_error mode" {
        FailRun = "fail_run",
        FailRunAndContinue = "fail_run_and_continue",
        FailStep = "fail_step",
        FailStepAndContinue = "fail_step_and_continue",
    }
}

words! {
    OnEmpty as "on_empty mode" {
        Ok = "ok",
        Warn = "warn",
        Fail = "fail",
    }
}

impl StepDefinition {
    pub fn children(&self) -> &[Self] {
        match &self.work {
            Work::Group(group) => &group.steps,
            _ => &[],
        }
    }

    /// Under the job file's keys. Of those that all steps share, only what differs from the defaults.
    pub fn settings(&self) -> Vec<(String, String)> {
        let schema = |schema: &Schema| match schema {
            Schema::Inline(json) => json.to_string(),
            Schema::File(file) => file.display().to_string(),
        };
        let mut own = Vec::new();
        match &self.work {
            Work::Task(Task { kind, settings }) => {
                flatten(None, settings, &mut own);
                own.sort_by_key(|(key, _)| key != kind);
            }
            Work::Group(Group { parallel, steps }) => {
                own.push(("steps".into(), Vec::from_iter(steps.iter().map(|step| step.name.as_str())).join(", ")));
                own.extend(parallel.map(|wait_for| ("parallel".into(), wait_for.to_string())));
            }
        }
        let Retries { count, delay_ms } = self.retries;
        let shared = [
            ("if", self.condition.clone()),
            ("for_each", self.for_each.as_ref().map(|each| shown(&each.list))),
            ("concurrency", self.for_each.as_ref().map(|each| each.concurrency.to_string())),
            ("timeout", self.timeout_ms.map(duration)),
            ("retries", (count > 0).then(|| format!("{count}, the first after {}", duration(delay_ms)))),
            ("on_error", self.on_error.map(|mode| mode.to_string())),
            ("on_empty", (self.on_empty != OnEmpty::Warn && !self.always).then(|| self.on_empty.to_string())),
            ("input_schema", self.input_schema.as_ref().map(schema)),
            ("output_schema", self.output_schema.as_ref().map(schema)),
            ("snapshot", (!self.snapshot).then(|| "false".into())),
            ("always", self.always.then(|| "true".into())),
        ];
        let given = |(key, value): (&str, Option<String>)| Some((key.to_owned(), value?));
        own.into_iter().chain(shared.into_iter().filter_map(given)).collect()
    }

    /// Whether pausing writes holds a run before this step.
    pub fn writes(&self) -> bool {
        let in_stage = self.stage.as_deref().is_some_and(|stage| stage.eq_ignore_ascii_case(WRITE_STAGE));
        !self.always && (in_stage || self.children().iter().any(Self::writes))
    }
}

fn shown(json: &Value) -> String {
    json.as_str().map_or_else(|| json.to_string(), |text| text.trim().to_owned())
}

/// Into TOML's dotted keys.
fn flatten(key: Option<&str>, json: &Value, all: &mut Vec<(String, String)>) {
    match json {
        Value::Null => {}
        Value::Object(fields) => {
            for (name, inner) in fields {
                flatten(Some(&key.map_or(name.clone(), |key| format!("{key}.{name}"))), inner, all);
            }
        }
        value => all.push((key.unwrap_or_default().to_owned(), shown(value))),
    }
}

pub fn child_path(parent: Option<&str>, name: &str) -> String {
    parent.map_or_else(|| name.to_owned(), |parent| format!("{parent}/{name}"))
}

pub fn item_path(of_loop: &str, label: &str) -> String {
    format!("{of_loop}[{label}]")
}

/// One level of a path.
#[derive(Clone, Copy, Debug)]
pub struct Level<'a> {
    pub step: &'a StepDefinition,
    /// The steps above it in its group.
    pub before: &'a [StepDefinition],
    pub item: Option<&'a str>,
}

/// The levels of `path`, outermost first; `None` if the steps have no such path.
pub fn follow<'a>(mut steps: &'a [StepDefinition], path: &'a str) -> Option<Vec<Level<'a>>> {
    let level = |part: &'a str| {
        let (name, item) = part.split_once('[').map_or((part, None), |(name, item)| (name, item.strip_suffix(']')));
        let position = steps.iter().position(|step| step.name == name)?;
        let level = Level { step: &steps[position], before: &steps[..position], item };
        steps = level.step.children();
        (item.is_none() || level.step.for_each.is_some()).then_some(level)
    };
    path.split('/').map(level).collect()
}

/// Whether the step at `path` would do the same, with the same data, under both plans.
pub fn is_unchanged(old: &[StepDefinition], new: &[StepDefinition], path: &str) -> bool {
    follow(old, path).zip(follow(new, path)).is_some_and(|(old, new)| {
        old.last().map(|level| level.step) == new.last().map(|level| level.step)
            && old.iter().zip(&new).all(|(old, new)| old.step.for_each == new.step.for_each && old.before == new.before)
    })
}
