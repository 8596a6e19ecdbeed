//! Each queue's figures, what holds it up, and the way to mend that.

use leptos::prelude::*;
use model::Result;
use model::monitor::{QueueDetail, QueueEvent, QueueReport};
use model::queue::{QueueLoad, Wait};
use model::text::{duration, grouped, rough_duration};

use super::{active, broker_queues, nothing, pager};
use crate::Viewer;
use crate::components::controls::{back_field, choice, menu, post_button};
use crate::icon::Icon;
use crate::links::{Link, served};

const QUEUES: usize = 10;

pub(super) async fn all(viewer: &Viewer, here: &Link, page: usize) -> Result<AnyView> {
    let reports = viewer.engine.queue_reports((page - 1) * QUEUES, QUEUES + 1).await?;
    let elsewhere = if page == 1 { broker_queues::all(viewer).await? } else { Vec::new() };
    if reports.is_empty() && elsewhere.is_empty() && page == 1 {
        return Ok(nothing(
            "No queues yet",
            "A queue exists as soon as a job file names it. A job that names none is in “default”.",
        ));
    }
    let cards = reports.iter().take(QUEUES).map(|report| card(viewer, here, report)).collect_view();
    Ok(view! { <div class="queues" data-steady>{cards}{elsewhere.iter().map(broker_queues::card).collect_view()}</div>{pager(here, page, reports.len() > QUEUES)} }.into_any())
}

pub(super) async fn one(viewer: &Viewer, here: &Link, name: &str) -> Result<AnyView> {
    if let Some(queue) = broker_queues::all(viewer).await?.iter().find(|queue| queue.name == name) {
        return Ok(broker_queues::card(queue));
    }
    let QueueDetail { report, holders, waiting, log } = viewer.engine.queue_detail(name).await?;
    let list = |title: &'static str, runs: Vec<_>, total: i64| {
        let part = if total > runs.len() as i64 {
            format!(": the first {} of {}", runs.len(), grouped(total))
        } else {
            String::new()
        };
        (!runs.is_empty())
            .then(|| view! { <h2>{format!("{title}{part}")}</h2>{active::runs(viewer, here, runs, None)} })
    };
    let line = |QueueEvent { at, text, run }| {
        view! { <li><span class="muted">{viewer.time_beside(at, viewer.now)}</span><span>{run.map(|id| (choice(Link::run(id), false, "link", format!("#{id}")), " "))}{text}</span></li> }
    };
    let empty = log.is_empty().then(|| view! { <li class="muted">"Nothing has happened in this queue yet."</li> });
    Ok(view! {
        {card(viewer, here, &report)}
        {list("Holding slots", holders, report.load.running)}
        {list("Waiting", waiting, report.load.queued)}
        <h2>"Log"</h2>
        <ol class="card queue-log">{log.into_iter().map(line).collect_view()}{empty}</ol>
    }
    .into_any())
}

fn pause_button(here: &Link, name: &str, pause: bool, class: &'static str) -> AnyView {
    let (icon, label) = if pause { (Icon::Pause, "Pause") } else { (Icon::Play, "Resume") };
    let fields = view! { <input type="hidden" name="name" value=name.to_owned() /><input type="hidden" name="paused" value=pause.to_string() /> };
    post_button(
        "/queues".into(),
        here,
        view! { {fields}<button id=format!("{label}-{}", crate::links::segment(name)) class=class>{icon.view()}{label}</button> },
    )
}

/// The button that mends what the sentence names, or leads to where it is mended.
fn fix(viewer: &Viewer, here: &Link, report: &QueueReport) -> Option<AnyView> {
    let (queue, culprits) = (&report.load.queue, report.culprits(viewer.now));
    if queue.paused_by.is_some() {
        return Some(pause_button(here, &queue.name, false, "button primary"));
    }
    match report.wait.as_ref()? {
        Wait::NoAgent { cluster } | Wait::ClusterStopped { cluster, .. } | Wait::AgentsBusy { cluster } => {
            Some(choice(Link::cluster(cluster), false, "button", "Open the cluster"))
        }
        _ => {
            let class =
                if culprits.first()?.looks_stuck(viewer.now) { "button primary danger" } else { "button danger" };
            let ids = culprits.iter().map(|active| active.run.id.to_string()).collect::<Vec<_>>().join(",");
            Some(choice(
                here.clone().opening("terminate", ids),
                false,
                class,
                if culprits.len() > 1 { "Release the slots" } else { "Release the slot" },
            ))
        }
    }
}

fn card(viewer: &Viewer, here: &Link, report: &QueueReport) -> AnyView {
    let QueueReport { load: QueueLoad { queue, running, queued, oldest_queued }, flow, .. } = report;
    let drain = match report.drain_ms(viewer.now) {
        _ if *queued == 0 => ("Empty".to_owned(), None),
        None => ("Not draining".to_owned(), None),
        Some((time, is_hopeful)) => (rough_duration(time), is_hopeful.then(|| "if no more arrive".to_owned())),
    };
    let figures = [
        ("Depth", (grouped(*queued), None)),
        ("Oldest wait", (oldest_queued.map_or("–".into(), |oldest| duration(viewer.now.since(oldest))), None)),
        ("Slots held", (format!("{} of {}", grouped(*running), grouped(queue.limit)), None)),
        (
            "Arrived / completed",
            (
                format!("{} / {}", grouped(flow.arrived), grouped(flow.completed)),
                Some(format!("in {}", rough_duration(flow.span_ms))),
            ),
        ),
        ("Time to drain", drain),
    ];
    let figure = |(label, (value, note)): (&'static str, (String, Option<String>))| view! { <div><dt>{label}</dt><dd><strong>{value}</strong>" "<small>{note}</small></dd></div> };
    let is_stuck = matches!(report.wait, Some(Wait::NoAgent { .. } | Wait::ClusterStopped { .. }))
        || report.blockers.iter().any(|active| active.looks_stuck(viewer.now));
    let (tone, icon) = match (is_stuck, queue.paused_by.is_some(), *queued) {
        (_, true, _) => ("warn", Icon::Pause),
        (true, ..) => ("bad", Icon::Warning),
        (.., 0) => ("good", Icon::Success),
        _ => ("muted", Icon::Queued),
    };
    let limit = view! {
        <form class="menu-form" method="post" action=served("/queues")>
            <label class="labelled">"Runs at once"<span class="field"><input name="limit" value=queue.limit inputmode="numeric" required autocomplete="off" /></span></label>
            <input type="hidden" name="name" value=queue.name.clone() />{back_field(here)}
            <button class="button primary">"Set the limit"</button>
        </form>
    };
    let key = crate::links::segment(&queue.name);
    view! {
        <section id=format!("queue-{key}") class="card queue" aria-label=format!("Queue {}", queue.name)>
            <header class="toolbar">
                <h2>{choice(Link::queue(&queue.name), false, "link", queue.name.clone())}</h2>
                <div class="tools">{queue.paused_by.is_none().then(|| pause_button(here, &queue.name, true, "button"))}{menu(format!("limit-{key}"), "Limit", limit)}</div>
            </header>
            <div class=format!("blocker {tone}")>{icon.view()}<p>{report.sentence(viewer.now)}</p>{fix(viewer, here, report)}</div>
            <dl>{figures.map(figure)}</dl>
        </section>
    }
    .into_any()
}
