//! The Clusters page: each cluster with its agents, and the buttons that stop, drain and start it.

use leptos::prelude::*;
use model::agent::AgentState;
use model::cluster::{Agent, Cluster, ClusterAction, ClusterState};
use model::text::{counted, grouped, rough_duration, shorten};
use model::time::SECOND;
use model::{Error, Result};

use super::layout::Page;
use super::monitor::{nothing, table};
use crate::components::badge::Look;
use crate::components::controls::{choice, post_button};
use crate::components::dialog::Ask;
use crate::icon::Icon;
use crate::links::{CLUSTERS, JOBS, Link, SOURCES, segment};
use crate::{Viewer, dialogs};

const AGENTS_AMONG_OTHERS: usize = 10;
const MOST_AGENTS: usize = 1000;
const HEADINGS: [&str; 6] = ["Agent", "State", "Slots in use", "Load", "Version", "Last heartbeat"];

pub async fn page(viewer: &Viewer, query: &str) -> Result<String> {
    let here = Link::parse(CLUSTERS, query);
    let (mut clusters, dialog) = futures_util::try_join!(viewer.engine.clusters(), dialogs::load(viewer, &here))?;
    let only = here.get("cluster");
    if let Some(name) = only {
        clusters.retain(|cluster| cluster.name == name);
        clusters
            .first()
            .ok_or_else(|| Error::NotFound(format!("There is no cluster named \"{}\".", shorten(name, 80))))?;
    }
    let stopping =
        clusters.iter().find(|cluster| here.get("dialog") == Some("stop") && here.get("of") == Some(&cluster.name));
    let dialog = dialog.or(stopping.map(|cluster| ask_to_stop(&here, cluster)));
    let none = clusters
        .is_empty()
        .then(|| nothing("No clusters yet", "A cluster exists as soon as a job file or an agent names it."));
    let most = if only.is_some() { MOST_AGENTS } else { AGENTS_AMONG_OTHERS };
    let cards = clusters.into_iter().map(|cluster| card(viewer, &here, cluster, most)).collect_view();
    let all = only.map(|_| choice(Link::to(CLUSTERS), false, "button", "All clusters"));
    let main = view! { <main id="clusters"><div class="toolbar"><h1>"Clusters"</h1>{all}</div>{none}<div class="queues" data-steady>{cards}</div></main> }.into_any();
    Ok(Page { section: CLUSTERS, title: "Clusters".into(), here: &here }.render(viewer, || (main, dialog)).await)
}

fn fields(cluster: &Cluster, action: ClusterAction) -> impl IntoView + use<> {
    view! { <input type="hidden" name="name" value=cluster.name.clone() /><input type="hidden" name="verb" value=action.as_str() /> }
}

fn ask_to_stop(here: &Link, cluster: &Cluster) -> AnyView {
    let about = format!(
        "No run starts until you start it again. What is in progress ({} now) is ended, and fails as Agent killed. To let that finish, drain the cluster.",
        counted(cluster.running, "run")
    );
    let title = format!("Stop the cluster {}?", shorten(&cluster.name, 80));
    Ask { title, action: CLUSTERS.into(), button: "Stop the cluster", is_destructive: true }
        .view(here, view! { <p>{about}</p>{fields(cluster, ClusterAction::Stop)} })
}

fn card(viewer: &Viewer, here: &Link, mut cluster: Cluster, most: usize) -> AnyView {
    let (tone, icon, label) = match cluster.state {
        ClusterState::Running => ("good", Icon::Success, "Running"),
        ClusterState::NoAgent => ("bad", Icon::Warning, "No live agent"),
        ClusterState::Draining => ("busy", Icon::Busy, "Draining"),
        ClusterState::Stopped => ("warn", Icon::Pause, "Stopped"),
    };
    let key = segment(&cluster.name) + if cluster.watched { "/workers" } else { "" };
    let button = |action: ClusterAction, class: &'static str, label: &'static str| {
        post_button(
            CLUSTERS.into(),
            here,
            view! { {fields(&cluster, action)}<button id=format!("{action}-{key}") class=class>{label}</button> },
        )
    };
    let first = if cluster.halt.is_some() {
        button(ClusterAction::Start, "button primary", "Start")
    } else {
        button(ClusterAction::Drain, "button", "Drain")
    };
    let stop = (cluster.state != ClusterState::Stopped)
        .then(|| choice(here.clone().opening("stop", &cluster.name), false, "button danger", "Stop"));
    let tools = if cluster.watched {
        choice(Link::to(SOURCES), false, "button", "Celery source")
    } else {
        (first, stop).into_any()
    };
    let halt =
        cluster.halt.as_ref().map(|halt| format!("by {} at {}", halt.by, viewer.time_beside(halt.since, viewer.now)));
    let live = || cluster.agents.iter().filter(|agent| agent.live);
    let figures = [
        ("Jobs", choice(Link::to(JOBS).with("cluster", &cluster.name), false, "link", grouped(cluster.jobs))),
        ("Live agents", grouped(live().count() as i64).into_any()),
        (
            "Slots in use",
            format!("{} of {}", grouped(cluster.running), grouped(live().map(|agent| agent.slots).sum())).into_any(),
        ),
        ("Queued", grouped(cluster.queued).into_any()),
    ];
    let advice =
        (cluster.state == ClusterState::NoAgent && !cluster.watched).then(|| how_to_add_agent(viewer, &cluster.name));
    cluster.agents.sort_by_key(|agent| (!agent.live && agent.running == 0, agent.live));
    let more = (cluster.agents.len() > most).then(|| {
        let all = (most < MOST_AGENTS).then(|| choice(Link::cluster(&cluster.name), false, "button small", "Show all"));
        view! { <div class="pager"><span class="muted">{format!("{} of {}", grouped(most as i64), counted(cluster.agents.len() as i64, "agent"))}</span>{all}</div> }.into_any()
    });
    let rows: Vec<_> = cluster.agents.iter().take(most).map(|agent| row(viewer, &key, agent)).collect();
    view! {
        <section id=format!("cluster-{key}") class="card queue" aria-label=format!("Cluster {}", cluster.name)>
            <header class="toolbar"><h2>{cluster.name.clone()}</h2>{Look { tone, icon, label }.badge()}<small>{halt}</small><div class="tools">{tools}</div></header>
            <dl>{figures.map(|(label, value)| view! { <div><dt>{label}</dt><dd><strong>{value}</strong></dd></div> })}</dl>
            {advice}
            {(!rows.is_empty()).then(|| table(&HEADINGS, rows, more))}
        </section>
    }
    .into_any()
}

fn how_to_add_agent(viewer: &Viewer, cluster: &str) -> AnyView {
    let is_plain = cluster.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    let name = if is_plain { cluster.to_owned() } else { format!("'{}'", cluster.replace('\'', r"'\''")) };
    let commands = format!(
        "runboard token create NAME --cluster {name}    # on the server\nRUNBOARD_TOKEN=... runboard agent --cluster {name} --url {}",
        viewer.origin
    );
    view! { <div class="advice"><p>"Its runs wait until an agent joins. To start one:"</p><pre>{commands}</pre></div> }
        .into_any()
}

fn row(viewer: &Viewer, cluster_key: &str, agent: &Agent) -> AnyView {
    let (tone, icon, label) = match agent.state {
        AgentState::Gone => ("muted", Icon::Cancel, "Exited"),
        _ if !agent.live => ("bad", Icon::Warning, "Silent"),
        AgentState::Draining => ("busy", Icon::Busy, "Draining"),
        AgentState::Working => ("good", Icon::Success, "Live"),
    };
    let heard = match viewer.now.since(agent.seen_at) {
        ..SECOND => "just now".to_owned(),
        quiet => format!("{} ago", rough_duration(quiet)),
    };
    let figures = [
        format!("{} of {}", grouped(agent.running), grouped(agent.slots)),
        format!("{:.2}", agent.load),
        agent.version.clone(),
        heard,
    ];
    let runs = Link::to(crate::links::HISTORY).with("agent", &agent.name).with("children", true);
    view! {
        <tr id=format!("agent-{cluster_key}-{}", segment(&agent.name))>
            <th scope="row" class="name"><a href=runs.to_string() title="Its runs">{agent.name.clone()}</a></th>
            <td>{Look { tone, icon, label }.badge()}</td>
            {HEADINGS[2..].iter().zip(figures).map(|(label, text)| view! { <td data-label=*label>{text}</td> }).collect_view()}
        </tr>
    }
    .into_any()
}
