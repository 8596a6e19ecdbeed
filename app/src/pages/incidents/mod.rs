//! The Incidents section: the list, one incident, bulk actions, and where alerts go.

mod alerts;
mod channel;
mod one;

pub use alerts::page as alerts;
use leptos::prelude::*;
use model::Result;
use model::alert::DeliveryState;
use model::incident::{Incident, IncidentKind, IncidentStatus};
use model::text::{rough_duration, shorten};
pub use one::page as one;

use super::layout::Page;
use super::monitor::{nothing, table};
use crate::components::badge::Look;
use crate::components::bulk;
use crate::components::controls::{banner, choice};
use crate::icon::Icon;
use crate::links::{ALERTS, BULK, INCIDENTS, Link};
use crate::{Viewer, dialogs};

const PAGE_INCIDENTS: usize = 50;
const LATEST_BULKS: usize = 20;

pub async fn list(viewer: &Viewer, query: &str) -> Result<String> {
    let (here, engine) = (Link::parse(INCIDENTS, query), &viewer.engine);
    let status = here.parsed("status")?.unwrap_or(IncidentStatus::Open);
    let (mut incidents, channels, latest, dialog) = futures_util::try_join!(
        engine.incidents(Some(status), here.parsed("before")?, PAGE_INCIDENTS + 1),
        engine.channels(),
        engine.deliveries(None, None, 10),
        dialogs::load(viewer, &here)
    )?;
    let alerts = || choice(Link::to(ALERTS), false, "link", "Alerts");
    let stuck = latest.iter().find(|delivery| delivery.state == DeliveryState::Waiting && delivery.problem.is_some());
    let warning = match stuck {
        _ if channels.is_empty() => Some(banner("warn", Icon::Bell, view! { <span>"Nobody is told of incidents yet. Add a channel under "{alerts()}"."</span> })),
        stuck => stuck.map(|delivery| banner("bad", Icon::Bell, view! { <span>{format!("Messages to “{}” are not getting through. See ", delivery.channel)}{alerts()}"."</span> })),
    };
    let has_more = incidents.len() > PAGE_INCIDENTS;
    incidents.truncate(PAGE_INCIDENTS);
    let older = incidents.last().filter(|_| has_more).map(|last| view! { <nav class="pager" aria-label="Pages">{choice(here.clone().with("before", last.id), false, "button small", "Older")}</nav> }.into_any());
    let content = match status {
        _ if !incidents.is_empty() => table(
            &["State", "Cause", "Struck", "Began", "Last seen"],
            incidents.iter().map(|incident| row(viewer, incident)).collect(),
            older,
        ),
        IncidentStatus::Open => nothing("No open incidents", "Failures with one cause are gathered here, across jobs."),
        IncidentStatus::Resolved => nothing("No resolved incidents", "An incident resolves when its jobs recover."),
    };
    Ok(frame(viewer, &here, status as usize, (warning, content), dialog).await)
}

pub async fn bulks(viewer: &Viewer, query: &str) -> Result<String> {
    let here = Link::parse(BULK, query);
    let (bulks, dialog) =
        futures_util::try_join!(viewer.engine.bulks(None, LATEST_BULKS), dialogs::load(viewer, &here))?;
    let none = bulks
        .is_empty()
        .then(|| nothing("No bulk actions yet", "Begin one from an incident, or with Bulk in History."));
    let cards = bulks.into_iter().map(|bulk| bulk::card(viewer, &here, bulk)).collect_view();
    Ok(frame(viewer, &here, 2, view! { {none}<div class="queues" data-steady>{cards}</div> }, dialog).await)
}

async fn frame(
    viewer: &Viewer,
    here: &Link,
    current: usize,
    content: impl IntoView + 'static,
    dialog: Option<AnyView>,
) -> String {
    let tabs = [
        (Link::to(INCIDENTS), "Open"),
        (Link::to(INCIDENTS).with("status", IncidentStatus::Resolved), "Resolved"),
        (Link::to(BULK), "Bulk actions"),
        (Link::to(ALERTS), "Alerts"),
    ];
    let title = if current < 2 { "Incidents" } else { tabs[current].1 }.into();
    let tabs = tabs
        .into_iter()
        .enumerate()
        .map(|(index, (link, label))| choice(link, index == current, "button", label))
        .collect_view();
    let main = view! { <main id="incidents"><div class="toolbar"><h1>"Incidents"</h1><nav class="tabs" aria-label="Incidents">{tabs}</nav></div>{content}</main> }.into_any();
    Page { section: INCIDENTS, title, here }.render(viewer, || (main, dialog)).await
}

fn look(incident: &Incident) -> Look {
    let (tone, icon, label) = match incident {
        Incident { status: IncidentStatus::Resolved, resolved_by: None, .. } => ("good", Icon::Success, "Recovered"),
        Incident { status: IncidentStatus::Resolved, .. } => ("good", Icon::Success, "Resolved"),
        Incident { failing_jobs: 0, .. } => ("warn", Icon::Restart, "Flapping"),
        Incident { acknowledged_by: Some(_), .. } => ("busy", Icon::Eye, "Acknowledged"),
        Incident { kind: IncidentKind::Failure | IncidentKind::Missed, .. } => ("bad", Icon::Failure, "Open"),
        _ => ("warn", Icon::Warning, "Open"),
    };
    Look { tone, icon, label }
}

fn row(viewer: &Viewer, incident: &Incident) -> AnyView {
    let cause = shorten(incident.cause.lines().next().unwrap_or_default(), 200).into_owned();
    let struck = match (&incident.queue, &incident.only_job) {
        (Some(queue), _) => format!("The queue {}", shorten(queue, 40)),
        (_, Some(job)) if incident.kind.is_condition() => shorten(job, 40).into_owned(),
        (_, Some(job)) => format!("{} of {}", model::text::counted(incident.run_count, "run"), shorten(job, 40)),
        _ => incident.extent(),
    };
    view! {
        <tr id=format!("incident-{}", incident.id)>
            <td>{look(incident).badge()}</td>
            <th scope="row" class="progress"><a class="cause" href=Link::incident(incident.id).to_string() data-row>{cause}</a><small>{format!("Incident {} · {}", incident.id, incident.kind.label())}</small></th>
            <td>{struck}</td>
            <td data-label="Began">{viewer.time_beside(incident.began_at, viewer.now)}</td>
            <td data-label="Last seen">{format!("{} ago", rough_duration(viewer.now.since(incident.last_at)))}</td>
        </tr>
    }
    .into_any()
}
