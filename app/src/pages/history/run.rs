//! The selected run: its header and actions.

use leptos::prelude::*;
use model::areas::RunDetail;
use model::run::{Lane, RunKind, Trigger};
use model::summary::RecentRun;
use model::text::{counted, grouped};
use model::{RunId, State, Timestamp};

use super::columns::trigger_label;
use super::{actions, steps};
use crate::Viewer;
use crate::components::badge::Look;
use crate::components::controls::choice;
use crate::components::job_actions;
use crate::icon::Icon;
use crate::links::Link;

/// `beside` is for a debug run.
pub(super) fn view(
    viewer: &Viewer,
    here: &Link,
    detail: &RunDetail,
    log_is_open: bool,
    beside: Option<AnyView>,
) -> AnyView {
    let RunDetail { run, job, steps, .. } = detail;
    let log_toggle = if log_is_open { here.clone().with("log", "off") } else { here.clone().without(&["log"]) };
    let close = here.clone().without_run().without(&["level", "q"]);
    let mut parts = steps.iter().map(|step| &step.execution).chain(detail.shards.iter().map(|shard| &shard.execution));
    let shown_by_a_step = parts.any(|part| part.error == run.execution.error);
    let error = run.execution.error.clone().filter(|_| !shown_by_a_step);
    let is_whole = RunKind::WHOLE.contains(&run.kind);
    let shortfall = job.summary.activity.shortfall(&RecentRun::of(run)).filter(|_| is_whole);
    let compare = (is_whole && run.state().has_ended()).then(|| {
        choice(
            here.clone().without_dialog().with("dialog", "compare"),
            false,
            "button",
            (Icon::Compare.view(), "Compare"),
        )
    });
    view! {
        <section id=format!("detail-{}", run.id) class="card run" aria-label="Selected run" data-run=run.id.0>
            <div class="run-head">
                <header>
                    <h2><a href=Link::job(job.id).to_string()>{job.name.clone()}</a><span class="muted">{format!(" #{}", run.id)}</span></h2>
                    {Look::of_run(run).badge()}
                    <a class="icon-button" href=close.to_string() aria-label="Close this run" data-key="Escape">{Icon::Close.view()}</a>
                </header>
                {facts(viewer, detail)}
                {notes(viewer, here, detail)}
                {error.map(|error| view! { <p class="error-text">{error}</p> })}
                {shortfall.map(|shortfall| job_actions::shortfall(here, job, shortfall))}
                <div class="actions">
                    {actions::view(here, detail)}
                    {compare}
                    <a class="button log-toggle" href=log_toggle.to_string() data-key="l" aria-current=log_is_open.then_some("true")>{Icon::Panel.view()}"Run log"</a>
                </div>
            </div>
            {steps::view(viewer, here, detail)}
            {beside}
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
    let trigger = match (run.trigger, &run.actor) {
        (Trigger::Parent, Some(job)) if run.retry == 0 => {
            format!("{} {job}", if run.kind == RunKind::Main { "After" } else { "Called by" })
        }
        (_, Some(who)) if run.retry == 0 => format!("{} by {who}", trigger_label(run)),
        _ => trigger_label(run),
    };
    let facts = [
        ("Scheduled", Some(format!("{}, {}", viewer.date(run.scheduled_at), viewer.time(run.scheduled_at)))),
        ("Started", run.execution.started_at.map(exact)),
        ("Finished", run.execution.finished_at.map(exact)),
        ("Trigger", Some(trigger)),
        ("Wait time", run.wait_ms().map(milliseconds)),
        ("Exec time", run.execution.exec_ms().map(milliseconds)),
        ("Items", counts.items.map(|items| grouped(items) + &rejected.unwrap_or_default())),
        (if run.is_watched() { "Host" } else { "Agent" }, run.agent.clone()),
    ];
    let facts = facts.into_iter().chain(run.window.map(|window| ("Data window", Some(viewer.window(window)))));
    view! { <dl class="facts">{facts.map(|(name, value)| view! { <div><dt>{name}</dt><dd>{value.unwrap_or("—".into())}</dd></div> }).collect_view()}</dl> }
}

fn notes(
    viewer: &Viewer,
    here: &Link,
    RunDetail { run, job, restarts, wait, incident, .. }: &RunDetail,
) -> impl IntoView + use<> {
    let text = |text: String| view! { <li>{text}</li> }.into_any();
    let linking = |lead: &str, id: RunId| {
        view! { <li>{lead.to_owned()}<a href=here.clone().selecting(id).to_string()>{format!("#{id}")}</a></li> }
            .into_any()
    };
    let cancelled = |who: &String| match run.state() {
        state if run.is_watched() && !state.has_ended() => {
            format!("{who} cancelled it. Waiting for that to be confirmed.")
        }
        State::Running => format!("{who} cancelled it. Waiting for its processes to stop."),
        State::Ended(model::Outcome::Cancelled) => format!("Cancelled by {who}"),
        _ => format!("{who} cancelled it, but it ended first."),
    };
    let (debugs, restarts): (Vec<_>, Vec<_>) = restarts.iter().partition(|later| later.kind == RunKind::Debug);
    let again = |later: &model::run::Run, words: [&'static str; 3]| {
        if later.kind == RunKind::Debug { words[0] } else { words[1 + usize::from(later.retry == 0)] }
    };
    let version = run.job_version.zip(job.own.as_ref()).filter(|(_, own)| own.version > 1).map(|(version, own)| {
        let link = Link::job(job.id).with("version", version).to_string();
        view! { <li>"Ran "<a href=link>{format!("version {version}")}</a>{if version < own.version { " of the job, which has changed since" } else { " of the job" }}</li> }.into_any()
    });
    let backfill = match run.lane {
        Some(Lane::Backfill { until }) => Some(text(format!(
            "Part of a backfill up to {}. Cancelling it ends the backfill.",
            viewer.date_and_minute(until)
        ))),
        _ => None,
    };
    let notes = [
        run.generated.then(|| text("Generated for the demo: this run never executed.".into())),
        run.debug_step.as_ref().map(|_| text("A debug run: it changes no status, window or count.".into())),
        run.cancelled_by.as_ref().map(cancelled).map(text),
        wait.as_ref().map(|wait| {
            wait.blocker()
                .map_or_else(|| text(wait.to_string()), |blocker| linking(&format!("{wait} The oldest is "), blocker))
        }),
        run.external_id.as_ref().map(|id| {
            let by = if job.source == model::source::REPORT { String::new() } else { format!("{}: ", job.origin()) };
            text(format!(
                "{by}Reported as {id}{}",
                run.outside.reported_as.as_ref().map(|job| format!(", of the job {job}")).unwrap_or_default()
            ))
        }),
        run.in_airflow().map(|run| {
            text(format!(
                "In Airflow: {}{}",
                run.run,
                run.task.as_ref().map(|task| format!(", try {}", task.try_number)).unwrap_or_default()
            ))
        }),
        run.parent_id
            .map(|parent| linking(if run.kind == RunKind::Shard { "A shard of " } else { "Started by " }, parent)),
        run.restart_of.map(|original| linking(again(run, ["Debugs a step of ", "Retry of ", "Restart of "]), original)),
        restarts.last().map(|latest| linking(again(latest, ["", "Retried as ", "Restarted as "]), latest.id)),
        (restarts.len() > 1).then(|| text(format!("Restarted {}", counted(restarts.len() as i64, "time")))),
        debugs.last().map(|latest| linking("Debugged in ", latest.id)),
        incident.map(|id| {
            view! { <li>"Part of "<a href=Link::incident(id).to_string()>{format!("incident {id}")}</a></li> }
                .into_any()
        }),
        backfill,
        version,
    ];
    view! { <ul class="notes">{notes.into_iter().flatten().collect_view()}</ul> }
}
