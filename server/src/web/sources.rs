//! The forms of the Sources page, and of a watched job's settings.

use app::links::{Link, SOURCES};
use axum::extract::{Multipart, Path};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use engine::Session;
use futures_util::TryStreamExt;
use model::import::{ImportFormat, ImportOptions};
use model::watch::WatchForm;
use model::{Error, JobId, Result};

use super::form::Fields;

pub(super) async fn act(
    Extension(session): Extension<Session>,
    headers: HeaderMap,
    Form(form): Form<Fields>,
) -> Response {
    let act = async {
        Ok(match form.verb.as_str() {
            "add-check" => {
                let job = session.add_check(&form.name, &form.ids).await?;
                (Link::job(job.id), format!("{} was added. Its address is below.", job.name))
            }
            "renew-key" => session.renew_ping_key().await.map(|_| (form.back(), "There is a new ping key.".into()))?,
            _ => session
                .begin_import(&form.ids)
                .await
                .map(|_| (Link::local(&form.back), "The import has begun.".into()))?,
        })
    };
    form.lead_on(&headers, act.await)
}

#[derive(serde::Deserialize)]
pub(super) struct Watching {
    #[serde(default)]
    back: String,
    #[serde(flatten)]
    watch: WatchForm,
}

pub(super) async fn watch(
    Extension(session): Extension<Session>,
    Path(id): Path<JobId>,
    headers: HeaderMap,
    Form(Watching { back, watch }): Form<Watching>,
) -> Response {
    let form = Fields { back, ..Fields::default() };
    form.lead_on(
        &headers,
        session.watch(id, &watch).await.map(|job| (form.back(), format!("The settings of {} were saved.", job.name))),
    )
}

pub(super) async fn upload(Extension(session): Extension<Session>, headers: HeaderMap, parts: Multipart) -> Response {
    match receive(&session, parts).await {
        Ok(id) => Redirect::to(&Link::to(SOURCES).opening("import", id).to_string()).into_response(),
        Err(error) => {
            let back = Link::to(SOURCES).with("dialog", "upload").to_string();
            Fields { back, ..Fields::default() }.lead_on(&headers, Err(error))
        }
    }
}

/// The form's other fields come before its file, which is not held in memory.
async fn receive(session: &Session, mut parts: Multipart) -> Result<String> {
    let (mut format, mut options, broken) =
        (String::new(), ImportOptions::default(), |_| Error::invalid("The upload broke off."));
    while let Some(mut part) = parts.next_field().await.map_err(broken)? {
        let field = match part.name().unwrap_or_default() {
            "format" => &mut format,
            "zone" => &mut options.zone,
            "user" => &mut options.user,
            _ => {
                match format.as_str() {
                    "system" => (format, options.user) = (ImportFormat::Crontab.to_string(), String::new()),
                    "crontab" if options.user.is_empty() => {
                        return Err(Error::invalid("Say whose crontab it is, so that no line runs as another user."));
                    }
                    _ => {}
                }
                return Ok(session.upload(format.parse()?, options, part.map_err(broken)).await?.id);
            }
        };
        while let Some(piece) = part.chunk().await.map_err(broken)?.filter(|_| field.len() < 1000) {
            field.push_str(String::from_utf8_lossy(&piece).trim());
        }
    }
    Err(Error::invalid("Choose a file."))
}
