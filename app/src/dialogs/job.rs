use leptos::prelude::*;
use model::filter::RunFilter;
use model::hold::HoldKind;
use model::text::{counted, shorten};
use model::{JobId, Result};

use crate::Viewer;
use crate::components::dialog::{Ask, json_field, text_field};
use crate::links::Link;

pub(super) const KINDS: [&str; 9] =
    ["run", "backfill", "pause", "pause-writing", "park", "end-park", "skip-window", "renew-webhook", "delete"];

pub(super) async fn load(viewer: &Viewer, here: &Link, kind: &str) -> Result<AnyView> {
    let job = viewer.engine.job(here.parsed::<JobId>("of")?.unwrap_or_default()).await?;
    let (name, zone) = (shorten(&job.name, 80), viewer.zone.name());
    let text = |text: String| view! { <p>{text}</p> }.into_any();
    let (title, button, is_destructive, fields) = match kind {
        "run" => {
            let when = text_field("at", format!("When, in {zone} (empty for now)"), None, "2027-01-02 16:55, or 30m");
            (format!("Run {name}"), "Run", false, vec![json_field("Input, as JSON", String::new()), when])
        }
        "backfill" => {
            let reached = job.progress.map(|progress| viewer.typed(progress.done_to));
            let about = text(format!(
                "Each past window that overlaps this range runs again, one after another, beside the job's live windows. Times are in {zone}, and a date alone takes in its whole day."
            ));
            (
                format!("Backfill {name}"),
                "Backfill",
                false,
                vec![
                    about,
                    text_field("from", "From", None, "2027-01-02"),
                    text_field("to", "To", reached, "2027-01-02"),
                ],
            )
        }
        "skip-window" => {
            let start = job.progress.map(|progress| viewer.typed(progress.done_to)).unwrap_or_default();
            let about = text(format!(
                "The window from {start} is left undone, and the job goes on with the next. A backfill can run it later."
            ));
            (format!("Skip a window of {name}?"), "Skip the window", true, vec![about])
        }
        "end-park" => (
            format!("Unpark {name}"),
            "Unpark",
            false,
            vec![crate::components::bulk::backlog_choices(Default::default())],
        ),
        "renew-webhook" => (
            format!("Give {name} a new webhook address?"),
            "Make a new address",
            true,
            vec![text("Whatever calls the present address will get 404.".into())],
        ),
        "delete" => {
            let runs = viewer
                .engine
                .tally(&RunFilter {
                    job_id: Some(job.id),
                    also: model::run::RunKind::ALL.to_vec(),
                    ..RunFilter::default()
                })
                .await?
                .total();
            let afterwards = if job.own.is_some() {
                "Its job file does not bring it back until the file changes."
            } else {
                "It appears again if it reports again."
            };
            let about = text(format!(
                "Its runs are stopped, and {} removed with their logs and data. This cannot be undone. {afterwards}",
                counted(runs, "run")
            ));
            (format!("Delete {name}?"), "Delete the job", true, vec![about])
        }
        hold => {
            let (title, button, about) = match hold.parse()? {
                HoldKind::Pause => (
                    format!("Pause {name}"),
                    "Pause",
                    "No new run is made. Runs that are queued or in progress go on. Slots that pass are not caught up, but windows are.",
                ),
                HoldKind::Park => (
                    format!("Park {name}"),
                    "Park",
                    "Its waiting runs are parked, and so is each new one as it falls due. You choose which of them run when you unpark the job.",
                ),
                HoldKind::PauseWriting => (
                    format!("Pause the writing of {name}"),
                    "Pause writing",
                    "Steps before the stage “write to target” go on, and their output is kept. The writes go through in order when you resume.",
                ),
            };
            let until = text_field("until", format!("Until, in {zone} (optional)"), None, "2h, or 2027-01-02 16:55");
            (
                title,
                button,
                false,
                vec![text(about.into()), text_field("reason", "Reason", None, "The warehouse is being moved"), until],
            )
        }
    };
    Ok(Ask { title, action: format!("/jobs/{}/{kind}", job.id), button, is_destructive }.view(here, fields))
}
