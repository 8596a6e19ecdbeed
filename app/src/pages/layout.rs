//! What surrounds every page.

use leptos::prelude::*;
use model::monitor::Stall;

use crate::components::controls::banner;
use crate::components::dialog::escaped;
use crate::components::task_panel::Tasks;
use crate::icon::{Icon, SPRITE};
use crate::links::{CLUSTERS, HISTORY, INCIDENTS, JOBS, Link, MONITOR, QUERY, SETTINGS, SOURCES, base, served};
use crate::{Site, Viewer};

pub(super) fn document(site: &Site, title: &str, zone: Option<&str>, body: impl FnOnce() -> AnyView) -> String {
    Owner::new().with(|| {
        let html = view! {
            <html lang="en">
                <head>
                    <meta charset="utf-8" />
                    <meta name="viewport" content="width=device-width, initial-scale=1" />
                    <title inner_html=format!("{} · Runboard", escaped(title))></title>
                    <link rel="icon" href=site.icon.clone() />
                    <link rel="stylesheet" href=site.stylesheet.clone() />
                    <link rel="preload" href=site.wasm.clone() r#as="fetch" crossorigin="anonymous" fetchpriority="low" />
                    <script type="module" src=site.script.clone()></script>
                </head>
                <body data-zone=zone.map(str::to_owned) data-build=site.wasm.clone() data-base=base()>
                    <svg id="icons" hidden data-keep inner_html=SPRITE.as_str() />
                    {body()}
                </body>
            </html>
        };
        format!("<!DOCTYPE html>{}", html.to_html())
    })
}

pub(super) struct Page<'a> {
    /// The path of the section that it belongs to.
    pub section: &'static str,
    pub title: String,
    pub here: &'a Link,
}

impl Page<'_> {
    /// `content` gives the page, and perhaps a dialog to put in front of it.
    pub async fn render(self, viewer: &Viewer, content: impl FnOnce() -> (AnyView, Option<AnyView>)) -> String {
        // A page that says that the database failed must still be shown.
        let (stalls, unseen, tasks) =
            futures_util::join!(viewer.engine.stalls(), viewer.engine.unseen_incidents(), Tasks::load(viewer));
        document(&viewer.site, &self.title, Some(viewer.zone.name()), || {
            let (main, dialog) = content();
            let demo = "This is the demo. The example jobs really run; their past month is generated, and marked so.";
            let notice = viewer.notice.clone().map(|notice| {
                let (tone, icon) = if notice.failed { ("bad", Icon::Failure) } else { ("good", Icon::Success) };
                banner(tone, icon, notice.text)
            });
            view! {
                <div id="shell" inert=dialog.is_some()>
                    {top_bar(viewer, self.section, self.here, unseen.unwrap_or(0))}
                    {viewer.site.demo.then(|| view! { <aside class="demo-note" aria-label="Demo">{Icon::Info.view()}{demo}</aside> })}
                    {stalls.unwrap_or_default().into_iter().map(|stall| stall_note(viewer, stall)).collect_view()}
                    {main}
                    {tasks.ok().map(|tasks| tasks.view(viewer, self.here))}
                </div>
                {dialog}
                <div id="notice" role="status" data-keep>{notice}</div>
                <div id="tip" role="tooltip" hidden data-keep></div>
            }
            .into_any()
        })
    }
}

fn stall_note(viewer: &Viewer, stall: Stall) -> AnyView {
    let text = match stall {
        Stall::Disk(warning) => view! { {warning}" See "<a class="link" href=Link::to(SETTINGS).with("tab", "storage").to_string()>"Storage"</a>"." }.into_any(),
 Stall::Scheduler { since } => format!(
            "The scheduler has stopped: what was due at {} has not been queued. See the server's log, and restart it.",
            viewer.time_beside(since, viewer.now)
        )
        .into_any(),
        Stall::NoAgent { queue, cluster, stopped_by } => view! {
            "No agent can take the work in the queue "<a class="link" href=Link::queue(&queue).to_string()>{queue.clone()}</a>
            ": the cluster "<a class="link" href=Link::cluster(&cluster).to_string()>{cluster.clone()}</a>
            {stopped_by.map_or(" has none that is live.".into(), |who| format!(" was stopped by {who}."))}
        }
        .into_any(),
    };
    view! { <div class="stall bad" role="alert">{Icon::Warning.view()}<span>{text}</span></div> }.into_any()
}

fn top_bar(viewer: &Viewer, section: &'static str, here: &Link, unseen: i64) -> impl IntoView + use<> {
    let tab = |path: &'static str, label: &'static str| {
        let count = (path == INCIDENTS && unseen > 0).then(|| view! { <span class="unseen bad" title="Open, and not acknowledged">{model::text::grouped(unseen)}</span> });
        view! { <a href=Link::to(path).to_string() aria-current=(path == section).then_some("page")>{label}{count}</a> }
    };
    view! {
        <header class="top-bar">
            <a class="brand" href=served(JOBS)>{Icon::Logo.view()}<span>"Runboard"</span></a>
            <nav aria-label="Sections">{tab(JOBS, "Jobs")}{tab(HISTORY, "History")}{tab(MONITOR, "Monitor")}{tab(INCIDENTS, "Incidents")}{tab(CLUSTERS, "Clusters")}{tab(SOURCES, "Sources")}{viewer.rights.has(model::access::Permission::Sql).then(|| tab(QUERY, "Query"))}</nav>
            <form class="field find" action=served("/find") role="search" aria-label="Jobs and runs">
                {Icon::Search.view()}
                <input type="search" name="q" placeholder="Find a job or run" aria-label="Find a job or run" autocomplete="off" data-key="/" />
                <kbd>"/"</kbd>
            </form>
            <button id="feed" class="feed" title="Refresh now" data-keep>"Connecting"</button>
            <a class="zone muted" href=here.clone().with("dialog", "zone").to_string() aria-label=format!("Time zone: {}", viewer.zone.name()) title="Change the time zone">
                {Icon::Web.view()}<span>{viewer.zone.name().to_owned()}</span>
            </a>
            <a class="icon-button keys-button with-script" href=here.clone().with("dialog", "keys").to_string() aria-label="Keys" data-key="?">{Icon::Keys.view()}</a>
            <a class="icon-button" href=served(SETTINGS) aria-label="Settings" title="Settings" aria-current=(section == SETTINGS).then_some("page")>{Icon::Settings.view()}</a>
            <form id="sign-out" method="post" action=served("/sign-out") data-reload data-keep>
                <button class="icon-button" aria-label="Sign out" title=format!("Sign out {}", viewer.who)>{Icon::SignOut.view()}</button>
            </form>
        </header>
    }
}
