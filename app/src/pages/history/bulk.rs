//! Acting on the ticked runs, or on all that the filters admit.

use leptos::prelude::*;
use model::action::Action;
use model::text::grouped;
use model::{Result, RunId, Status};

use super::query::HistoryQuery;
use crate::Viewer;
use crate::components::bulk::verb;
use crate::components::controls::choice;
use crate::dialogs::bulk::Proposal;
use crate::icon::Icon;
use crate::links::{HISTORY, served};

/// The rows' boxes belong to this form.
pub(super) fn button(query: &HistoryQuery) -> AnyView {
    let fields = query.link.clone().without_dialog().without(&["tick"]).with("dialog", "bulk").hidden_fields();
    view! { <form id="ticked" action=served(HISTORY)>{fields}<button class="button" title="Restart, cancel, park or unpark the ticked runs, or all that match">{Icon::Bulk.view()}"Bulk…"</button></form> }.into_any()
}

pub(super) fn tick(query: &HistoryQuery, run: RunId) -> AnyView {
    let checked = query.link.all("tick").any(|ticked| ticked.parse() == Ok(run));
    view! { <td class="tick"><label><input type="checkbox" form="ticked" name="tick" value=run.0 checked=checked aria-label=format!("Tick #{run}") /></label></td> }.into_any()
}

pub(super) async fn dialog(viewer: &Viewer, query: &HistoryQuery) -> Result<AnyView> {
    let here = &query.link;
    let action = here.parsed("of")?.unwrap_or(match query.tab {
        Some(Status::Parked) => Action::Unpark,
        Some(Status::Running | Status::Scheduled) => Action::Cancel,
        _ => Action::Restart,
    });
    let (mut ticked, takes_all): (Vec<RunId>, _) = (here.list("tick")?, here.get("scope") == Some("all"));
    let actions = Action::ALL
        .iter()
        .map(|other| choice(here.clone().with("of", other), *other == action, "button", verb(*other)));
    let scopes = (!ticked.is_empty()).then(|| {
        let some = choice(here.clone().without(&["scope"]), !takes_all, "button", format!("The {} ticked", grouped(ticked.len() as i64)));
        view! { <nav class="tabs" aria-label="Which runs">{some}{choice(here.clone().with("scope", "all"), takes_all, "button", "All that match")}</nav> }
    });
    let lead = view! { <nav class="tabs" aria-label="Action">{actions.collect_view()}</nav>{scopes} }.into_any();
    ticked.retain(|_| !takes_all);
    let title = if ticked.is_empty() { "All runs that match" } else { "The ticked runs" }.into();
    // A preset's range moves with time.
    let runs =
        query.filter.from.into_iter().fold(query.view_link(), |runs, from| runs.without(&["range"]).with("from", from));
    Proposal { title, action, runs, ticked, lead }.load(viewer, here).await
}
