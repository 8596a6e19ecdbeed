//! Calls to a server over HTTP. After a failure, the next goes to the next server.

use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering};
use std::time::Duration;

use model::agent::{AgentName, Lease, PROTOCOL_PATH};
use model::text::cause;
use model::{Error, Result};
use reqwest::{Client, StatusCode, Url};
use serde::de::DeserializeOwned;
use tokio::time::timeout;

/// An upload slower than 100 kB a second counts as stalled.
const BYTES_PER_MS: usize = 100;

pub(super) struct Link {
    client: Client,
    servers: Vec<Url>,
    current: AtomicUsize,
    token: String,
    lease_ms: AtomicI64,
}

impl Link {
    pub fn new(servers: &[String], token: String, agent: &AgentName) -> Result<Self> {
        let address = |server: &String| {
            Url::parse_with_params(
                &format!("{server}{PROTOCOL_PATH}/"),
                [("cluster", &agent.cluster), ("name", &agent.name)],
            )
            .map_err(|_| Error::Invalid(format!("{server} is not a URL")))
        };
        let needs_tls = !servers.iter().all(|server| server.starts_with("http://"));
        let client = crate::http_client(needs_tls).redirect(reqwest::redirect::Policy::none());
        Ok(Self {
            client: client.build().map_err(|error| Error::Invalid(cause(&error)))?,
            servers: servers.iter().map(address).collect::<Result<_>>()?,
            current: AtomicUsize::new(0),
            token,
            lease_ms: Lease::default().0.into(),
        })
    }

    pub fn lease(&self) -> Lease {
        Lease(self.lease_ms.load(Ordering::Relaxed))
    }

    pub fn learn(&self, lease: Lease) {
        self.lease_ms.store(lease.0, Ordering::Relaxed);
    }

    /// `takes` is how long the server may mean to wait before it answers.
    pub async fn post<T: DeserializeOwned>(&self, call: &str, body: Vec<u8>, takes: Duration) -> Result<T> {
        let tried = self.current.load(Ordering::Relaxed);
        let answer = self.post_to(&self.servers[tried % self.servers.len()], call, body, takes).await;
        if answer.as_ref().is_err_and(Error::may_pass) {
            self.current.fetch_max(tried + 1, Ordering::Relaxed);
        }
        answer
    }

    async fn post_to<T: DeserializeOwned>(
        &self,
        server: &Url,
        call: &str,
        body: Vec<u8>,
        takes: Duration,
    ) -> Result<T> {
        let (mut url, origin) = (server.clone(), server.origin().ascii_serialization());
        url.set_path(&format!("{}{call}", server.path()));
        // Short enough that a gap of two thirds of a lease is noticed to be over before the lease is.
        let patience = self.lease().part(8).max(Duration::from_secs(1));
        let upload = Duration::from_millis((body.len() / BYTES_PER_MS) as u64);
        let silent = |_| Error::Unavailable(format!("{origin} did not answer in time."));
        let failed = |error: reqwest::Error| {
            Error::Unavailable(format!("{origin} is out of reach: {}.", cause(&error.without_url())))
        };
        let request = self.client.post(url).bearer_auth(&self.token).body(body).send();
        let (mut response, mut bytes) =
            (timeout(takes + patience + upload, request).await.map_err(silent)?.map_err(failed)?, Vec::new());
        while let Some(piece) = timeout(patience, response.chunk()).await.map_err(silent)?.map_err(failed)? {
            bytes.extend(piece);
        }
        let status = response.status();
        if let Some(answer) = serde_json::from_slice(&bytes).ok().filter(|_| status == StatusCode::OK) {
            return answer;
        }
        let problem: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let why = format!(
            "{origin} answered {status}. {}",
            problem["detail"].as_str().unwrap_or("That is not how this version of Runboard answers.")
        );
        Err(match status {
            StatusCode::UNAUTHORIZED => Error::Forbidden(format!("{origin} does not accept the token.")),
            StatusCode::FORBIDDEN | StatusCode::MISDIRECTED_REQUEST => Error::Forbidden(why),
            StatusCode::PAYLOAD_TOO_LARGE => Error::Invalid(why),
            _ => Error::Unavailable(why),
        })
    }
}
