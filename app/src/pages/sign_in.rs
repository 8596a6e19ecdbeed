use leptos::prelude::*;

use super::layout::document;
use crate::Site;
use crate::components::controls::banner;
use crate::icon::Icon;
use crate::links::Link;

/// Signing in leads on to `wanted`.
pub fn page(site: &Site, wanted: &Link, problem: Option<&'static str>) -> String {
    document(site, "Sign in", None, || {
        view! {
            <main class="card sign-in">
                <h1 class="brand">{Icon::Logo.view()}"Runboard"</h1>
                {problem.map(|problem| banner("bad", Icon::Failure, view! { <span role="alert">{problem}</span> }))}
                <p>"Open the link that Runboard printed when it started. For a new one, run "<code>"runboard link"</code>" on the server."</p>
                <form method="post" action="/sign-in" data-reload>
                    <input type="hidden" name="back" value=wanted.to_string() />
                    <label for="token">"Or sign in with an API token"</label>
                    <div class="field"><input id="token" type="password" name="token" required autocomplete="current-password" /></div>
                    <button class="button primary">"Sign in"</button>
                </form>
            </main>
        }
        .into_any()
    })
}
