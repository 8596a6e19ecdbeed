//! What changed between two texts, line by line.

use leptos::prelude::*;
use similar::{ChangeTag, TextDiff};

const DIFF_TIME: std::time::Duration = std::time::Duration::from_millis(50);

pub fn diff(before: &str, after: &str) -> AnyView {
    let line = |change: similar::Change<&str>| {
        let text = change.value().trim_end_matches('\n').to_owned() + "\n";
        match change.tag() {
            ChangeTag::Insert => view! { <ins>{text}</ins> }.into_any(),
            ChangeTag::Delete => view! { <del>{text}</del> }.into_any(),
            ChangeTag::Equal => text.into_any(),
        }
    };
    let lines =
        TextDiff::configure().timeout(DIFF_TIME).diff_lines(before, after).iter_all_changes().map(line).collect_view();
    view! { <pre class="diff" tabindex="0">{lines}</pre> }.into_any()
}
