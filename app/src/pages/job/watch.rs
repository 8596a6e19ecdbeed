//! When a watched job is expected, and how it is reached.

use leptos::prelude::*;
use model::job::Job;
use model::text::{duration, rough_duration};

use crate::Viewer;
use crate::components::controls::{choice, copy_button};
use crate::links::{self, Link};

pub(super) fn view(viewer: &Viewer, here: &Link, job: &Job, ping_id: Option<String>) -> AnyView {
    let watch = &job.watch;
    let expected = watch.expected.as_ref().map_or(
        "Another program decides when this job runs. Give it an expected schedule, and silence becomes a missed run."
            .into(),
        |expected| format!("Expected: {}, with {} of grace.", expected.in_words, duration(expected.grace_ms)),
    );
    let due = watch.expected.as_ref().and_then(|expected| expected.due_at).map(|at| {
        let when = if at < viewer.now { format!("{} late", rough_duration(viewer.now.since(at))) } else { format!("in {}", rough_duration(at.since(viewer.now))) };
        view! { <ul class="coming"><li>{format!("{}, {}", viewer.date(at), viewer.time(at))}<span class="muted">{when}</span></li></ul> }
    });
    let more = [
        watch.silence_ms.map(|length| format!("A run that is silent for {} counts as lost.", duration(length))),
        watch.restart_url.as_ref().map(|_| "It has a restart webhook.".into()),
        watch.cancel_url.as_ref().map(|_| "It has a cancel webhook.".into()),
    ];
    let ping = ping_id.map(|id| {
        let address = links::ping(&viewer.origin, &id);
        view! { <details class="webhook" open=job.summary.activity.recent.is_empty()><summary>"Ping address. Whoever has it can report runs."</summary><code>{address.clone()}</code><div class="tools">{copy_button("Copy", "data-copy", address)}</div></details> }
    });
    view! {
        <p>{[expected].into_iter().chain(more.into_iter().flatten()).collect::<Vec<_>>().join(" ")}</p>
        {due}
        <div>{choice(here.clone().opening("watch", job.id), false, "button small", "Schedule and webhooks…")}</div>
        {ping}
    }
    .into_any()
}
