//! One section of the snapshot viewer: a JSON value as a tree that loads as it is opened.

use leptos::prelude::*;
use leptos::server_fn::codec::Json;
use leptos::task::spawn_local;
use model::snapshot::{ValueAddress, ValueKind, ValuePage, ValueRow};
use model::text::{byte_size, counted};
use serde::{Deserialize, Serialize};

use super::{Island, explain};
use crate::icon::Icon;

#[derive(Serialize, Deserialize)]
pub struct ValueTree {
    pub address: ValueAddress,
    /// Such as "12,480 items · 3.1 MB".
    pub summary: String,
    /// Given for the section that starts open.
    pub page: Option<ValuePage>,
}

#[server(prefix = "/fn", endpoint = "value-page", input = Json)]
async fn read_page(address: ValueAddress, skip: usize) -> Result<ValuePage, ServerFnError> {
    super::viewer()?.engine.value_page(&address, skip).await.map_err(ServerFnError::new)
}

#[server(prefix = "/fn", endpoint = "value-text", input = Json)]
async fn read_text(address: ValueAddress) -> Result<String, ServerFnError> {
    super::viewer()?.engine.value_text(&address).await.map_err(ServerFnError::new)
}

impl Island for ValueTree {
    const NAME: &str = "value";

    fn view(self) -> AnyView {
        branch("data-section", section_heading(self.address.step.clone(), self.summary), self.address, self.page)
    }
}

/// Steps are drawn differently from the data within them.
pub fn section_heading(step: Option<String>, summary: String) -> AnyView {
    let (icon, kind) = if step.is_some() { (Icon::Step, "Step") } else { (Icon::Input, "Input") };
    view! { {Icon::Right.view()}<span class="badge">{icon.view()}{kind}</span><strong>{step}</strong><span class="muted">{summary}</span> }.into_any()
}

fn branch(class: &'static str, heading: AnyView, address: ValueAddress, first: Option<ValuePage>) -> AnyView {
    let open = first.is_some();
    let pages = RwSignal::new(Vec::from_iter(first));
    let (address, loading, problem) = (StoredValue::new(address), RwSignal::new(false), RwSignal::new(None));
    let loaded =
        move |before: usize| pages.read_untracked().iter().take(before).map(|page| page.members.len()).sum::<usize>();
    let load = move || {
        if std::mem::replace(&mut *loading.write(), true) {
            return;
        }
        let (address, skip) = (address.get_value(), loaded(usize::MAX));
        spawn_local(async move {
            let page = read_page(address, skip).await;
            loading.try_set(false);
            problem.try_set(page.map(|page| pages.try_update(|pages| pages.push(page))).err().map(explain));
        });
    };
    let page_view = move |index: usize| {
        let ValuePage { value, members } = pages.read_untracked()[index].clone();
        if value.members == 0 {
            return vec![leaf(value, address.get_value())];
        }
        let member = |(position, row): (usize, ValueRow)| {
            let mut address = address.get_value();
            address.path.push(position);
            if row.members == 0 { leaf(row, address) } else { branch("value", heading_of(&row), address, None) }
        };
        (loaded(index)..).zip(members).map(member).collect()
    };
    let remaining = move || pages.read().first().map_or(0, |first| first.value.members - loaded(usize::MAX));
    view! {
        <details class=class open=open>
            <summary on:click=move |_| _ = pages.read_untracked().is_empty().then(load)>{heading}</summary>
            <div class="members">
                <For each=move || 0..pages.read().len() key=|index| *index children=page_view />
                <button class="link" hidden=move || remaining() == 0 on:click=move |_| load()>
                    {move || format!("Show the next {}", remaining().min(100))}
                </button>
                <p class="muted" hidden=move || !loading.get()>"Loading…"</p>
                {move || problem.get().map(|problem| view! { <p class="bad" role="alert">{problem}</p> })}
            </div>
        </details>
    }
    .into_any()
}

fn heading_of(row: &ValueRow) -> AnyView {
    let (icon, size) = match row.kind {
        ValueKind::Object => (Icon::Object, Some(counted(row.members as i64, "field"))),
        ValueKind::Array => (Icon::Array, Some(counted(row.members as i64, "item"))),
        ValueKind::Text => (Icon::Text, None),
        ValueKind::Number => (Icon::Number, None),
        ValueKind::Constant => (Icon::Constant, None),
    };
    view! { {icon.view()}<span class="key">{row.label.clone()}</span>{size.map(|size| view! { <span class="size muted">{size}</span><span class="glimpse muted">{row.preview.clone()}</span> })} }.into_any()
}

fn leaf(row: ValueRow, address: ValueAddress) -> AnyView {
    let (heading, whole) = (heading_of(&row), RwSignal::new(None));
    let toggle = move |_| {
        if whole.write().take().is_none() {
            let address = address.clone();
            spawn_local(async move { _ = whole.try_set(Some(read_text(address).await.unwrap_or_else(explain))) });
        }
    };
    let eye = view! {
        <button class="button small" aria-label="Show the whole value" aria-expanded=move || whole.read().is_some().to_string() on:click=toggle>
            {Icon::Eye.view()}{byte_size(row.bytes as i64)}
        </button>
    };
    view! {
        <div class="value leaf">
            {heading}
            <span class=if row.kind == ValueKind::Text { "text" } else { "literal" }>{(!row.kind.has_members()).then_some(row.preview)}</span>
            {row.cut.then_some(eye)}
        </div>
        {move || whole.get().map(|text| view! { <div class="whole-value" tabindex="0">{text}</div> })}
    }
    .into_any()
}
