//! Signing in through an OpenID Connect provider, by the authorization code flow with PKCE.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use model::{Error, Result};
use openidconnect::core::{CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreProviderMetadata};
use openidconnect::{
    AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet,
    HttpRequest, HttpResponse, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl,
    Scope, TokenResponse,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::text;

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;
type Claims = Map<String, Value>;

pub struct Provider {
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    pub redirect_url: String,
    pub scopes: Vec<String>,
    /// A name, or a path such as `realm_access.roles`.
    pub groups_claim: String,
}

/// What the browser holds between leaving and coming back.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    state: String,
    nonce: String,
    verifier: String,
}

pub struct Identity {
    /// With the issuer. It alone says who they are; the name is for people.
    pub subject: String,
    pub name: String,
    pub groups: Vec<String>,
}

fn failed(error: impl std::error::Error + 'static) -> Error {
    let (outer, inner) = (error.to_string(), text::cause(&error));
    Error::Unavailable(format!(
        "Signing in with the provider failed: {}",
        if outer == inner { outer } else { format!("{outer}: {inner}") }
    ))
}

async fn http(request: HttpRequest) -> Result<HttpResponse> {
    let response = crate::http::client(&request.uri().to_string())?
        .execute(request.try_into().map_err(failed)?)
        .await
        .map_err(failed)?;
    let mut answer = HttpResponse::default();
    (*answer.status_mut(), *answer.headers_mut()) = (response.status(), response.headers().clone());
    *answer.body_mut() = response.bytes().await.map_err(failed)?.into();
    Ok(answer)
}

impl Provider {
    /// Looked up each time, so that new keys are known and a provider that is down does not keep the server from starting.
    async fn client(&self) -> Result<Client> {
        let discover = async |issuer: String| {
            CoreProviderMetadata::discover_async(IssuerUrl::new(issuer).map_err(failed)?, &http).await.map_err(failed)
        };
        // Some issuers end in a slash, which the address of their settings does not show.
        let with_other_end = self.issuer.strip_suffix('/').map_or(format!("{}/", self.issuer), str::to_owned);
        let metadata = match discover(self.issuer.clone()).await {
            Err(error) if error.to_string().contains("unexpected issuer") => {
                discover(with_other_end).await.or(Err(error))
            }
            found => found,
        }?;
        let takes = |method| metadata.token_endpoint_auth_methods_supported().is_some_and(|all| all.contains(&method));
        let is_posted =
            takes(CoreClientAuthMethod::ClientSecretPost) && !takes(CoreClientAuthMethod::ClientSecretBasic);
        let client = CoreClient::from_provider_metadata(
            metadata,
            ClientId::new(self.client_id.clone()),
            self.client_secret.clone().map(ClientSecret::new),
        );
        Ok(client
            .set_auth_type(if is_posted { AuthType::RequestBody } else { AuthType::BasicAuth })
            .set_redirect_uri(RedirectUrl::new(self.redirect_url.clone()).map_err(failed)?))
    }

    /// Gives the address to send the browser to.
    pub async fn begin(&self) -> Result<(String, Attempt)> {
        let (client, (challenge, verifier)) = (self.client().await?, PkceCodeChallenge::new_random_sha256());
        let request =
            client.authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random);
        let scopes = self.scopes.iter().filter(|scope| *scope != "openid").cloned().map(Scope::new);
        let (url, state, nonce) = request.add_scopes(scopes).set_pkce_challenge(challenge).url();
        Ok((
            url.into(),
            Attempt { state: state.into_secret(), nonce: nonce.secret().clone(), verifier: verifier.into_secret() },
        ))
    }

    pub async fn finish(&self, attempt: Attempt, state: &str, code: &str) -> Result<Identity> {
        if attempt.state != state {
            return Err(Error::Unauthenticated);
        }
        let client = self.client().await?;
        let exchange = client.exchange_code(AuthorizationCode::new(code.to_owned())).map_err(failed)?;
        let tokens = exchange
            .set_pkce_verifier(PkceCodeVerifier::new(attempt.verifier))
            .request_async(&http)
            .await
            .map_err(failed)?;
        let id_token = tokens.id_token().ok_or(Error::Unavailable("The provider gave no ID token.".into()))?;
        // Zitadel adds its project to the audiences. Such a token must say that it was issued to this client.
        let verifier = client.id_token_verifier().set_other_audience_verifier_fn(|_| true);
        let verified = id_token.claims(&verifier, &Nonce::new(attempt.nonce)).map_err(failed)?;
        if verified.audiences().len() > 1 && verified.authorized_party().map(|id| id.as_str()) != Some(&self.client_id)
        {
            return Err(Error::Unavailable("The provider's ID token was issued to another client.".into()));
        }
        let subject = verified.subject().to_string();

        // The token is verified now. The name of the claim with the groups is not known in advance.
        let payload = BASE64_URL_SAFE_NO_PAD
            .decode(id_token.to_string().split('.').nth(1).unwrap_or_default())
            .map_err(failed)?;
        let mut claims: Claims = serde_json::from_slice(&payload).map_err(failed)?;
        if let Some(url) = client.user_info_url().filter(|_| self.groups(&claims).is_none() || name(&claims).is_none())
        {
            let request = crate::http::client(url)?.get(url.as_str()).bearer_auth(tokens.access_token().secret());
            let more: Claims =
                serde_json::from_slice(&request.send().await.map_err(failed)?.bytes().await.map_err(failed)?)
                    .unwrap_or_default();
            if more.get("sub").and_then(Value::as_str) == Some(&subject) {
                claims = more.into_iter().chain(claims).collect();
            }
        }
        let name = text::name(name(&claims).unwrap_or(&subject));
        Ok(Identity {
            name,
            subject: format!("{} {subject}", self.issuer),
            groups: self.groups(&claims).unwrap_or_default(),
        })
    }

    fn groups(&self, claims: &Claims) -> Option<Vec<String>> {
        let nested = || {
            let (first, rest) = self.groups_claim.split_once('.')?;
            rest.split('.').try_fold(claims.get(first)?, |value, key| value.get(key))
        };
        let claim = claims.get(&self.groups_claim).or_else(nested)?;
        let listed = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice);
        Some(listed.iter().filter_map(Value::as_str).map(str::to_owned).collect())
    }
}

fn name(claims: &Claims) -> Option<&str> {
    ["email", "preferred_username"].iter().find_map(|key| claims.get(*key)?.as_str())
}
