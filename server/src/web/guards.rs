//! What keeps other sites out: a page elsewhere must not reach this server through the admin's browser.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::Request;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, REFERRER_POLICY, UPGRADE, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

const POLICY: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// The names that this server answers to. Any other may be an attacker's, pointed here by DNS rebinding.
#[derive(Clone)]
pub struct Hosts {
    allowed: Arc<[String]>,
    /// The public one, if that is reached through TLS.
    secure: Option<Arc<str>>,
}

fn host_of(authority: &str) -> Option<String> {
    authority
        .parse::<Authority>()
        .ok()
        .filter(|_| !authority.contains('@'))
        .map(|authority| authority.host().to_lowercase())
}

impl Hosts {
    /// A configured name may be given with a port, or as a URL.
    pub fn new(listening: SocketAddr, configured: &[String], public: Option<&reqwest::Url>) -> Self {
        let listening = listening.to_string();
        let configured = configured.iter().filter_map(|name| name.trim().rsplit("://").next()?.split('/').next());
        let names = ["localhost", "127.0.0.1", "[::1]", &listening].into_iter().chain(configured);
        Self {
            allowed: names.chain(public.and_then(|url| url.host_str())).filter_map(host_of).collect(),
            secure: public.filter(|url| url.scheme() == "https").and_then(|url| url.host_str()).map(Arc::from),
        }
    }

    /// A load balancer asks by the machine's address, or by no name at all. Neither can be rebound.
    pub(super) async fn guard_names(self, request: Request, next: Next) -> Response {
        let host = request.headers().get(HOST).map(|host| host.to_str().ok().and_then(host_of).unwrap_or_default());
        let is_address = |host: &str| host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        if host.is_none_or(|host| is_address(&host)) {
            next.run(request).await
        } else {
            self.guard(request, next).await
        }
    }

    pub(super) async fn guard(self, mut request: Request, next: Next) -> Response {
        let host = request.headers().get(HOST).and_then(|host| host_of(host.to_str().ok()?));
        let Some(host) = host.filter(|host| self.allowed.contains(host)) else {
            let why =
                "Runboard does not answer to this host name. If it is yours, start the server with --allow-host NAME.";
            return (StatusCode::MISDIRECTED_REQUEST, why).into_response();
        };
        if self.secure.as_deref() == Some(&host) {
            request.headers_mut().insert("x-forwarded-proto", HeaderValue::from_static("https"));
        }
        // An upgrade is a GET that the check on origins would let through.
        if request.headers().get(UPGRADE).is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
        {
            return (StatusCode::FORBIDDEN, "Runboard has no WebSocket.").into_response();
        }
        next.run(request).await
    }
}

pub(super) async fn add_headers(mut response: Response) -> Response {
    for (name, value) in [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
        (CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
