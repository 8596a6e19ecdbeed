//! The Query page: SQL over task executions, runs and jobs.

mod answer;
mod reference;

use std::time::Instant;

use leptos::prelude::*;
use model::history::Shelf;
use model::query::{MAX_SECONDS, READY_MADE};
use model::{Error, Result};

use super::layout::Page;
use crate::components::controls::{banner, choice};
use crate::components::dialog::textarea_markup;
use crate::components::saved;
use crate::icon::Icon;
use crate::links::{Link, QUERY, served};
use crate::{Viewer, dialogs};

const FIRST_QUERY: &str = "SELECT * FROM task_executions\nWHERE partition_date = current_date\nLIMIT 100";

pub async fn page(viewer: &Viewer, query: &str) -> Result<String> {
    viewer.rights.need(model::access::Permission::Sql)?;
    let here = Link::parse(QUERY, query);
    let sql = here.get("sql").unwrap_or_default().replace("\r\n", "\n");
    let (saved, dialog) =
        futures_util::try_join!(viewer.engine.saved_views(Shelf::Query), dialogs::load(viewer, &here))?;
    // A query runs when someone asks, and not at each live update.
    let is_kept = viewer.is_refreshing || dialog.is_some();
    let began = Instant::now();
    let result = match sql.as_str() {
        _ if is_kept => ().into_any(),
        "" => view! { <section class="card empty"><h2>"Ask the history anything"</h2><p>"Run the query above, or pick a ready-made one."</p></section> }.into_any(),
        sql => match viewer.engine.query(sql).await {
            Ok(answer) => answer::view(sql, &answer, began.elapsed().as_millis() as i64),
            Err(error) => refusal(sql, &error),
        },
    };
    let ready_made =
        READY_MADE.map(|(name, text)| choice(Link::to(QUERY).with("sql", text), text == sql, "button", name));
    let main = view! {
        <main id="query">
            <div class="toolbar">
                <h1>"Query"</h1>
                <nav class="tabs" aria-label="Ready-made queries">{ready_made}</nav>
                <div class="tools">{saved::menu(Shelf::Query, saved, sql.clone(), &here)}</div>
            </div>
            <div class="workbench">
                <div class="work">
                    <form id="editor" action=served(QUERY)>
                        <textarea name="sql" rows="9" aria-label="SQL" spellcheck="false" autocapitalize="off" required inner_html=textarea_markup(if sql.is_empty() { FIRST_QUERY } else { &sql })></textarea>
                        <div class="toolbar">
                            <button class="button primary" title="Ctrl+Enter">{Icon::Play.view()}"Run"</button>
                            <button type="button" class="button danger" data-stop>"Stop"</button>
                            <small>{format!("Read-only, for up to {MAX_SECONDS} seconds. Times are in UTC.")}</small>
                        </div>
                    </form>
                    <div id="answer" data-as-it-is=is_kept>{result}</div>
                </div>
                {reference::view()}
            </div>
        </main>
    }
    .into_any();
    Ok(Page { section: QUERY, title: "Query".into(), here: &here }.render(viewer, || (main, dialog)).await)
}

/// With the line at fault, and the word in it marked.
fn refusal(sql: &str, error: &Error) -> AnyView {
    let place = match error {
        Error::InQuery { line, column, .. } => {
            let text = sql.split('\n').nth(line - 1).unwrap_or_default();
            let (before, rest) =
                text.split_at(text.char_indices().nth(column - 1).map_or(text.len(), |(index, _)| index));
            let (word, after) = rest.split_at(
                rest.char_indices()
                    .skip(1)
                    .find(|(_, c)| !c.is_alphanumeric() && *c != '_')
                    .map_or(rest.len(), |(index, _)| index),
            );
            Some(view! { <pre>{before.to_owned()}<mark>{word.to_owned()}</mark>{after.to_owned()}</pre> })
        }
        _ => None,
    };
    banner("bad", Icon::Failure, view! { <span role="alert">{error.to_string()}</span>{place} })
}
