use leptos::prelude::*;

use super::layout::Page;
use crate::Viewer;
use crate::links::{JOBS, Link, served};

pub async fn page(viewer: &Viewer, title: &str, detail: String) -> String {
    Page { section: "", title: title.to_owned(), here: &Link::to(JOBS) }
        .render(viewer, || {
            let main = view! {
                <main id="problem">
                    <section class="card empty">
                        <h1>{title.to_owned()}</h1>
                        <p role="alert">{detail}</p>
                        <a class="button" href=served(JOBS)>"Go to Jobs"</a>
                    </section>
                </main>
            };
            (main.into_any(), None)
        })
        .await
}
