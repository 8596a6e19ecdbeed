//! What the dashboard's forms send, and how each leads on to a page that says what happened.

use app::Notice;
use app::links::Link;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect, Response};
use model::Result;
use model::bulk::Backlog;
use model::time::MINUTE;

use super::auth::set_cookie;

pub(super) const NOTICE_COOKIE: &str = "runboard_notice";

/// All that any of the forms sends.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub(super) struct Fields {
    pub back: String,
    pub input: String,
    pub at: String,
    pub from: String,
    pub to: String,
    pub reason: String,
    pub until: String,
    pub step: String,
    pub name: String,
    pub query: String,
    pub zone: String,
    pub ids: String,
    pub at_once: bool,
    pub limit: String,
    pub paused: Option<bool>,
    pub panel: String,
    pub verb: String,
    pub backlog: Option<Backlog>,
    pub key: Option<String>,
    pub up_to: Option<String>,
    pub whole: bool,
}

/// Where to go next, and what to say there.
pub(super) type Done = Result<(Link, String)>;

impl Fields {
    pub fn back(&self) -> Link {
        Link::local(&self.back).without_dialog()
    }

    /// After a failure a dialog stays open, so that what was typed can be mended.
    pub fn lead_on(&self, headers: &HeaderMap, done: Done) -> Response {
        self.lead_on_showing(headers, done, None)
    }

    pub fn lead_on_showing(&self, headers: &HeaderMap, done: Done, secret: Option<String>) -> Response {
        let (link, text, failed) = match done {
            Ok((link, text)) => (link, text, false),
            Err(error) => (Link::local(&self.back), error.to_string(), true),
        };
        let notice = Notice { text: model::text::shorten(&text, 300).into_owned(), failed, secret };
        let notice = serde_json::to_string(&notice).expect("a notice is plain data");
        (set_cookie(headers, NOTICE_COOKIE, &notice, MINUTE), Redirect::to(&link.to_string())).into_response()
    }
}
