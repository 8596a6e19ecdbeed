//! The way to an OpenID Connect provider and back.

use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect, Response};
use model::access::Rights;
use model::time::MINUTE;
use model::{Error, Result};
use sources::oidc::{Attempt, Provider};

use super::App;
use super::auth::{SignIn, cookie, let_in, set_cookie};

const ATTEMPT_COOKIE: &str = "runboard_attempt";
const EXPIRED: &str = "That attempt to sign in has expired. Try again.";

pub struct SingleSignOn {
    pub provider: Provider,
    /// The rights of each group. `*` is everyone whom the provider lets in.
    pub groups: Vec<(String, Rights)>,
}

fn settings(app: &App) -> Result<&SingleSignOn> {
    app.single_sign_on.as_deref().ok_or(Error::NotFound("Single sign-on is not set up.".into()))
}

pub(super) async fn leave(
    State(app): State<App>,
    headers: HeaderMap,
    Query(SignIn { back, .. }): Query<SignIn>,
) -> Response {
    match async { settings(&app)?.provider.begin().await }.await {
        Ok((url, attempt)) => {
            // A cookie holds 4 KB.
            let held = serde_json::to_string(&(attempt, if back.len() < 1000 { &back } else { "" }))
                .expect("it is plain data");
            (set_cookie(&headers, ATTEMPT_COOKIE, &held, 10 * MINUTE), Redirect::to(&url)).into_response()
        }
        Err(error) => let_in(&app, &headers, &back, Err(error), EXPIRED),
    }
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub(super) struct Answer {
    state: String,
    code: String,
    error: Option<String>,
}

pub(super) async fn come_back(State(app): State<App>, headers: HeaderMap, Query(answer): Query<Answer>) -> Response {
    let held = cookie(&headers, ATTEMPT_COOKIE).and_then(|held| serde_json::from_str::<(Attempt, String)>(&held).ok());
    let (attempt, back) = held.unzip();
    let session = async {
        let (SingleSignOn { provider, groups }, attempt) = (settings(&app)?, attempt.ok_or(Error::Unauthenticated)?);
        if let Some(code) = &answer.error {
            return Err(Error::Forbidden(format!(
                "The provider did not let you in: {}.",
                model::text::shorten(code, 40)
            )));
        }
        let identity = provider.finish(attempt, &answer.state, &answer.code).await?;
        let theirs = groups.iter().filter(|(group, _)| group == "*" || identity.groups.contains(group));
        let rights = theirs.fold(Rights::default(), |rights, (_, more)| rights.and(*more));
        app.engine.sign_in_externally(&identity.subject, &identity.name, rights).await
    };
    let_in(&app, &headers, &back.unwrap_or_default(), session.await, EXPIRED)
}
