//! A job's file, a version at a time, with what changed from the one before.

use leptos::prelude::*;
use model::job::{Job, Version};
use similar::{ChangeTag, TextDiff};

use crate::Viewer;
use crate::components::controls::choice;
use crate::links::Link;

const DIFF_TIME: std::time::Duration = std::time::Duration::from_millis(50);

/// `versions` are the one to show, and the one before it.
pub(super) fn view(viewer: &Viewer, here: &Link, job: &Job, versions: Vec<Version>) -> Option<AnyView> {
    let (shown, latest) = (versions.first()?, job.own.as_ref()?.version);
    let before = versions.get(1).filter(|_| here.get("changes").is_some()).unwrap_or(shown);
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&before.text, &shown.text);
    let line = |change: similar::Change<&str>| {
        let text = change.value().trim_end_matches('\n').to_owned() + "\n";
        match change.tag() {
            ChangeTag::Insert => view! { <ins>{text}</ins> }.into_any(),
            ChangeTag::Delete => view! { <del>{text}</del> }.into_any(),
            ChangeTag::Equal => text.into_any(),
        }
    };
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
            <pre tabindex="0">{diff.iter_all_changes().map(line).collect_view()}</pre>
        </section>
    };
    Some(view.into_any())
}
