//! What a template can name.

use std::sync::Arc;

use minijinja::value::{Object, Value};
use model::run::Run;
use parking_lot::Mutex;

use super::value;
use crate::flow::{Data, Item};
use crate::secrets::Secrets;

pub(super) const FIELDS: [(&str, &[&str]); 3] = [
    ("window", &["start", "end"]),
    ("shard", &["index", "total"]),
    ("run", &["id", "job", "trigger", "method", "scheduled_at", "retry", "failed", "error"]),
];

/// What is the same for all steps of a run.
#[derive(Debug)]
pub(crate) struct Facts {
    pub run: Run,
    pub job: String,
    pub secrets: Secrets,
}

pub(crate) struct Scope(Arc<Root>);

#[derive(Debug)]
struct Root {
    facts: Arc<Facts>,
    data: Arc<Data>,
    item: Option<Item>,
    error: Option<String>,
    missing_secret: Mutex<Option<String>>,
}

impl Scope {
    /// `error` is why the run is failing, if it is.
    pub fn new(facts: Arc<Facts>, data: Arc<Data>, item: Option<Item>, error: Option<String>) -> Self {
        Self(Arc::new(Root { facts, data, item, error, missing_secret: Mutex::default() }))
    }

    pub(super) fn value(&self) -> Value {
        Value::from_dyn_object(self.0.clone())
    }

    pub(super) fn take_missing_secret(&self) -> Option<String> {
        self.0.missing_secret.lock().take()
    }
}

impl Object for Root {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        let (Facts { run, job, .. }, name) = (&*self.facts, name.as_str()?);
        let values: Vec<Value> = match name {
            "input" => {
                return Some(
                    self.data.input.clone().map_or_else(|| Value::from_pairs::<_, &str, Value>([]), value::of),
                );
            }
            "steps" => {
                return Some(Value::from_pairs(
                    self.data.outputs.iter().map(|(step, json)| (step.as_str(), value::of(json.clone()))),
                ));
            }
            "item" => return Some(value::of(self.item.as_ref()?.json.clone())),
            "index" => return Some(self.item.as_ref()?.index.into()),
            "secrets" => return Some(Value::from_object(SecretsOf(self.clone()))),
            "window" => vec![run.window?.start.to_string().into(), run.window?.end.to_string().into()],
            "shard" => vec![run.shard.unwrap_or(0).into(), run.total_shards.unwrap_or(1).into()],
            "run" => vec![
                run.id.0.into(),
                job.as_str().into(),
                run.trigger.as_str().into(),
                run.method.map(|method| method.as_str()).into(),
                run.scheduled_at.to_string().into(),
                run.retry.into(),
                self.error.is_some().into(),
                self.error.clone().into(),
            ],
            _ => return None,
        };
        let (_, fields) = FIELDS.iter().find(|(found, _)| *found == name)?;
        Some(Value::from_pairs(fields.iter().copied().zip(values)))
    }
}

#[derive(Debug)]
struct SecretsOf(Arc<Root>);

impl Object for SecretsOf {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        let secret = self.0.facts.secrets.values.get(name.as_str()?)?.clone();
        secret.map_err(|why| *self.0.missing_secret.lock() = Some(why)).ok().map(Value::from)
    }
}
