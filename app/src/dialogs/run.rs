use leptos::prelude::*;
use model::areas::RunDetail;
use model::snapshot::{Json, indented};
use model::text::{byte_size, shorten};
use model::{Error, Result, RunId};

use crate::Viewer;
use crate::components::controls::banner;
use crate::components::dialog::{Ask, json_field, refusal};
use crate::icon::Icon;
use crate::links::Link;

pub(super) const KINDS: [&str; 2] = ["edit-input", "debug"];

/// More than this makes a text field slow.
const EDITABLE_BYTES: usize = 256 << 10;

pub(super) async fn load(viewer: &Viewer, here: &Link, kind: &str) -> Result<AnyView> {
    let RunDetail { run, .. } = viewer.engine.run(here.parsed::<RunId>("run")?.unwrap_or_default()).await?;
    let (id, step) = (run.id, here.get("of").unwrap_or_default());
    let ask =
        |title: String, button| Ask { title, action: format!("/runs/{id}/{kind}"), button, is_destructive: false };
    let too_large = |json: &Json| {
        (json.get().len() > EDITABLE_BYTES)
            .then(|| format!("The input is {}, too large to edit here.", byte_size(json.get().len() as i64)))
    };
    Ok(match kind {
        "edit-input" => {
            let (title, input) =
                (format!("Restart #{id} with another input"), viewer.engine.stored_json(id, None).await?);
            match input.as_ref().and_then(too_large) {
                Some(why) => refusal(here, title, format!("{why} Use: runboard restart {id} --input @FILE")),
                None => ask(title, "Restart")
                    .view(here, json_field("Input, as JSON", input.map(|input| indented(&input)).unwrap_or_default())),
            }
        }
        _ => {
            let title = format!("Debug “{}”", shorten(step, 80));
            let input = match viewer.engine.recorded_input(id, step).await {
                Err(Error::Conflict(why)) => return Ok(refusal(here, title, why)),
                recorded => recorded?,
            };
            let field = match too_large(&input) {
                Some(why) => view! { <p>{why}" It is passed on as it was recorded."</p> }.into_any(),
                None => json_field("Its input, as it was recorded", indented(&input)),
            };
            let warning = banner(
                "warn",
                Icon::Warning,
                "The step really executes, as the job file has it now, and whatever it writes is written. The job's status, windows and counts do not change.",
            );
            let fields = view! { {warning}{field}<input type="hidden" name="step" value=step.to_owned() /> };
            ask(title, "Execute the step").view(here, fields)
        }
    })
}
