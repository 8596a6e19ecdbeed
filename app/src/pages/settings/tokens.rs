//! API tokens.

use leptos::prelude::*;
use model::access::{Permission, Token};
use model::text::shorten;

use super::{Tab, ask, heading, permission_boxes};
use crate::Viewer;
use crate::components::controls::{choice, copy_button, hidden};
use crate::components::dialog::{dialog, text_field};
use crate::links::{Link, segment};
use crate::pages::monitor::{nothing, table};

pub(super) async fn all(viewer: &Viewer, here: &Link) -> Tab {
    let (tokens, made) =
        (viewer.engine.tokens().await?, viewer.notice.as_ref().and_then(|notice| notice.secret.clone()));
    let dialog = match (here.get("dialog"), here.get("of"), made) {
        (.., Some(secret)) => {
            let body = view! { <div class="ask"><div class="scroller"><p>"Copy it now. It is not shown again."</p><code id="secret">{secret.clone()}</code><div>{copy_button("Copy", "data-copy", secret)}</div></div></div> };
            Some(dialog("narrow", "The new token".into(), &here.clone().without_dialog(), (), body))
        }
        (Some("add"), ..) => {
            let fields = [
                text_field("name", "Name, as the audit log will give it", None, "deploy"),
                permission_boxes("Scope", Permission::ALL, Default::default()),
                text_field("cluster", "For an agent: only this cluster (optional)", None, "gpu"),
                text_field("until", "Expires (empty for never)", None, "90d, or 2027-06-30"),
            ];
            Some(ask("Make a token".into(), "add-token", "Make the token", false).view(here, fields))
        }
        (Some("revoke"), Some(name), _) => {
            let about = view! { <p>"Whatever uses it is refused from now on."</p>{hidden("name", name)} };
            Some(ask(format!("Revoke {}?", shorten(name, 80)), "revoke-token", "Revoke", true).view(here, about))
        }
        _ => None,
    };
    let list = match &tokens[..] {
        [] => nothing("No tokens yet", "Programs, agents and the command line each need one."),
        tokens => table(
            &["Name", "Scope", "Made", "Expires", "Actions"],
            tokens.iter().map(|token| row(viewer, here, token)).collect(),
            None,
        ),
    };
    let add = choice(here.clone().with("dialog", "add"), false, "button primary", "Make a token…");
    Ok(((heading("Only a token's hash is stored.", add), list).into_any(), dialog))
}

fn row(viewer: &Viewer, here: &Link, Token { name, scope, cluster, expires_at, created_at }: &Token) -> AnyView {
    let has_expired = expires_at.is_some_and(|end| end <= viewer.now);
    view! {
        <tr id=format!("token-{}", segment(name))>
            <th scope="row" class="name">{name.clone()}</th>
            <td>{scope.to_string()}{cluster.as_ref().map(|cluster| format!(" of {cluster}"))}</td>
            <td data-label="Made">{viewer.date_and_minute(*created_at)}</td>
            <td data-label="Expires" class=has_expired.then_some("bad")>{expires_at.map_or("Never".into(), |end| viewer.date_and_minute(end))}{has_expired.then_some(" (expired)")}</td>
            <td><div class="tools">{choice(here.clone().opening("revoke", name), false, "button small danger", "Revoke…")}</div></td>
        </tr>
    }
    .into_any()
}
