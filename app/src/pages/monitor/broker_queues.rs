//! The queues of a Celery broker, as they were a few seconds ago.

use leptos::prelude::*;
use model::Result;
use model::text::{counted, grouped};
use model::traffic::BrokerQueue;

use crate::Viewer;
use crate::components::controls::choice;
use crate::icon::Icon;
use crate::links::{HISTORY, Link, segment};

pub(super) async fn all(viewer: &Viewer) -> Result<Vec<BrokerQueue>> {
    Ok(viewer
        .engine
        .sources()
        .await?
        .iter()
        .filter_map(|source| source.fleet())
        .flat_map(|fleet| fleet.queues.clone())
        .collect())
}

pub(super) fn card(BrokerQueue { name, depth, active, reserved, scheduled, workers }: &BrokerQueue) -> AnyView {
    let (tone, icon, sentence) = match (depth + reserved, workers) {
        (0, _) => ("good", Icon::Success, "Nothing is waiting.".into()),
        (_, 0) => ("bad", Icon::Warning, "No live worker takes from this queue.".into()),
        (waiting, _) => (
            "muted",
            Icon::Queued,
            format!("{} waiting for {}.", counted(waiting, "task"), counted(*workers, "worker")),
        ),
    };
    let figures =
        [("Depth", depth), ("Active", active), ("Reserved", reserved), ("Scheduled", scheduled), ("Workers", workers)];
    view! {
        <section id=format!("broker-queue-{}", segment(name)) class="card queue" aria-label=format!("Queue {name}")>
            <header class="toolbar"><h2>{name.clone()}</h2><small>"Celery"</small><div class="tools">{choice(Link::to(HISTORY).with("queue", name), false, "button", "Its tasks")}</div></header>
            <div class=format!("blocker {tone}")>{icon.view()}<p>{sentence}</p></div>
            <dl>{figures.map(|(label, count)| view! { <div><dt>{label}</dt><dd><strong>{grouped(*count)}</strong></dd></div> })}</dl>
        </section>
    }
    .into_any()
}
