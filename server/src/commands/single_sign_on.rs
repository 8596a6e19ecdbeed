//! The flags that set up OpenID Connect.

use anyhow::{Context, Result, ensure};
use model::access::Rights;
use sources::oidc::Provider;

use crate::web::SingleSignOn;

#[derive(clap::Args)]
pub struct Oidc {
    /// An OpenID Connect provider, for single sign-on
    #[arg(long, env = "RUNBOARD_OIDC_ISSUER", value_name = "URL")]
    oidc_issuer: Option<String>,
    #[arg(long, env = "RUNBOARD_OIDC_CLIENT_ID", value_name = "ID", default_value = "runboard")]
    oidc_client_id: String,
    /// Prefer the variable or the config file: other users of the machine can see arguments
    #[arg(long, env = "RUNBOARD_OIDC_CLIENT_SECRET", value_name = "SECRET", hide_env_values = true)]
    oidc_client_secret: Option<String>,
    /// What the members of a group may do, such as data-team=operator+sql. The group * is everyone
    #[arg(long, env = "RUNBOARD_OIDC_GROUP", value_name = "GROUP=ROLE", value_delimiter = ';', value_parser = group)]
    oidc_group: Vec<(String, Rights)>,
    /// The claim that lists someone's groups
    #[arg(long, env = "RUNBOARD_OIDC_GROUPS_CLAIM", value_name = "NAME", default_value = "groups")]
    oidc_groups_claim: String,
    /// What to ask for besides openid. Some providers need groups too
    #[arg(long, env = "RUNBOARD_OIDC_SCOPES", value_name = "SCOPES", default_value = "email profile")]
    oidc_scopes: Vec<String>,
}

fn group(text: &str) -> Result<(String, Rights)> {
    let (group, rights) = text.rsplit_once('=').context("expected a group, = and a role")?;
    Ok((group.trim().to_owned(), rights.parse()?))
}

impl Oidc {
    pub fn settings(self, public_url: &str) -> Result<Option<SingleSignOn>> {
        let Some(issuer) = self.oidc_issuer.filter(|issuer| !issuer.is_empty()) else {
            ensure!(self.oidc_group.is_empty(), "--oidc-group needs --oidc-issuer");
            return Ok(None);
        };
        let issuer = issuer.trim().trim_end_matches("/.well-known/openid-configuration").to_owned();
        let url = reqwest::Url::parse(&issuer).context("--oidc-issuer is not a URL")?;
        ensure!(url.scheme() == "https" || sources::http::is_loopback(&url), "--oidc-issuer must begin with https://");
        ensure!(
            !self.oidc_group.is_empty(),
            "nobody could sign in through the provider. Give at least one --oidc-group GROUP=ROLE"
        );
        let scopes =
            self.oidc_scopes.iter().flat_map(|scopes| scopes.split([' ', ','])).filter(|scope| !scope.is_empty());
        let provider = Provider {
            issuer,
            client_id: self.oidc_client_id,
            client_secret: self.oidc_client_secret,
            redirect_url: format!("{public_url}/sign-in/callback"),
            scopes: scopes.map(str::to_owned).collect(),
            groups_claim: self.oidc_groups_claim,
        };
        Ok(Some(SingleSignOn { provider, groups: self.oidc_group }))
    }
}
