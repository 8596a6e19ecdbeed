//! The forms that add, change and remove a channel.

use leptos::prelude::*;
use model::alert::{Channel, ChannelKind, Field, Rule};
use model::text::{interval, shorten};

use crate::components::controls::{checkbox, hidden};
use crate::components::dialog::{Ask, text_field};
use crate::links::{ALERTS, Link};

pub(super) const JOBS: &str = "Jobs, separated by commas; * is any text (empty for all)";

pub(super) fn dialog(here: &Link, kinds: &[ChannelKind], channels: &[Channel]) -> Option<AnyView> {
    let (of, kind_of) = (here.get("of")?, |key: &str| kinds.iter().find(|kind| kind.key == key));
    let named = channels.iter().find(|channel| channel.name == of);
    let ask = |title, action: &str, button, is_destructive| Ask {
        title,
        action: format!("{ALERTS}/{action}"),
        button,
        is_destructive,
    };
    Some(match here.get("dialog")? {
        "add-channel" => {
            let kind = kind_of(of)?;
            let name = text_field("name", "Name", None, "On call");
            ask(format!("Add a channel: {}", kind.label), "add", "Add the channel", false)
                .view(here, (name, fields(kind, None)))
        }
        "channel" => {
            let fields = fields(kind_of(&named?.kind)?, named);
            ask(format!("Change {}", shorten(of, 80)), "save", "Save", false).view(here, (hidden("name", of), fields))
        }
        "remove-channel" => {
            let about = view! { <p>"Its log goes with it, and so do the messages that wait for it."</p> };
            ask(format!("Remove {}?", shorten(&named?.name, 80)), "remove", "Remove the channel", true)
                .view(here, (hidden("name", of), about))
        }
        _ => return None,
    })
}

fn fields(kind: &ChannelKind, channel: Option<&Channel>) -> AnyView {
    let setting = |Field { key, label, example, is_secret }: &Field| {
        let example = if *is_secret && channel.is_some() { "Hidden. Leave it empty to keep it." } else { example };
        text_field(
            format!("setting.{key}"),
            *label,
            channel.and_then(|channel| channel.settings.get(*key).cloned()),
            example,
        )
    };
    let Rule { jobs, failures, missed, volume, recovery, backlog_ms, queue_wait_ms, overlong_ms } =
        channel.map(|channel| channel.rule.clone()).unwrap_or_default();
    view! {
        {hidden("kind", kind.key)}
        {kind.fields.iter().map(setting).collect_view()}
        <h3>"What it is told of"</h3>
        {text_field("jobs", JOBS, Some(jobs), "orders-*, invoice-export")}
        <div class="pairs">
            {text_field("failures", "Failures of one cause, from", failures.map(|least| least.to_string()), "Off")}
            {text_field("backlog", "Backlog over", backlog_ms.map(interval), "Off")}
            {text_field("queue_wait", "Queue wait over", queue_wait_ms.map(interval), "Off")}
            {text_field("overlong", "An overlong run, after", overlong_ms.map(interval), "Off")}
        </div>
        <div class="formats">
            {checkbox("missed", "true", missed, "A missed run")}
            {checkbox("volume", "true", volume, "No data, or far too little")}
            {checkbox("recovery", "true", recovery, "Recovery")}
        </div>
    }
    .into_any()
}
