//! Making and revoking API tokens.

use async_trait::async_trait;
use model::access::{Permission, Token};
use model::report::check_name;
use model::{Error, Result};
use store::credentials::{self, Credential};

use super::{Deed, TOKEN, new_credential};
use crate::Session;
use crate::writer::{Ledger, Write};

impl Session {
    /// Gives its secret, of which only the hash is kept.
    pub async fn create_token(&self, Token { name, scope, cluster, expires_at, .. }: Token) -> Result<String> {
        let cluster = cluster.map(|cluster| cluster.trim().to_owned());
        check_name("The name", &name)?;
        cluster.iter().try_for_each(|cluster| check_name("The cluster's name", cluster))?;
        if cluster.is_some() && scope != Permission::Agent.into() {
            return Err(Error::invalid("A token for one cluster has the scope agent, and no other."));
        } else if expires_at.is_some_and(|end| end <= self.now()) {
            return Err(Error::invalid("The time at which it is to expire has passed."));
        }
        let (token, secret) = new_credential(TOKEN, name.trim(), self.now(), expires_at);
        let detail = [
            Some(scope.to_string()),
            cluster.as_ref().map(|name| format!("of {name}")),
            expires_at.map(|end| format!("until {end}")),
        ];
        let deed =
            Deed::admin("token.create", name.trim()).with(Vec::from_iter(detail.into_iter().flatten()).join(" "));
        self.does(deed, Create(Credential { rights: Some(scope), cluster, ..token })).await.map(|()| secret)
    }

    pub(crate) async fn all_tokens(&self) -> Result<Vec<Token>> {
        let token = |Credential { name, rights, cluster, created_at, expires_at, .. }| Token {
            name,
            scope: rights.unwrap_or_default(),
            cluster,
            expires_at,
            created_at,
        };
        Ok(credentials::of_kind(&mut self.read().await?, TOKEN).await?.into_iter().map(token).collect())
    }

    /// It also ends the browser sessions that were opened with it.
    pub async fn revoke_token(&self, name: &str) -> Result<()> {
        self.need(Permission::Admin)?;
        let token =
            credentials::of_kind(&mut self.read().await?, TOKEN).await?.into_iter().find(|token| token.name == name);
        let token = token.ok_or_else(|| Error::NotFound(format!("There is no token named \"{name}\".")))?;
        self.changes_access(Deed::admin("token.revoke", name), Revoke(token.hash)).await
    }
}

struct Create(Credential);

#[async_trait]
impl Write for Create {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        super::people::check_free(ledger.tx(), &self.0.name).await?;
        credentials::insert(ledger.tx(), &self.0).await
    }
}

pub(super) struct Revoke(pub Vec<u8>);

#[async_trait]
impl Write for Revoke {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        credentials::delete(ledger.tx(), &self.0).await
    }
}
