//! Which controls are of use to whoever is looking. It only spares them a refusal: the engine does the checking.

use model::access::{Permission, Rights};

tokio::task_local! {
    /// Of the request that is being answered.
    pub static RIGHTS: Rights;
}

pub(crate) fn why_not(permission: Permission) -> Option<String> {
    RIGHTS.try_with(|rights| rights.why_not(permission)).ok()?
}

/// For a form that posts to this path.
pub(crate) fn why_not_posted(path: &str) -> Option<String> {
    why_not(match Vec::from_iter(path.split('/').skip(1))[..] {
        ["zone"] | ["settings", "password"] => return None,
        ["runs", _, "debug" | "dismiss"] => Permission::Debug,
        ["jobs", _, "delete" | "watch" | "renew-webhook"]
        | ["alerts", "add" | "save" | "remove"]
        | ["sources" | "settings", ..] => Permission::Admin,
        _ => Permission::Operate,
    })
}
