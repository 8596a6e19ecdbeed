//! Adding, changing and removing people.

use async_trait::async_trait;
use model::access::{Permission, Person, Rights};
use model::text::shorten;
use model::{Error, Result, Timestamp};
use store::people::{self, Account};
use store::{Conn, Tx, credentials};

use super::{ADMIN, Deed, RESCUE_MS, TOKEN};
use crate::Session;
use crate::writer::{Ledger, Write};

pub(super) fn plain_name(typed: &str) -> String {
    typed.trim().to_lowercase()
}

/// People and tokens share their names, so that the audit log says who it was.
pub(super) async fn check_free(conn: &mut Conn, name: &str) -> Result<()> {
    if plain_name(name) == ADMIN {
        let why = "\"admin\" stands for whoever came by a link or by RUNBOARD_ADMIN_TOKEN. Choose a name that says who it is.";
        return Err(Error::Conflict(why.into()));
    }
    let is_token =
        credentials::of_kind(conn, TOKEN).await?.iter().any(|token| plain_name(&token.name) == plain_name(name));
    if is_token || people::named(conn, &plain_name(name)).await?.is_some() {
        return Err(Error::Conflict(format!(
            "There is already {} named \"{}\".",
            if is_token { "a token" } else { "someone" },
            shorten(name, 80)
        )));
    }
    Ok(())
}

fn nobody(name: &str) -> Error {
    Error::NotFound(format!("There is nobody named \"{}\".", shorten(name, 80)))
}

impl Session {
    /// Someone new needs both. A new password ends their sessions.
    pub async fn save_person(
        &self,
        name: &str,
        rights: Option<Rights>,
        password: Option<&str>,
        is_new: bool,
    ) -> Result<Person> {
        self.need(Permission::Admin)?;
        let name = plain_name(name);
        model::report::check_name("The name", &name)?;
        if rights.is_some_and(|rights| !rights.has(Permission::Read)) {
            return Err(Error::invalid("A person is a viewer, an operator or an admin."));
        } else if self.is_person && name == self.who && rights.is_some_and(|rights| !rights.has(Permission::Admin)) {
            return Err(Error::Conflict("Have another admin take your role away, so that one is left.".into()));
        }
        let detail =
            Vec::from_iter(rights.map(Rights::as_role).into_iter().chain(password.map(|_| "new password".into())))
                .join("; ");
        let password_hash = match password {
            Some(password) => Some(self.engine.0.passwords.hash(password).await?),
            None => None,
        };
        self.changes_access(
            Deed::admin("person.save", &name).with(detail),
            Save { name, rights, password_hash, is_new },
        )
        .await
    }

    pub async fn remove_person(&self, name: &str) -> Result<()> {
        let name = plain_name(name);
        if self.is_person && name == self.who && self.rights.has(Permission::Admin) {
            return Err(Error::Conflict("Have another admin remove you, so that one is left.".into()));
        }
        self.changes_access(Deed::admin("person.remove", &name), Remove(name)).await
    }

    /// It ends all of their sessions, this one too.
    pub async fn change_password(&self, old: &str, new: &str) -> Result<()> {
        let account = people::named(&mut self.read().await?, &self.who).await?.filter(|_| self.is_person);
        let stored = account
            .and_then(|account| account.password_hash)
            .ok_or(Error::Conflict("You did not sign in with a password.".into()))?;
        if !self.engine.0.passwords.matches(&self.who, old, Some(stored)).await? {
            return Err(Error::invalid("That is not your present password."));
        }
        let save = Save {
            name: self.who.clone(),
            rights: None,
            password_hash: Some(self.engine.0.passwords.hash(new).await?),
            is_new: false,
        };
        self.changes_access(Deed::new(Permission::Read, "person.password", &self.who), save).await.map(drop)
    }

    pub(super) async fn changes_access<W: Write>(&self, deed: Deed, write: W) -> Result<W::Output> {
        self.does(deed, write).await.inspect(|_| self.engine.0.known.forget())
    }
}

struct Save {
    name: String,
    rights: Option<Rights>,
    password_hash: Option<String>,
    is_new: bool,
}

#[async_trait]
impl Write for Save {
    type Output = Person;

    async fn apply(&self, ledger: &mut Ledger) -> Result<Person> {
        let (created_at, tx) = (ledger.now, ledger.tx());
        let mut account = match (people::named(tx, &self.name).await?.filter(|_| !self.is_new), self.rights) {
            (Some(Account { subject: Some(_), .. }), _) => {
                return Err(Error::Conflict("They sign in through OpenID Connect, so their groups decide.".into()));
            }
            (Some(account), _) => account,
            (None, Some(rights)) if self.password_hash.is_some() => {
                check_free(tx, &self.name).await?;
                let person =
                    Person { name: self.name.clone(), rights, is_external: false, created_at, signed_in_at: None };
                Account { person, password_hash: None, subject: None }
            }
            _ => {
                return Err(Error::Invalid(format!("{} Someone new needs a role and a password.", nobody(&self.name))));
            }
        };
        account.person.rights = self.rights.unwrap_or(account.person.rights);
        if self.password_hash.is_some() {
            account.password_hash.clone_from(&self.password_hash);
            credentials::end_sessions_of(tx, &self.name).await?;
        }
        save(tx, &account, created_at).await.map(|()| account.person)
    }
}

pub(super) async fn has_admin(conn: &mut Conn) -> Result<bool> {
    Ok(people::all(conn).await?.iter().any(|account| account.person.rights.has(Permission::Admin)))
}

/// With the first admin, the ways in that have no name come to an end.
pub(super) async fn save(tx: &mut Tx, account: &Account, now: Timestamp) -> Result<()> {
    if account.person.rights.has(Permission::Admin) && !has_admin(tx).await? {
        credentials::end_links(tx, now + RESCUE_MS).await?;
    }
    people::save(tx, account).await
}

pub(super) struct Remove(pub String);

#[async_trait]
impl Write for Remove {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        people::named(ledger.tx(), &self.0).await?.ok_or_else(|| nobody(&self.0))?;
        credentials::end_sessions_of(ledger.tx(), &self.0).await?;
        people::delete(ledger.tx(), &self.0).await
    }
}
