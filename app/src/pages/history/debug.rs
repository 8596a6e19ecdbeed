//! A debug run beside the step that it repeats.

use leptos::prelude::*;
use model::areas::RunDetail;
use model::log::{LogFilter, LogWindow};
use model::snapshot::ValueAddress;
use model::text::{counted, duration, shorten};
use model::{Error, Result};

use crate::Viewer;
use crate::components::badge::Look;
use crate::links::Link;

const LOG_LINES: usize = 30;
const OUTPUT_CHARS: usize = 2000;

/// `None` for any other run.
pub(super) async fn beside_original(viewer: &Viewer, here: &Link, debug: &RunDetail) -> Result<Option<AnyView>> {
    let Some((path, original)) = debug.run.debug_step.as_deref().zip(debug.run.restart_of) else { return Ok(None) };
    let original = match viewer.engine.run(original).await {
        Err(Error::NotFound(_)) => return Ok(None),
        original => original?,
    };
    let sides =
        [side(viewer, here, "Original", &original, path).await?, side(viewer, here, "Debug", debug, path).await?];
    Ok(Some(view! { <div class="beside">{sides}</div> }.into_any()))
}

async fn side(
    viewer: &Viewer,
    here: &Link,
    title: &'static str,
    RunDetail { run, steps, .. }: &RunDetail,
    path: &str,
) -> Result<AnyView> {
    let step = steps.iter().find(|step| step.name == path).cloned().unwrap_or_default();
    let (execution, source) = (&step.execution, step.reused_from.unwrap_or(run.id));
    let lines = viewer
        .engine
        .log(source, &LogFilter { step: Some(path.to_owned()), ..LogFilter::default() }, LogWindow::END, LOG_LINES)
        .await?
        .lines;
    let log = lines.iter().map(|line| shorten(&line.text(), 300).into_owned()).collect::<Vec<_>>().join("\n");
    let output = if step.has_snapshot() {
        let text = viewer
            .engine
            .value_text(&ValueAddress { run: source, step: Some(path.to_owned()), path: Vec::new() })
            .await;
        text.map_or_else(|why| why.to_string(), |text| shorten(&text, OUTPUT_CHARS).into_owned())
    } else {
        step.why_not_whole().map_or("None".into(), |why| format!("It {why}."))
    };
    let figures = [execution.exec_ms().map(duration), execution.counts.items.map(|items| counted(items, "item"))];
    let view = view! {
        <section aria-label=title>
            <header>
                <h3><a href=here.clone().selecting(run.id).to_string()>{format!("{title} #{}", run.id)}</a></h3>
                <span class="muted">{figures.into_iter().flatten().collect::<Vec<_>>().join(" · ")}</span>
                {Look::of(execution.state).badge()}
            </header>
            <h4>"End of the log"</h4>
            <pre tabindex="0">{if log.is_empty() { "Nothing".into() } else { log }}</pre>
            <h4>"Output"</h4>
            <pre tabindex="0">{output}</pre>
        </section>
    };
    Ok(view.into_any())
}
