//! What all calls to other systems' addresses share.

use std::time::Duration;

use model::text::cause;
use model::{Error, Result};
use reqwest::{Client, ClientBuilder, Url};

const PATIENCE: Duration = Duration::from_secs(10);
const MOST_URL_BYTES: usize = 2000;

pub fn check_url(text: &str) -> Result<String, String> {
    let url =
        Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()) && text.len() <= MOST_URL_BYTES);
    url.map(String::from).ok_or("expected an address that begins with http:// or https://".into())
}

/// The rest of the address may be a secret.
pub fn host(url: &str) -> String {
    Url::parse(url).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
}

/// Nothing that is sent there leaves this machine.
pub fn is_loopback(url: &Url) -> bool {
    ["localhost", "127.0.0.1", "[::1]"].contains(&url.host_str().unwrap_or_default())
}

/// It follows no redirect, which would turn a POST into a GET.
pub(crate) fn builder(url: &str) -> ClientBuilder {
    let client =
        Client::builder().user_agent(model::USER_AGENT).redirect(reqwest::redirect::Policy::none()).timeout(PATIENCE);
    // A machine without certificates can still reach a server that needs none.
    if url.starts_with("http://") { client.tls_certs_only([]) } else { client }
}

pub(crate) fn client(url: &str) -> Result<Client> {
    builder(url).build().map_err(|error| Error::Unavailable(cause(&error)))
}
