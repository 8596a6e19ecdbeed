//! The keys that every step has.

use std::path::Path;

use model::definition::Retries;
use model::plan::{
    Group, JsonTemplate, Loop, MAX_NESTING, OnEmpty, OnError, PATH_MARKS, Schema, StepDefinition, WaitFor, Work,
};
use model::time::SECOND;
use runner::fields::{Fields, values};
use runner::steps;
use runner::template::{Names, sole_expression};
use toml::de::DeValue;

use super::job::JOB_KEYS;

const DEFAULT_RETRY_DELAY_MS: i64 = SECOND;

/// What a step takes from the job, and from the steps around it.
#[derive(Clone)]
pub(super) struct Surroundings<'a> {
    pub names: Names,
    pub on_empty: OnEmpty,
    pub snapshot: bool,
    pub stage: Option<String>,
    pub classification: Option<model::stage::Class>,
    pub directory: &'a Path,
    pub depth: usize,
}

pub(super) fn read_all(fields: &mut Fields, mut around: Surroundings, in_parallel: bool) -> Vec<StepDefinition> {
    let key = if fields.has("steps") && !fields.has("step") { "steps" } else { "step" };
    if !fields.has(key) {
        fields.refuse(&steps::keys(), "belongs to a step; put a line [[step]] above it");
    }
    let mut taken = Vec::new();
    let steps = fields.tables(key, |fields| {
        let name = fields.value("name", name).unwrap_or_else(|| format!("step-{}", taken.len() + 1));
        if taken.contains(&name) {
            fields.complain(format!("an earlier step is also named \"{name}\""));
        }
        if in_parallel {
            fields.refuse(&["always"], "is for a step that follows others; move it below the parallel group");
        }
        taken.push(name.clone());
        let step = read(fields, name.clone(), around.clone());
        around.names.steps.extend((!in_parallel).then_some(name));
        step
    });
    if steps.is_empty() {
        fields.complain("a job needs a step: a line [[step]], then one such as run = \"echo hello\"");
    }
    steps
}

fn name(value: DeValue) -> Result<String, String> {
    let name = values::name(value)?;
    if name.contains(PATH_MARKS) || name.chars().count() > 100 {
        Err("a step's name is at most 100 characters, without / [ or ]".into())
    } else {
        Ok(name)
    }
}

fn read(fields: &mut Fields, name: String, mut around: Surroundings) -> StepDefinition {
    fields.refuse(&JOB_KEYS, "belongs to the job; move it above the first [[step]]");
    let unstored = Names { secrets: None, ..around.names.clone() };
    let condition = fields.value("if", |value| {
        let text = values::as_text(value)?;
        let expression = sole_expression(&text).unwrap_or(&text).trim();
        around.names.check_expression(expression).map(|()| expression.to_owned())
    });
    around.names.in_loop |= fields.has("for_each");
    if !fields.has("for_each") {
        fields.refuse(&["concurrency"], "is how many items of a loop run at once, so it needs for_each");
    }
    let list = fields.value("for_each", |value| {
        let list = match values::json(value)? {
            JsonTemplate::String(text) => {
                format!("{{{{ {} }}}}", sole_expression(&text).unwrap_or(&text).trim()).into()
            }
            list @ JsonTemplate::Array(_) => list,
            _ => return Err("expected a list, or an expression that gives one, such as \"steps.fetch\"".into()),
        };
        unstored.check_json(&list).map(|()| list)
    });
    let concurrency = fields.number("concurrency", 1..=64).unwrap_or(1) as usize;
    let always = fields.flag("always").unwrap_or(false);
    around.on_empty = fields.word("on_empty").unwrap_or(around.on_empty);
    around.snapshot = fields.flag("snapshot").unwrap_or(around.snapshot);
    if let Some(stage) = fields.name("stage") {
        (around.stage, around.classification) = (Some(stage), None);
    }
    around.classification = fields.word("classification").or(around.classification);
    StepDefinition {
        name,
        stage: around.stage.clone(),
        classification: around.classification,
        condition,
        for_each: list.map(|list| Loop { list, concurrency }),
        timeout_ms: fields.duration("timeout"),
        retries: retries(fields, DEFAULT_RETRY_DELAY_MS),
        on_error: fields.word("on_error").or(always.then_some(OnError::FailStepAndContinue)),
        on_empty: if always { OnEmpty::Ok } else { around.on_empty },
        input_schema: schema(fields, "input_schema", around.directory),
        output_schema: schema(fields, "output_schema", around.directory),
        snapshot: around.snapshot,
        always,
        work: if fields.has("step") || fields.has("steps") {
            group(fields, around)
        } else {
            fields.refuse(&["parallel"], "is for a step with steps within it, each under [[step.step]]");
            Work::Task(steps::read(fields, &around.names))
        },
    }
}

fn group(fields: &mut Fields, around: Surroundings) -> Work {
    fields.refuse(&steps::keys(), "cannot be in a step that has steps within it; give it a step of its own");
    if around.depth == MAX_NESTING {
        fields.complain(format!("steps may be nested at most {MAX_NESTING} deep"));
    }
    let parallel = fields.value("parallel", |value| match values::flag(value.clone()) {
        Ok(is_on) => Ok(is_on.then_some(WaitFor::All)),
        Err(_) => values::word(value).map(Some),
    });
    let (parallel, within) = (parallel.flatten(), Surroundings { depth: around.depth + 1, ..around });
    Work::Group(Group { parallel, steps: read_all(fields, within, parallel.is_some()) })
}

pub(super) fn retries(fields: &mut Fields, usual_delay_ms: i64) -> Retries {
    Retries {
        count: fields.number("retries", 0..=1000).unwrap_or(0),
        delay_ms: fields.duration("retry_delay").unwrap_or(usual_delay_ms),
    }
}

/// A table, JSON text, or the path of a JSON file.
pub(super) fn schema(fields: &mut Fields, key: &'static str, directory: &Path) -> Option<Schema> {
    fields.value(key, |value| {
        let schema = match values::json(value)? {
            JsonTemplate::String(text) if text.trim_start().starts_with('{') => {
                Schema::Inline(serde_json::from_str(&text).map_err(|error| error.to_string())?)
            }
            JsonTemplate::String(file) => Schema::File(file.into()),
            table => Schema::Inline(table),
        };
        runner::schema::check(&schema, directory).map(|()| schema)
    })
}
