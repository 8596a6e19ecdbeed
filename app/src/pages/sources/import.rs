//! The dialogs of an import: the file, its preview, and its progress.

use leptos::prelude::*;
use model::import::{Import, ImportFormat, ImportStage, Preview};
use model::text::{counted, grouped};

use super::verb;
use crate::Viewer;
use crate::components::controls::{banner, choice};
use crate::components::dialog::{Ask, dialog, text_field};
use crate::icon::Icon;
use crate::links::{HISTORY, JOBS, Link, SOURCES, UPLOAD, served};

const FORMATS: [(&str, &str); 4] = [
    ("crontab", "One user's crontab"),
    ("system", "A system crontab, in which each line names its user"),
    ("upsolver", "Upsolver task_executions, as CSV or JSON Lines"),
    ("matillion", "Matillion task history, as JSON"),
];

pub(super) fn upload(viewer: &Viewer, here: &Link) -> AnyView {
    let close = here.clone().without_dialog();
    let format = |(value, label): (&'static str, &'static str)| view! { <label class="menu-item"><input type="radio" name="format" value=value required />{label}</label> };
    let form = view! {
        <form id="upload" class="ask" method="post" action=served(UPLOAD) enctype="multipart/form-data" data-keep>
            <div class="scroller">
                <fieldset class="formats"><legend>"What it is"</legend>{FORMATS.map(format)}</fieldset>
                <div class="of-user">{text_field("user", "Whose crontab it is. Its jobs refuse to run as anyone else", None, "deploy")}</div>
                {text_field("zone", format!("The zone of its schedules, or of its times that name none. Yours is {}", viewer.zone.name()), Some("UTC".into()), "UTC")}
                <label class="labelled">"File"<input type="file" name="file" required /></label>
            </div>
            <footer><a class="button" href=close.to_string()>"Go back"</a><button class="button primary">"Show a preview"</button></footer>
        </form>
    };
    dialog("narrow", "Import a file".into(), &close, (), form)
}

pub(super) fn progress(viewer: &Viewer, here: &Link, import: Import) -> AnyView {
    let (noun, results) = match import.format {
        ImportFormat::Crontab => ("job file", choice(Link::to(JOBS), false, "button primary", "Open Jobs")),
        _ => ("run", choice(Link::to(HISTORY).with("range", "all"), false, "button primary", "Open History")),
    };
    let (preview, close) = (import.preview.unwrap_or_default(), here.clone().without_dialog());
    let show = |title: &str, body: AnyView| {
        dialog("narrow", title.into(), &close, (), view! { <div class="ask"><div class="scroller">{body}</div></div> })
    };
    let bar = |label: &'static str| {
        view! { <progress max=import.bytes.max(1) value=import.bytes_done aria-label=label data-moving></progress> }
            .into_any()
    };
    match import.stage {
        ImportStage::Reading => show("Reading the file", bar("Read")),
        ImportStage::Importing => {
            show("Importing", (bar("Imported"), view! { <p>"It goes on if you close this."</p> }).into_any())
        }
        ImportStage::Failed => show("The import failed", banner("bad", Icon::Failure, import.error)),
        ImportStage::Done => {
            let present = Some(preview.entries - import.added)
                .filter(|count| *count > 0)
                .map(|count| format!(" {} of those in the file were there already.", grouped(count)));
            let added = format!("Added {}.{}", counted(import.added, noun), present.unwrap_or_default());
            show(
                "Imported",
                view! { {banner("good", Icon::Success, added)}{problems(&preview)}<div>{results}</div> }.into_any(),
            )
        }
        ImportStage::Ready => {
            let span = preview
                .from
                .zip(preview.to)
                .map(|(from, to)| format!(", from {} to {}", viewer.date_and_minute(from), viewer.date_and_minute(to)));
            let more = if preview.jobs > preview.job_names.len() as i64 { ", …" } else { "" };
            let afterwards = match import.format {
                ImportFormat::Crontab => format!(
                    "They are written to {}, and are paused until you resume them.",
                    viewer.engine.job_folder().path
                ),
                _ => "Runs that are here already are not added again.".into(),
            };
            let fields = view! {
                <p><strong>{counted(preview.entries, noun)}</strong>{format!(" in {}{}. {afterwards}", counted(preview.rows, "row"), span.unwrap_or_default())}</p>
                <p>{format!("{}: {}{more}", counted(preview.jobs, "job"), preview.job_names.join(", "))}</p>
                {preview.notes.iter().map(|note| view! { <p class="muted">{note.clone()}</p> }).collect_view()}
                {problems(&preview)}
                {verb("import")}<input type="hidden" name="ids" value=import.id />
            };
            Ask { title: "Import this?".into(), action: SOURCES.into(), button: "Import", is_destructive: false }
                .view(here, fields)
        }
    }
}

fn problems(preview: &Preview) -> Option<AnyView> {
    let list = preview.problems.iter().map(|problem| view! { <li>{problem.clone()}</li> }).collect_view();
    (preview.bad_rows > 0).then(|| {
        banner(
            "warn",
            Icon::Warning,
            view! { {format!("{} cannot be read:", counted(preview.bad_rows, "row"))}<ul>{list}</ul> },
        )
    })
}
