//! The snapshot viewer: the run's input, and the outputs of a step and all before it.

mod cells;

use leptos::prelude::*;
use model::areas::RunDetail;
use model::snapshot::{MAX_OUTPUT_BYTES, ValueAddress};
use model::step::{Kept, Step, leading_to};
use model::text::{byte_size, counted, shorten};
use model::{Error, Result};

use crate::Viewer;
use crate::components::controls::{apply_button, choice, copy_button, search_field};
use crate::components::dialog::dialog;
use crate::icon::Icon;
use crate::islands::{self, ValueTree, section_heading};
use crate::links::{DATA_KEYS, HISTORY, Link, base, segment, served};

const MOST_SECTIONS: usize = 40;
/// More than this would freeze the page while it is copied.
const COPIED_BYTES: i64 = 2 << 20;

pub(super) struct DataDialog {
    step: String,
    sections: Vec<Section>,
    notes: Vec<String>,
}

/// The run's input, or one step's output.
struct Part {
    address: ValueAddress,
    /// Such as "12,480 items · 3.1 MB".
    summary: String,
    /// Where the API has it, with its size.
    stored: Option<(String, i64)>,
    why_absent: Option<String>,
}

enum Content {
    Tree(String, Option<ValueTree>),
    Drawn(AnyView),
}

struct Section {
    content: Content,
    stored: Option<(String, i64)>,
    has_expired: bool,
}

impl Part {
    fn of_step(run: model::RunId, step: &Step) -> Option<Self> {
        let (kept, bytes) = (step.kept?, step.output_bytes);
        let figures = [
            step.execution.counts.items.map(|items| counted(items, "item")),
            bytes.map(byte_size),
            (kept == Kept::Masked).then(|| "secrets masked".into()),
        ];
        Some(Self {
            address: ValueAddress {
                run: step.reused_from.unwrap_or(run),
                step: Some(step.name.clone()),
                path: Vec::new(),
            },
            summary: figures.into_iter().flatten().collect::<Vec<_>>().join(" · "),
            stored: bytes
                .filter(|_| step.has_snapshot())
                .map(|bytes| (format!("{}/api/v1/runs/{run}/steps/{}/output", base(), segment(&step.name)), bytes)),
            why_absent: match kept {
                Kept::Whole | Kept::Masked => None,
                Kept::No => Some("Not kept: the step, or one within it, has snapshot = false.".into()),
                Kept::TooLarge => Some(format!(
                    "Cut at {} MiB: the output passed the limit, which failed the step.",
                    MAX_OUTPUT_BYTES >> 20
                )),
            },
        })
    }

    fn drawn(&self, is_open: bool, content: AnyView) -> Content {
        let heading = section_heading(self.address.step.clone(), self.summary.clone());
        Content::Drawn(
            view! { <details class="data-section" open=is_open><summary>{heading}</summary>{content}</details> }
                .into_any(),
        )
    }

    async fn load(self, viewer: &Viewer, here: &Link, is_last: bool) -> Result<Section> {
        let (engine, address) = (&viewer.engine, &self.address);
        // The input has no name, and a step's is never empty.
        let key = format!(".{}", address.step.as_deref().unwrap_or_default());
        let is_chosen = here.get("part").map_or(is_last, |part| part == key);
        let (here, skip) =
            (here.clone().with("part", key), here.parsed::<usize>("row")?.filter(|_| is_chosen).unwrap_or(0));
        let whole = async || match here.get("value").filter(|_| is_chosen) {
            Some(path) => cells::whole_value(viewer, &here, address, path).await.map(Some),
            None => Ok(None),
        };
        let note = |text: String| view! { <p class="data-note muted">{text}</p> }.into_any();
        if self.why_absent.is_none() && !engine.is_stored(address).await? {
            let content = self.drawn(true, note("Expired: this data is no longer stored.".into()));
            return Ok(Section { content, stored: None, has_expired: true });
        }
        let content = match (&self.why_absent, here.get("find"), here.get("as")) {
            (Some(why), ..) => self.drawn(true, note(why.clone())),
            (_, Some(text), _) => {
                let found = engine.find_values(address, text, skip).await?;
                self.drawn(true, (whole().await?, cells::matches(&here, found, skip)).into_any())
            }
            (.., Some("table")) if is_chosen => self.drawn(
                true,
                (whole().await?, cells::table(&here, engine.value_table(address, skip).await?, skip)).into_any(),
            ),
            (.., Some("table")) => {
                let heading = section_heading(address.step.clone(), self.summary.clone());
                Content::Drawn(view! { <a class="data-section" href=here.clone().without(&["row", "value"]).to_string()>{heading}</a> }.into_any())
            }
            _ => {
                let id = islands::id_for::<ValueTree>((address.run, &address.step));
                if viewer.islands_held.contains(&id) {
                    Content::Tree(id, None)
                } else {
                    let page = if is_chosen { Some(engine.value_page(address, 0).await?) } else { None };
                    Content::Tree(id, Some(ValueTree { address: address.clone(), summary: self.summary.clone(), page }))
                }
            }
        };
        Ok(Section { content, stored: self.stored, has_expired: false })
    }
}

impl DataDialog {
    /// `None` while the viewer is closed.
    pub async fn load(
        viewer: &Viewer,
        here: &Link,
        RunDetail { run, steps, input_bytes, .. }: &RunDetail,
    ) -> Result<Option<Self>> {
        let Some(name) = here.get("data") else { return Ok(None) };
        let leading = leading_to(steps, name)
            .ok_or_else(|| Error::NotFound(format!("Run {} has no step named “{}”.", run.id, shorten(name, 80))))?;
        let input = input_bytes.map(|bytes| Part {
            address: ValueAddress { run: run.id, step: None, path: Vec::new() },
            summary: byte_size(bytes),
            stored: Some((format!("{}/api/v1/runs/{}/input", base(), run.id), bytes)),
            why_absent: None,
        });
        let mut outputs: Vec<Part> = leading.iter().filter_map(|step| Part::of_step(run.id, step)).collect();
        let left_out = outputs.drain(..outputs.len().saturating_sub(MOST_SECTIONS)).len();
        let (count, mut sections) = (outputs.len() + usize::from(input.is_some()), Vec::new());
        for part in input.into_iter().chain(outputs) {
            sections.push(part.load(viewer, here, sections.len() + 1 == count).await?);
        }
        let notes = [
            (left_out > 0)
                .then(|| format!("The download also has the outputs of {}.", counted(left_out as i64, "earlier step"))),
            leading
                .last()
                .filter(|step| step.kept.is_none())
                .map(|_| format!("“{}” wrote no output of its own.", shorten(name, 80))),
        ];
        Ok(Some(Self { step: name.to_owned(), sections, notes: notes.into_iter().flatten().collect() }))
    }

    pub fn view(self, here: &Link, RunDetail { run, .. }: &RunDetail) -> AnyView {
        let (plain, is_table) =
            (here.clone().without(&["find", "row", "value", "as"]), here.get("as") == Some("table"));
        let download = |address: String, name: String, label: String| view! { <a class="button small" href=address download=name aria-label=label.clone() title=label>{Icon::Download.view()}</a> };
        let tools = view! {
            <form action=served(HISTORY) data-filter role="search" aria-label="Data">
                {search_field("find", "Search the data", here.get("find"))}{apply_button()}
                {here.clone().without(&["find", "row", "value"]).hidden_fields()}
            </form>
            {choice(plain.clone(), !is_table, "button small", "Tree")}
            {choice(plain.with("as", "table"), is_table, "button small", "Table")}
            {self.sections.iter().all(|section| !section.has_expired).then(|| download(format!("{}/api/v1/runs/{}/steps/{}/snapshot", base(), run.id, segment(&self.step)), format!("run-{}.json", run.id), "Download all of it".into()))}
        };
        let section = |Section { content, stored, .. }: Section| {
            let tools = stored.map(|(address, bytes)| {
                let copy = (bytes <= COPIED_BYTES).then(|| copy_button("Copy", "data-copy-from", address.clone()));
                view! { <div class="tools">{copy}{download(address, format!("run-{}-part.json", run.id), format!("Download {}", byte_size(bytes)))}</div> }
            });
            let content = match content {
                Content::Tree(id, tree) => islands::slot(id, tree).into_any(),
                Content::Drawn(view) => view,
            };
            view! { <div class="data-part">{content}{tools}</div> }
        };
        let body = view! {
            <div class="scroller" tabindex="0">
                {self.sections.into_iter().map(section).collect_view()}
                {self.notes.into_iter().map(|note| view! { <p class="data-note muted">{note}</p> }).collect_view()}
            </div>
        };
        dialog(
            "data",
            format!("Data after “{}”", shorten(&self.step, 80)),
            &here.clone().without(&DATA_KEYS),
            tools,
            body,
        )
    }
}
