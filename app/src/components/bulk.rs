//! How a bulk action is getting on, and the choices of unparking.

use leptos::prelude::*;
use model::action::Action;
use model::bulk::{Backlog, Bulk, BulkState, TRIAL_RUNS};
use model::text::counted;

use super::badge::Look;
use super::controls::{choice, post_button, radio};
use crate::Viewer;
use crate::icon::Icon;
use crate::links::{BULK, Link};

pub fn verb(action: Action) -> &'static str {
    match action {
        Action::Restart => "Restart",
        Action::Cancel => "Cancel",
        Action::Park => "Park",
        Action::Unpark => "Unpark",
    }
}

/// Each label is followed by its remark.
pub fn backlog_choices(remarks: [String; 3]) -> AnyView {
    let labels = Backlog::ALL.iter().zip(["Run all", "Run only the latest of each job", "Skip them"]).zip(remarks);
    let choices = labels.map(|((backlog, label), remark)| {
        radio("backlog", backlog.as_str(), *backlog == Backlog::All, format!("{label}{remark}"))
    });
    view! {
        <fieldset class="formats"><legend class="for-readers">"The parked runs"</legend>{choices.collect_view()}</fieldset>
        <small>"What does not run is cancelled, and can be restarted. A window is never skipped."</small>
    }
    .into_any()
}

pub fn card(viewer: &Viewer, here: &Link, bulk: Bulk) -> AnyView {
    let (tone, icon, label) = match bulk.state {
        BulkState::Running => ("busy", Icon::Busy, "In progress"),
        BulkState::Stopped => ("bad", Icon::Pause, "Stopped"),
        BulkState::Aborted => ("muted", Icon::Cancel, "Aborted"),
        BulkState::Done if bulk.failed_again > 0 || bulk.done == 0 => ("warn", Icon::Warning, "Done"),
        BulkState::Done => ("good", Icon::Success, "Done"),
    };
    let remark = match (bulk.state, &bulk.aborted_by) {
        (BulkState::Stopped, _) => {
            Some("Restarts failed again, so it stopped. Mend the cause, and then go on.".to_owned())
        }
        (_, Some(who)) => Some(format!("{who} aborted it.")),
        (BulkState::Running, _) if bulk.is_on_trial() && bulk.total > TRIAL_RUNS as i64 => {
            Some(format!("{TRIAL_RUNS} are tried first. It goes on if you close this page."))
        }
        _ => None,
    };
    let button = |action: &str, class: &'static str, label: &'static str| {
        post_button(
            format!("{BULK}/{}/{action}", bulk.id),
            here,
            view! { <button id=format!("{action}-bulk-{}", bulk.id) class=class>{label}</button> },
        )
    };
    let go_on = (bulk.state == BulkState::Stopped).then(|| button("continue", "button primary", "Go on"));
    let abort = matches!(bulk.state, BulkState::Running | BulkState::Stopped)
        .then(|| button("abort", "button danger", "Abort"));
    let run = |id| choice(Link::run(id), false, "link", format!("#{id}"));
    let flying =
        bulk.flying.iter().filter_map(|flight| flight.restarted_as).map(|id| (run(id), " ")).collect::<Vec<_>>();
    let problems =
        bulk.problems.iter().map(|problem| view! { <li>{run(problem.run)}<span>{problem.why.clone()}</span></li> });
    let title = format!("{} {}", verb(bulk.order.action), counted(bulk.total, "run"));
    view! {
        <section id=format!("bulk-{}", bulk.id) class="card queue bulk" aria-label=format!("Bulk action {}", bulk.id)>
            <header class="toolbar">
                <h2>{title}</h2>{Look { tone, icon, label }.badge()}
                <small>{format!("by {} at {}", bulk.by, viewer.time_beside(bulk.created_at, viewer.now))}</small>
                <div class="tools">{go_on}{abort}</div>
            </header>
            <progress max=bulk.total value={bulk.begun - bulk.flying.len() as i64} aria-label="Progress"></progress>
            <p>{bulk.progress_in_words()}". "<span class="muted">{remark}</span></p>
            {(!flying.is_empty()).then(|| view! { <p class="muted">"In progress: "{flying}</p> })}
            {(!bulk.problems.is_empty()).then(|| view! { <details open=bulk.state == BulkState::Stopped><summary>"What went wrong"</summary><ul class="queue-log">{problems.collect_view()}</ul></details> })}
        </section>
    }
    .into_any()
}
