//! The preview of a bulk action.

use leptos::prelude::*;
use model::action::Action;
use model::bulk::{Pick, Preview, RESTARTS_AT_ONCE, TRIAL_RUNS};
use model::text::{counted, grouped, shorten};
use model::time::DAY;
use model::{Error, Result, RunId};

use crate::Viewer;
use crate::components::bulk::{backlog_choices, verb};
use crate::components::controls::{back_field, checkbox, hidden};
use crate::components::dialog::{dialog, refusal};
use crate::links::{BULK, Link, served};

const RERUN_DAYS: i64 = 14;

pub(crate) struct Proposal {
    pub title: String,
    pub action: Action,
    /// An address of History, for all the runs that it lists; unless some are ticked.
    pub runs: Link,
    pub ticked: Vec<RunId>,
    /// Shown above the preview.
    pub lead: AnyView,
}

impl Proposal {
    pub async fn load(self, viewer: &Viewer, here: &Link) -> Result<AnyView> {
        let Self { title, action, runs, ticked, lead } = self;
        let ids = Vec::from_iter(ticked.iter().map(RunId::to_string)).join(",");
        let preview = async {
            let matching = || crate::pages::history::filter(viewer, &runs.query()).map(Pick::Matching);
            viewer.engine.preview(action, &if ticked.is_empty() { matching()? } else { Pick::Runs(ticked) }).await
        };
        let preview = match preview.await {
            Err(Error::Invalid(why)) => return Ok(refusal(here, title, why)),
            preview => preview?,
        };
        let (close, label) =
            (here.clone().without_dialog(), format!("{} {}", verb(action), counted(preview.chosen, "run")));
        let order = [
            ("verb", action.to_string()),
            ("query", runs.query()),
            ("ids", ids),
            ("key", viewer.engine.new_key()),
            ("up_to", preview.up_to.to_string()),
        ];
        let why_not = crate::rights::why_not_posted(BULK);
        let form = view! {
            <form class="ask" method="post" action=served(BULK)>
                <div class="scroller">{lead}{fates(action, &preview)}{(preview.chosen > 0).then(|| options(action, &preview))}</div>
                <footer>
                    {back_field(here)}{order.map(|(name, value)| hidden(name, value))}
                    <a class="button" href=close.to_string()>"Go back"</a>
                    <button class=if action == Action::Cancel { "button primary danger" } else { "button primary" } disabled=preview.chosen == 0 || why_not.is_some() title=why_not>{label}</button>
                </footer>
            </form>
        };
        Ok(dialog("narrow", title, &close, (), form))
    }
}

fn fates(action: Action, preview: &Preview) -> AnyView {
    let row = |class: &'static str, count: i64, text: String, more: Option<String>| {
        view! { <li><strong class=class>{grouped(count)}</strong><span>{text}{more.map(|more| view! { <small>{more}</small> })}</span></li> }
    };
    let jobs = preview.jobs.iter().map(|job| format!("{} ({})", shorten(&job.name, 40), grouped(job.runs)));
    let jobs = jobs
        .chain((preview.job_count > preview.jobs.len() as i64).then(|| "…".into()))
        .reduce(|all, job| all + ", " + &job);
    let chosen = match preview.chosen {
        0 => row(
            "",
            0,
            format!("will be {}", action.done()),
            Some("No run needs it. Go back, and choose others.".into()),
        ),
        count => row("", count, format!("will be {}, in {}", action.done(), counted(preview.job_count, "job")), jobs),
    };
    let recovered =
        (preview.recovered > 0).then(|| row("good", preview.recovered, "left out: recovered already".into(), None));
    let others =
        preview.left_out.iter().map(|share| row("muted", share.runs, "left out".into(), Some(share.name.clone())));
    view! { <ul class="fates">{chosen}{recovered}{others.collect_view()}</ul> }.into_any()
}

fn options(action: Action, preview: &Preview) -> AnyView {
    match action {
        Action::Restart => view! {
            <p class="muted">{match preview.chosen > TRIAL_RUNS as i64 {
                true => format!("{TRIAL_RUNS} are tried first, and then {RESTARTS_AT_ONCE} at a time, also in jobs that are parked. It stops if they fail again."),
                false => "A restart begins even if its job is parked.".into(),
            }}</p>
            <div class="formats">{checkbox("whole", "true", false, "From the first step, even where a later one failed")}</div>
        }
        .into_any(),
        Action::Cancel if preview.running > 0 => view! { <p class="warn">{format!("{} in progress will be stopped.", counted(preview.running, "run"))}</p> }.into_any(),
        Action::Unpark => backlog_choices([preview.chosen, preview.kept[0], preview.kept[1]].map(|kept| format!(" ({} will run)", grouped(kept)))),
        _ => ().into_any(),
    }
}

/// A job's empty, short and missed runs: those of the last two weeks, or since the selected run.
pub(super) async fn rerun(viewer: &Viewer, here: &Link) -> Result<AnyView> {
    let job = viewer.engine.job(here.parsed("of")?.unwrap_or_default()).await?;
    let selected = match here.parsed("run")? {
        Some(run) => Some(viewer.engine.run(run).await?.run.scheduled_at),
        None => job.summary.activity.deciding.map(|run| run.scheduled_at),
    };
    let from = selected.unwrap_or(viewer.now).min(viewer.now - RERUN_DAYS * DAY);
    let runs = Link::history_of(&job, true).with("gaps", true).with("from", from);
    let lead = view! { <p>"Each "<a class="link" href=runs.to_string()>"run that was missed, or had no data or far too little"</a>{format!(", since {}.", viewer.date_and_minute(from))}</p> };
    let title = format!("Rerun what {} left empty", shorten(&job.name, 80));
    Proposal { title, action: Action::Restart, runs, ticked: Vec::new(), lead: lead.into_any() }
        .load(viewer, here)
        .await
}
