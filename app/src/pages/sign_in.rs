use leptos::prelude::*;

use super::layout::document;
use crate::Site;
use crate::components::controls::{back_field, banner};
use crate::icon::Icon;
use crate::links::{Link, served};

/// Signing in leads on to `wanted`.
pub fn page(site: &Site, wanted: &Link, problem: Option<String>) -> String {
    let field = |name: &'static str, label: &'static str, kind: &'static str, filled_with: &'static str| {
        view! { <label for=name>{label}</label><div class="field"><input id=name type=kind name=name required autocomplete=filled_with autocapitalize="off" /></div> }
    };
    document(site, "Sign in", None, || {
        let provider = Link::to("/sign-in/provider").with("back", wanted).to_string();
        view! {
            <main class="card sign-in">
                <h1 class="brand">{Icon::Logo.view()}"Runboard"</h1>
                {problem.map(|problem| banner("bad", Icon::Failure, view! { <span role="alert">{problem}</span> }))}
                {site.has_provider.then(|| view! { <a class="button primary" href=provider>"Use single sign-on"</a> })}
                <form method="post" action=served("/sign-in")>
                    {back_field(wanted)}
                    {field("name", "Name", "text", "username")}
                    {field("password", "Password", "password", "current-password")}
                    <button class=if site.has_provider { "button" } else { "button primary" }>"Sign in"</button>
                </form>
                <p class="muted">"No account yet, or locked out? Open the link that Runboard printed when it started, or run "<code>"runboard link"</code>" on the server."</p>
                <form method="post" action=served("/sign-in")>
                    {back_field(wanted)}
                    {field("token", "Or an API token", "password", "off")}
                    <button class="button">"Use the token"</button>
                </form>
            </main>
        }
        .into_any()
    })
}
