//! The Sources page: how each source of watched runs is doing, and how to connect one.

mod checks;
mod import;

use leptos::prelude::*;
use model::Result;
use model::source::Guide;
use model::text::grouped;
use model::traffic::{SourceState, SourceStatus};

use super::layout::Page;
use crate::components::badge::Look;
use crate::components::controls::{choice, copy_button};
use crate::icon::Icon;
use crate::links::{Link, SOURCES, segment};
use crate::{Viewer, dialogs};
use model::access::Permission;

pub async fn page(viewer: &Viewer, query: &str) -> Result<String> {
    let (here, engine) = (Link::parse(SOURCES, query), &viewer.engine);
    let ping_key =
        async { if viewer.rights.has(Permission::Report) { engine.ping_key().await } else { Ok("PING_KEY".into()) } };
    let (sources, ping_key, dialog) =
        futures_util::try_join!(engine.sources(), ping_key, dialogs::load(viewer, &here))?;
    let dialog = match here.get("dialog") {
        Some("upload") if let Some(why) = viewer.rights.why_not(Permission::Admin) => {
            Some(crate::components::dialog::refusal(&here, "Import a file".into(), why))
        }
        Some("upload") => Some(import::upload(viewer, &here)),
        Some("import") => Some(import::progress(viewer, &here, engine.import(here.get("of").unwrap_or_default())?)),
        Some("add-check") => Some(checks::add(&here)),
        Some("renew-key") => Some(checks::renew_key(&here)),
        _ => dialog,
    };
    let guide = |source: &SourceStatus| viewer.site.sources.iter().find(|guide| guide.word == source.kind);
    let cards =
        sources.iter().filter_map(|source| Some(card(viewer, &here, guide(source)?, source, &ping_key))).collect_view();
    let main = view! { <main id="sources"><div class="toolbar"><h1>"Sources"</h1><span class="muted">"Jobs that run elsewhere get the same row, history and SQL as Runboard's own."</span></div><div class="queues">{cards}</div></main> }.into_any();
    Ok(Page { section: SOURCES, title: "Sources".into(), here: &here }.render(viewer, || (main, dialog)).await)
}

fn card(viewer: &Viewer, here: &Link, guide: &Guide, source: &SourceStatus, ping_key: &str) -> AnyView {
    let (SourceStatus { name, state, traffic, .. }, &Guide { word: kind, title, about, .. }) = (source, guide);
    let (tone, icon, label) = match (state, kind) {
        (SourceState::Unused, _) if !name.is_empty() => ("busy", Icon::Busy, "Connecting"),
        (SourceState::Unused, _) => ("muted", Icon::Empty, "Not in use"),
        (SourceState::Receiving, "imports") => ("good", Icon::Success, "Imported"),
        (SourceState::Receiving, _) => ("good", Icon::Success, "In use"),
        (SourceState::Connected, _) => ("good", Icon::Success, "Connected"),
        (SourceState::Down, _) => ("bad", Icon::Warning, "Out of reach"),
        (SourceState::Unattended, _) => ("warn", Icon::Pause, "No server connects to it"),
    };

    let asking =
        |dialog: &str, label: &'static str| choice(here.clone().with("dialog", dialog), false, "button", label);
    let tools = match kind {
        "pings" => Some(asking("add-check", "Add a check…")),
        "imports" => Some(asking("upload", "Import a file…")),
        _ => source.fleet().map(|_| choice(Link::cluster(name), false, "button", "Workers")),
    };
    let when = |at| viewer.time_beside(at, viewer.now);
    let counts = [
        ("Events", grouped(traffic.events)),
        ("Refused", grouped(traffic.refused)),
        ("Last event", traffic.last_event_at.map_or("—".into(), when)),
    ];
    let figures = counts
        .into_iter()
        .filter(|_| traffic.events > 0 || traffic.link.as_ref().is_none_or(|link| link.fleet.is_some()))
        .chain(traffic.link.as_ref().map(|link| ("Last checked", when(link.at))));
    let is_used = *state != SourceState::Unused || traffic.last_error.is_some();
    let figures = is_used.then(|| view! { <dl>{figures.map(|(label, value)| view! { <div><dt>{label}</dt><dd><strong>{value}</strong></dd></div> }).collect_view()}</dl> });
    let error = traffic.last_error.as_ref().map(|error| {
        let tone = if *state == SourceState::Down { "bad" } else { "muted" };
        view! { <div class=format!("blocker {tone}")>{Icon::Warning.view()}<p>{format!("Last error, at {}: {}", when(error.at), error.text)}</p></div> }
    });
    let (id, place) =
        (format!("{kind}-{}", segment(name)), traffic.link.as_ref().map(|link| format!("{name} · {}", link.address)));
    view! {
        <section id=format!("source-{id}") class="card queue" aria-label=format!("{title} {name}").trim().to_owned()>
            <header class="toolbar"><h2>{title}</h2>{Look { tone, icon, label }.badge()}<small>{place}</small><div class="tools">{tools}</div></header>
            <p class="muted">{about}</p>
            {figures}
            {error}
            <details id=format!("setup-{id}") class="setup"><summary>{if kind == "imports" { "From the command line" } else { "How to connect" }}</summary>{setup(viewer, here, guide, ping_key)}</details>
        </section>
    }
    .into_any()
}

fn setup(viewer: &Viewer, here: &Link, guide: &Guide, ping_key: &str) -> AnyView {
    let step = |&(about, lines): &(&'static str, &str)| {
        let lines = lines.replace("{ping_key}", ping_key).replace("{origin}", &viewer.origin);
        view! { <div class="advice"><p>{about}</p><pre>{lines.clone()}</pre>{copy_button("Copy", "data-copy", lines)}</div> }
    };
    let renew = (guide.word == "pings").then(|| view! { <p>"Whoever has the key can ping any check. "{choice(here.clone().with("dialog", "renew-key"), false, "link", "Make a new key…")}</p> });
    (guide.steps.iter().map(step).collect_view(), renew).into_any()
}

fn verb(verb: &'static str) -> AnyView {
    view! { <input type="hidden" name="verb" value=verb /> }.into_any()
}
