//! The dialogs that any page can open, with `dialog=KIND` and `of=ID` in its address.

pub(crate) mod bulk;
mod cancel;
mod compare;
mod job;
mod run;
mod watch;

use leptos::prelude::*;
use model::{Error, Result};

use crate::Viewer;
use crate::components::dialog::{Ask, dialog, refusal};
use crate::links::Link;

pub(crate) async fn load(viewer: &Viewer, here: &Link) -> Result<Option<AnyView>> {
    match by_kind(viewer, here).await {
        Err(Error::Forbidden(why)) => Ok(Some(refusal(here, "Not allowed".into(), why))),
        dialog => dialog,
    }
}

async fn by_kind(viewer: &Viewer, here: &Link) -> Result<Option<AnyView>> {
    Ok(match here.get("dialog") {
        Some("keys") => Some(keys(here)),
        Some("zone") => Some(zone(viewer, here)),
        Some("compare") => Some(compare::load(viewer, here).await?),
        Some("rerun") => Some(bulk::rerun(viewer, here).await?),
        Some("watch") => Some(watch::settings(viewer, here).await?),
        Some("restart") => Some(watch::restart(viewer, here).await?),
        Some("terminate-all") => Some(cancel::all(viewer, here).await?),
        Some(kind @ ("cancel" | "terminate")) => Some(cancel::load(viewer, here, kind).await?),
        Some(kind) if job::KINDS.contains(&kind) => Some(job::load(viewer, here, kind).await?),
        Some(kind) if run::KINDS.contains(&kind) => Some(run::load(viewer, here, kind).await?),
        _ => None,
    })
}

fn keys(here: &Link) -> AnyView {
    let keys = [
        ("/", "Find a job or run"),
        ("j", "Next job or run"),
        ("k", "Previous job or run"),
        ("f", "Filters"),
        ("l", "Show or hide a run's log"),
        ("← →", "Move along a graph that has the focus; Enter opens that moment"),
        ("Esc", "Close a menu, a dialog or a run"),
        ("?", "This list"),
    ];
    let list = view! { <dl class="keys">{keys.map(|(key, meaning)| view! { <dt><kbd>{key}</kbd></dt><dd>{meaning}</dd> })}</dl> };
    dialog("narrow", "Keys".into(), &here.clone().without_dialog(), (), list)
}

fn zone(viewer: &Viewer, here: &Link) -> AnyView {
    let fields = view! {
        <p>"Every time that is shown or typed is in this zone. Leave it empty to follow the browser's."</p>
        <label class="labelled">"Time zone"
            <span class="field"><input name="zone" list="zones" value=viewer.zone_is_chosen.then(|| viewer.zone.name().to_owned()) placeholder=viewer.zone.name().to_owned() autocomplete="off" /></span>
        </label>
        <datalist id="zones">{viewer.site.zones.iter().map(|zone| view! { <option value=zone.clone()></option> }).collect_view()}</datalist>
        <small>{format!("Time zone rules {}", viewer.site.zone_rules)}</small>
    };
    Ask { title: "Time zone".into(), action: "/zone".into(), button: "Use this zone", is_destructive: false }
        .view(here, fields)
}
