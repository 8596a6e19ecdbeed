//! The selected run beside the last good one, or any other.

use leptos::prelude::*;
use model::compare::{Comparison, Difference};
use model::{Error, Result, RunId};

use crate::Viewer;
use crate::components::controls::{banner, choice};
use crate::components::dialog::dialog;
use crate::components::diff::diff;
use crate::icon::Icon;
use crate::links::{Link, served};

pub(super) async fn load(viewer: &Viewer, here: &Link) -> Result<AnyView> {
    let (run, typed) = (here.parsed::<RunId>("run")?.unwrap_or_default(), here.get("of"));
    let compared = async {
        let other = typed.map(|id| id.trim().trim_start_matches('#').parse()).transpose()?;
        let comparison = viewer.engine.compare(run, other).await?;
        let [this, other] = comparison.runs.map(|id| viewer.engine.run(id));
        let (this, other) = futures_util::try_join!(this, other)?;
        Ok(table(viewer, here, comparison, [this.run.scheduled_at, other.run.scheduled_at]))
    };
    let body = match compared.await {
        Err(Error::Invalid(why) | Error::NotFound(why) | Error::Conflict(why)) => banner("warn", Icon::Warning, why),
        body => body?,
    };
    let other = view! {
        <form class="tools" action=served(here.path())>
            {here.clone().without(&["of"]).hidden_fields()}
            <label class="field other-run"><input name="of" value=typed.map(str::to_owned) placeholder="Another run's id" aria-label="Another run's id" autocomplete="off" /></label>
            <button class="button">"Compare"</button>
        </form>
    };
    let title = format!("#{run} beside {}", if typed.is_some() { "another run" } else { "the last good run" });
    Ok(dialog(
        "compare",
        title,
        &here.clone().without_dialog(),
        other,
        view! { <div class="scroller" tabindex="0">{body}</div> },
    ))
}

fn table(
    viewer: &Viewer,
    here: &Link,
    Comparison { runs, rows, definitions, inputs }: Comparison,
    due: [model::Timestamp; 2],
) -> AnyView {
    let heading = |side: usize| view! { <th scope="col">{choice(here.clone().selecting(runs[side]), false, "link", format!("#{}", runs[side]))}" "{viewer.date_and_minute(due[side])}</th> };
    let row = |Difference { subject, values, differs, .. }: &Difference| {
        let mark = differs.then(|| view! { <span class="warn" role="img" aria-label="Differs" title="Differs">{Icon::Warning.view()}</span> });
        let cells = values.clone().map(|value| view! { <td>{value.unwrap_or("—".into())}</td> });
        view! { <tr class=differs.then_some("differs")><th scope="row">{subject.clone()}" "{mark}</th>{cells}</tr> }
    };
    let group = |rows: &[Difference]| {
        let step = rows[0].step.clone().map(|step| {
            let has_data = rows.iter().any(|row| row.subject == "Output shape" && row.values[0].is_some());
            let data = has_data.then(|| view! { <a class="button small" href=here.clone().without_dialog().with("data", &step).to_string() aria-label=format!("Data after {step}")>{Icon::Table.view()}"Data"</a> });
            view! { <tr class="group"><th colspan="3" scope="rowgroup">{format!("Step {step} ")}{data}</th></tr> }
        });
        view! { <tbody>{step}{rows.iter().map(row).collect_view()}</tbody> }
    };
    let changes = [("Changes to the definition", definitions), ("Changes to the input", inputs)];
    let changes = changes.map(|(title, texts)| texts.map(|[this, other]| view! { <h3>{format!("{title}, from #{} to #{}", runs[1], runs[0])}</h3>{diff(&other, &this)} }));
    view! {
        <table>
            <thead><tr><th scope="col"><span class="for-readers">"What"</span></th>{[0, 1].map(heading)}</tr></thead>
            {rows.chunk_by(|a, b| a.step == b.step).map(group).collect_view()}
        </table>
        {changes}
    }
    .into_any()
}
