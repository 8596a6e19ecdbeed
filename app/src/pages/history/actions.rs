//! The buttons of the selected run. One that its job does not allow is disabled, and says why.

use leptos::prelude::*;
use model::State;
use model::action::{Action, Verdict};
use model::areas::RunDetail;
use model::run::Lane;
use model::step::first_unfinished;
use model::text::shorten;

use crate::components::controls::{choice, menu, post_button};
use crate::icon::Icon;
use crate::links::{Link, served};

pub(super) fn view(here: &Link, detail: &RunDetail) -> AnyView {
    let RunDetail { run, job, .. } = detail;
    let offered: &[Action] = match run.state() {
        state if run.is_watched() && !state.has_ended() => &[Action::Cancel],
        State::Scheduled | State::Queued => &[Action::Park, Action::Cancel],
        State::Parked => &[Action::Unpark, Action::Cancel],
        State::Running => &[Action::Cancel],
        State::Ended(_) => &[Action::Restart],
    };
    let why_not = |action: Action| match action.verdict_in(run, job) {
        Verdict::Allowed => job.why_not_runnable().filter(|_| action == Action::Restart && !run.is_watched()),
        Verdict::Needless(why) | Verdict::Refused(why) => Some(why),
    };
    let button = |action: &Action| {
        let (class, icon, label) = match action {
            Action::Restart => ("button primary", Icon::Restart, "Restart"),
            Action::Unpark => ("button primary", Icon::Play, "Unpark"),
            Action::Park => ("button", Icon::Pause, "Park"),
            Action::Cancel => ("button danger", Icon::Cancel, "Cancel"),
        };
        // The id keeps a click meant for one action from landing on the next, when the run's state changes.
        let (why_not, id) = (why_not(*action), format!("{action}-{}", run.id));
        let loses_work = run.attempt > 0 || run.is_watched() || run.lane == Some(Lane::Live);
        match (action, why_not) {
            (Action::Restart, None) if run.is_watched() => {
                let has_failed_tasks = job.watch.restart_url.is_none()
                    && run.state().has_failed()
                    && run.in_airflow().is_some_and(|run| run.task.is_none());
                let failed_only = has_failed_tasks.then(|| {
                    post_button(
                        format!("/runs/{}/resume", run.id),
                        here,
                        view! { <button class=class>{icon.view()}"Restart the failed tasks"</button> },
                    )
                });
                let class = if has_failed_tasks { "button" } else { class };
                (
                    failed_only,
                    choice(here.clone().with("dialog", "restart"), false, class, view! { {icon.view()}"Restart…" }),
                )
                    .into_any()
            }
            (Action::Restart, None) => restart(here, detail),
            (Action::Restart, _) if run.is_failed_debug() && !run.is_watched() => {
                let label = if detail.is_dismissed { "Dismissed" } else { "Dismiss the failure" };
                post_button(
                    format!("/runs/{}/dismiss", run.id),
                    here,
                    view! { <button class="button" disabled=detail.is_dismissed>{label}</button> },
                )
            }
            (Action::Cancel, Some(_)) if run.cancelled_by.is_some() => {
                choice(here.clone().opening("cancel", run.id), false, class, "Cancel and continue")
            }
            (Action::Cancel, None) if loses_work => {
                let ask = view! { <button id=id class=class>{icon.view()}{label}</button> };
                view! { <form action=served(here.path())>{here.clone().opening("cancel", run.id).hidden_fields()}{ask}</form> }.into_any()
            }
            _ => {
                let button = view! { <button id=id class=class disabled=why_not.is_some() title=why_not>{icon.view()}{label}</button> };
                post_button(format!("/runs/{}/{action}", run.id), here, button)
            }
        }
    };
    view! { {offered.iter().map(button).collect_view()}{why_not(offered[0]).map(|why| view! { <small class="muted">{why}</small> })} }.into_any()
}

/// What a restart that reuses finished work would begin with, if it would reuse any.
fn resumption(RunDetail { run, steps, shards, .. }: &RunDetail) -> Option<String> {
    if run.resumes && run.attempt == 0 {
        return Some("Restart from the failed step".into());
    } else if run.is_split() {
        return shards.iter().any(|shard| shard.state().has_failed()).then(|| "Restart the failed shards".into());
    }
    let failed = first_unfinished(run, steps)?;
    let first = steps
        .iter()
        .find(|step| step.name == failed.name || (step.parent.is_none() && step.why_not_whole().is_some()))?;
    let has_parts = steps.iter().any(|step| step.parent.as_ref() == Some(&first.name));
    (first.position > 0 || has_parts).then(|| format!("Restart from “{}”", shorten(&first.name, 24)))
}

fn restart(here: &Link, detail: &RunDetail) -> AnyView {
    let id = detail.run.id;
    let post = |action: &str, class: &'static str, icon: Option<Icon>, label: String| {
        post_button(
            format!("/runs/{id}/{action}"),
            here,
            view! { <button id=format!("{action}-{id}") class=class>{icon.map(Icon::view)}{label}</button> },
        )
    };
    let (main, whole) = match resumption(detail) {
        Some(label) => (
            post("resume", "button primary", Some(Icon::Restart), label),
            Some(post("restart", "menu-item", None, "Restart the whole run".into())),
        ),
        None => (post("restart", "button primary", Some(Icon::Restart), "Restart".into()), None),
    };
    let edited = choice(here.clone().with("dialog", "edit-input"), false, "menu-item", "Restart with another input…");
    view! { <div class="split-button primary">{main}{menu("restart-menu", view! { <span class="for-readers">"Other ways to restart"</span> }, (whole, edited))}</div> }.into_any()
}
