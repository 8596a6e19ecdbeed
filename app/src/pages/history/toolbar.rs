//! The job, the range and the status tabs.

use leptos::prelude::*;
use model::history::Tally;
use model::text::grouped;
use model::{Outcome, State, Status};

use super::query::{HistoryQuery, PRESETS, Preset, RANGE_KEYS, statuses_in_tab};
use crate::Viewer;
use crate::components::badge::Look;
use crate::components::controls::{choice, menu};
use crate::icon::Icon;
use crate::links::HISTORY;

pub(super) fn view(viewer: &Viewer, query: &HistoryQuery, tally: &Tally) -> impl IntoView + use<> {
    let job = query.filter.job.clone().map(|job| {
        let every_job = query.list_link().without(&["job", "job_id"]).to_string();
        view! { <a class="button chip" href=every_job title="Show all jobs"><span>{job}</span>{Icon::Close.view()}</a> }
    });
    view! {
        <div class="toolbar">
            <h1>"History"</h1>
            {job}
            {range(viewer, query)}
            <nav id="tabs" class="tabs" aria-label="Status">
                {tab(query, tally, None, "All")}
                {tab(query, tally, Some(Status::Running), "In progress")}
                {tab(query, tally, Some(Status::Scheduled), "Scheduled")}
                {tab(query, tally, Some(Status::Finished), "Finished")}
                {tab(query, tally, Some(Status::Failed), "Failed")}
                {tab(query, tally, Some(Status::Parked), "Parked")}
            </nav>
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
    let field = |key: &'static str, label: &'static str, at: Option<model::Timestamp>| {
        let value = if query.range_problem.is_some() {
            query.link.get(key).map(str::to_owned)
        } else {
            at.filter(|_| query.preset.is_none()).map(|at| viewer.typed(at))
        };
        view! { <label>{label}<span class="field"><input name=key value=value placeholder="2027-01-02 16:55" autocomplete="off" /></span></label> }
    };
    let body = view! {
        {PRESETS.map(preset)}
        <form class="custom-range" action=HISTORY aria-label="Custom range">
            <strong>"Custom"</strong>
            {field("from", "From", query.filter.from)}
            {field("to", "To", query.filter.to)}
            <small class="muted">{format!("In {}. Either may be left empty.", viewer.zone.name())}</small>
            <button class="button primary">"Show"</button>
            {unranged.clone().hidden_fields()}
        </form>
    };
    menu("range-menu", (Icon::Calendar.view(), label), body)
}

fn tab(query: &HistoryQuery, tally: &Tally, status: Option<Status>, label: &'static str) -> AnyView {
    let all = query.list_link().without(&["status", "outcome"]);
    let link = status.map_or(all.clone(), |status| all.with("status", status));
    let current = query.tab == status;
    let in_tab = |state: State| status.is_none_or(|status| statuses_in_tab(status).contains(&state.status()));
    let (label, count) = match query.filter.outcomes[..] {
        [outcome] if current => {
            (Look::of(State::Ended(outcome)).label, tally.count(|state| state == State::Ended(outcome)))
        }
        _ => (label, tally.count(in_tab)),
    };
    let alarming = status == Some(Status::Failed)
        && tally.count(|state| state.has_failed() && state != State::Ended(Outcome::Cancelled)) > 0;
    let content = view! { {label}<span class=if alarming { "count bad" } else { "count" }>{grouped(count)}</span> };
    let button = choice(link.clone(), current, "button", content);

    let outcome = |outcome: &Outcome| {
        let state = State::Ended(*outcome);
        let content = view! { {Look::of(state).badge()}<span class="count">{grouped(tally.count(|found| found == state))}</span> };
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
