//! The files that `build.rs` made. Their names hold a hash of their content, so browsers may keep them for good.

use axum::extract::Path;
use axum::http::header::{ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, VARY};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};

pub struct Asset {
    name: &'static str,
    content_type: &'static str,
    plain: &'static [u8],
    brotli: &'static [u8],
}

include!(concat!(env!("OUT_DIR"), "/assets.rs"));

pub fn site(demo: bool, has_provider: bool) -> app::Site {
    let [stylesheet, script, wasm, icon] =
        [&STYLESHEET, &SCRIPT, &WASM, &ICON].map(|asset| app::links::served(&format!("/assets/{}", asset.name)));
    app::Site {
        stylesheet,
        script,
        wasm,
        icon,
        demo,
        has_provider,
        zones: engine::calendar::Zone::all_names(),
        zone_rules: engine::calendar::zone_rules(),
        sources: sources::KINDS.iter().map(|kind| &kind.guide).collect(),
    }
}

pub async fn serve(Path(name): Path<String>, headers: HeaderMap) -> Response {
    let Some(asset) = [&STYLESHEET, &SCRIPT, &WASM, &ICON].into_iter().find(|asset| asset.name == name) else {
        return (StatusCode::NOT_FOUND, "There is no such file.").into_response();
    };
    let accepted = headers.get(ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let headers = [
        (CONTENT_TYPE, asset.content_type),
        (CACHE_CONTROL, "public, max-age=31536000, immutable"),
        (VARY, "accept-encoding"),
    ];
    if accepted.split(',').any(|coding| coding.trim() == "br") {
        (headers, [(CONTENT_ENCODING, "br")], asset.brotli).into_response()
    } else {
        (headers, asset.plain).into_response()
    }
}
