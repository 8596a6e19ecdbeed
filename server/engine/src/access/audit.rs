//! The way by which a session changes things: its permission is checked, and the deed is logged in the same transaction.

use std::fmt::Display;

use async_trait::async_trait;
use model::Result;
use model::access::{AuditEntry, Permission};
use model::text::shorten;

use crate::Session;
use crate::writer::{Ledger, Write};

const MOST_CHARS: usize = 2000;

pub(crate) struct Deed {
    needs: Permission,
    action: String,
    subject: String,
    detail: String,
}

impl Deed {
    pub fn new(needs: Permission, action: impl Display, subject: impl Display) -> Self {
        Self { needs, action: action.to_string(), subject: subject.to_string(), detail: String::new() }
    }

    pub fn operate(action: impl Display, subject: impl Display) -> Self {
        Self::new(Permission::Operate, action, subject)
    }

    pub fn admin(action: impl Display, subject: impl Display) -> Self {
        Self::new(Permission::Admin, action, subject)
    }

    /// Never a secret, nor a run's data.
    pub fn with(self, detail: impl Display) -> Self {
        Self { detail: detail.to_string(), ..self }
    }
}

impl Session {
    pub fn need(&self, permission: Permission) -> Result<()> {
        self.rights.need(permission)
    }

    pub(crate) async fn does<W: Write>(&self, deed: Deed, write: W) -> Result<W::Output> {
        self.need(deed.needs)?;
        let entry = self.is_audited.then(|| entry(&self.who, &deed.action, &deed.subject, &deed.detail));
        self.engine.write(Logged { write, entry }).await
    }

    /// For a deed that is more than one write. It is logged first, so that none goes unlogged.
    pub(crate) async fn begins(&self, deed: Deed) -> Result<()> {
        self.does(deed, Nothing).await
    }
}

pub(super) fn entry(who: &str, action: &str, subject: &str, detail: &str) -> AuditEntry {
    let [who, action, subject, detail] =
        [who, action, subject, detail].map(|text| shorten(text, MOST_CHARS).into_owned());
    AuditEntry { id: 0, at: Default::default(), who, action, subject, detail }
}

pub(super) struct Logged<W> {
    pub write: W,
    pub entry: Option<AuditEntry>,
}

#[async_trait]
impl<W: Write> Write for Logged<W> {
    type Output = W::Output;

    async fn apply(&self, ledger: &mut Ledger) -> Result<W::Output> {
        let output = self.write.apply(ledger).await?;
        if let Some(entry) = &self.entry {
            let made = W::made(&output).map(|run| format!("run {run}"));
            let detail = [made.unwrap_or_default(), entry.detail.clone()].join(" ").trim().to_owned();
            let entry = AuditEntry { at: ledger.now, detail, ..entry.clone() };
            store::audit::add(ledger.tx(), &entry).await?;
        }
        Ok(output)
    }

    fn weight(&self) -> usize {
        self.write.weight()
    }
}

pub(super) struct Nothing;

#[async_trait]
impl Write for Nothing {
    type Output = ();

    async fn apply(&self, _: &mut Ledger) -> Result<()> {
        Ok(())
    }
}
