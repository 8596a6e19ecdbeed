//! Asking before runs are cancelled. The Monitor calls that terminating.

use leptos::prelude::*;
use model::action::{Action, Way};
use model::areas::RunDetail;
use model::run::Lane;
use model::text::{counted, shorten};
use model::{Error, Result, RunId, State};

use crate::Viewer;
use crate::components::dialog::{Ask, refusal};
use crate::links::Link;

const ABOUT: &str = "Its processes are stopped, along with its shards and the runs that it called. What it has written so far stays written.";
const UNCONFIRMED: &str = "It reads cancelled at once, although its work may still be alive.";
const MOST_RUNS: usize = 100;

pub(super) async fn load(viewer: &Viewer, here: &Link, kind: &str) -> Result<AnyView> {
    let ids: Vec<RunId> = here.list("of")?;
    let first = *ids
        .first()
        .filter(|_| ids.len() <= MOST_RUNS)
        .ok_or_else(|| Error::Invalid(format!("Name from 1 to {MOST_RUNS} runs.")))?;
    let RunDetail { run, job, .. } = viewer.engine.run(first).await?;
    let is_stopping = run.cancelled_by.is_some() && !run.state().has_ended();
    let (verb, button) = match (kind, ids.len()) {
        _ if is_stopping => ("Stop waiting for", "Cancel and continue"),
        ("cancel", _) => ("Cancel", "Cancel the run"),
        (_, 1) => ("Terminate", "Terminate the run"),
        _ => ("Terminate", "Terminate the runs"),
    };
    let others =
        if ids.len() > 1 { format!(" and {}", counted(ids.len() as i64 - 1, "other run")) } else { String::new() };
    let window = (run.lane == Some(Lane::Live))
        .then_some(" The job then waits at this window until you resume it or skip the window.");
    let (about, warning) = match Action::Cancel.way(&run, &job) {
        _ if ids.len() == 1 && run.state().has_ended() => {
            return Ok(refusal(
                here,
                format!("Run #{first} has ended already"),
                "There is nothing left to stop.".into(),
            ));
        }
        _ if !run.is_watched() && run.attempt == 0 => ("It has not begun, and now never will.", ""),
        _ if !run.is_watched() => {
            (ABOUT, "Its slot is freed at once, so the next run may start while this one's work is still alive.")
        }
        Ok(Way::Webhook(_)) => (
            "The job's cancel webhook is called. The run reads cancelled once it reports that it has stopped.",
            UNCONFIRMED,
        ),
        Ok(Way::Reporter) => ("Its command gets SIGTERM, and SIGKILL after 10 seconds.", UNCONFIRMED),
        Ok(Way::Connection) => (viewer.engine.about_cancel(&job).unwrap_or_default(), UNCONFIRMED),
        Err(why) => return Ok(refusal(here, format!("Run #{first} cannot be cancelled"), why.into())),
    };
    let at_once = if is_stopping {
        view! { <p>"It was told to stop, and has not. "{warning}</p><input type="hidden" name="at_once" value="true" /> }.into_any()
    } else {
        let choice = view! { <label class="menu-item"><input type="checkbox" name="at_once" value="true" /><span>"Cancel and continue"<br /><small>{warning}</small></span></label> };
        view! { <p>{about}{window}</p>{(run.state() == State::Running).then_some(choice)} }.into_any()
    };
    let ids = ids.iter().map(RunId::to_string).collect::<Vec<_>>().join(",");
    let title = format!("{verb} {} #{first}{others}?", shorten(&job.name, 80));
    Ok(Ask { title, action: "/cancel".into(), button, is_destructive: true }
        .view(here, view! { {at_once}<input type="hidden" name="ids" value=ids /> }))
}

pub(super) async fn all(viewer: &Viewer, here: &Link) -> Result<AnyView> {
    let job = viewer.engine.job(here.parsed("of")?.unwrap_or_default()).await?;
    let schedule = job.own.as_ref().map(|_| " Its schedule goes on; to stop that too, pause the job.");
    let about = view! { <p>"Every run of it that is in progress, queued or parked is cancelled."{schedule}</p> };
    let (title, action) =
        (format!("Terminate all runs of {}?", shorten(&job.name, 80)), format!("/jobs/{}/cancel", job.id));
    Ok(Ask { title, action, button: "Terminate all", is_destructive: true }.view(here, about))
}
