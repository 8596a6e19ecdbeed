//! What is asked about a watched job, and before one of its runs is restarted.

use leptos::prelude::*;
use model::snapshot::indented;
use model::text::shorten;
use model::watch::WatchForm;
use model::{Error, Result, RunId};

use crate::Viewer;
use crate::components::dialog::{Ask, json_field, refusal, text_field};
use crate::links::Link;

pub(super) async fn settings(viewer: &Viewer, here: &Link) -> Result<AnyView> {
    // Its webhooks may hold secrets.
    viewer.rights.need(model::access::Permission::Admin)?;
    let job = viewer.engine.job(here.parsed("of")?.unwrap_or_default()).await?;
    let WatchForm { schedule, zone, grace, silence, restart_url, cancel_url } = (&job.watch).into();
    let zone = if zone.is_empty() { viewer.zone.name().to_owned() } else { zone };
    let fields = [
        text_field(
            "schedule",
            "Expected schedule: cron, or the longest time between runs",
            Some(schedule),
            "0 8 * * *, or 15m",
        ),
        text_field("zone", "Its time zone", Some(zone), "UTC"),
        text_field("grace", "Grace time, after which a run that has not come is missed", Some(grace), "1h"),
        text_field("silence", "Longest silence, after which a run in progress counts as lost", Some(silence), "2h"),
        text_field("restart_url", "Restart webhook", Some(restart_url), "https://example.com/restart"),
        text_field("cancel_url", "Cancel webhook", Some(cancel_url), "https://example.com/cancel"),
    ];
    Ok(Ask {
        title: format!("Watch {}", shorten(&job.name, 80)),
        action: format!("/jobs/{}/watch", job.id),
        button: "Save",
        is_destructive: false,
    }
    .view(here, fields))
}

pub(super) async fn restart(viewer: &Viewer, here: &Link) -> Result<AnyView> {
    let id: RunId = here.parsed("run")?.unwrap_or_default();
    let title = format!("Restart #{id}?");
    let plan = match viewer.engine.restart_plan(id).await {
        Err(Error::Conflict(why) | Error::Unavailable(why)) => return Ok(refusal(here, title, why)),
        plan => plan?,
    };
    let action = format!("/runs/{id}/{}", if plan.to_confirm.is_some() { "edit-input" } else { "restart" });
    let input = plan.to_confirm.map(|input| json_field("Arguments", indented(&input)));
    Ok(Ask { title, action, button: "Restart the run", is_destructive: false }
        .view(here, view! { <p>{plan.about}</p>{input} }))
}
