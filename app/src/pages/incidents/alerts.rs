//! Channels, silences and the delivery log.

use leptos::prelude::*;
use model::Result;
use model::alert::{Channel, ChannelKind, Delivery, DeliveryState, Silence, jobs_in_words};
use model::text::counted;

use super::{channel, frame};
use crate::components::badge::Look;
use crate::components::controls::{choice, hidden, post_button};
use crate::components::dialog::{Ask, text_field};
use crate::icon::Icon;
use crate::links::{ALERTS, Link, segment};
use crate::pages::monitor::{nothing, table};
use crate::{Viewer, dialogs};

const LOGGED: usize = 50;

pub async fn page(viewer: &Viewer, query: &str) -> Result<String> {
    let (here, engine, kinds) = (Link::parse(ALERTS, query), &viewer.engine, viewer.engine.channel_kinds());
    let only = here.get("channel");
    let (channels, silences, deliveries, dialog) = futures_util::try_join!(
        engine.channels(),
        engine.silences(),
        engine.deliveries(only, None, LOGGED),
        dialogs::load(viewer, &here)
    )?;
    let mut cards = Vec::new();
    for channel in &channels {
        cards.push(card(viewer, &here, &kinds, channel, engine.deliveries(Some(&channel.name), None, 1).await?.pop()));
    }
    let dialog = dialog.or_else(|| {
        if here.get("dialog") == Some("silence") {
            Some(ask_for_silence(viewer, &here))
        } else {
            channel::dialog(&here, &kinds, &channels)
        }
    });
    let adding = kinds
        .iter()
        .map(|kind| {
            choice(here.clone().opening("add-channel", kind.key), false, "button", format!("Add {}", kind.label))
        })
        .collect_view();
    let all = only.map(|_| choice(Link::to(ALERTS), false, "button small", "All channels"));
    let content = view! {
        <div class="toolbar"><h2>"Channels"</h2><div class="tools">{adding}</div></div>
        {cards.is_empty().then(|| nothing("No channels yet", "A channel gets one message when an incident opens, and one when it ends."))}
        <div class="queues" data-steady>{cards}</div>
        <div class="toolbar"><h2>"Silences"</h2><div class="tools">{choice(here.clone().with("dialog", "silence"), false, "button", "Silence…")}</div></div>
        {match silences.is_empty() {
            true => view! { <p class="muted">"Nothing is silenced."</p> }.into_any(),
            false => table(&["Jobs", "Reason", "By", "Until", "Actions"], silences.iter().map(|silence| silence_row(viewer, &here, silence)).collect(), None),
        }}
        <div class="toolbar"><h2>{only.map_or("Delivery log".into(), |name| format!("Delivery log of {name}"))}</h2>{all}</div>
        {match deliveries.is_empty() {
            true => view! { <p class="muted">"Nothing has been sent."</p> }.into_any(),
            false => table(&["State", "Time", "Channel", "Message"], deliveries.iter().map(|delivery| delivery_row(viewer, delivery)).collect(), None),
        }}
    };
    Ok(frame(viewer, &here, 3, content, dialog).await)
}

fn look(delivery: &Delivery) -> Look {
    let (tone, icon, label) = match (delivery.state, &delivery.problem) {
        (DeliveryState::Sent, _) => ("good", Icon::Success, "Sent"),
        (DeliveryState::Failed, _) => ("bad", Icon::Failure, "Failed"),
        (DeliveryState::Skipped, _) => ("muted", Icon::Skipped, "Not sent"),
        (_, Some(_)) => ("bad", Icon::Restart, "Retrying"),
        _ => ("idle", Icon::Queued, "Waiting"),
    };
    Look { tone, icon, label }
}

pub(super) fn outcome(viewer: &Viewer, Delivery { state, attempts, due_at, problem, .. }: &Delivery) -> String {
    let (at, tries) = (viewer.time_beside(*due_at, viewer.now), counted(*attempts, "attempt"));
    match (state, problem) {
        (DeliveryState::Sent, _) if *attempts > 1 => format!("Sent at {at}, after {tries}."),
        (DeliveryState::Sent, _) => format!("Sent at {at}."),
        (DeliveryState::Failed, why) => format!("Given up after {tries}. {}", why.as_deref().unwrap_or_default()),
        (DeliveryState::Skipped, _) => "Its rule leaves out recovery.".into(),
        (_, Some(why)) => format!("Will be tried again at {at}, after {tries}. {why}"),
        _ => "Waiting to be sent.".into(),
    }
}

fn card(viewer: &Viewer, here: &Link, kinds: &[ChannelKind], channel: &Channel, last: Option<Delivery>) -> AnyView {
    let (name, kind) = (&channel.name, kinds.iter().find(|kind| kind.key == channel.kind).map(|kind| kind.label));
    let test = post_button(
        format!("{ALERTS}/test"),
        here,
        (hidden("name", name), view! { <button class="button">"Send a test"</button> }),
    );
    view! {
        <section id=format!("channel-{}", segment(name)) class="card queue" aria-label=format!("Channel {name}")>
            <header class="toolbar">
                <h2>{name.clone()}</h2><span class="muted">{kind}</span>{last.as_ref().map(|last| look(last).badge())}
                <div class="tools">
                    {test}
                    {choice(Link::to(ALERTS).with("channel", name), false, "button", "Log")}
                    {choice(here.clone().opening("channel", name), false, "button", "Change…")}
                    {choice(here.clone().opening("remove-channel", name), false, "button danger", "Remove…")}
                </div>
            </header>
            <p>{channel.rule.in_words()}</p>
            {last.filter(|last| last.problem.is_some()).map(|last| view! { <p class="bad">{outcome(viewer, &last)}</p> })}
        </section>
    }
    .into_any()
}

fn silence_row(viewer: &Viewer, here: &Link, Silence { id, jobs, reason, by, until }: &Silence) -> AnyView {
    let end = post_button(
        format!("{ALERTS}/end-silence"),
        here,
        (hidden("ids", id), view! { <button class="button small">"End now"</button> }),
    );
    view! {
        <tr id=format!("silence-{id}")>
            <th scope="row" class="name">{jobs_in_words(jobs).to_owned()}</th>
            <td class="progress">{reason.clone()}</td>
            <td data-label="By">{by.clone()}</td>
            <td data-label="Until">{viewer.date_and_minute(*until)}</td>
            <td>{end}</td>
        </tr>
    }
    .into_any()
}

fn delivery_row(viewer: &Viewer, delivery: &Delivery) -> AnyView {
    let (message, subject) = (&delivery.message, delivery.message.subject());
    let subject = message
        .incident
        .as_ref()
        .map_or(subject.clone().into_any(), |incident| choice(Link::incident(incident.id), false, "cause", subject));
    view! {
        <tr id=format!("delivery-{}", delivery.id)>
            <td>{look(delivery).badge()}</td>
            <td>{viewer.time_beside(message.at, viewer.now)}</td>
            <td class="name">{delivery.channel.clone()}</td>
            <td class="progress">{subject}<small>{outcome(viewer, delivery)}</small></td>
        </tr>
    }
    .into_any()
}

fn ask_for_silence(viewer: &Viewer, here: &Link) -> AnyView {
    let fields = view! {
        <p>"Incidents are still recorded. Those that are open when the silence ends are told then."</p>
        {text_field("name", channel::JOBS, here.get("of").map(str::to_owned), "orders-*, invoice-export")}
        {text_field("until", format!("Until, in {}", viewer.zone.name()), Some("2h".into()), "2h, or 2027-01-02 16:55")}
        {text_field("reason", "Reason", None, "The warehouse is being moved")}
    };
    Ask {
        title: "Silence alerts".into(),
        action: format!("{ALERTS}/silence"),
        button: "Silence",
        is_destructive: false,
    }
    .view(here, fields)
}
