//! The ways to a browser's session. Each gives the session's secret.

use async_trait::async_trait;
use model::access::{Permission, Person, Rights};
use model::time::{DAY, HOUR};
use model::{Error, Result};
use store::credentials::{self, Credential};
use store::people::{self, Account};

use super::audit::{Logged, Nothing, entry};
use super::people::{check_free, has_admin, plain_name};
use super::tokens::Revoke;
use super::{ADMIN, BROWSER, LINK, RESCUE_MS, SESSION_MS, hash, new_credential};
use crate::Engine;
use crate::writer::{Ledger, Write};

const LINK_MS: i64 = DAY;
/// The provider is asked only at sign-in, so this is how long a change of groups may take.
const EXTERNAL_SESSION_MS: i64 = 12 * HOUR;

impl Engine {
    /// For whoever can open the database: the server itself and its command line.
    pub async fn new_sign_in_link(&self) -> Result<String> {
        let (link, secret) = new_credential(LINK, ADMIN, self.now(), Some(self.now() + LINK_MS));
        let credential = Credential { rights: Some(Permission::Admin.into()), ..link };
        self.write(Issue { credential, uses_up: None, person: None }).await.map(|()| secret)
    }

    /// With a sign-in link's secret, which is used up, or an API token.
    pub async fn sign_in(&self, secret: &str) -> Result<String> {
        let hash = hash(secret.trim());
        match self.holder(hash.clone(), LINK).await {
            Ok(link) => {
                let life = if has_admin(&mut self.0.db.read().await?).await? { RESCUE_MS } else { SESSION_MS };
                self.open_session(&link.name, "with a link", |issue| {
                    issue.credential.expires_at = Some(self.now() + life);
                    (issue.credential.rights, issue.uses_up) = (Some(link.rights), Some(hash))
                })
                .await
            }
            Err(Error::Unauthenticated) => {
                let token = self.token_holder(secret.trim()).await?;
                token.rights.need(Permission::Read)?;
                self.open_session(&token.name, "with a token", |issue| issue.credential.issuer = Some(hash)).await
            }
            Err(error) => Err(error),
        }
    }

    pub async fn sign_in_with_password(&self, name: &str, password: &str) -> Result<String> {
        let name = plain_name(name);
        let account = people::named(&mut self.0.db.read().await?, &name).await?;
        let stored = account.as_ref().and_then(|account| account.password_hash.clone());
        if self.0.passwords.matches(&name, password, stored).await? {
            return self.open_session(&name, "with a password", |issue| issue.person = account).await;
        }
        // Any other name may be a password that was typed in the wrong field.
        let who = if account.is_some() { &name } else { "an unknown name" };
        self.write(Logged { write: Nothing, entry: Some(entry(who, "session.refuse", "", "wrong password")) }).await?;
        Err(Error::Unauthenticated)
    }

    /// For someone whom the OpenID provider has vouched for, with the rights of their groups.
    pub async fn sign_in_externally(&self, subject: &str, name: &str, rights: Rights) -> Result<String> {
        let (known, now) = (people::with_subject(&mut self.0.db.read().await?, subject).await?, self.now());
        let new = || Person { name: plain_name(name), rights, is_external: true, created_at: now, signed_in_at: None };
        let is_known = known.is_some();
        let person = Person { rights, ..known.map_or_else(new, |account| account.person) };
        model::report::check_name("The name", &person.name)?;
        if !rights.has(Permission::Read) {
            let entry = Some(entry(&person.name, "session.refuse", "", "none of their groups has a role"));
            if is_known {
                self.write(super::people::Remove(person.name)).await?;
                self.0.known.forget();
            }
            self.write(Logged { write: Nothing, entry }).await?;
            return Err(Error::Forbidden("None of your groups has a role in Runboard. Ask an admin.".into()));
        }
        self.open_session(&person.name.clone(), "with OpenID Connect", |issue| {
            issue.credential.expires_at = Some(now + EXTERNAL_SESSION_MS);
            issue.person = Some(Account { person, password_hash: None, subject: Some(subject.to_owned()) });
        })
        .await
    }

    async fn open_session(&self, name: &str, how: &str, complete: impl FnOnce(&mut Issue)) -> Result<String> {
        let (credential, secret) = new_credential(BROWSER, name, self.now(), Some(self.now() + SESSION_MS));
        let mut write = Issue { credential, uses_up: None, person: None };
        complete(&mut write);
        self.write(Logged { write, entry: Some(entry(name, "session.open", "", how)) }).await?;
        self.0.known.forget();
        Ok(secret)
    }

    pub async fn sign_out(&self, session_secret: &str) -> Result<()> {
        let who = self.holder(hash(session_secret), BROWSER).await?.name;
        self.write(Logged { write: Revoke(hash(session_secret)), entry: Some(entry(&who, "session.close", "", "")) })
            .await?;
        self.0.known.forget();
        Ok(())
    }
}

struct Issue {
    credential: Credential,
    uses_up: Option<Vec<u8>>,
    /// As they were when they proved who they are.
    person: Option<Account>,
}

#[async_trait]
impl Write for Issue {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let (now, tx) = (ledger.now, ledger.tx());
        if let Some(link) = &self.uses_up {
            credentials::get(tx, link).await?.ok_or(Error::Unauthenticated)?;
            credentials::delete(tx, link).await?;
        }
        if let Some(proved) = &self.person {
            let mut account = match people::named(tx, &proved.person.name).await? {
                Some(stored) if proved.subject.is_some() && stored.subject == proved.subject => proved.clone(),
                _ if proved.subject.is_some() => check_free(tx, &proved.person.name).await.map(|()| proved.clone())?,
                Some(stored) if stored.password_hash == proved.password_hash => stored,
                _ => return Err(Error::Unauthenticated),
            };
            account.person.signed_in_at = Some(now);
            super::people::save(tx, &account, now).await?;
        }
        credentials::insert(tx, &self.credential).await
    }
}
