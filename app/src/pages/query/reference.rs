//! The columns, event types and stages that a query can use.

use leptos::prelude::*;
use model::query::{EVENT_TYPES, TABLES, TASK_EXECUTIONS, Table};
use model::stage::KNOWN;

fn part(
    title: &'static str,
    about: &'static str,
    terms: impl Iterator<Item = (&'static str, String, &'static str)>,
) -> AnyView {
    let term = |(name, kind, meaning): (&'static str, String, &'static str)| view! { <dt><code>{name}</code><small>{kind}</small></dt><dd>{meaning}</dd> };
    view! { <details open={title == TASK_EXECUTIONS.name}><summary><strong>{title}</strong><small>{about}</small></summary><dl>{terms.map(term).collect_view()}</dl></details> }.into_any()
}

pub(super) fn view() -> AnyView {
    let table = |table: Table| {
        part(
            table.name,
            table.about,
            table.columns.iter().map(|(name, kind, meaning)| (*name, format!("{kind:?}").to_lowercase(), *meaning)),
        )
    };
    view! {
        <aside id="reference" class="card" aria-label="Column reference" data-keep>
            {TABLES.map(table)}
            {part("Event types", "The values of task_event_type", EVENT_TYPES.into_iter().map(|(name, meaning)| (name, String::new(), meaning)))}
            {part("Stages", "The known ones, each with its classification", KNOWN.into_iter().map(|stage| (stage.name, stage.class.to_string(), stage.description)))}
        </aside>
    }
    .into_any()
}
