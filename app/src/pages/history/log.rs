//! The log sidebar: its filters are part of the page, and its lines are an island.

use leptos::prelude::*;
use model::areas::RunDetail;
use model::log::{Level, LogFilter, LogWindow};
use model::text::counted;
use model::{Result, State};

use crate::Viewer;
use crate::components::controls::{apply_button, checkbox, menu, search_field};
use crate::icon::Icon;
use crate::islands::{self, LogView};
use crate::links::{DATA_KEYS, HISTORY, Link, served};

const STEPS_OFFERED: usize = 50;

pub(super) struct LogPane {
    filter: LogFilter,
    island_id: String,
    island: Option<LogView>,
}

impl LogPane {
    /// `None` while the sidebar is closed.
    pub async fn load(
        viewer: &Viewer,
        here: &Link,
        RunDetail { run, has_log_expired, .. }: &RunDetail,
    ) -> Result<Option<Self>> {
        if here.get("log") == Some("off") {
            return Ok(None);
        }
        let filter = LogFilter {
            levels: here.list("level")?,
            step: here.get("step").map(str::to_owned),
            text: here.get("q").map(str::to_owned),
        };
        let mut focus = here.parsed("line")?;
        let island_id = islands::id_for::<LogView>((run.id, &filter, focus, viewer.zone.name()));
        if viewer.islands_held.contains(&island_id) {
            return Ok(Some(Self { filter, island_id, island: None }));
        }
        if focus.is_none() && run.state().has_ended() && filter.levels.is_empty() && filter.text.is_none() {
            let errors = LogFilter { levels: vec![Level::Error], ..filter.clone() };
            focus =
                viewer.engine.log(run.id, &errors, LogWindow::START, 1).await?.lines.first().map(|line| line.number);
        }
        let here = here.clone().without_dialog().without(&DATA_KEYS);
        let island = LogView::load(viewer, run.id, filter.clone(), focus, here, *has_log_expired).await?;
        Ok(Some(Self { filter, island_id, island: Some(island) }))
    }

    pub fn view(self, here: &Link, RunDetail { run, steps, definition, .. }: &RunDetail) -> AnyView {
        let LogFilter { levels, step: chosen_step, text } = self.filter;
        let levels_label = match levels[..] {
            [] => "All levels".to_owned(),
            [level] => format!("Only {level}"),
            _ => counted(levels.len() as i64, "level"),
        };
        let level = |level: &Level| {
            checkbox(
                "level",
                level.as_str(),
                levels.contains(level),
                view! { <span class=format!("log-level {level}")>{level.as_str()}</span> },
            )
        };
        let step = |name: Option<&String>| {
            let checked = chosen_step.as_ref() == name;
            let (value, label) = (name.cloned().unwrap_or_default(), name.cloned().unwrap_or("All steps".into()));
            view! { <label class="menu-item"><input type="radio" name="step" value=value checked=checked />{label}</label> }
        };
        // A click on any step's name also chooses it.
        let begun = steps
            .iter()
            .filter(|step| step.parent.is_none() && step.execution.state != State::Scheduled)
            .take(STEPS_OFFERED);
        let mut begun: Vec<_> = begun.map(|step| Some(&step.name)).collect();
        begun.extend(Some(chosen_step.as_ref()).filter(|chosen| chosen.is_some() && !begun.contains(chosen)));
        let step_choices = [None].into_iter().chain(begun).map(step).collect_view();
        let step_label = view! { <span>{chosen_step.clone().unwrap_or("All steps".into())}</span> };
        view! {
            <section id="log" class="card log" aria-label="Run log">
                <form action=served(HISTORY) data-filter>
                    <header>
                        <h2>"Run log"</h2>
                        {menu("level-menu", levels_label, Level::ALL.iter().filter(|level| definition.as_ref().is_none_or(|job| **level >= job.log_level)).map(level).collect_view())}
                        {menu("step-menu", step_label, step_choices)}
                        {apply_button()}
                        <a class="icon-button" href=served(&format!("/api/v1/runs/{}/log.txt", run.id)) download=format!("run-{}.log", run.id) aria-label="Download the log" title="Download the log">
                            {Icon::Download.view()}
                        </a>
                        <a class="icon-button" href=here.clone().with("log", "off").to_string() aria-label="Close the log">{Icon::Close.view()}</a>
                    </header>
                    {search_field("q", "Search this log", text.as_deref())}
                    {here.clone().without(&["level", "step", "q", "line"]).hidden_fields()}
                </form>
                {islands::slot(self.island_id, self.island)}
            </section>
        }
        .into_any()
    }
}
