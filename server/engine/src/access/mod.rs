//! Who is asking, and what they may do: API tokens, one-time sign-in links, people and their browser sessions.

mod audit;
mod passwords;
mod people;
mod sign_in;
mod tokens;

use std::collections::HashMap;

pub(crate) use audit::Deed;
use model::access::{Permission, Rights};
use model::time::{DAY, HOUR, SECOND};
use model::{Error, Result, Timestamp};
use parking_lot::Mutex;
pub(crate) use passwords::Passwords;
use sha2::{Digest, Sha256};
use store::credentials::{self, Credential};

use crate::{Engine, Session};

pub const SESSION_MS: i64 = 30 * DAY;
/// A change that is made through another server, or from the command line, takes effect within this time.
const KNOWN_MS: i64 = SECOND;
/// Once there is an admin, a link is only for putting things right: nobody can see or end its session.
const RESCUE_MS: i64 = HOUR;
const ADMIN: &str = "admin";

const TOKEN: &str = "token";
const LINK: &str = "link";
const BROWSER: &str = "session";

/// A secret, and the place in the request where it was found.
#[derive(Clone, Debug)]
pub enum Proof {
    Bearer(String),
    Cookie(String),
}

#[derive(Clone)]
pub(crate) struct Holder {
    name: String,
    pub rights: Rights,
    pub cluster: Option<String>,
    /// For a browser's session, when it began.
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    is_person: bool,
}

/// The valid secrets that were looked up in one period, by their hashes.
#[derive(Default)]
pub(crate) struct Known(Mutex<Lookups>);

#[derive(Default)]
struct Lookups {
    /// The period, and how often something was revoked here.
    epoch: (Timestamp, u64),
    holders: HashMap<(Vec<u8>, &'static str), Holder>,
}

impl Known {
    fn forget(&self) {
        let mut known = self.0.lock();
        known.epoch.1 += 1;
        known.holders.clear();
    }
}

/// Secrets are long and random, so a fast hash guards them as well as a slow one.
pub(crate) fn hash(secret: &str) -> Vec<u8> {
    Sha256::digest(secret).to_vec()
}

pub(crate) fn new_secret() -> String {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    format!("rb_{}", hex::encode(bytes))
}

/// With its secret.
fn new_credential(kind: &str, name: &str, now: Timestamp, expires_at: Option<Timestamp>) -> (Credential, String) {
    let (secret, kind, name) = (new_secret(), kind.to_owned(), name.to_owned());
    (
        Credential {
            hash: hash(&secret),
            kind,
            name,
            cluster: None,
            rights: None,
            issuer: None,
            created_at: now,
            expires_at,
        },
        secret,
    )
}

impl Engine {
    pub async fn authenticate(&self, proof: &Proof) -> Result<Session> {
        let Holder { name, rights, since, is_person, .. } = match proof {
            Proof::Bearer(token) => self.token_holder(token).await?,
            Proof::Cookie(secret) => self.holder(hash(secret), BROWSER).await?,
        };
        let signed_in_at = since.unwrap_or(self.0.started_at);
        Ok(Session { engine: self.clone(), who: name, rights, signed_in_at, is_person, is_audited: true })
    }

    pub(crate) async fn token_holder(&self, token: &str) -> Result<Holder> {
        self.holder(hash(token), TOKEN).await
    }

    async fn holder(&self, hash: Vec<u8>, kind: &'static str) -> Result<Holder> {
        let (key, now) = ((hash, kind), self.now());
        let (epoch, known) = {
            let mut known = self.0.known.0.lock();
            if std::mem::replace(&mut known.epoch.0, now.floor(KNOWN_MS)) != now.floor(KNOWN_MS) {
                known.holders.clear();
            }
            (known.epoch, known.holders.get(&key).cloned())
        };
        let holder = match known {
            Some(holder) => holder,
            None => {
                let holder = self.look_up_holder(&key.0, kind).await?;
                let mut known = self.0.known.0.lock();
                (known.epoch == epoch).then(|| known.holders.insert(key, holder.clone()));
                holder
            }
        };
        if holder.until.is_some_and(|end| end <= now) { Err(Error::Unauthenticated) } else { Ok(holder) }
    }

    async fn look_up_holder(&self, hash: &[u8], kind: &str) -> Result<Holder> {
        if kind == TOKEN && self.0.admin_token_hash.as_deref() == Some(hash) {
            return Ok(Holder {
                name: ADMIN.into(),
                rights: Permission::Admin.into(),
                cluster: None,
                since: None,
                until: None,
                is_person: false,
            });
        }
        let found =
            credentials::get(&mut self.0.db.read().await?, hash).await?.filter(|credential| credential.kind == kind);
        let Credential { name, cluster, rights, issuer, created_at, expires_at, .. } =
            found.ok_or(Error::Unauthenticated)?;
        let (is_person, mut until) = (rights.is_none() && issuer.is_none(), expires_at);
        let rights = match (rights, issuer) {
            (Some(rights), _) => rights,
            (_, Some(issuer)) => {
                let token = Box::pin(self.look_up_holder(&issuer, TOKEN)).await?;
                until = model::execution::earliest([until, token.until]);
                token.rights
            }
            _ => {
                store::people::named(&mut self.0.db.read().await?, &name)
                    .await?
                    .ok_or(Error::Unauthenticated)?
                    .person
                    .rights
            }
        };
        Ok(Holder { name, rights, cluster, since: (kind == BROWSER).then_some(created_at), until, is_person })
    }

    /// For the server's own work, such as a run that a webhook asked for. It may do all, and is not in the audit log.
    pub fn local_session(&self, who: &str) -> Session {
        let (rights, signed_in_at) = (Permission::Admin.into(), self.0.started_at);
        Session { engine: self.clone(), who: who.to_owned(), rights, signed_in_at, is_person: false, is_audited: false }
    }

    /// For whoever can open the database itself.
    pub fn command_line_session(&self, user: &str) -> Session {
        Session { is_audited: true, ..self.local_session(&format!("{user}, on the command line")) }
    }
}
