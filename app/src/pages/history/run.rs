//! The selected run: its header and actions.

use leptos::prelude::*;
use model::action::{Action, Verdict};
use model::areas::RunDetail;
use model::text::{counted, grouped};
use model::{RunId, State, Timestamp};

use super::list::trigger_label;
use super::steps;
use crate::Viewer;
use crate::components::badge::Look;
use crate::components::controls::post_button;
use crate::icon::Icon;
use crate::links::Link;

pub(super) fn view(viewer: &Viewer, here: &Link, detail: &RunDetail, log_is_open: bool) -> AnyView {
    let RunDetail { run, job, steps, .. } = detail;
    let log_toggle = if log_is_open { here.clone().with("log", "off") } else { here.clone().without(&["log"]) };
    let close = here.clone().without(&["run", "level", "step", "q", "line", "data"]);
    let shown_by_a_step = steps.iter().any(|step| step.execution.error == run.execution.error);
    let error = run.execution.error.clone().filter(|_| !shown_by_a_step);
    view! {
        <section id=format!("detail-{}", run.id) class="card run" aria-label="Selected run" data-run=run.id.0>
            <div class="run-head">
                <header>
                    <h2>{job.name.clone()}<span class="muted">{format!(" #{}", run.id)}</span></h2>
                    {Look::of_run(run).badge()}
                    <a class="icon-button" href=close.to_string() aria-label="Close this run" data-key="Escape">{Icon::Close.view()}</a>
                </header>
                {facts(viewer, detail)}
                {notes(here, detail)}
                {error.map(|error| view! { <p class="error-text">{error}</p> })}
                <div class="actions">
                    {actions(here, detail)}
                    <a class="button log-toggle" href=log_toggle.to_string() aria-current=log_is_open.then_some("true")>{Icon::Panel.view()}"Run log"</a>
                </div>
            </div>
            {steps::view(viewer, here, detail)}
        </section>
    }
    .into_any()
}

fn facts(viewer: &Viewer, RunDetail { run, .. }: &RunDetail) -> impl IntoView + use<> {
    let exact = |at: Timestamp| format!("{}.{:03}", viewer.time_beside(at, run.scheduled_at), at.0 % 1000);
    let milliseconds = |exact: i64| format!("{} ms", grouped(exact));
    let counts = run.execution.counts;
    let rejected =
        counts.rejected.filter(|rejected| *rejected > 0).map(|rejected| format!(", {} rejected", grouped(rejected)));
    let facts = [
        ("Scheduled", Some(format!("{}, {}", viewer.date(run.scheduled_at), viewer.time(run.scheduled_at)))),
        ("Started", run.execution.started_at.map(exact)),
        ("Finished", run.execution.finished_at.map(exact)),
        (
            "Trigger",
            Some(format!(
                "{}{}",
                trigger_label(run),
                run.actor.as_ref().map(|actor| format!(" by {actor}")).unwrap_or_default()
            )),
        ),
        ("Wait time", run.wait_ms().map(milliseconds)),
        ("Exec time", run.execution.exec_ms().map(milliseconds)),
        ("Items", counts.items.map(|items| grouped(items) + &rejected.unwrap_or_default())),
        (if run.is_watched() { "Host" } else { "Agent" }, run.agent.clone()),
    ];
    view! { <dl class="facts">{facts.map(|(name, value)| view! { <div><dt>{name}</dt><dd>{value.unwrap_or("—".into())}</dd></div> })}</dl> }
}

fn notes(here: &Link, RunDetail { run, job, restarts, .. }: &RunDetail) -> impl IntoView + use<> {
    let text = |text: String| view! { <li>{text}</li> }.into_any();
    let linking = |lead: &'static str, id: RunId| {
        view! { <li>{lead}<a href=here.clone().selecting(id).to_string()>{format!("#{id}")}</a></li> }.into_any()
    };
    let cancelled = |who: &String| match run.state() {
        State::Running => format!("{who} cancelled it. Waiting for its processes to stop."),
        State::Ended(model::Outcome::Cancelled) => format!("Cancelled by {who}"),
        _ => format!("{who} cancelled it, but it ended first."),
    };
    let queued = job.own.as_ref().filter(|_| run.state() == State::Queued);
    let notes = [
        run.generated.then(|| text("Generated for the demo: this run never executed.".into())),
        run.cancelled_by.as_ref().map(cancelled).map(text),
        run.parked_by.as_ref().map(|who| text(format!("Parked by {who}. It waits until someone unparks it."))),
        queued.map(|own| text(format!("Waiting in the queue “{}” for the cluster “{}”.", own.queue, own.cluster))),
        run.external_id.as_ref().map(|id| text(format!("Reported as {id}"))),
        run.parent_id.map(|parent| linking("Started by ", parent)),
        run.restart_of.map(|original| linking("Restart of ", original)),
        restarts.last().map(|latest| linking("Restarted as ", *latest)),
        (restarts.len() > 1).then(|| text(format!("Restarted {}", counted(restarts.len() as i64, "time")))),
    ];
    view! { <ul class="notes">{notes.into_iter().flatten().collect_view()}</ul> }
}

/// The actions that suit the run's state. One that its job does not allow is disabled, and says why.
fn actions(here: &Link, RunDetail { run, job, .. }: &RunDetail) -> impl IntoView + use<> {
    let offered: &[Action] = match run.state() {
        State::Scheduled | State::Queued => &[Action::Park, Action::Cancel],
        State::Parked => &[Action::Unpark, Action::Cancel],
        State::Running => &[Action::Cancel],
        State::Ended(_) => &[Action::Restart],
    };
    let why_not = |action: Action| match action.verdict(run) {
        Verdict::Allowed => job.why_not_runnable().filter(|_| action == Action::Restart),
        Verdict::Needless(why) | Verdict::Refused(why) => Some(why),
    };
    let button = |action: &Action| {
        let (class, icon, label) = match action {
            Action::Restart => ("button primary", Icon::Restart, "Restart"),
            Action::Unpark => ("button primary", Icon::Play, "Unpark"),
            Action::Park => ("button", Icon::Pause, "Park"),
            Action::Cancel => ("button danger", Icon::Cancel, "Cancel"),
        };
        let why_not = why_not(*action);
        // The id keeps a click meant for one action from landing on the next, when the run's state changes.
        let button = view! { <button id=format!("{action}-{}", run.id) class=class disabled=why_not.is_some() title=why_not>{icon.view()}{label}</button> };
        post_button(format!("/runs/{}/{action}", run.id), here, button)
    };
    view! { {offered.iter().map(button).collect_view()}{why_not(offered[0]).map(|why| view! { <small class="muted">{why}</small> })} }
}
