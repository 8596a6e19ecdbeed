//! Who may sign in, and the viewer's own account.

use leptos::prelude::*;
use model::access::{Permission, Person, Rights};
use model::text::shorten;

use super::{Tab, ask, heading, permission_boxes, permission_choice};
use crate::Viewer;
use crate::components::controls::{choice, hidden};
use crate::components::dialog::text_field;
use crate::links::{Link, segment};
use crate::pages::monitor::{nothing, table};

const ROLES: [(&str, Permission); 3] =
    [("Viewer", Permission::Read), ("Operator", Permission::Operate), ("Admin", Permission::Admin)];

pub(super) async fn all(viewer: &Viewer, here: &Link) -> Tab {
    let people = viewer.engine.people().await?;
    let chosen = people.iter().find(|person| here.get("of") == Some(&person.name));
    let dialog = match (here.get("dialog"), chosen) {
        (Some("add"), _) => {
            let fields = (
                text_field("name", "Name", None, "ada@example.com"),
                password_field("password", "Password, of 12 characters or more"),
                rights_fields(Permission::Read.into()),
            );
            Some(ask("Add someone".into(), "add-person", "Add", false).view(here, fields))
        }
        (Some("change"), Some(Person { name, rights, .. })) => {
            let fields = (
                hidden("name", name),
                rights_fields(*rights),
                password_field("password", "New password (empty to keep it)"),
            );
            Some(ask(format!("Change {}", shorten(name, 80)), "save-person", "Save", false).view(here, fields))
        }
        (Some("remove"), Some(Person { name, is_external, .. })) => {
            let about = if *is_external {
                "They are signed out, and can sign in again for as long as their groups allow."
            } else {
                "They are signed out, and cannot sign in again."
            };
            Some(
                ask(format!("Remove {}?", shorten(name, 80)), "remove-person", "Remove", true)
                    .view(here, view! { <p>{about}</p>{hidden("name", name)} }),
            )
        }
        _ => None,
    };
    let list = match &people[..] {
        [] => nothing("Nobody yet", "Add yourself as an admin, so that you need no link to sign in."),
        people => table(
            &["Name", "Role", "Signs in with", "Last signed in", "Actions"],
            people.iter().map(|person| row(viewer, here, person)).collect(),
            None,
        ),
    };
    let add = choice(here.clone().with("dialog", "add"), false, "button primary", "Add someone…");
    Ok(((heading("Those who use single sign-on appear here once they have signed in.", add), list).into_any(), dialog))
}

fn row(viewer: &Viewer, here: &Link, Person { name, rights, is_external, signed_in_at, .. }: &Person) -> AnyView {
    let asking = |dialog: &str, class: &'static str, label: &'static str| {
        choice(here.clone().opening(dialog, name), false, class, label)
    };
    view! {
        <tr id=format!("person-{}", segment(name))>
            <th scope="row" class="name">{name.clone()}</th>
            <td>{rights.as_role()}</td>
            <td>{if *is_external { "Single sign-on" } else { "Password" }}</td>
            <td data-label="Last signed in">{signed_in_at.map_or("Never".into(), |at| viewer.date_and_minute(at))}</td>
            <td><div class="tools">{(!is_external).then(|| asking("change", "button small", "Change…"))}{asking("remove", "button small danger", "Remove…")}</div></td>
        </tr>
    }
    .into_any()
}

fn password_field(name: &'static str, label: &'static str) -> AnyView {
    let filled_with = if name == "old" { "current-password" } else { "new-password" };
    view! { <label class="labelled">{label}<span class="field"><input type="password" name=name autocomplete=filled_with /></span></label> }.into_any()
}

fn rights_fields(rights: Rights) -> AnyView {
    let role = ROLES.iter().rposition(|(_, permission)| rights.has(*permission));
    let roles = ROLES
        .iter()
        .enumerate()
        .map(|(index, (label, permission))| permission_choice("radio", label, *permission, Some(index) == role));
    // So that an admin who is made an operator does not keep them all.
    let extras = if rights.has(Permission::Admin) { Rights::default() } else { rights };
    let extras = permission_boxes("Besides", &[Permission::Snapshots, Permission::Debug, Permission::Sql], extras);
    view! { <fieldset class="formats"><legend>"Role"</legend>{roles.collect_view()}</fieldset>{extras} }.into_any()
}

pub(super) fn account(viewer: &Viewer, here: &Link) -> (AnyView, Option<AnyView>) {
    let held = Permission::ALL
        .iter()
        .filter(|permission| viewer.rights.has(**permission))
        .map(|permission| view! { <li>{permission.meaning()}</li> });
    let change = viewer.is_person.then(|| view! { <div>{choice(here.clone().with("dialog", "password"), false, "button", "Change your password…")}</div> });
    let card = view! { <section class="card panel"><h2>{format!("{} ({})", viewer.who, viewer.rights.as_role())}</h2><ul>{held.collect_view()}</ul>{change}</section> };
    let dialog = (here.get("dialog") == Some("password")).then(|| {
        let fields = (
            password_field("old", "Present password"),
            password_field("password", "New password, of 12 characters or more"),
            view! { <p class="muted">"You are then signed out everywhere."</p> },
        );
        ask("Change your password".into(), "password", "Change it", false).view(here, fields)
    });
    (card.into_any(), dialog)
}
