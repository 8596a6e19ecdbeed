//! The job, the range and the status tabs.

use leptos::prelude::*;
use model::{Outcome, State, Status};

use super::counts::Counts;
use super::query::{HistoryQuery, PRESETS, Preset, RANGE_KEYS, statuses_in_tab};
use crate::Viewer;
use crate::components::badge::Look;
use crate::components::controls::{choice, menu};
use crate::icon::Icon;
use crate::links::{HISTORY, served};

pub(super) fn view(viewer: &Viewer, query: &HistoryQuery, counts: &Counts, tools: AnyView) -> impl IntoView + use<> {
    let tabs = [
        None,
        Some(Status::Running),
        Some(Status::Scheduled),
        Some(Status::Finished),
        Some(Status::Failed),
        Some(Status::Parked),
    ];
    view! {
        <div class="toolbar">
            <h1>"History"</h1>
            {super::filters::chips(query)}
            {range(viewer, query)}
            <nav id="tabs" class="tabs" aria-label="Status">{tabs.map(|status| tab(query, counts, status))}</nav>
            {tools}
        </div>
    }
}

fn range(viewer: &Viewer, query: &HistoryQuery) -> AnyView {
    let unranged = query.list_link().without(&RANGE_KEYS);
    let label = match (query.preset, query.filter.from, query.filter.to) {
        (Some(preset), ..) => preset.label.to_owned(),
        (_, Some(from), Some(to)) if viewer.same_day(from, to) => {
            format!("{} – {}", viewer.date_and_minute(from), &viewer.time(to)[..5])
        }
        (_, Some(from), Some(to)) => format!("{} – {}", viewer.date_and_minute(from), viewer.date_and_minute(to)),
        (_, Some(from), None) => format!("Since {}", viewer.date_and_minute(from)),
        (_, None, to) => format!("Until {}", viewer.date_and_minute(to.unwrap_or(viewer.now))),
    };
    let preset = |preset: Preset| {
        choice(unranged.clone().with("range", preset.key), query.preset == Some(preset), "menu-item", preset.label)
    };
    let field = |key: &'static str, label: &'static str| {
        let value = query.as_typed(viewer, key);
        view! { <label>{label}<span class="field"><input name=key value=value placeholder="2027-01-02 16:55" autocomplete="off" /></span></label> }
    };
    let body = view! {
        {PRESETS.map(preset)}
        <form class="menu-form custom-range" action=served(HISTORY) aria-label="Custom range">
            <strong>"Custom"</strong>
            {field("from", "From")}
            {field("to", "To")}
            <small class="muted">{format!("In {}. Either may be left empty.", viewer.zone.name())}</small>
            <button class="button primary">"Show"</button>
            {unranged.clone().hidden_fields()}
        </form>
    };
    menu("range-menu", (Icon::Calendar.view(), label), body)
}

fn tab(query: &HistoryQuery, counts: &Counts, status: Option<Status>) -> AnyView {
    let all = query.list_link().without(&["status", "outcome"]);
    let link = status.map_or(all.clone(), |status| all.with("status", status));
    let is_mixed = query.tab.is_none() && !(query.filter.statuses.is_empty() && query.filter.outcomes.is_empty());
    let current = query.tab == status && !is_mixed;
    let label = match query.filter.outcomes[..] {
        [outcome] if current => Look::of(State::Ended(outcome)).label,
        _ => status.map_or("All", Look::name_of),
    };
    let in_tab = |state: State| {
        if current {
            query.filter.admits(state)
        } else {
            status.is_none_or(|status| statuses_in_tab(status).contains(&state.status()))
        }
    };
    let alarming = status == Some(Status::Failed)
        && counts.count(|state| state.has_failed() && state != State::Ended(Outcome::Cancelled)) > 0;
    let button = choice(
        link.clone(),
        current,
        "button",
        (label, counts.number(if alarming { "count bad" } else { "count" }, in_tab)),
    );

    let outcome = |outcome: &Outcome| {
        let state = State::Ended(*outcome);
        let content = (Look::of(state).badge(), counts.number("count", |found| found == state));
        choice(link.clone().with("outcome", outcome), query.filter.outcomes.contains(outcome), "menu-item", content)
    };
    let outcomes =
        || Outcome::ALL.iter().filter(|outcome| Some(outcome.status()) == status).map(outcome).collect_view();
    let narrow = |id, label: &'static str| menu(id, view! { <span class="for-readers">{label}</span> }, outcomes());
    match status {
        Some(Status::Finished) => {
            view! { <div class="split-button">{button}{narrow("finished-menu", "Finished by outcome")}</div> }
                .into_any()
        }
        Some(Status::Failed) => {
            view! { <div class="split-button">{button}{narrow("failed-menu", "Failed by outcome")}</div> }.into_any()
        }
        _ => button,
    }
}
