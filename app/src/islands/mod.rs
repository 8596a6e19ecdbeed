//! The parts of pages that keep state in the browser. Each is rendered on the server with its props beside it, and
//! hydrated alone. Unlike Leptos's own islands, one is dropped again when navigation removes it.

mod log;
mod log_line;
mod value_tree;

use leptos::prelude::*;
pub use log::LogView;
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use value_tree::{ValueTree, section_heading};

/// Grows whenever the server says that some log has.
#[derive(Clone)]
pub struct LogChanges(pub ArcRwSignal<u64>);

pub trait Island: Serialize + DeserializeOwned {
    const NAME: &str;

    fn view(self) -> AnyView;
}

/// The view for an island's name and props, as [`slot`] wrote them into the page.
pub fn revive(name: &str, props: &str) -> Option<AnyView> {
    fn view<I: Island>(props: &str) -> Option<AnyView> {
        serde_json::from_str(props).ok().map(I::view)
    }
    match name {
        LogView::NAME => view::<LogView>(props),
        ValueTree::NAME => view::<ValueTree>(props),
        _ => None,
    }
}

/// The element that holds an island. The browser keeps it as long as pages have its `id`, and so needs no content
/// for one that it holds already.
#[cfg(feature = "ssr")]
pub(crate) fn slot<I: Island>(id: String, island: Option<I>) -> impl IntoView {
    let props = island.as_ref().map(|island| serde_json::to_string(island).expect("props are plain data"));
    view! { <div id=id class="island" data-keep data-island=I::NAME data-props=props>{island.map(I::view)}</div> }
}

/// An id that changes whenever `key` does.
#[cfg(feature = "ssr")]
pub(crate) fn id_for<I: Island>(key: impl std::hash::Hash) -> String {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    format!("{}-{:x}", I::NAME, BuildHasherDefault::<DefaultHasher>::default().hash_one(key))
}

#[cfg(feature = "ssr")]
fn viewer() -> Result<crate::Viewer, ServerFnError> {
    use_context().ok_or_else(|| ServerFnError::new(model::Error::Unauthenticated))
}

fn explain(error: ServerFnError) -> String {
    match error {
        ServerFnError::ServerError(message) => message,
        _ => "Runboard cannot be reached.".into(),
    }
}
