//! Reading a run's data: whole for downloads, and a level at a time for the viewer.

mod find;
mod table;

use std::borrow::Cow;

use async_trait::async_trait;
use model::areas::{History, Snapshots};
use model::snapshot::{
    Found, Json, Table, ValueAddress, ValueKind, ValuePage, ValueRow, document, members, plain_text,
};
use model::text::shorten;
use model::{Error, Result, RunId};
use serde_json::value::RawValue;
use store::snapshots;

use crate::Session;
use model::access::Permission;

const PAGE_MEMBERS: usize = 100;
const PREVIEW_CHARS: usize = 80;
const SHOWN_CHARS: usize = 100_000;
const MAX_DEPTH: usize = 64;

impl Session {
    /// The input, and the outputs of `step` and all before it, as one JSON document.
    pub async fn snapshot(&self, run: RunId, step: &str) -> Result<String> {
        self.need(Permission::Snapshots)?;
        let steps = self.run(run).await?.steps;
        let unknown = || Error::NotFound(format!("Run {run} has no step named \"{}\".", shorten(step, 80)));
        let mut outputs = Vec::new();
        for step in
            model::step::leading_to(&steps, step).ok_or_else(unknown)?.into_iter().filter(|step| step.has_snapshot())
        {
            let json = self.stored_json(step.reused_from.unwrap_or(run), Some(&step.name)).await?;
            let expired = || Error::NotFound(format!("The output of \"{}\" has expired.", shorten(&step.name, 80)));
            outputs.push((step.name.clone(), json.ok_or_else(expired)?));
        }
        Ok(document(self.stored_json(run, None).await?.as_ref(), &outputs))
    }

    async fn with_value<T: Send + 'static>(
        &self,
        address: &ValueAddress,
        read: impl FnOnce(&RawValue) -> T + Send + 'static,
    ) -> Result<T> {
        if address.path.len() > MAX_DEPTH {
            return Err(Error::Invalid(format!(
                "This is nested more than {MAX_DEPTH} levels deep. Download it to see the rest."
            )));
        }
        let missing = || Error::NotFound("This data has expired, or was never stored.".into());
        let (json, path) =
            (self.stored_json(address.run, address.step.as_deref()).await?.ok_or_else(missing)?, address.path.clone());
        let find = move |json: Json| {
            path.iter().try_fold(&*json, |value, index| members(value).get(*index).map(|(_, member)| *member)).map(read)
        };
        runner::sized_work(json.get().len(), move || find(json)).await.ok_or_else(missing)
    }
}

#[async_trait]
impl Snapshots for Session {
    async fn stored_json(&self, run: RunId, step: Option<&str>) -> Result<Option<Json>> {
        self.need(Permission::Snapshots)?;
        let Some(packed) = snapshots::get(&mut self.read().await?, run, step).await? else { return Ok(None) };
        runner::sized_work(packed.bytes(), move || packed.unpack().map(Some)).await
    }

    async fn is_stored(&self, ValueAddress { run, step, .. }: &ValueAddress) -> Result<bool> {
        self.need(Permission::Snapshots)?;
        Ok(snapshots::bytes(&mut self.read().await?, *run, step.as_deref()).await?.is_some())
    }

    async fn recorded_input(&self, run: RunId, step: &str) -> Result<Json> {
        self.assemble_input(run, step).await
    }

    async fn value_table(&self, address: &ValueAddress, skip: usize) -> Result<Table> {
        self.with_value(address, move |value| table::page(value, skip)).await
    }

    async fn find_values(&self, address: &ValueAddress, text: &str, skip: usize) -> Result<Found> {
        let search = super::search::searcher(&shorten(text, 500))?;
        self.with_value(address, move |value| find::matches(value, &search, skip)).await
    }

    async fn value_page(&self, address: &ValueAddress, skip: usize) -> Result<ValuePage> {
        self.with_value(address, move |value| {
            let page = members(value).into_iter().enumerate().skip(skip).take(PAGE_MEMBERS);
            let members =
                page.map(|(index, (key, member))| row(key.map_or_else(|| index.to_string(), plain_text), member));
            ValuePage { value: row(String::new(), value), members: members.collect() }
        })
        .await
    }

    async fn value_text(&self, address: &ValueAddress) -> Result<String> {
        self.with_value(address, |value| {
            let text = plain_text(value);
            match shorten(&text, SHOWN_CHARS) {
                Cow::Owned(start) => {
                    format!("{start}\n\nThat is the first 100,000 characters. Download the data for the rest.")
                }
                Cow::Borrowed(_) => text,
            }
        })
        .await
    }
}

fn row(label: String, value: &RawValue) -> ValueRow {
    let kind = ValueKind::of(value);
    let text = if kind.has_members() { value.get().into() } else { Cow::from(plain_text(value)) };
    let preview = shorten(&text, PREVIEW_CHARS).into_owned();
    let label = shorten(&label, 200).into_owned();
    ValueRow {
        label,
        kind,
        cut: !kind.has_members() && preview != text,
        preview,
        members: members(value).len(),
        bytes: value.get().len(),
    }
}
