//! The keys of a job file.

use std::collections::HashSet;
use std::path::PathBuf;

use model::definition::{DEFAULT_QUEUE, Endpoint, JobDefinition, LOCAL_CLUSTER, Schedule, StepDefinition};
use model::time::{SECOND, Zone as _};
use toml::de::DeValue;

use super::fields::{Fields, expected};
use crate::calendar::{Timetable, Zone};

const DEFAULT_GRACE_MS: i64 = 10 * SECOND;
const JOB_KEYS: [&str; 8] = ["description", "schedule", "zone", "queue", "cluster", "max_running", "source", "target"];

pub(super) fn read(fields: Fields, directory: PathBuf) -> JobDefinition {
    fields.read_all(|fields| {
        let zone = fields.parsed("zone", Zone::named).unwrap_or(Zone::UTC);
        let schedule = fields.parsed("schedule", |cron| {
            Timetable::new(cron, zone.clone())?;
            Ok(Schedule { cron: cron.split_whitespace().collect::<Vec<_>>().join(" "), zone: zone.name().to_owned() })
        });
        JobDefinition {
            description: fields.name("description"),
            schedule,
            queue: fields.name("queue").unwrap_or(DEFAULT_QUEUE.into()),
            cluster: fields.name("cluster").unwrap_or(LOCAL_CLUSTER.into()),
            max_running: fields.number("max_running", 1..=10_000).unwrap_or(1),
            timeout_ms: fields.duration("timeout"),
            grace_ms: fields.duration("grace").unwrap_or(DEFAULT_GRACE_MS),
            source: fields.table("source", endpoint).flatten(),
            target: fields.table("target", endpoint).flatten(),
            directory,
            steps: steps(fields),
        }
    })
}

fn endpoint(fields: &mut Fields) -> Option<Endpoint> {
    if !fields.has("kind") || !fields.has("name") {
        fields.complain("expected both kind and name, as in { kind = \"postgres\", name = \"shop\" }");
    }
    fields.name("kind").zip(fields.name("name")).map(|(kind, name)| Endpoint { kind: kind.to_lowercase(), name })
}

fn steps(fields: &mut Fields) -> Vec<StepDefinition> {
    let mut names = HashSet::new();
    let mut read = |fields: &mut Fields| {
        let name = fields.name("name").unwrap_or_else(|| format!("step-{}", names.len() + 1));
        if !names.insert(name.clone()) {
            fields.complain(format!("an earlier step is also named \"{name}\""));
        }
        step(fields, name)
    };
    let key = if fields.has("steps") && !fields.has("step") { "steps" } else { "step" };
    if !fields.has(key) {
        fields.refuse(&["run"], "belongs to a step; put a line [[step]] above it");
    }
    let steps = fields.tables(key, &mut read);
    if steps.is_empty() {
        fields.complain("a job needs a step: a line [[step]], then one such as run = \"echo hello\"");
    }
    steps
}

fn step(fields: &mut Fields, name: String) -> StepDefinition {
    fields.refuse(&JOB_KEYS, "belongs to the job; move it above the first [[step]]");
    if !fields.has("run") {
        fields.complain("this step needs a command, such as run = \"echo hello\"");
    }
    let run = fields.parsed("run", |script| match script {
        _ if script.trim().is_empty() => Err("the command is empty".into()),
        _ if script.contains('\0') => Err("the command holds a NUL character".into()),
        _ if ["{{ input", "{{input", "{{ steps", "{{steps"].iter().any(|template| script.contains(template)) => {
            Err("a command is never a template, so that data cannot become code. Set env = { NAME = \"{{ ... }}\" } and use \"$NAME\"".into())
        }
        _ => Ok(script.to_owned()),
    });
    StepDefinition {
        name,
        stage: fields.name("stage"),
        run: run.unwrap_or_default(),
        env: fields.table("env", |env| env.each(variable)).unwrap_or_default().into_iter().collect(),
        timeout_ms: fields.duration("timeout"),
    }
}

fn variable(name: &str, value: DeValue) -> Result<(String, String), String> {
    if name.is_empty()
        || name.starts_with(|c: char| c.is_ascii_digit())
        || name.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_')
    {
        return Err("a variable's name is letters, digits and underscores, and does not start with a digit".into());
    }
    let template = match value {
        DeValue::String(text) => text.into_owned(),
        DeValue::Integer(number) => number.to_string(),
        DeValue::Float(number) => number.to_string(),
        DeValue::Boolean(flag) => flag.to_string(),
        DeValue::Datetime(time) => time.to_string(),
        other => return Err(expected("text in quotes", &other)),
    };
    runner::template::check(&template)?;
    Ok((name.to_owned(), template))
}
