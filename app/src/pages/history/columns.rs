//! The columns of the list of runs: what each shows, and which filter suits it.

use model::filter::{Measure, TextField};
use model::history::NamedRun;
use model::run::{Lane, Run, RunKind, Trigger};
use model::text::{duration, grouped, shorten};

use crate::Viewer;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Filter {
    Status,
    Job,
    Trigger,
    Queue,
    Cluster,
    Scheduled,
    Compare(Measure),
    Text(TextField),
}

pub(super) struct Column {
    /// In the address, and as a CSS class.
    pub key: &'static str,
    pub label: &'static str,
    pub filter: Filter,
    pub is_usual: bool,
    /// The list fills in status, job, input and log itself.
    pub text: fn(&Viewer, &NamedRun) -> Option<String>,
}

const fn usual(
    key: &'static str,
    label: &'static str,
    filter: Filter,
    text: fn(&Viewer, &NamedRun) -> Option<String>,
) -> Column {
    Column { key, label, filter, is_usual: true, text }
}

const fn extra(
    key: &'static str,
    label: &'static str,
    filter: Filter,
    text: fn(&Viewer, &NamedRun) -> Option<String>,
) -> Column {
    Column { is_usual: false, ..usual(key, label, filter, text) }
}

pub(super) static COLUMNS: [Column; 18] = [
    usual("status", "Status", Filter::Status, |_, _| None),
    usual("job", "Job", Filter::Job, |_, _| None),
    extra("id", "Id", Filter::Text(TextField::Id), |_, named| {
        Some(named.run.external_id.clone().unwrap_or(named.run.id.to_string()))
    }),
    usual("trigger", "Trigger", Filter::Trigger, |_, named| Some(trigger_label(&named.run))),
    usual("time", "Scheduled", Filter::Scheduled, |viewer, named| {
        Some(viewer.time_beside(named.run.scheduled_at, viewer.now))
    }),
    extra("started", "Started", Filter::Compare(Measure::Started), |viewer, named| {
        Some(viewer.time_beside(named.run.execution.started_at?, viewer.now))
    }),
    extra("finished", "Finished", Filter::Compare(Measure::Finished), |viewer, named| {
        Some(viewer.time_beside(named.run.execution.finished_at?, viewer.now))
    }),
    extra("window", "Data window", Filter::Compare(Measure::Window), |viewer, named| {
        Some(viewer.window(named.run.window?))
    }),
    usual("wait", "Wait time", Filter::Compare(Measure::Wait), |_, named| named.run.wait_ms().map(duration)),
    usual("exec", "Exec time", Filter::Compare(Measure::Exec), |viewer, NamedRun { run, .. }| {
        Some(duration(run.execution.finished_at.unwrap_or(viewer.now).since(run.execution.started_at?)))
    }),
    usual("items", "Items", Filter::Compare(Measure::Items), |_, named| named.run.execution.counts.items.map(grouped)),
    extra("rejected", "Rejected", Filter::Compare(Measure::Rejected), |_, named| {
        named.run.execution.counts.rejected.map(grouped)
    }),
    extra("queue", "Queue", Filter::Queue, |_, named| named.run.queue.clone()),
    extra("cluster", "Cluster", Filter::Cluster, |_, named| named.run.cluster.clone()),
    extra("agent", "Agent", Filter::Text(TextField::Agent), |_, named| named.run.agent.clone()),
    extra("input", "Input", Filter::Text(TextField::Input), |_, _| None),
    extra("logged", "Log", Filter::Text(TextField::Log), |_, _| None),
    usual("error", "Error", Filter::Text(TextField::Error), |_, named| {
        Some(shorten(named.run.execution.error.as_ref()?.lines().next()?, 200).into_owned())
    }),
];

impl Filter {
    /// Its keys in the address, each with the word that leads up to its value.
    pub fn keys(self) -> Vec<(String, &'static str)> {
        let plain = |keys: &[(&str, &'static str)]| keys.iter().map(|(key, word)| ((*key).to_owned(), *word)).collect();
        match self {
            Self::Status => plain(&[("status", "is"), ("outcome", "is")]),
            Self::Job => plain(&[("job", "is"), ("job_id", "is")]),
            Self::Trigger => plain(&[("trigger", "is")]),
            Self::Queue => plain(&[("queue", "is")]),
            Self::Cluster => plain(&[("cluster", "is")]),
            Self::Scheduled => plain(&[("from", "after"), ("to", "before"), ("on", "on")]),
            Self::Text(field) => plain(&[(field.as_str(), "contains")]),
            Self::Compare(measure) => {
                let words = if measure.is_time() { measure.comparisons() } else { &["more than", "less than"] };
                measure
                    .comparisons()
                    .iter()
                    .zip(words)
                    .map(|(comparison, word)| (format!("{measure}_{comparison}"), *word))
                    .collect()
            }
        }
    }
}

pub(super) fn trigger_name(trigger: Trigger) -> &'static str {
    match trigger {
        Trigger::Manual => "Manual",
        Trigger::Scheduled => "Scheduled",
        Trigger::Api => "API",
        Trigger::Webhook => "Webhook",
        Trigger::Message => "Message",
        Trigger::Parent => "Parent",
        Trigger::External => "External",
    }
}

pub(super) fn trigger_label(run: &Run) -> String {
    match (run.kind, run.shard, run.method) {
        _ if run.generated => "Generated".into(),
        (RunKind::Debug, ..) => "Debug".into(),
        (_, Some(shard), _) => format!("Shard {shard}"),
        _ if run.retry > 0 => format!("Retry {}", run.retry),
        _ if run.restart_of.is_some() => "Restart".into(),
        _ if matches!(run.lane, Some(Lane::Backfill { .. })) => "Backfill".into(),
        (.., Some(method)) => format!("Webhook {method}"),
        _ => trigger_name(run.trigger).into(),
    }
}
