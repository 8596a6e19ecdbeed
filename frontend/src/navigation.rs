//! Links and forms without a reload: the next page is fetched as HTML and morphed in.

use std::cell::Cell;

use leptos::prelude::{document, window};
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::js_sys::Date;
use web_sys::{
    AbortController, AbortSignal, Document, DomParser, Element, Event, FormData, Headers, HtmlAnchorElement,
    HtmlFormElement, MouseEvent, RequestInit, Response, SupportedType, UrlSearchParams,
};

use crate::morph::{self, Morph};
use crate::{dom, islands, live};

const TYPING_PAUSE_MS: u64 = 150;
const NOTICE_MS: u64 = 6000;
/// A server that hangs would otherwise leave the page looking live.
const REFRESH_PATIENCE_MS: u32 = 15_000;

thread_local! {
    /// Only the answer to the latest request is shown.
    static LATEST: Cell<u32> = const { Cell::new(0) };
    static LOADING: Cell<bool> = const { Cell::new(false) };
    static REFRESH_WANTED: Cell<bool> = const { Cell::new(false) };
    /// What had the focus before a dialog took it.
    static OPENER: Cell<Option<Element>> = const { Cell::new(None) };
    static KEYSTROKES: Cell<u32> = const { Cell::new(0) };
    /// Of the page that is loading. Aborting that also stops its query on the server.
    static ABORT: Cell<Option<AbortController>> = const { Cell::new(None) };
}

struct Visit {
    url: String,
    /// Posted, if given.
    form: Option<JsValue>,
    morph: Morph,
    /// Whether Back should return to the present address.
    remember: bool,
}

pub fn listen() {
    dom::on(&window(), "click", follow_link);
    dom::on(&window(), "submit", submit_form);
    dom::on(&window(), "input", apply_filter);
    dom::on(&window(), "popstate", |_: Event| {
        visit(Visit { url: address(), form: None, morph: Morph::Everything, remember: false })
    });
    dom::on(&window(), "click", |event: Event| {
        if dom::around(&event, "[data-stop]").is_some() {
            visit(Visit { url: address(), form: None, morph: Morph::Unobtrusive, remember: false });
            show_notice(Some("<div class=\"banner good\">The query was stopped.</div>"));
        }
    });
    dom::on(&window(), "pointerout", |_: Event| {
        if let Some(held) = dom::find("[data-held]").filter(|held| !morph::is_pointed_at(held)) {
            dom::unset(&held, "data-held");
            refresh();
        }
    });
    show_notice(None);
    focus_dialog();
}

fn address() -> String {
    window().location().href().unwrap_or_default()
}

pub fn go(url: String) {
    visit(Visit { url, form: None, morph: Morph::Everything, remember: true });
}

/// Brings the page up to date, after whatever is loading now.
pub fn refresh() {
    REFRESH_WANTED.set(LOADING.get());
    // What is being typed or read in a dialog is left in peace. One that shows progress is marked `data-moving`.
    if !LOADING.get() && dom::find("#dialog:not(:has([data-moving]))").is_none() {
        visit(Visit { url: address(), form: None, morph: Morph::Unobtrusive, remember: false });
    }
}

fn follow_link(event: MouseEvent) {
    let plain = event.button() == 0 && !(event.ctrl_key() || event.meta_key() || event.shift_key() || event.alt_key());
    if let Some(link) =
        dom::around(&event, "a[href^='/']:not([download])").filter(|_| plain && !event.default_prevented())
    {
        event.prevent_default();
        go(link.unchecked_into::<HtmlAnchorElement>().href());
    }
}

fn visit_of(form: &Element, remember: bool) -> Option<Visit> {
    let data = FormData::new_with_form(form.unchecked_ref::<HtmlFormElement>()).ok()?;
    let (action, fields) =
        (form.get_attribute("action")?, UrlSearchParams::new_with_str_sequence_sequence(&data).ok()?);
    let morph = if form.has_attribute("data-filter") { Morph::AroundControls } else { Morph::Everything };
    if form.has_attribute("method") {
        let body = if form.has_attribute("enctype") { data.into() } else { fields.into() };
        return Some(Visit { url: action, form: Some(body), morph, remember });
    }
    let query = String::from(fields.to_string());
    let filled: Vec<&str> = query.split('&').filter(|pair| !pair.ends_with('=')).collect();
    let url = if filled.is_empty() { action } else { format!("{action}?{}", filled.join("&")) };
    Some(Visit { url, form: None, morph, remember })
}

fn submit_form(event: Event) {
    let Some(form) = dom::around(&event, "form:not([data-reload])") else { return };
    event.prevent_default();
    let question =
        form.query_selector("[data-confirm]").ok().flatten().and_then(|button| button.get_attribute("data-confirm"));
    if question.is_some_and(|question| window().confirm_with_message(&question) != Ok(true)) {
        return;
    }
    // A second click while the first is on its way does nothing more.
    if let Some(next) = visit_of(&form, true).filter(|_| !form.has_attribute("aria-busy")) {
        next.form.as_ref().inspect(|_| dom::set(&form, "aria-busy", "true"));
        // So that keys act on what was found.
        dom::find(".find :focus").inspect(|field| _ = field.unchecked_ref::<web_sys::HtmlElement>().blur());
        visit(next);
    }
}

fn apply_filter(event: Event) {
    let Some(form) = dom::around(&event, "form[data-filter]") else { return };
    let (typed, keystroke) = (dom::around(&event, "input[type=search]").is_some(), KEYSTROKES.get() + 1);
    KEYSTROKES.set(keystroke);
    dom::after(if typed { TYPING_PAUSE_MS } else { 0 }, move || {
        if let Some(next) = visit_of(&form, !typed).filter(|_| KEYSTROKES.get() == keystroke && form.is_connected()) {
            visit(next);
        }
    });
}

fn visit(visit: Visit) {
    let (number, began) = (LATEST.get() + 1, Date::now());
    LATEST.set(number);
    LOADING.set(true);
    let html = document().document_element().filter(|_| visit.morph != Morph::Unobtrusive);
    html.inspect(|html| dom::set(html, "data-loading", ""));
    spawn_local(async move {
        let loaded = fetch(&visit).await;
        if LATEST.get() != number {
            return;
        }
        document().document_element().inspect(|html| dom::unset(html, "data-loading"));
        dom::find_all("form[aria-busy]").iter().for_each(|form| dom::unset(form, "aria-busy"));
        live::note_reachable(loaded.is_ok());
        match loaded {
            Ok((url, page)) => {
                REFRESH_WANTED.set(
                    REFRESH_WANTED.get()
                        || page.query_selector("[data-pending], [data-moving]").is_ok_and(|found| found.is_some()),
                );
                show(&visit, &url, &page);
            }
            Err(_) if visit.morph == Morph::Unobtrusive => {}
            Err(_) => show_notice(Some(
                "<div class=\"banner bad\">Runboard did not answer. Check that it is running, then try again.</div>",
            )),
        }
        // A slow page is refreshed less often, so that watching never adds much to a server's load.
        dom::after(((Date::now() - began) * 3.0).clamp(100.0, 5000.0) as u64, move || {
            if LATEST.get() == number {
                LOADING.set(false);
                REFRESH_WANTED.get().then(refresh);
            }
        });
    });
}

async fn fetch(visit: &Visit) -> Result<(String, Document), JsValue> {
    let (request, headers) = (RequestInit::new(), Headers::new()?);
    headers.set("Runboard-Islands", &islands::held_ids())?;
    if visit.morph == Morph::Unobtrusive {
        headers.set("Runboard-Refresh", &live::news_at().map_or("now".into(), |at| at.to_string()))?;
        request.set_signal(Some(&AbortSignal::timeout_with_u32(REFRESH_PATIENCE_MS)));
    } else {
        live::forget_news();
    }
    request.set_headers(&headers);
    ABORT.take().inspect(AbortController::abort);
    if visit.form.is_none() && visit.morph != Morph::Unobtrusive {
        let abort = AbortController::new()?;
        request.set_signal(Some(&abort.signal()));
        ABORT.set(Some(abort));
    }
    if let Some(form) = &visit.form {
        request.set_method("POST");
        request.set_body(form);
    }
    let response: Response =
        JsFuture::from(window().fetch_with_str_and_init(&visit.url, &request)).await?.unchecked_into();
    let html = JsFuture::from(response.text()?).await?.as_string().unwrap_or_default();
    let page = DomParser::new()?.parse_from_string(&html, SupportedType::TextHtml)?;
    // Anything else is a proxy's error page.
    page.query_selector("body[data-build]")?.ok_or(JsValue::NULL)?;
    Ok((response.url(), page))
}

fn show(visit: &Visit, url: &str, page: &Document) {
    let (Some(old), Some(new)) = (document().body(), page.body()) else { return };
    // Signed out, or the server was upgraded.
    if page.get_element_by_id("feed").is_none() || old.get_attribute("data-build") != new.get_attribute("data-build") {
        _ = if visit.form.is_some() { window().location().reload() } else { window().location().assign(url) };
        return;
    }
    let path_before = window().location().pathname();
    if let Some(history) = window().history().ok().filter(|_| url != address() && visit.morph != Morph::Unobtrusive) {
        _ = if visit.remember {
            history.push_state_with_url(&JsValue::NULL, "", Some(url))
        } else {
            history.replace_state_with_url(&JsValue::NULL, "", Some(url))
        };
    }
    let notice = page.query_selector("#notice > *").ok().flatten().map(|notice| notice.outer_html());
    let (had_dialog, focused) = (dom::by_id("dialog").is_some(), document().active_element());
    // After a refusal, what was typed stays to be mended.
    let was_refused = page.query_selector("#notice > .bad").is_ok_and(|found| found.is_some());
    document().set_title(&page.title());
    (if was_refused { Morph::AroundControls } else { visit.morph }).apply(&old, &new);
    islands::sync();
    notice.inspect(|notice| show_notice(Some(notice)));
    match (had_dialog, dom::by_id("dialog").is_some()) {
        (false, true) => {
            OPENER.set(focused);
            focus_dialog();
        }
        (true, false) => _ = OPENER.take().inspect(dom::focus),
        _ => {}
    }
    (window().location().pathname() != path_before).then(|| window().scroll_to_with_x_and_y(0.0, 0.0));
}

fn focus_dialog() {
    let first_field = dom::find("#dialog .ask :is(textarea, input:not([type=hidden]))");
    first_field.or_else(|| dom::find("#dialog [data-key=Escape]")).inspect(dom::focus);
}

/// Shows the markup for a while; without any, times what the page came with.
pub fn show_notice(markup: Option<&str>) {
    let Some(area) = dom::by_id("notice") else { return };
    markup.inspect(|markup| area.set_inner_html(markup));
    if let Some(notice) = area.first_element_child() {
        dom::after(NOTICE_MS, move || notice.remove());
    }
}
