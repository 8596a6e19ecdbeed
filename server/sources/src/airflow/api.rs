//! Calls to Airflow 3's REST API, with a token that is fetched when needed.

use model::{Error, Result};
use percent_encoding::percent_decode_str;
use reqwest::{Client, Method, StatusCode, Url};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::connection::address;
use crate::text;

const MOST_ANSWER_BYTES: usize = 64 << 20;

pub(super) struct Api {
    /// With the user and the password, if there are any.
    pub url: Url,
    client: Client,
    token: Mutex<Option<String>>,
}

impl Api {
    pub fn new(url: Url) -> Result<Self> {
        Ok(Self { client: crate::http::client(url.as_str())?, url, token: Mutex::default() })
    }

    /// `path` is under `/api/v2`.
    pub async fn call(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
        body: Option<Value>,
    ) -> Result<Value> {
        let (path, mut stale) = ([&["api", "v2"], path].concat(), None);
        loop {
            let token = self.token(stale.as_ref()).await?;
            match self.send(method.clone(), &path, query, Some(&token), body.as_ref()).await {
                // A token that has expired, or whose key has changed.
                Err(Error::Forbidden(_)) if stale.is_none() => stale = Some(token),
                Err(Error::Forbidden(why)) => return Err(Error::Conflict(why)),
                answer => return answer,
            }
        }
    }

    async fn token(&self, stale: Option<&String>) -> Result<String> {
        let mut held = self.token.lock().await;
        if let Some(token) = held.as_ref().filter(|token| Some(*token) != stale) {
            return Ok(token.clone());
        }
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
        let login = json!({ "username": decoded(self.url.username()), "password": decoded(self.url.password().unwrap_or_default()) });
        let answer = self.send(Method::POST, &["auth", "token"], &[], None, Some(&login)).await;
        let answer = answer.map_err(|error| Error::Unavailable(format!("Could not sign in. {error}")))?;
        let token =
            answer["access_token"].as_str().ok_or_else(|| Error::Unavailable("Airflow gave no token.".into()))?;
        Ok(held.insert(token.to_owned()).clone())
    }

    async fn send(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
        token: Option<&str>,
        body: Option<&Value>,
    ) -> Result<Value> {
        // These would be dropped from the path, which would then name something else.
        if path.iter().any(|part| ["", ".", "..", "~"].contains(part)) {
            return Err(Error::NotFound("Airflow can have nothing of that name.".into()));
        }
        let origin = address(&self.url);
        let mut url = Url::parse(&origin).expect("it was a URL");
        url.path_segments_mut().expect("it has a host").pop_if_empty().extend(path);
        url.query_pairs_mut().extend_pairs(query);
        let mut request = self.client.request(method, url).header("Accept", "application/json");
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        if let Some(body) = body {
            request = request.header("Content-Type", "application/json").body(body.to_string());
        }
        let failed = |error: reqwest::Error| {
            Error::Unavailable(format!("Airflow at {origin} is out of reach: {}.", text::cause(&error.without_url())))
        };
        let (mut response, mut bytes) = (request.send().await.map_err(failed)?, Vec::new());
        while let Some(piece) = response.chunk().await.map_err(failed)? {
            bytes.extend(piece);
            if bytes.len() > MOST_ANSWER_BYTES {
                return Err(Error::Conflict("Airflow's answer is over 64 MiB.".into()));
            }
        }
        let (status, answer) = (response.status(), serde_json::from_slice::<Value>(&bytes).ok());
        let detail = answer.as_ref().map(|answer| answer["detail"].as_str().unwrap_or_default());
        let why = format!(
            "Airflow answered {status}. {}",
            model::text::shorten(detail.unwrap_or("Is that the address of Airflow 3?"), 200)
        );
        match (status, answer) {
            (_, Some(answer)) if status.is_success() => Ok(answer),
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => Err(Error::Forbidden(why)),
            (StatusCode::NOT_FOUND, Some(_)) => Err(Error::NotFound(why)),
            (_, Some(_)) if status.is_client_error() => Err(Error::Conflict(why)),
            _ => Err(Error::Unavailable(why)),
        }
    }
}
