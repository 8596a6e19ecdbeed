//! Setting up channels and silences.

use async_trait::async_trait;
use model::alert::{Channel, ChannelKind, Delivery, DeliveryState, Event, Silence};
use model::areas::Alerts;
use model::report::check_name;
use model::text::shorten;
use model::time::{DAY, SECOND};
use model::{Error, Result, Timestamp};
use sources::alerts::{SERVICES, service};
use store::{Conn, alerts};

use crate::Session;
use crate::access::Deed;
use crate::incidents::alerting;
use crate::writer::{Ledger, Write};
use model::access::Permission;

const MOST_CHANNELS: usize = 100;
const MOST_SILENCES: usize = 500;
const MOST_SETTING_BYTES: usize = 2000;
const LONGEST_SILENCE_DAYS: i64 = 90;

#[async_trait]
impl Alerts for Session {
    fn channel_kinds(&self) -> Vec<ChannelKind> {
        SERVICES.iter().map(|service| service.kind()).collect()
    }

    async fn channels(&self) -> Result<Vec<Channel>> {
        let mut channels = alerts::channels(&mut self.read().await?).await?;
        channels
            .iter_mut()
            .filter(|_| !self.rights.has(Permission::Admin))
            .for_each(|channel| channel.settings.clear());
        channels.into_iter().map(without_secrets).collect()
    }

    async fn deliveries(&self, channel: Option<&str>, incident: Option<i64>, limit: usize) -> Result<Vec<Delivery>> {
        alerts::log(&mut self.read().await?, channel, incident, limit).await
    }

    async fn silences(&self) -> Result<Vec<Silence>> {
        Ok(alerts::silences(&mut self.read().await?)
            .await?
            .into_iter()
            .filter(|silence| silence.until > self.now())
            .collect())
    }
}

fn without_secrets(mut channel: Channel) -> Result<Channel> {
    service(&channel.kind)?
        .kind()
        .fields
        .iter()
        .filter(|field| field.is_secret)
        .for_each(|field| _ = channel.settings.remove(field.key));
    Ok(channel)
}

async fn named(conn: &mut Conn, name: &str) -> Result<Channel> {
    let found = alerts::channels(conn).await?.into_iter().find(|channel| channel.name == name);
    found.ok_or_else(|| Error::NotFound(format!("There is no channel named \"{}\".", shorten(name, 80))))
}

fn job_names(typed: &str) -> Result<String> {
    let names = typed.split([',', ';', '\n']).map(|name| name.trim().trim_matches(['"', '\'']));
    match Vec::from_iter(names.filter(|name| !name.is_empty())).join(", ") {
        text if text.len() > MOST_SETTING_BYTES => {
            Err(Error::invalid("jobs: this is too long. Use * to stand for many names."))
        }
        text if text.is_empty() && !typed.trim().is_empty() => {
            Err(Error::invalid("jobs: this names none. Leave it empty for all."))
        }
        text => Ok(text),
    }
}

impl Session {
    /// Adds it, or replaces the one of that name unless `is_new`.
    pub async fn save_channel(&self, mut channel: Channel, is_new: bool) -> Result<Channel> {
        channel.name = channel.name.trim().to_owned();
        check_name("The name", &channel.name)?;
        (channel.kind, channel.rule.jobs) = (service(&channel.kind)?.kind().key.into(), job_names(&channel.rule.jobs)?);
        let rule = &channel.rule;
        if rule.failures.is_some_and(|least| least < 1) {
            return Err(Error::invalid("failures: expected 1 or more."));
        } else if [rule.backlog_ms, rule.queue_wait_ms, rule.overlong_ms]
            .iter()
            .flatten()
            .any(|limit| !(SECOND..=365 * DAY).contains(limit))
        {
            return Err(Error::invalid("A limit is between a second and a year."));
        }
        without_secrets(
            self.does(
                Deed::admin("channel.save", &channel.name).with(channel.rule.in_words()),
                Save { channel, is_new },
            )
            .await?,
        )
    }

    /// Those that a rule or a silence names.
    pub async fn count_jobs(&self, names: &str) -> Result<usize> {
        let (all, names) = (
            store::jobs::distinct(&mut self.read().await?, "name", "", usize::MAX >> 1).await?,
            alerting::Names::new(names),
        );
        Ok(all.iter().filter(|job| names.has(job)).count())
    }

    /// With its log, and what waits for it.
    pub async fn delete_channel(&self, name: &str) -> Result<()> {
        self.does(Deed::admin("channel.remove", name), Delete(name.to_owned())).await
    }

    /// Sends once, at once.
    pub async fn test_channel(&self, name: &str) -> Result<Delivery> {
        let (channel, delivery) = self.does(Deed::operate("channel.test", name), Test(name.to_owned())).await?;
        self.engine.clone().deliver(channel, delivery).await
    }

    pub async fn silence(&self, jobs: &str, reason: &str, until: Timestamp) -> Result<Silence> {
        if until <= self.now() || until.since(self.now()) > LONGEST_SILENCE_DAYS * DAY {
            return Err(Error::Invalid(format!(
                "A silence must end in the future, and within {LONGEST_SILENCE_DAYS} days."
            )));
        }
        let (reason, jobs) = (reason.trim().to_owned(), job_names(jobs)?);
        if !jobs.is_empty() && self.count_jobs(&jobs).await? == 0 {
            return Err(Error::invalid("No job has such a name. Separate names with commas, and use * for any text."));
        }
        if !reason.is_empty() {
            check_name("The reason", &reason)?;
        }
        self.does(
            Deed::operate("silence.begin", model::alert::jobs_in_words(&jobs)).with(format!("until {until}. {reason}")),
            Hush(Silence { id: 0, jobs, reason, by: self.who.clone(), until }),
        )
        .await
    }

    pub async fn end_silence(&self, id: i64) -> Result<()> {
        self.does(Deed::operate("silence.end", format!("silence {id}")), EndSilence(id)).await
    }
}

struct Save {
    channel: Channel,
    is_new: bool,
}

#[async_trait]
impl Write for Save {
    type Output = Channel;

    async fn apply(&self, ledger: &mut Ledger) -> Result<Channel> {
        let (mut channel, all, now) = (self.channel.clone(), alerts::channels(ledger.tx()).await?, ledger.now);
        let (service, stored) = (service(&channel.kind)?, all.iter().find(|other| other.name == channel.name));
        match stored {
            Some(_) if self.is_new => return Err(Error::Conflict("There is a channel of that name already.".into())),
            None if all.len() >= MOST_CHANNELS => {
                return Err(Error::Conflict(format!("There may be at most {MOST_CHANNELS} channels.")));
            }
            _ => {}
        }
        let (mut given, fields) = (std::mem::take(&mut channel.settings), service.kind().fields);
        for field in fields {
            let kept =
                stored.filter(|stored| stored.kind == channel.kind).and_then(|stored| stored.settings.get(field.key));
            let typed = given
                .remove(field.key)
                .map(|text| text.trim().to_owned())
                .filter(|text| !text.is_empty() || !field.is_secret);
            channel.settings.insert(field.key.into(), typed.or(kept.cloned()).unwrap_or_default());
        }
        if let Some(key) = given.keys().next() {
            let known = Vec::from_iter(fields.iter().map(|field| field.key)).join(", ");
            return Err(Error::Invalid(format!(
                "\"{}\" is no setting of this kind of channel; it has {known}.",
                shorten(key, 40)
            )));
        } else if channel.settings.values().any(|text| text.len() > MOST_SETTING_BYTES) {
            return Err(Error::Invalid(format!("A setting may have at most {MOST_SETTING_BYTES} characters.")));
        }
        service.check(&mut channel.settings).map_err(|why| Error::Invalid(why + "."))?;
        ledger.alerts_wait();
        alerts::save_channel(ledger.tx(), &channel, now).await.map(|()| channel)
    }
}

struct Delete(String);

#[async_trait]
impl Write for Delete {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        named(ledger.tx(), &self.0).await?;
        ledger.pages_changed();
        alerts::delete_channel(ledger.tx(), &self.0).await
    }
}

struct Test(String);

#[async_trait]
impl Write for Test {
    type Output = (Channel, Delivery);

    async fn apply(&self, ledger: &mut Ledger) -> Result<Self::Output> {
        let (channel, message) =
            (named(ledger.tx(), &self.0).await?, alerting::message(ledger, Event::Test, None, Vec::new()));
        let id = alerts::enqueue(ledger.tx(), &[(&self.0, message.clone())], DeliveryState::Waiting).await?;
        // Not due, so that the outbox leaves it to the caller.
        let due_at = ledger.now + 60 * SECOND;
        let delivery = Delivery {
            id,
            channel: self.0.clone(),
            message,
            state: DeliveryState::Waiting,
            attempts: 0,
            due_at,
            problem: None,
        };
        alerts::record(ledger.tx(), &delivery).await.map(|()| (channel, delivery))
    }
}

struct Hush(Silence);

#[async_trait]
impl Write for Hush {
    type Output = Silence;

    async fn apply(&self, ledger: &mut Ledger) -> Result<Silence> {
        if alerts::silences(ledger.tx()).await?.len() >= MOST_SILENCES {
            return Err(Error::Conflict(format!("There may be at most {MOST_SILENCES} silences.")));
        }
        ledger.pages_changed();
        Ok(Silence { id: alerts::add_silence(ledger.tx(), &self.0).await?, ..self.0.clone() })
    }
}

struct EndSilence(i64);

#[async_trait]
impl Write for EndSilence {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let now = ledger.now;
        if !alerts::end_silences(ledger.tx(), Some(self.0), now).await?.contains(&self.0) {
            return Err(Error::NotFound(format!("There is no silence {}. It may have ended.", self.0)));
        }
        ledger.pages_changed();
        alerting::catch_up(ledger).await
    }
}
