//! What can be done to a job, and who is holding it back.

use leptos::prelude::*;
use model::hold::HoldKind;
use model::job::{Job, JobStatus};
use model::usual::Shortfall;

use super::controls::{choice, post_button};
use crate::Viewer;
use crate::icon::Icon;
use crate::links::Link;

/// A job with windows has no "now" to run for, so its button backfills.
pub fn run_button(here: &Link, job: &Job, class: &'static str, with_label: bool) -> AnyView {
    let why_not = job.why_not_runnable();
    if job.progress.is_some() && why_not.is_none() {
        let link = here.clone().opening("backfill", job.id).to_string();
        return view! { <a class=class href=link title="Backfill" aria-label=format!("Backfill {}", job.name)>{Icon::Backfill.view()}{with_label.then_some("Backfill")}</a> }.into_any();
    }
    let button = view! {
        <button class=class disabled=why_not.is_some() title=why_not.unwrap_or("Run now") aria-label=format!("Run now: {}", job.name)>
            {Icon::Play.view()}{with_label.then_some("Run now")}
        </button>
    };
    post_button(format!("/jobs/{}/run", job.id), here, button)
}

pub fn menu(here: &Link, job: &Job) -> AnyView {
    let asking = |kind: &str, label: &'static str, why_not: Option<&'static str>| match why_not {
        None => choice(here.clone().opening(kind, job.id), false, "menu-item", label),
        Some(why) => view! { <button class="menu-item" disabled title=why>{label}</button> }.into_any(),
    };
    let is_stopped = job.stopped_by().is_some();
    let hold = |(kind, begin): (HoldKind, &'static str)| {
        if job.hold(kind).is_some() || (kind == HoldKind::Pause && is_stopped) {
            Some(end_button(here, job, kind, "menu-item"))
        } else {
            let is_offered = kind != HoldKind::PauseWriting || job.why_not_held(kind).is_none();
            is_offered.then(|| asking(kind.as_str(), begin, job.why_not_held(kind)))
        }
    };
    let holds = [(HoldKind::Pause, "Pause…"), (HoldKind::PauseWriting, "Pause writing…"), (HoldKind::Park, "Park…")];
    view! {
        <details class="menu at-end" id=format!("job-menu-{}", job.id)>
            <summary class="icon-button" aria-label=format!("More actions for {}", job.name)>{Icon::More.view()}</summary>
            <div class="menu-body">
                {job.progress.is_none().then(|| asking("run", "Run with input…", job.why_not_runnable()))}
                {job.own.is_none().then(|| asking("watch", "Schedule and webhooks…", job.removal.map(|_| "It is being deleted.")))}
                {job.own.is_some().then(|| asking("rerun", rerun_label(job), job.why_not_runnable()))}
                {holds.map(hold)}
                {is_stopped.then(|| asking("skip-window", "Skip the cancelled window…", None))}
                {choice(Link::to(crate::links::SETTINGS).with("tab", "storage").opening("keep", job.id), false, "menu-item", "Retention…")}
                {asking("delete", "Delete…", job.removal.map(|_| "It is being deleted."))}
            </div>
        </details>
    }
    .into_any()
}

fn end_button(here: &Link, job: &Job, kind: HoldKind, class: &'static str) -> AnyView {
    // It asks which of the parked runs go on.
    if kind == HoldKind::Park && job.summary.waiting.parked.is_some() && job.progress.is_none() {
        return choice(here.clone().opening("end-park", job.id), false, class, "Unpark…");
    }
    let label = match kind {
        HoldKind::Pause => "Resume",
        HoldKind::PauseWriting => "Resume writing",
        HoldKind::Park => "Unpark",
    };
    post_button(format!("/jobs/{}/end-{kind}", job.id), here, view! { <button class=class>{label}</button> })
}

/// One sentence for each thing that holds the job back: who, why, and until when.
pub fn holds_in_words(viewer: &Viewer, job: &Job) -> Vec<String> {
    let holds = job.holds.iter().map(|hold| {
        let until = hold.until.map(|until| format!(" until {}", viewer.date_and_minute(until))).unwrap_or_default();
        let reason = hold.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        format!("{} by {}{until}{reason}", hold.kind.label(), hold.by)
    });

    holds
        .chain(
            job.stopped_by().map(|run| format!("Run #{run} was cancelled. Resume to run its window again, or skip it")),
        )
        .chain(has_run_parked_alone(job).then(|| "A run is parked until someone unparks it".into()))
        .chain(
            (job.status() == JobStatus::ClusterStopped).then(|| "Its cluster is stopped or has no live agent".into()),
        )
        .collect()
}

fn has_run_parked_alone(job: &Job) -> bool {
    let waiting = job.summary.waiting;
    waiting.parked.is_some() && !waiting.holding && job.holds.is_empty() && job.why_not_own().is_none()
}

/// Why the job shows Warnings, unless that is for too few items.
pub fn warning(job: &Job) -> Option<String> {
    let run = job.summary.activity.deciding.filter(|_| job.status() == JobStatus::Warnings)?;
    Some(format!("Run #{} {}", run.id, run.flaw()?))
}

/// Says that a run did too little, with the way to mend it.
pub fn shortfall(here: &Link, job: &Job, shortfall: Shortfall) -> AnyView {
    let rerun = choice(here.clone().opening("rerun", job.id), false, "button", rerun_label(job));
    view! { <div class="blocker warn">{Icon::Empty.view()}<p>{format!("{shortfall}.")}</p>{rerun}</div> }.into_any()
}

fn rerun_label(job: &Job) -> &'static str {
    if job.progress.is_some() { "Rerun the empty windows…" } else { "Rerun the empty runs…" }
}

/// The buttons that let a job go on, for beside what holds it back.
pub fn releases(here: &Link, job: &Job) -> AnyView {
    let is_stopped = job.stopped_by().is_some();
    let end = |kind| end_button(here, job, kind, "button small");
    let asking = |dialog: &str, label| choice(here.clone().opening(dialog, job.id), false, "button small", label);
    view! {
        <div class="releases">
            {(is_stopped || job.hold(HoldKind::Pause).is_some()).then(|| end(HoldKind::Pause))}
            {is_stopped.then(|| asking("skip-window", "Skip the cancelled window…"))}
            {[HoldKind::PauseWriting, HoldKind::Park].map(|kind| job.hold(kind).map(|_| end(kind)))}
            {has_run_parked_alone(job).then(|| choice(Link::history_of(job, true).with("status", "parked").with("range", "all"), false, "button small", "Parked runs"))}
            {job.cluster().filter(|_| job.status() == JobStatus::ClusterStopped).map(|name| choice(Link::cluster(name), false, "button small", "Open the cluster"))}
        </div>
    }
    .into_any()
}
