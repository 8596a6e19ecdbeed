//! Who is asking: API tokens, one-time sign-in links and browser sessions.

use async_trait::async_trait;
use model::time::DAY;
use model::{Error, Result, Timestamp};
use sha2::{Digest, Sha256};
use store::credentials::{self, Credential};

use crate::writer::{Ledger, Write};
use crate::{Engine, Session};

pub const SESSION_MS: i64 = 30 * DAY;
const LINK_MS: i64 = DAY;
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

pub struct Holder {
    pub name: String,
    /// It may do no more than run the work of this cluster.
    pub cluster: Option<String>,
}

impl From<String> for Holder {
    fn from(name: String) -> Self {
        Self { name, cluster: None }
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

impl Engine {
    pub async fn authenticate(&self, proof: &Proof) -> Result<Session> {
        Ok(match proof {
            Proof::Bearer(token) => self.local_session(&self.token_holder(&hash(token)).await?),
            Proof::Cookie(secret) => {
                let session = self.valid(&hash(secret), BROWSER).await?;
                if let Some(issuer) = &session.issuer {
                    self.token_holder(issuer).await?;
                }
                Session { signed_in_at: session.created_at, ..self.local_session(&session.name) }
            }
        })
    }

    pub(crate) async fn token(&self, hash: &[u8]) -> Result<Holder> {
        if self.0.admin_token_hash.as_deref() == Some(hash) {
            return Ok(ADMIN.to_owned().into());
        }
        self.valid(hash, TOKEN).await.map(|token| Holder { name: token.name, cluster: token.cluster })
    }

    async fn token_holder(&self, hash: &[u8]) -> Result<String> {
        match self.token(hash).await? {
            Holder { name, cluster: None } => Ok(name),
            _ => Err(Error::Forbidden("This token is only for `runboard agent`.".into())),
        }
    }

    async fn valid(&self, hash: &[u8], kind: &str) -> Result<Credential> {
        let credential = credentials::get(&mut self.0.db.read().await?, hash).await?;
        let is_valid = |credential: &Credential| {
            credential.kind == kind && credential.expires_at.is_none_or(|end| self.now() < end)
        };
        credential.filter(is_valid).ok_or(Error::Unauthenticated)
    }

    /// Trades a sign-in link's secret, which is used up, or an API token for a browser session's secret.
    pub async fn sign_in(&self, secret: &str) -> Result<String> {
        let hash = hash(secret.trim());
        match self.valid(&hash, LINK).await {
            Ok(link) => self.issue(BROWSER, link.name.into(), Some(SESSION_MS), None, Some(hash)).await,
            Err(Error::Unauthenticated) => {
                self.issue(BROWSER, self.token_holder(&hash).await?.into(), Some(SESSION_MS), Some(hash), None).await
            }
            Err(error) => Err(error),
        }
    }

    pub async fn sign_out(&self, session_secret: &str) -> Result<()> {
        let session = self.valid(&hash(session_secret), BROWSER).await?;
        self.write(Revoke(session.hash)).await
    }

    // The rest is for whoever can open the database: the server itself and its command line.

    pub fn local_session(&self, who: &str) -> Session {
        Session { engine: self.clone(), who: who.to_owned(), signed_in_at: self.0.started_at }
    }

    pub async fn new_sign_in_link(&self) -> Result<String> {
        self.issue(LINK, ADMIN.to_owned().into(), Some(LINK_MS), None, None).await
    }

    pub async fn create_token(&self, holder: Holder) -> Result<String> {
        model::report::check_name("The name", &holder.name)?;
        holder.cluster.iter().try_for_each(|cluster| model::report::check_name("The cluster's name", cluster))?;
        self.issue(TOKEN, holder, None, None, None).await
    }

    /// With the times of creation.
    pub async fn tokens(&self) -> Result<Vec<(Holder, Timestamp)>> {
        let tokens = credentials::of_kind(&mut self.0.db.read().await?, TOKEN).await?;
        Ok(tokens
            .into_iter()
            .map(|token| (Holder { name: token.name, cluster: token.cluster }, token.created_at))
            .collect())
    }

    pub async fn revoke_token(&self, name: &str) -> Result<()> {
        let tokens = credentials::of_kind(&mut self.0.db.read().await?, TOKEN).await?;
        let token = tokens.into_iter().find(|token| token.name == name);
        self.write(Revoke(token.ok_or_else(|| Error::NotFound(format!("There is no token named \"{name}\".")))?.hash))
            .await
    }

    async fn issue(
        &self,
        kind: &str,
        Holder { name, cluster }: Holder,
        life_ms: Option<i64>,
        issuer: Option<Vec<u8>>,
        uses_up: Option<Vec<u8>>,
    ) -> Result<String> {
        let (secret, now) = (new_secret(), self.now());
        let expires_at = life_ms.map(|life| now + life);
        let credential = Credential {
            hash: hash(&secret),
            kind: kind.to_owned(),
            name,
            cluster,
            issuer,
            created_at: now,
            expires_at,
        };
        self.write(Issue { credential, uses_up }).await.map(|()| secret)
    }
}

struct Issue {
    credential: Credential,
    uses_up: Option<Vec<u8>>,
}

#[async_trait]
impl Write for Issue {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let (tx, name) = (ledger.tx(), &self.credential.name);
        if self.credential.kind == TOKEN
            && credentials::of_kind(tx, TOKEN).await?.iter().any(|token| token.name == *name)
        {
            return Err(Error::Conflict(format!("There is already a token named \"{name}\".")));
        }
        if let Some(link) = &self.uses_up {
            credentials::get(tx, link).await?.ok_or(Error::Unauthenticated)?;
            credentials::delete(tx, link).await?;
        }
        credentials::insert(tx, &self.credential).await
    }
}

struct Revoke(Vec<u8>);

#[async_trait]
impl Write for Revoke {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        credentials::delete(ledger.tx(), &self.0).await
    }
}
