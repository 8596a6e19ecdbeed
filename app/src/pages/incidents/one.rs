//! One incident: its cause, what it struck, and what can be done about it.

use futures_util::try_join;
use leptos::prelude::*;
use model::action::Action;
use model::alert::Delivery;
use model::bulk::Backlog;
use model::filter::RunFilter;
use model::history::NamedRun;
use model::hold::HoldKind;
use model::incident::{Incident, IncidentAction, IncidentDetail, IncidentKind, Note, QUIET_MS, Struck, park_reason};
use model::job::Job;
use model::log::{LogFilter, LogLine, LogWindow};
use model::text::{counted, grouped, interval};
use model::{Error, Result};

use super::alerts::outcome;
use super::look;
use crate::components::badge::Look;
use crate::components::controls::{back_field, choice, hidden, post_button};
use crate::components::{bulk, chart};
use crate::dialogs::bulk::Proposal;
use crate::icon::Icon;
use crate::links::{ALERTS, HISTORY, INCIDENTS, Link, served};
use crate::pages::layout::Page;
use crate::pages::monitor::table;
use crate::{Viewer, dialogs};

const SAMPLE_LINES: usize = 12;

pub async fn page(viewer: &Viewer, id: &str, query: &str) -> Result<String> {
    let (engine, id) = (&viewer.engine, id.parse().map_err(|_| Error::NotFound("There is no such incident.".into()))?);
    let (here, detail) = (Link::parse(Link::incident(id).path(), query), engine.incident(id).await?);
    let (incident, [from, to]) = (&detail.incident, detail.incident.surroundings());
    let around = RunFilter {
        from: here.parsed("from")?.or(Some(from)),
        to: here.parsed("to")?.or(Some(to)),
        ..RunFilter::default()
    };
    let sample = async {
        let Some(sample) = &detail.sample else { return Ok(Vec::new()) };
        Ok(engine.log(sample.run.id, &LogFilter::default(), LogWindow::END, SAMPLE_LINES).await?.lines)
    };
    let dialog = async {
        if here.get("dialog") != Some("bulk") {
            return dialogs::load(viewer, &here).await;
        }
        let title = format!("Restart the runs of incident {id}");
        Proposal {
            title,
            action: Action::Restart,
            runs: Link::runs_of(incident),
            ticked: Vec::new(),
            lead: ().into_any(),
        }
        .load(viewer, &here)
        .await
        .map(Some)
    };
    let (histogram, lines, bulks, deliveries, dialog) = try_join!(
        engine.histogram(&around),
        sample,
        engine.bulks(Some(id), 3),
        engine.deliveries(None, Some(id), 50),
        dialog
    )?;
    let main = view! {
        <main id="incident">
            <div class="toolbar">
                <h1>{format!("Incident {id}")}</h1>{look(incident).badge()}<span class="muted">{format!("{} · {}", incident.kind.label(), incident.extent())}</span>
                <div class="tools">{buttons(&here, &detail)}</div>
            </div>
            {about(viewer, &detail)}
            {unparking(&here, &detail)}
            <div class="queues">{bulks.into_iter().map(|bulk| bulk::card(viewer, &here, bulk)).collect_view()}</div>
            <div class="cards">
                <section class="card panel figure">
                    <header><h2>"All runs around that time"</h2></header>
                    {chart::runs(&histogram, Link::to(HISTORY))}{chart::axis(viewer, histogram.buckets, false)}
                    {detail.sample.as_ref().map(|sample| sample_log(sample, lines))}
                </section>
                {timeline(viewer, &here, &detail, deliveries)}
            </div>
            {table(&["Job", "Status", "In this incident", "Runs", "Latest"], detail.jobs.iter().map(|(job, struck)| job_row(incident, job, struck)).collect(), None)}
        </main>
    };
    Ok(Page { section: INCIDENTS, title: format!("Incident {id}"), here: &here }
        .render(viewer, || (main.into_any(), dialog))
        .await)
}

fn act(here: &Link, action: IncidentAction, content: impl IntoView + 'static) -> AnyView {
    post_button(format!("{}/{action}", here.path()), here, content)
}

fn buttons(here: &Link, IncidentDetail { incident, jobs, .. }: &IncidentDetail) -> AnyView {
    let button = |action: IncidentAction, class: &'static str, label: &'static str| {
        act(here, action, view! { <button id=action.as_str() class=class>{label}</button> })
    };
    let (is_open, is_new) = (incident.is_open(), incident.is_open() && incident.acknowledged_by.is_none());
    let may_park = |(job, struck): &(Job, Struck)| {
        struck.failing && job.hold(HoldKind::Park).is_none() && job.why_not_held(HoldKind::Park).is_none()
    };
    let has_runs = !incident.kind.is_condition();
    let park = (is_open && has_runs && jobs.iter().any(may_park)).then(|| match is_new {
        true => button(IncidentAction::Park, "button primary", "Acknowledge and park the jobs"),
        false => button(IncidentAction::Park, "button", "Park the jobs"),
    });
    let restart = has_runs.then(|| {
        choice(
            here.clone().with("dialog", "bulk"),
            false,
            if is_open && !is_new { "button primary" } else { "button" },
            (Icon::Restart.view(), "Restart…"),
        )
    });
    let silence = Link::to(ALERTS)
        .opening("silence", Vec::from_iter(jobs.iter().take(20).map(|(job, _)| job.name.as_str())).join(", "));
    view! {
        {incident.queue.as_ref().map(|queue| choice(Link::queue(queue), false, "button primary", "Open the queue"))}
        {park}
        {is_new.then(|| button(IncidentAction::Acknowledge, "button", "Acknowledge"))}
        {restart}
        {is_open.then(|| choice(silence, false, "button", "Silence…"))}
        {(is_open && (has_runs || incident.failing_jobs == 0)).then(|| button(IncidentAction::Resolve, "button", "Resolve"))}
    }
    .into_any()
}

fn about(viewer: &Viewer, IncidentDetail { incident, shared, .. }: &IncidentDetail) -> AnyView {
    let time = |at| viewer.time_beside(at, viewer.now);
    let by = |who: &Option<String>| who.as_ref().map(|who| format!(" by {who}")).unwrap_or_default();
    let facts = [
        ("Began", Some(time(incident.began_at))),
        ("Last seen", Some(time(incident.last_at))),
        ("Acknowledged by", incident.acknowledged_by.clone()),
        ("Resolved", incident.resolved_at.map(|at| time(at) + &by(&incident.resolved_by))),
    ];
    let facts = facts.into_iter().filter_map(|(label, value)| Some((label, value?))).chain(shared.iter().cloned());
    let runs = (incident.run_count > 0).then(|| view! { <div><dt>"Runs"</dt><dd>{choice(Link::runs_of(incident), false, "link", format!("Show {}", counted(incident.run_count, "run")))}</dd></div> });
    let flapping = (incident.flapping && incident.is_open())
        .then(|| format!("It has come back before, so it resolves only after {} without it.", interval(QUIET_MS)));
    let class = if matches!(incident.kind, IncidentKind::Failure | IncidentKind::Missed) {
        "error-text"
    } else {
        "error-text mild"
    };
    view! {
        <section class="card panel" aria-label="The cause, and what the runs share">
            <p class=class>{incident.cause.clone()}</p>
            <dl class="about">{facts.map(|(label, value)| view! { <div><dt>{label}</dt><dd>{value}</dd></div> }).collect_view()}{runs}</dl>
            {flapping.map(|text| view! { <small>{text}</small> })}
        </section>
    }
    .into_any()
}

fn unparking(here: &Link, IncidentDetail { incident, jobs, parked_runs, .. }: &IncidentDetail) -> Option<AnyView> {
    let reason = Some(park_reason(incident.id));
    let parked =
        jobs.iter().filter(|(job, _)| job.hold(HoldKind::Park).is_some_and(|hold| hold.reason == reason)).count()
            as i64;
    let labels =
        if *parked_runs > 0 { &["Unpark and run all", "Run only the latest", "Skip them"][..] } else { &["Unpark"] };
    let button = |(backlog, label): (&Backlog, &&'static str)| {
        let class = if *backlog == Backlog::All && !incident.is_open() { "button primary" } else { "button" };
        act(
            here,
            IncidentAction::Unpark,
            (
                hidden("backlog", backlog),
                view! { <button id=format!("unpark-{backlog}") class=class>{*label}</button> },
            ),
        )
    };
    let text =
        format!("Parked for this incident: {}, with {} waiting.", counted(parked, "job"), counted(*parked_runs, "run"));
    (parked > 0).then(|| view! { <div id="unparking" class="blocker warn">{Icon::Pause.view()}<p>{text}</p>{Backlog::ALL.iter().zip(labels).map(button).collect_view()}</div> }.into_any())
}

fn sample_log(NamedRun { job, run }: &NamedRun, lines: Vec<LogLine>) -> AnyView {
    let text = lines.iter().map(|line| model::text::shorten(&line.text(), 300).into_owned() + "\n").collect::<String>();
    let log = if text.is_empty() {
        view! { <small>"It logged nothing."</small> }.into_any()
    } else {
        view! { <pre class="diff" tabindex="0">{text}</pre> }.into_any()
    };
    view! { <header class="sample"><h2>"The end of a log"</h2>{choice(Link::run(run.id), false, "link", format!("{job} #{}", run.id))}</header>{log} }.into_any()
}

fn timeline(
    viewer: &Viewer,
    here: &Link,
    IncidentDetail { incident, notes, .. }: &IncidentDetail,
    deliveries: Vec<Delivery>,
) -> AnyView {
    let began = Note { at: incident.began_at, by: None, text: "It began.".into() };
    let told = deliveries.iter().rev().map(|delivery| Note {
        at: delivery.message.at,
        by: None,
        text: format!("Alert to “{}” ({}): {}", delivery.channel, delivery.message.event, outcome(viewer, delivery)),
    });
    let mut events: Vec<Note> = [began].into_iter().chain(notes.iter().cloned()).chain(told).collect();
    events.sort_by_key(|note| note.at);
    let event = |Note { at, by, text }: Note| view! { <li><span class="muted">{viewer.time_beside(at, viewer.now)}</span><span class="said">{by.map(|by| view! { <strong>{by}": "</strong> })}{text}</span></li> };
    view! {
        <section class="card panel">
            <h2>"What has happened"</h2>
            <ol class="queue-log">{events.into_iter().map(event).collect_view()}</ol>
            <form id="note" class="noting" method="post" action=served(&format!("{}/note", here.path()))>
                <label class="field"><input name="reason" placeholder="A note for the others" aria-label="Note" required autocomplete="off" /></label>
                {back_field(here)}<button class="button">"Add the note"</button>
            </form>
        </section>
    }
    .into_any()
}

fn job_row(incident: &Incident, job: &Job, struck: &Struck) -> AnyView {
    let state = match (struck.failing, &incident.resolved_by) {
        (true, _) => view! { <span class="bad">"Not recovered"</span> }.into_any(),
        (_, Some(_)) => view! { <span class="muted">"Resolved"</span> }.into_any(),
        _ => view! { <span class="good">"Recovered"</span> }.into_any(),
    };
    let runs = (struck.run_count > 0).then(|| {
        choice(
            Link::runs_of(incident).with("job", &job.name).with("job_id", job.id),
            false,
            "link",
            grouped(struck.run_count),
        )
    });
    view! {
        <tr id=format!("job-{}", job.id)>
            <th scope="row" class="name"><a href=Link::job(job.id).to_string()>{job.name.clone()}</a></th>
            <td>{Look::of_job(job.status()).badge()}</td>
            <td>{state}</td>
            <td data-label="Runs">{runs}</td>
            <td data-label="Latest">{struck.last_run.map(|run| choice(Link::run(run), false, "link", format!("#{run}")))}</td>
        </tr>
    }
    .into_any()
}
