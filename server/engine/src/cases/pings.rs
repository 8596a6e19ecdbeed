//! Healthchecks-style pings. A check is a watched job, and the address is the only credential.

use async_trait::async_trait;
use model::areas::Jobs;
use model::job::Job;
use model::time::{DAY, HOUR};
use model::traffic::Traffic;
use model::watch::{Watch, WatchForm};
use model::watched::JobKey;
use model::{Error, JobId, Result};
use sources::pings::{self, Ping, Signal};
use store::{jobs, watched};
use uuid::Uuid;

use super::reports::Entry;
use crate::access::Deed;
use crate::access::{hash, new_secret};
use crate::writer::{Ledger, Prepared, Write};
use crate::{Engine, Session};

const PAIRING_MS: i64 = 3 * DAY;
const PAIRING_RUNS: usize = 100;
/// Begins the id of a run whose pings gave none.
const UNNAMED: &str = "ping ";

#[derive(Clone, Debug)]
pub enum Check {
    Id(Uuid),
    Slug { key: String, slug: String, create: bool },
}

impl Engine {
    /// Says whether the check was made by it.
    pub async fn ping(&self, check: Check, ping: Ping) -> Result<bool> {
        // A stranger's guess is turned away without a write, and is not counted.
        let (mut conn, not_found) = (self.0.db.read().await?, || Error::NotFound("not found".into()));
        let (slug, create) = match check {
            Check::Id(id) => {
                (watched::check_with_id(&mut conn, &id.to_string()).await?.ok_or_else(not_found)?.name, false)
            }
            Check::Slug { key, slug, create } => {
                store::sources::ping_key(&mut conn)
                    .await?
                    .filter(|stored| hash(stored) == hash(&key))
                    .ok_or_else(not_found)?;
                (slug, create)
            }
        };
        drop(conn);
        // As Healthchecks makes one.
        let daily = WatchForm { schedule: "1d".into(), ..WatchForm::default() };
        let if_new = create.then(|| super::watch::read(&daily, self.now())).transpose()?;
        let taken = self.write(Take { slug: slug.clone(), ping, if_new }).await?;
        let unknown = format!("There is no check \"{slug}\". Add it here, or add ?create=1 to its address.");
        self.note(
            sources::pings::KIND.guide.word,
            "",
            taken.map_or_else(|| Traffic::refusal(&unknown, self.now()), |_| Traffic::events(1, self.now())),
        );
        taken.ok_or_else(not_found)
    }
}

impl Session {
    /// With `id`, an address that is in use elsewhere keeps its path.
    pub async fn add_check(&self, slug: &str, id: &str) -> Result<Job> {
        let (slug, id) =
            (slug.trim().to_lowercase(), id.trim().trim_end_matches('/').rsplit('/').next().unwrap_or_default());
        if !pings::is_slug(&slug) {
            return Err(Error::invalid("A check's name is up to 100 letters, digits, hyphens and underscores."));
        }
        let id = if id.is_empty() {
            Uuid::new_v4()
        } else {
            id.parse().map_err(|_| Error::invalid("That is not a UUID."))?
        };
        self.job(self.does(Deed::admin("check.add", &slug), Add { slug, id }).await?).await
    }

    /// Addresses with the old key stop working.
    pub async fn renew_ping_key(&self) -> Result<String> {
        self.does(Deed::admin("ping-key.renew", ""), Key { renew: true }).await
    }
}

fn key(slug: &str) -> JobKey {
    JobKey { silence_ms: Some(HOUR), ..JobKey::new(sources::pings::SOURCE, "", slug) }
}

async fn find(ledger: &mut Ledger, slug: &str) -> Result<Option<JobId>> {
    Ok(jobs::ids(ledger.tx(), sources::pings::SOURCE, "", &[slug]).await?.pop().map(|(_, id)| id))
}

async fn make(ledger: &mut Ledger, slug: &str, id: Uuid) -> Result<JobId> {
    let key = key(slug);
    let (job, _) = ledger.job_ids([&key].into()).await?[&key];
    ledger.pages_changed();
    jobs::set_webhook_secret(ledger.tx(), job, &id.to_string()).await.map(|()| job)
}

struct Add {
    slug: String,
    id: Uuid,
}

#[async_trait]
impl Write for Add {
    type Output = JobId;

    async fn apply(&self, ledger: &mut Ledger) -> Result<JobId> {
        if find(ledger, &self.slug).await?.is_some() {
            return Err(Error::Conflict(format!("There is already a check named \"{}\".", self.slug)));
        }
        if let Some(other) = watched::check_with_id(ledger.tx(), &self.id.to_string()).await? {
            return Err(Error::Conflict(format!("The check \"{}\" has that UUID.", other.name)));
        }
        make(ledger, &self.slug, self.id).await
    }
}

pub(super) struct Key {
    pub renew: bool,
}

#[async_trait]
impl Write for Key {
    type Output = String;

    async fn apply(&self, ledger: &mut Ledger) -> Result<String> {
        if let Some(key) = store::sources::ping_key(ledger.tx()).await?.filter(|_| !self.renew) {
            return Ok(key);
        }
        let key = new_secret();
        store::sources::set_ping_key(ledger.tx(), &key).await.map(|()| key)
    }
}

struct Take {
    slug: String,
    ping: Ping,
    if_new: Option<Watch>,
}

#[async_trait]
impl Write for Take {
    /// Whether it made the check. `None` if there is no such check.
    type Output = Option<bool>;

    async fn apply(&self, ledger: &mut Ledger) -> Result<Option<bool>> {
        ledger.check_space()?;
        let (now, found) = (ledger.now, find(ledger, &self.slug).await?);
        let job = match (found, &self.if_new) {
            (Some(job), _) => job,
            (None, Some(watch)) => {
                let job = make(ledger, &self.slug, Uuid::new_v4()).await?;
                watched::set_watch(ledger.tx(), job, watch).await.map(|()| job)?
            }
            (None, None) => return Ok(None),
        };
        let external_id = self.run_id(ledger, job).await?;
        ledger.load_watched(&[(job.0, &external_id)]).await?;
        let watched = self.ping.update(key(&self.slug), external_id, now);
        if self.ping.signal != Signal::Log {
            Entry::new(watched, now).merge(ledger, (job, false)).await??;
        } else if let Some(run) = match ledger.watched_run(job.0, &watched.external_id) {
            Some(run) => Some(run.id),
            None => jobs::get(ledger.flushed().await?, job)
                .await?
                .and_then(|job| Some(job.summary.activity.recent.last()?.id)),
        } {
            ledger.add_details(run, &Prepared::new(watched.update.into(), now));
        }
        Ok(Some(found.is_none()))
    }

    fn weight(&self) -> usize {
        1 + self.ping.body.len() / 1024
    }
}

impl Take {
    /// Without a `rid`, an ending belongs to the latest start that has neither an ending nor a `rid`.
    async fn run_id(&self, ledger: &mut Ledger, job: JobId) -> Result<String> {
        if let Some(rid) = self.ping.rid {
            return Ok(rid.to_string());
        }
        let mut open = Vec::new();
        if self.ping.signal != Signal::Start {
            let since = ledger.now - PAIRING_MS;
            open = watched::unended(ledger.flushed().await?, job, since, PAIRING_RUNS).await?;
        }
        let paired = open.into_iter().filter_map(|run| run.external_id).find(|id| id.starts_with(UNNAMED));
        Ok(paired.unwrap_or_else(|| format!("{UNNAMED}{}", Uuid::now_v7())))
    }
}
