//! The keys at the top of a job file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use model::definition::{DEFAULT_QUEUE, Endpoint, JobDefinition, LOCAL_CLUSTER, SecretSource};
use model::log::Level;
use model::plan::OnEmpty;
use model::time::SECOND;
use runner::fields::Fields;
use runner::fields::values::{self, expected};
use runner::template::Names;
use toml::de::DeValue;

use super::step::{self, Surroundings};

use super::{timing, triggers};

const DEFAULT_GRACE_MS: i64 = 10 * SECOND;
const DEFAULT_RETRY_DELAY_MS: i64 = 10 * SECOND;
const MAX_SHARDS: i64 = 256;

/// Those that no step has, so that one found under `[[step]]` is only in the wrong place.
pub(super) const JOB_KEYS: [&str; 23] = [
    "description",
    "paused",
    "schedule",
    "every",
    "at",
    "zone",
    "catch_up",
    "run_interval",
    "start_from",
    "end_at",
    "after",
    "webhook",
    "sqs",
    "queue",
    "cluster",
    "priority",
    "max_running",
    "parallelism",
    "retry_lost",
    "secrets",
    "log_level",
    "source",
    "target",
];

pub(super) fn read(fields: &mut Fields, directory: PathBuf) -> JobDefinition {
    let secrets = fields.value("secrets", secrets).unwrap_or_default();
    let (timing, catch_up) = timing::read(fields);
    if timing.windows.is_some() {
        fields.refuse(&["after", "webhook", "sqs"], "cannot start a job that runs window by window");
        fields.refuse(&["retries"], "is not for a job with windows, which retries until a window is done");
    }
    let (retries, has_windows) = (step::retries(fields, DEFAULT_RETRY_DELAY_MS), timing.windows.is_some());
    if retries.count == 0 && !has_windows {
        fields.refuse(&["retry_lost"], "says whether retries also cover a run that was lost, so it needs retries");
    }
    let around = Surroundings {
        names: Names { secrets: Some(secrets.keys().cloned().collect()), ..Names::default() },
        on_empty: fields.word("on_empty").unwrap_or(OnEmpty::Warn),
        snapshot: fields.flag("snapshot").unwrap_or(true),
        stage: None,
        classification: None,
        directory: &directory,
        depth: 1,
    };
    JobDefinition {
        description: fields.name("description"),
        paused: fields.value("paused", paused).flatten(),
        timing,
        catch_up,
        after: fields.value("after", |value| values::list(value, values::name)).unwrap_or_default(),
        webhook: triggers::webhook(fields, &secrets),
        sqs: triggers::sqs(fields, &secrets),
        queue: fields.name("queue").unwrap_or(DEFAULT_QUEUE.into()),
        cluster: fields.name("cluster").unwrap_or(LOCAL_CLUSTER.into()),
        priority: fields.number("priority", -1000..=1000).unwrap_or(0),
        max_running: fields.number("max_running", 1..=10_000).unwrap_or(1),
        parallelism: fields.number("parallelism", 1..=MAX_SHARDS).unwrap_or(1),
        timeout_ms: fields.duration("timeout"),
        grace_ms: fields.duration("grace").unwrap_or(DEFAULT_GRACE_MS),
        retries,
        retry_lost: fields.flag("retry_lost").unwrap_or(has_windows),
        input_schema: step::schema(fields, "input_schema", &directory),
        log_level: fields.word("log_level").unwrap_or(Level::Debug),
        source: fields.table("source", endpoint).flatten(),
        target: fields.table("target", endpoint).flatten(),
        steps: step::read_all(fields, around, false),
        secrets,
        directory,
    }
}

/// `true`, `false` or a reason.
fn paused(value: DeValue) -> Result<Option<String>, String> {
    values::flag(value.clone()).map(|paused| paused.then(String::new)).or_else(|_| values::name(value).map(Some))
}

fn endpoint(fields: &mut Fields) -> Option<Endpoint> {
    if !fields.has("kind") || !fields.has("name") {
        fields.complain("expected both kind and name, as in { kind = \"postgres\", name = \"shop\" }");
    }
    fields.name("kind").zip(fields.name("name")).map(|(kind, name)| Endpoint { kind: kind.to_lowercase(), name })
}

/// `["NAME"]` for variables of those names, or `{ NAME = { env = "..." } }` or `{ file = "..." }`.
fn secrets(value: DeValue) -> Result<BTreeMap<String, SecretSource>, String> {
    const FORM: &str =
        "is { env = \"VARIABLE\" } or { file = \"PATH\" }. A job file is stored, so it never holds a secret itself";
    let DeValue::Table(table) = value else {
        let names = values::list(value, |name| {
            values::identifier(name.as_str().ok_or_else(|| expected("a name in quotes", &name))?)
        })?;
        return Ok(names.into_iter().map(|name| (name.clone(), SecretSource::Env(name))).collect());
    };
    let secret = |(name, source): (&toml::Spanned<toml::de::DeString>, &toml::Spanned<DeValue>)| {
        let place = source.get_ref().as_table().filter(|table| table.len() == 1).and_then(|table| table.iter().next());
        let source = match place.map(|(key, value)| (key.get_ref().to_lowercase(), value.get_ref().as_str())) {
            Some((key, Some(variable))) if key == "env" => SecretSource::Env(values::identifier(variable)?),
            Some((key, Some(file))) if key == "file" => SecretSource::File(file.into()),
            _ => return Err(format!("{name} {FORM}")),
        };
        Ok((values::identifier(name.get_ref())?, source))
    };
    table.iter().map(secret).collect()
}
