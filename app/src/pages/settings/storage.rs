//! Disk use, and how long things are kept.

use leptos::prelude::*;
use model::access::Permission;
use model::retention::{Disk, Expired, Policies, Retention};
use model::text::{byte_size, rough_duration, shorten};
use model::time::DAY;
use model::{Error, JobId, Result};

use super::{Tab, ask, heading};
use crate::Viewer;
use crate::components::controls::{banner, choice, hidden};
use crate::components::dialog::{dialog, refusal, text_field};
use crate::icon::Icon;
use crate::links::{Link, SETTINGS, served};
use crate::pages::monitor::table;

const LABELS: [&str; 4] = ["Runs", "Logs", "Snapshots", "Audit log"];

pub(super) async fn view(viewer: &Viewer, here: &Link) -> Tab {
    let (disk, policies) = futures_util::try_join!(viewer.engine.disk(), viewer.engine.policies())?;
    let page = Link::to(SETTINGS).with("tab", "storage");
    let dialog = match (here.get("dialog"), viewer.rights.why_not(Permission::Admin)) {
        (Some("keep" | "purge"), Some(why)) => Some(refusal(&page, "Retention".into(), why)),
        (Some("keep" | "purge"), _) => Some(change(viewer, here, &page, &policies).await?),
        _ => None,
    };
    let row = |name: &str, job: Option<JobId>, retention: Retention| {
        let cell = |(label, keep): (&'static str, Option<model::retention::Keep>)| {
            let unset = if job.is_none() {
                "forever"
            } else if label == LABELS[3] {
                "—"
            } else {
                "as all jobs"
            };
            view! { <td data-label=label>{keep.map_or(unset.into(), |keep| keep.to_string())}</td> }
        };
        let change = choice(
            page.clone().opening("keep", job.map(|job| job.to_string()).unwrap_or_default()),
            false,
            "button small",
            "Change…",
        );
        view! { <tr id=format!("keep-{}", job.unwrap_or_default())><th scope="row" class="name">{name.to_owned()}</th>{LABELS.into_iter().zip(retention.all()).map(cell).collect_view()}<td><div class="tools">{change}</div></td></tr> }.into_any()
    };
    let rows = [row("All jobs", None, policies.all)]
        .into_iter()
        .chain(policies.jobs.iter().map(|own| row(&own.job, Some(own.job_id), own.retention)));
    let content = view! {
        {usage(&disk)}
        <h2>"Retention"</h2>
        {heading("Nothing is removed until you set a time. A job's menu sets times of its own.", ())}
        {table(&["Jobs", LABELS[0], LABELS[1], LABELS[2], LABELS[3], "Actions"], rows.collect(), None)}
    };
    Ok((content.into_any(), dialog))
}

fn usage(disk: &Disk) -> AnyView {
    let growth = |bytes: i64| format!("{}{} a day", if bytes < 0 { "−" } else { "" }, byte_size(bytes.abs()));
    let figures = [
        ("In use", Some(byte_size(disk.used_bytes))),
        ("Growth, over the last week", Some(disk.bytes_per_day.map_or("Known after an hour".into(), growth))),
        ("Free", Some(disk.free_bytes.map_or("See PostgreSQL's host".into(), byte_size))),
        (
            "Full in",
            disk.days_left()
                .map(|days| if days > 3650 { "Over 10 years".into() } else { rough_duration(days.max(1) * DAY) }),
        ),
    ];
    let figures = figures.into_iter().filter_map(|(label, value)| {
        value.map(|value| view! { <div><dt>{label}</dt><dd><strong>{value}</strong></dd></div> })
    });
    view! { <section class="card queue"><h2>"Disk"</h2><dl>{figures.collect_view()}</dl></section> }.into_any()
}

/// First the form, and then its dry run.
async fn change(viewer: &Viewer, here: &Link, page: &Link, policies: &Policies) -> Result<AnyView> {
    let job = here.parsed::<JobId>("of")?;
    let (title, stored) = match job {
        Some(id) => {
            let own = policies.jobs.iter().find(|own| own.job_id == id).map(|own| own.retention);
            (format!("Retention of {}", shorten(&viewer.engine.job(id).await?.name, 80)), own.unwrap_or_default())
        }
        None => ("Retention of all jobs".into(), policies.all),
    };
    let (is_typed, of) = (here.get("dialog") == Some("purge"), here.get("of").unwrap_or_default());
    let problem = match Retention::read(|key| here.get(key).map(str::to_owned)) {
        Ok(typed) if is_typed => {
            let expired = viewer.engine.dry_run(job, typed).await?;
            let fields = view! {
                <p>{format!("To keep: {typed}.")}</p>
                <p><strong>{format!("This removes {expired} now.")}</strong>" What is removed cannot be brought back, and more follows as it ages."</p>
                {hidden("of", of)}{Retention::KEYS.map(|key| hidden(key, here.get(key).unwrap_or_default()))}
            };
            let removes = expired != Expired::default();
            return Ok(
                ask(title, "retention", if removes { "Save and remove" } else { "Save" }, removes).view(page, fields)
            );
        }
        Err(Error::Invalid(why)) => Some(banner("bad", Icon::Failure, view! { <span role="alert">{why}</span> })),
        _ => None,
    };
    let field = |index: usize| {
        let key = Retention::KEYS[index];
        let value =
            if is_typed { here.get(key).map(str::to_owned) } else { stored.all()[index].map(|keep| keep.to_string()) };
        text_field(key, LABELS[index], value, if job.is_some() { "As all jobs" } else { "Forever" })
    };
    let form = view! {
        <form class="ask" action=served(SETTINGS)>
            <div class="scroller">
                {problem}
                <p>"How long after a run has ended each is kept, such as 30d or forever. Logs and snapshots never outlive their run."</p>
                {(0..if job.is_some() { 3 } else { 4 }).map(field).collect_view()}
            </div>
            <footer>{page.clone().opening("purge", of).hidden_fields()}<a class="button" href=page.to_string()>"Go back"</a><button class="button primary">"Dry run"</button></footer>
        </form>
    };
    Ok(dialog("narrow", title, page, (), form))
}
