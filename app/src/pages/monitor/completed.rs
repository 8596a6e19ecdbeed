use leptos::prelude::*;
use model::history::NamedRun;
use model::monitor::Completed;
use model::text::duration;
use model::{Outcome, Result, State, Timestamp};

use super::{nothing, queue_cell, table};
use crate::Viewer;
use crate::components::badge::Look;
use crate::components::controls::choice;
use crate::links::{HISTORY, Link};

const RUNS: usize = 50;
const HEADINGS: [&str; 8] =
    ["Name", "Status", "Queue", "Queued", "Started", "Finished", "Average run time", "Average queue time"];

pub(super) async fn list(viewer: &Viewer) -> Result<AnyView> {
    let completed = viewer.engine.completed(RUNS).await?;
    if completed.is_empty() {
        return Ok(nothing("No run has ended yet", "The latest runs show here as they end."));
    }
    let time = |at: Option<Timestamp>| at.map(|at| viewer.time_beside(at, viewer.now));
    let row = |Completed { named: NamedRun { job, run }, average_exec_ms, average_wait_ms }| {
        let look = Look::of_run(&run);
        let label = match run.state() {
            State::Ended(Outcome::Cancelled) => "Cancelled",
            state if state.has_failed() => "Failed",
            _ => "Completed",
        };
        let figures = [
            time(Some(run.scheduled_at).filter(|due| Some(*due) <= run.execution.finished_at)),
            time(run.execution.started_at),
            time(run.execution.finished_at),
            average_exec_ms.map(duration),
            average_wait_ms.map(duration),
        ];
        let figure = |(label, text): (&&'static str, Option<String>)| view! { <td data-label=*label>{text.unwrap_or("–".into())}</td> };
        view! {
            <tr id=format!("completed-{}", run.id) data-run-id=run.id.0>
                <th scope="row" class="name"><a href=Link::run(run.id).to_string() >{job}</a><span class="muted">{format!(" #{}", run.id)}</span></th>
                <td title=look.label>{Look { label, ..look }.badge()}</td>
                {queue_cell(run.queue)}
                {HEADINGS[3..].iter().zip(figures).map(figure).collect_view()}
            </tr>
        }
        .into_any()
    };
    let about = format!("Averages are over each job's latest {} runs.", model::summary::RECENT_RUNS);
    let footer = view! { <div class="pager"><span class="muted">{about}</span>{choice(Link::to(HISTORY), false, "button small", "Earlier runs")}</div> };
    Ok(table(&HEADINGS, completed.into_iter().map(row).collect(), Some(footer.into_any())))
}
