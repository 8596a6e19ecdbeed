//! The snapshot viewer: the run's input, and the outputs of a step and all before it.

use leptos::prelude::*;
use model::areas::RunDetail;
use model::snapshot::ValueAddress;
use model::text::{byte_size, counted, shorten};
use model::{Error, Result};

use crate::Viewer;
use crate::icon::Icon;
use crate::islands::{self, ValueTree};
use crate::links::{Link, segment};

pub(super) struct DataDialog {
    step: String,
    wrote_nothing: bool,
    /// Each section's island, with its id.
    sections: Vec<(String, Option<ValueTree>)>,
}

impl DataDialog {
    /// `None` while the viewer is closed.
    pub async fn load(
        viewer: &Viewer,
        here: &Link,
        RunDetail { run, steps, input_bytes, .. }: &RunDetail,
    ) -> Result<Option<Self>> {
        let Some(name) = here.get("data") else { return Ok(None) };
        let last = steps.iter().position(|step| step.name == name);
        let last =
            last.ok_or_else(|| Error::NotFound(format!("Run {} has no step named “{}”.", run.id, shorten(name, 80))))?;
        let outputs = steps[..=last].iter().filter_map(|step| {
            let items = step.execution.counts.items.map(|items| counted(items, "item") + " · ").unwrap_or_default();
            Some((Some(step.name.clone()), items + &byte_size(step.output_bytes?)))
        });
        let parts: Vec<_> = input_bytes.map(|bytes| (None, byte_size(bytes))).into_iter().chain(outputs).collect();

        let (count, mut sections) = (parts.len(), Vec::new());
        for (step, summary) in parts {
            let (id, address) =
                (islands::id_for::<ValueTree>((run.id, &step)), ValueAddress { run: run.id, step, path: Vec::new() });
            if viewer.islands_held.contains(&id) {
                sections.push((id, None));
                continue;
            }
            let page =
                if sections.len() + 1 == count { Some(viewer.engine.value_page(&address, 0).await?) } else { None };
            sections.push((id, Some(ValueTree { address, summary, page })));
        }
        Ok(Some(Self { step: name.to_owned(), wrote_nothing: steps[last].output_bytes.is_none(), sections }))
    }

    pub fn view(self, here: &Link, RunDetail { run, .. }: &RunDetail) -> AnyView {
        let (close, step) = (here.clone().without(&["data"]).to_string(), self.step);
        let download = format!("/api/v1/runs/{}/steps/{}/snapshot", run.id, segment(&step));
        view! {
            <div id="dialog" class="overlay">
                <a class="backdrop" href=close.clone() tabindex="-1" aria-hidden="true"></a>
                <dialog open class="card data" aria-modal="true" aria-labelledby="dialog-title">
                    <header>
                        <h2 id="dialog-title">{format!("Data after “{step}”")}</h2>
                        <a class="button small" href=download download=format!("run-{}.json", run.id)>{Icon::Download.view()}"Download"</a>
                        <a class="icon-button" href=close aria-label="Close" data-key="Escape" autofocus>{Icon::Close.view()}</a>
                    </header>
                    <div class="scroller">
                        {self.sections.into_iter().map(|(id, tree)| islands::slot(id, tree)).collect_view()}
                        {self.wrote_nothing.then(|| view! { <p class="data-note muted">{format!("“{step}” wrote no output of its own.")}</p> })}
                    </div>
                </dialog>
            </div>
        }
        .into_any()
    }
}
