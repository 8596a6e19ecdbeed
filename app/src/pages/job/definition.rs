//! A job's file, a version at a time, with what changed from the one before.

use leptos::prelude::*;
use model::job::{Job, Version};

use crate::Viewer;
use crate::components::controls::choice;
use crate::components::diff::diff;
use crate::links::Link;

/// `versions` are the one to show, and the one before it.
pub(super) fn view(viewer: &Viewer, here: &Link, job: &Job, versions: Vec<Version>) -> Option<AnyView> {
    let (shown, latest) = (versions.first()?, job.own.as_ref()?.version);
    let before = versions.get(1).filter(|_| here.get("changes").is_some()).unwrap_or(shown);
    let turn = |to: i64, label: &'static str| {
        (1..=latest).contains(&to).then(|| choice(here.clone().with("version", to), false, "button small", label))
    };
    let changes = (versions.len() > 1).then(|| {
        choice(here.clone().toggling("changes", "1"), here.get("changes").is_some(), "button small", "Changes")
    });
    let view = view! {
        <section id="definition" class="card panel definition">
            <header>
                <h2>"Definition"</h2>
                <span class="muted">{format!("Version {} of {latest}, from {}", shown.number, viewer.date_and_minute(shown.since))}</span>
                <div class="tools">{changes}{turn(shown.number - 1, "Older")}{turn(shown.number + 1, "Newer")}</div>
            </header>
            {diff(&before.text, &shown.text)}
        </section>
    };
    Some(view.into_any())
}
