//! The Settings page: people, tokens, storage and the audit log.

mod audit;
mod people;
mod storage;
mod tokens;

use leptos::prelude::*;
use model::access::{Permission, Rights};
use model::{Error, Result};

use super::layout::Page;
use crate::components::controls::choice;
use crate::components::dialog::Ask;
use crate::links::{Link, SETTINGS};
use crate::{Viewer, dialogs};

/// A tab's content, and perhaps a dialog.
type Tab = Result<(AnyView, Option<AnyView>)>;

const TABS: [(&str, &str, Permission); 5] = [
    ("people", "People", Permission::Admin),
    ("tokens", "Tokens", Permission::Admin),
    ("storage", "Storage", Permission::Read),
    ("audit", "Audit log", Permission::Admin),
    ("account", "Your account", Permission::Read),
];

pub async fn page(viewer: &Viewer, query: &str) -> Result<String> {
    let here = Link::parse(SETTINGS, query);
    let tab = here.get("tab").unwrap_or(if viewer.rights.has(Permission::Admin) { "people" } else { "account" });
    let (content, own_dialog) = match tab {
        "people" => people::all(viewer, &here).await?,
        "tokens" => tokens::all(viewer, &here).await?,
        "storage" => storage::view(viewer, &here).await?,
        "audit" => audit::view(viewer, &here).await?,
        "account" => people::account(viewer, &here),
        _ => return Err(Error::invalid("tab: use people, tokens, storage, audit or account")),
    };
    let dialog = own_dialog.or(dialogs::load(viewer, &here).await?);
    let tabs = TABS.iter().filter(|(.., needs)| viewer.rights.has(*needs));
    let tabs = tabs
        .map(|(key, label, _)| choice(Link::to(SETTINGS).with("tab", key), *key == tab, "button", *label))
        .collect_view();
    let main = view! { <main id="settings"><div class="toolbar"><h1>"Settings"</h1><nav class="tabs" aria-label="Settings">{tabs}</nav></div>{content}</main> }.into_any();
    Ok(Page { section: SETTINGS, title: "Settings".into(), here: &here }.render(viewer, || (main, dialog)).await)
}

fn ask(title: String, action: &str, button: &'static str, is_destructive: bool) -> Ask {
    Ask { title, action: format!("{SETTINGS}/{action}"), button, is_destructive }
}

fn heading(about: &'static str, tools: impl IntoView + 'static) -> AnyView {
    view! { <div class="toolbar"><p class="muted">{about}</p><div class="tools">{tools}</div></div> }.into_any()
}

/// `kind` is `radio` or `checkbox`. All are sent as `may`.
fn permission_choice(kind: &'static str, label: &'static str, permission: Permission, checked: bool) -> AnyView {
    let name = if kind == "radio" { "may".to_owned() } else { format!("may.{permission}") };
    view! { <label class="menu-item"><input type=kind name=name value=permission.as_str() checked=checked /><span><strong>{label}</strong>" "<span class="muted">{permission.meaning()}</span></span></label> }.into_any()
}

fn permission_boxes(legend: &'static str, offered: &[Permission], held: Rights) -> AnyView {
    let boxes = offered
        .iter()
        .map(|permission| permission_choice("checkbox", permission.as_str(), *permission, held.has(*permission)))
        .collect_view();
    view! { <fieldset class="formats"><legend>{legend}</legend>{boxes}</fieldset> }.into_any()
}
