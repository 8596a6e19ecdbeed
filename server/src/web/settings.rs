//! The forms of the Settings page.

use std::collections::HashMap;

use app::links::{Link, SETTINGS};
use axum::extract::{Path, RawQuery};
use axum::http::HeaderMap;
use axum::response::Response;
use axum::{Extension, Form};
use engine::Session;
use model::Result;
use model::access::{AuditFilter, Rights, Token};
use model::retention::Retention;
use model::typed::parse_time_ahead;

use super::Problem;
use super::form::Fields;
use super::pages::zone_of;

pub(super) async fn act(
    Extension(session): Extension<Session>,
    Path(action): Path<String>,
    headers: HeaderMap,
    Form(typed): Form<HashMap<String, String>>,
) -> Response {
    let text = |key: &str| typed.get(key).map_or("", String::as_str);
    let filled = |key: &str| Some(text(key)).filter(|text| !text.is_empty());
    let rights = || {
        Vec::from_iter(typed.iter().filter(|(key, _)| key.starts_with("may")).map(|(_, word)| word.as_str()))
            .join(",")
            .parse::<Rights>()
    };
    let (form, name, mut secret) = (Fields { back: text("back").into(), ..Fields::default() }, text("name"), None);
    let done: Result<String> = async {
        Ok(match action.as_str() {
            "add-person" | "save-person" => {
                let person =
                    session.save_person(name, Some(rights()?), filled("password"), action == "add-person").await?;
                format!("{} was saved: {}.", person.name, person.rights.as_role())
            }
            "remove-person" => session.remove_person(name).await.map(|()| format!("{name} was removed."))?,
            "password" => session
                .change_password(text("old"), text("password"))
                .await
                .map(|()| "Your password was changed.".into())?,
            "add-token" => {
                let expires_at = filled("until")
                    .map(|until| parse_time_ahead(until, &zone_of(&headers).0, session.now()))
                    .transpose()?;
                let token = Token {
                    name: name.into(),
                    scope: rights()?,
                    cluster: filled("cluster").map(str::to_owned),
                    expires_at,
                    created_at: session.now(),
                };
                secret = Some(session.create_token(token).await?);
                "The token was made.".into()
            }
            "revoke-token" => session.revoke_token(name).await.map(|()| format!("{name} was revoked."))?,
            "retention" => {
                let job = filled("of").map(str::parse).transpose()?;
                session
                    .set_retention(job, Retention::read(|key| typed.get(key).cloned())?)
                    .await
                    .map(|()| "Retention was saved.".into())?
            }
            _ => return Err(model::Error::NotFound("There is no such action.".into())),
        })
    }
    .await;
    form.lead_on_showing(&headers, done.map(|done| (form.back(), done)), secret)
}

pub(super) async fn export_audit(
    Extension(session): Extension<Session>,
    headers: HeaderMap,
    RawQuery(query): RawQuery,
) -> Result<Response, Problem> {
    let link = Link::parse(SETTINGS, &query.unwrap_or_default());
    let filter = AuditFilter::read(|key| link.get(key).map(str::to_owned), &zone_of(&headers).0)?;
    Ok(crate::api::export::audit(session, filter, link.get("format").unwrap_or("csv")).await?)
}
