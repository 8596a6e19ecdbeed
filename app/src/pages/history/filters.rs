//! The columns' filters: the panel that sets them, and the chips that show them.

use leptos::prelude::*;
use model::filter::Measure;
use model::run::Trigger;
use model::{Outcome, Result, State, Status};

use super::columns::{COLUMNS, Column, Filter, trigger_name};
use super::query::HistoryQuery;
use crate::Viewer;
use crate::components::badge::Look;
use crate::components::dialog::text_field;
use crate::components::filters::{LISTED, checklist, chip, group, panel};

const KINDS: [(&str, &str); 2] = [("children", "Shards and child runs"), ("debug", "Debug runs")];

/// With `of` in the address, it holds only that column's filter.
pub(super) async fn dialog(viewer: &Viewer, query: &HistoryQuery) -> Result<AnyView> {
    let (here, names) = (&query.link, viewer.engine.names("", LISTED + 1).await?);
    let only = COLUMNS.iter().find(|column| here.get("of") == Some(column.key));
    let columns: Vec<&Column> = only.map_or_else(|| COLUMNS.iter().collect(), |column| vec![column]);
    let named = |key, names: &[String]| checklist(here, key, names.iter().map(|name| (name.clone(), name.clone())));
    let fields = |column: &Column| match column.filter {
        Filter::Status => {
            let statuses = Status::ALL.iter().map(|status| (status.to_string(), Look::name_of(*status).to_owned()));
            let outcomes = Outcome::ALL
                .iter()
                .map(|outcome| (outcome.to_string(), Look::of(State::Ended(*outcome)).label.to_owned()));
            vec![checklist(here, "status", statuses), checklist(here, "outcome", outcomes)]
        }
        Filter::Job => vec![named("job", &names.jobs)],
        Filter::Queue => vec![named("queue", &names.queues)],
        Filter::Cluster => vec![named("cluster", &names.clusters)],
        Filter::Trigger => vec![checklist(
            here,
            "trigger",
            Trigger::ALL.iter().map(|trigger| (trigger.to_string(), trigger_name(*trigger).to_owned())),
        )],
        filter => {
            let example = match filter {
                Filter::Compare(Measure::Wait | Measure::Exec) => "90s",
                Filter::Compare(Measure::Items | Measure::Rejected) => "1,000",
                Filter::Text(_) => "",
                _ => "2027-01-02",
            };
            let field = |(key, word): (String, &str)| {
                let value = query.as_typed(viewer, &key);
                text_field(key, word[..1].to_uppercase() + &word[1..], value, example)
            };
            filter.keys().into_iter().map(field).collect()
        }
    };
    let kind = |(key, label): (&'static str, &str)| checklist(here, key, [("true".to_owned(), label.to_owned())]);
    let groups = (
        columns.iter().map(|column| group(column.label, fields(column))).collect_view(),
        only.is_none().then(|| group("Also show", KINDS.map(kind))),
    );
    let keys: Vec<(String, _)> = columns.iter().flat_map(|column| column.filter.keys()).collect();
    let kinds = KINDS.iter().map(|(key, _)| *key).filter(|_| only.is_none());
    let keys: Vec<&str> = keys.iter().map(|(key, _)| key.as_str()).chain(kinds).chain(["cursor", "effort"]).collect();
    Ok(panel(
        viewer,
        only.map_or("Filter runs".into(), |column| format!("Filter by {}", column.label.to_lowercase())),
        here,
        &keys,
        groups,
    ))
}

/// For every filter but the range and a single status, which have controls of their own.
pub(super) fn chips(query: &HistoryQuery) -> Vec<AnyView> {
    let (list, mut chips) = (query.list_link(), Vec::new());
    for column in COLUMNS
        .iter()
        .filter(|column| column.filter != Filter::Scheduled && (column.filter != Filter::Status || query.tab.is_none()))
    {
        for (key, word) in column.filter.keys() {
            let values: Vec<&str> = query.link.all(&key).collect();
            match key.as_str() {
                "job_id" => {}
                "job" => chips.extend(
                    values.into_iter().map(|job| chip(job, list.clone().toggling("job", job).without(&["job_id"]))),
                ),
                _ if values.is_empty() => {}
                _ => chips.push(chip(
                    &format!("{} {word} {}", column.label, values.join(" or ")),
                    list.clone().without(&[&key]),
                )),
            }
        }
    }
    chips.extend(
        query.link.get("incident").map(|id| chip(&format!("Incident {id}"), list.clone().without(&["incident"]))),
    );
    chips.extend(query.link.get("gaps").map(|_| chip("Empty or missed", list.clone().without(&["gaps"]))));
    chips.extend(
        KINDS
            .iter()
            .filter(|(key, _)| query.link.get(key) == Some("true"))
            .map(|(key, label)| chip(label, list.clone().without(&[key]))),
    );
    chips
}
