//! Open runs: by job, and one by one.

use leptos::prelude::*;
use model::monitor::{ActiveGroup, ActiveRun};
use model::text::{duration, grouped, rough_duration, shorten};
use model::{JobId, Result, State};

use super::{nothing, pager, queue_cell, table};
use crate::Viewer;
use crate::components::badge::Look;
use crate::components::controls::choice;
use crate::icon::Icon;
use crate::links::{Link, MONITOR};

const GROUPS: usize = 50;
const RUNS: usize = 200;
const HEADINGS: [&str; 6] = ["Name", "Status", "Queue", "Start", "Progress", "Actions"];

pub(super) async fn groups(viewer: &Viewer, here: &Link, page: usize) -> Result<AnyView> {
    let active = viewer.engine.active((page - 1) * GROUPS, GROUPS).await?;
    if active.groups.is_empty() && page == 1 {
        return Ok(nothing(
            "Nothing is active",
            "Runs show here while they are scheduled, queued, parked or in progress.",
        ));
    }
    let group = |ActiveGroup { lead, counts }: ActiveGroup| {
        let (job, total) = (lead.run.job_id, counts.values().sum::<i64>());
        let count = |(state, count): (&State, &i64)| {
            let look = Look::of(*state);
            view! { <span class=format!("badge {}", look.tone)>{look.icon.view()}{format!("{} {}", grouped(*count), look.label.to_lowercase())}</span> }
        };
        let due = total - counts.get(&State::Scheduled).unwrap_or(&0);
        let all = (due > 1 && lead.why_not_cancelled.is_none()).then(|| terminate_all(here, job));
        let full_list =
            (total > 1).then(|| choice(Link::to(MONITOR).with("job", job), false, "button small", "Full list"));
        let actions = (full_list, all.unwrap_or_else(|| terminate(here, &lead))).into_any();
        row(
            viewer,
            format!("active-job-{job}"),
            lead,
            counts.iter().rev().map(count).collect_view().into_any(),
            actions,
        )
    };
    Ok(table(&HEADINGS, active.groups.into_iter().map(group).collect(), pager(here, page, active.has_more)))
}

pub(super) async fn of_job(viewer: &Viewer, here: &Link, job: JobId) -> Result<AnyView> {
    let (job, mut open) = futures_util::try_join!(viewer.engine.job(job), viewer.engine.active_runs(job, RUNS + 1))?;
    let more = (open.len() > RUNS).then(|| {
        let rest = Link::history_of(&job, true).with("range", "all").with("status", "running,queued,parked,scheduled");
        view! { <div class="pager"><span class="muted">{format!("These are the first {RUNS}.")}</span>{choice(rest, false, "button small", "See all in History")}</div> }.into_any()
    });
    open.truncate(RUNS);
    let all = open
        .iter()
        .any(|active| active.run.state() != State::Scheduled && active.why_not_cancelled.is_none())
        .then(|| terminate_all(here, job.id));
    let list = if open.is_empty() {
        nothing("Nothing is active", "This job has no open run.")
    } else {
        runs(viewer, here, open, more)
    };
    Ok(view! { <div class="toolbar"><h2>{choice(Link::job(job.id), false, "link", job.name)}</h2><div class="tools">{all}</div></div>{list} }.into_any())
}

pub(super) fn runs(viewer: &Viewer, here: &Link, open: Vec<ActiveRun>, footer: Option<AnyView>) -> AnyView {
    let run = |active: ActiveRun| {
        let (badge, action) = (Look::of_run(&active.run).badge().into_any(), terminate(here, &active));
        row(viewer, format!("active-run-{}", active.run.id), active, badge, action)
    };
    table(&HEADINGS, open.into_iter().map(run).collect(), footer)
}

fn terminate_all(here: &Link, job: JobId) -> AnyView {
    choice(here.clone().opening("terminate-all", job), false, "button small danger", "Terminate all")
}

fn terminate(here: &Link, ActiveRun { run, why_not_cancelled, .. }: &ActiveRun) -> AnyView {
    let label = if run.cancelled_by.is_some() { "Cancel and continue" } else { "Terminate" };
    match why_not_cancelled {
        None => choice(here.clone().opening("terminate", run.id), false, "button small danger", label),
        Some(why) => view! { <button class="button small" disabled title=*why>{label}</button> }.into_any(),
    }
}

fn row(viewer: &Viewer, id: String, active: ActiveRun, status: AnyView, actions: AnyView) -> AnyView {
    let (run, progress) = (&active.run, progress(viewer, &active));
    let start = run.execution.started_at.map_or_else(
        || format!("Due {}", viewer.time_beside(run.scheduled_at, viewer.now)),
        |at| viewer.time_beside(at, viewer.now),
    );
    view! {
        <tr id=id data-run-id=run.id.0>
            <th scope="row" class="name"><a href=Link::run(run.id).to_string() title=format!("Run #{}", run.id)>{active.job.clone()}</a></th>
            <td><div class="badges">{status}</div></td>
            {queue_cell(run.queue.clone())}
            <td data-label=run.execution.started_at.map(|_| "Started")>{start}</td>
            <td class="progress">{progress}</td>
            <td><div class="tools">{actions}</div></td>
        </tr>
    }
    .into_any()
}

fn progress(viewer: &Viewer, active: &ActiveRun) -> AnyView {
    let Some(elapsed) = active.elapsed_ms(viewer.now) else {
        let blocker = active
            .wait
            .as_ref()
            .and_then(|wait| wait.blocker())
            .map(|id| choice(Link::run(id), false, "link", format!("Run #{id}")));
        return view! { <span class="muted">{active.wait.as_ref().map(ToString::to_string)}" "</span>{blocker} }
            .into_any();
    };
    let flags = [
        active.is_overlong(viewer.now).then(|| "Overlong".to_owned()),
        active.silent_ms(viewer.now).map(|quiet| format!("Silent for {}", rough_duration(quiet))),
    ];
    let steps = active.steps.first().map(|step| {
        let more = if active.steps.len() > 1 { format!(" and {} more", active.steps.len() - 1) } else { String::new() };
        format!(" · in {}{more}", shorten(step, 40))
    });
    let is_between = !active.run.is_watched() && !active.run.is_split() && active.run.heard_at.is_some();
    let steps = steps.or(is_between.then(|| " · between steps, or waiting to retry one".into()));
    view! {
        <strong>{duration(elapsed)}</strong>
        <span class="muted">{active.usual.map(|usual| format!(", usually {}", duration(usual.median_ms)))}{steps}" "</span>
        {flags.into_iter().flatten().map(|flag| view! { <span class="badge warn">{Icon::Warning.view()}{flag}</span>" " }).collect_view()}
    }
    .into_any()
}
