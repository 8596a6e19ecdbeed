//! Which channels are told of an incident. It looks only at how things stand, so it may be called any number of times.

use std::collections::HashMap;

use model::alert::{Channel, DeliveryState, Event, Message};
use model::incident::Incident;
use model::time::MINUTE;
use model::{Result, Timestamp};
use store::{alerts, incidents};
use wildmatch::WildMatch;

use crate::writer::Ledger;

const NAMED_JOBS: usize = 10;
/// Past this many new incidents in that time, a channel gets one message which says so.
const STORM: (usize, i64) = (30, 10 * MINUTE);

/// The jobs that a rule or a silence names.
pub(crate) struct Names(Vec<WildMatch>);

impl Names {
    pub fn new(text: &str) -> Self {
        Self(
            text.split(',')
                .map(str::trim)
                .filter(|name| !name.is_empty())
                .map(WildMatch::new_case_insensitive)
                .collect(),
        )
    }

    pub fn has(&self, job: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|name| name.matches(job))
    }
}

pub(crate) fn message(ledger: &Ledger, event: Event, incident: Option<&Incident>, jobs: Vec<String>) -> Message {
    let link = format!("{}{}", ledger.public_url, incident.map_or("/incidents".into(), address));
    Message { id: uuid::Uuid::new_v4().to_string(), event, at: ledger.now, incident: incident.cloned(), jobs, link }
}

fn address(incident: &Incident) -> String {
    let ([from, to], mut query) = (incident.surroundings(), form_urlencoded::Serializer::new(String::new()));
    match &incident.queue {
        Some(queue) => format!("/monitor?{}", query.extend_pairs([("tab", "queues"), ("queue", queue)]).finish()),
        None => format!("/incidents/{}?from={from}&to={to}", incident.id),
    }
}

fn keeps_state(channel: &Channel) -> bool {
    sources::alerts::service(&channel.kind).is_ok_and(|service| service.keeps_state())
}

/// What a channel that was last told `told` is owed.
fn owed(channel: &Channel, incident: &Incident, told: Option<Event>) -> Option<Event> {
    // Whoever acknowledged it does not speak for a channel that has jobs of its own.
    let is_seen = incident.acknowledged_by.is_some() && channel.rule.jobs.is_empty();
    match (told, incident.is_open()) {
        (Some(Event::Opened | Event::Acknowledged), false) => Some(Event::Resolved),
        (Some(Event::Opened), true) => {
            (incident.acknowledged_by.is_some() && keeps_state(channel)).then_some(Event::Acknowledged)
        }
        (None | Some(Event::Resolved), true) => {
            (!is_seen && channel.rule.wants(incident, incident.run_count)).then_some(Event::Opened)
        }
        _ => None,
    }
}

pub(crate) async fn announce(ledger: &mut Ledger, ids: Vec<i64>) -> Result<()> {
    let (now, tx) = (ledger.now, ledger.tx());
    let channels = if ids.is_empty() { Vec::new() } else { alerts::channels(tx).await? };
    if channels.is_empty() {
        return Ok(());
    }
    let told: HashMap<_, _> = alerts::told(tx, ids.iter().copied()).await?.into_iter().collect();
    let all = incidents::with_ids(tx, ids).await?;
    let owed_to = |channel: &Channel, incident: &Incident| {
        owed(channel, incident, told.get(&(incident.id, channel.name.clone())).copied())
    };
    let due: Vec<&Incident> =
        all.iter().filter(|incident| channels.iter().any(|channel| owed_to(channel, incident).is_some())).collect();
    if due.is_empty() {
        return Ok(());
    }
    let mut jobs: HashMap<i64, Vec<(String, i64)>> = HashMap::new();
    for (struck, name) in incidents::jobs(tx, due.iter().map(|incident| incident.id)).await? {
        jobs.entry(struck.incident).or_default().push((name, struck.run_count));
    }
    let silenced = silenced(ledger, now).await?;
    let (mut messages, mut skipped) = (Vec::new(), Vec::new());
    for channel in &channels {
        let (names, recent) =
            (Names::new(&channel.rule.jobs), alerts::events_since(ledger.tx(), &channel.name, now - STORM.1).await?);
        let (mut opened, mut is_storm) =
            (recent.iter().filter(|event| **event == Event::Opened).count(), recent.contains(&Event::Storm));
        for (incident, event) in due.iter().filter_map(|incident| Some((*incident, owed_to(channel, incident)?))) {
            let is_heard = |(job, _): &&(String, i64)| {
                names.has(job) && (event != Event::Opened || !silenced.iter().any(|names| names.has(job)))
            };
            let heard: Vec<_> = jobs.get(&incident.id).into_iter().flatten().filter(is_heard).collect();
            let is_wanted = !heard.is_empty() && channel.rule.wants(incident, heard.iter().map(|(_, runs)| runs).sum());
            let named = heard.iter().take(NAMED_JOBS).map(|(job, _)| job.clone()).collect();
            match event {
                Event::Opened if !is_wanted => {}
                Event::Resolved if !channel.rule.recovery && !keeps_state(channel) => {
                    skipped.push((channel.name.as_str(), message(ledger, event, Some(incident), named)));
                }
                Event::Opened if opened >= STORM.0 => {
                    messages.extend(
                        (!is_storm).then(|| (channel.name.as_str(), message(ledger, Event::Storm, None, Vec::new()))),
                    );
                    is_storm = true;
                }
                _ => {
                    opened += usize::from(event == Event::Opened);
                    messages.push((channel.name.as_str(), message(ledger, event, Some(incident), named)));
                }
            }
        }
    }
    for (messages, state) in [(messages, DeliveryState::Waiting), (skipped, DeliveryState::Skipped)]
        .iter()
        .filter(|(messages, _)| !messages.is_empty())
    {
        alerts::enqueue(ledger.tx(), messages, *state).await?;
        ledger.alerts_wait();
    }
    Ok(())
}

async fn silenced(ledger: &mut Ledger, now: Timestamp) -> Result<Vec<Names>> {
    Ok(alerts::silences(ledger.tx())
        .await?
        .iter()
        .filter(|silence| silence.until > now)
        .map(|silence| Names::new(&silence.jobs))
        .collect())
}

/// Tells what is still open, and was held back by a silence or a storm, or is older than its channel.
pub(crate) async fn catch_up(ledger: &mut Ledger) -> Result<()> {
    const MOST_TOLD: usize = 1000;
    let open = incidents::page(ledger.tx(), Some(model::incident::IncidentStatus::Open), i64::MAX, MOST_TOLD).await?;
    announce(ledger, open.iter().map(|incident| incident.id).collect()).await
}
