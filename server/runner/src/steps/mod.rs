//! The kinds of work that a step can do, a module for each.

mod call;
mod http;
mod shell;
mod sql;

pub use call::called_job;
use futures_util::future::BoxFuture;
use model::Outcome;
use model::plan::Task;
use model::step::Step;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::failure::Failure;
use crate::fields::Fields;
use crate::flow::Frame;
use crate::output::Output;
use crate::template::Names;

/// A step that has the key of none is told that it lacks the first.
const KINDS: &[Entry] = &[entry::<shell::Shell>(), entry::<http::Http>(), entry::<sql::Sql>(), entry::<call::Call>()];

type Done = Result<Option<Output>, Failure>;

/// A kind's settings. They are stored, and shown, as they serialize.
trait Kind: Serialize + DeserializeOwned + Send {
    /// The key that marks it in a job file.
    const KEY: &str;
    /// Whether it occupies one of its agent's slots.
    const NEEDS_SLOT: bool = true;

    /// The JSON Schema of each key that `read` asks for.
    fn schemas() -> Value;

    /// A problem is noted in `fields`, and the result is then not used.
    fn read(fields: &mut Fields, names: &Names) -> Self;

    /// Notes its counts in `step`, and returns only once its work has really stopped.
    fn execute(&self, frame: &Frame<'_>, step: &mut Step) -> impl Future<Output = Done> + Send;
}

/// A [`Kind`] without its type.
struct Entry {
    key: &'static str,
    schemas: fn() -> Value,
    read: fn(&mut Fields, &Names) -> Value,
    execute: for<'a> fn(&'a Frame<'a>, &'a Task, &'a mut Step) -> BoxFuture<'a, Done>,
}

const fn entry<K: Kind + 'static>() -> Entry {
    Entry {
        key: K::KEY,
        schemas: K::schemas,
        read: |fields, names| serde_json::to_value(K::read(fields, names)).expect("settings are JSON"),
        execute: |frame, task, step| Box::pin(execute_as::<K>(frame, task, step)),
    }
}

pub fn keys() -> Vec<&'static str> {
    KINDS.iter().map(|kind| kind.key).collect()
}

pub fn schemas() -> impl Iterator<Item = (String, Value)> {
    KINDS.iter().filter_map(|kind| (kind.schemas)().as_object().cloned()).flatten()
}

pub fn read(fields: &mut Fields, names: &Names) -> Task {
    fields.one_of(&keys());
    let kind = KINDS.iter().find(|kind| fields.has(kind.key)).unwrap_or_else(|| {
        let others = keys()[1..].join(", ");
        fields.complain(format!("this needs a command, such as run = \"echo hello\", or else one of {others}"));
        &KINDS[0]
    });
    Task { kind: kind.key.into(), settings: (kind.read)(fields, names) }
}

pub(crate) async fn execute(frame: &Frame<'_>, task: &Task, step: &mut Step) -> Done {
    let kind = KINDS.iter().find(|kind| kind.key == task.kind).ok_or_else(|| too_new(task))?;
    (kind.execute)(frame, task, step).await
}

async fn execute_as<K: Kind>(frame: &Frame<'_>, task: &Task, step: &mut Step) -> Done {
    let settings = K::deserialize(&task.settings).map_err(|_| too_new(task))?;
    let _room = frame.stop.unless_stopped(frame.run.room_for_steps.acquire()).await?;
    let _slot = if K::NEEDS_SLOT { Some(frame.stop.unless_stopped(frame.run.slot()).await?) } else { None };
    settings.execute(frame, step).await
}

fn too_new(task: &Task) -> Failure {
    Failure::new(
        Outcome::Agent,
        format!("The agent cannot read this {} step. Give it the server's version.", task.kind),
    )
}
