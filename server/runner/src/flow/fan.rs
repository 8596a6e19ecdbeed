//! Steps that hold other steps: groups and loops.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::BoxFuture;
use futures_util::stream::{self, FuturesUnordered};
use futures_util::{FutureExt, StreamExt};
use model::Outcome;
use model::plan::{Group, Loop, MAX_LOOP_ITEMS, PATH_MARKS, StepDefinition, WaitFor, item_path};
use model::snapshot::{Json, MAX_OUTPUT_BYTES, ValueKind, members, object_text, plain_text};
use model::step::Step;
use model::text::grouped;
use serde_json::value::RawValue;

use super::attempts::Node;
use super::ended::Next;
use super::{Ended, Frame, Item, sequence};
use crate::failure::Failure;
use crate::secrets::Mask;
use crate::template::Scope;

const LABEL_CHARS: usize = 40;

/// A group's output is an object of its steps' outputs.
pub(super) async fn group(frame: &Frame<'_>, group: &Group, step: &mut Step) -> Result<Ended, Failure> {
    step.note = group.parallel.map(|wait_for| format!("in parallel, waits for {wait_for}"));
    frame.run.journal.note_step(step);
    let (ended, outputs) = match group.parallel {
        None => sequence(frame.clone(), &group.steps).await,
        Some(wait_for) => side_by_side(frame, &group.steps, wait_for).await,
    };
    let fields = || outputs.iter().map(|(name, json)| (name.as_str(), json.get()));
    let output = joined(fields().map(|(_, json)| json.len()), || object_text(fields()))?;
    Ok(Ended { output, ..ended })
}

/// `None` if there are no parts.
fn joined(sizes: impl Iterator<Item = usize>, text: impl FnOnce() -> String) -> Result<Option<Json>, Failure> {
    match sizes.reduce(|a, b| a + b) {
        Some(size) if size > MAX_OUTPUT_BYTES => Err(Failure::too_large()),
        size => Ok(size.map(|_| RawValue::from_string(text()).expect("the parts are JSON").into())),
    }
}

/// A branch that fails does not stop those beside it: they may be in the middle of a write.
async fn side_by_side(frame: &Frame<'_>, steps: &[StepDefinition], wait_for: WaitFor) -> (Ended, Vec<(String, Json)>) {
    let inner = Frame { stop: frame.stop.inner(), ..frame.clone() };
    let branch = |(position, definition)| super::step(&inner, definition, position).map(move |ended| (position, ended));
    let mut running: FuturesUnordered<_> = steps.iter().enumerate().map(branch).collect();
    let (mut results, mut is_won) = (Vec::new(), false);
    while let Some((position, ended)) = running.next().await {
        let did_work = ended.executed || ended.output.is_some();
        if is_won {
            continue;
        } else if wait_for == WaitFor::Any && did_work && ended.fatal.is_none() && ended.tolerated.is_none() {
            inner.stop.trip(Failure::new(
                Outcome::Cancelled,
                format!("Stopped, because “{}” finished first.", steps[position].name),
            ));
            (results, is_won) = (Vec::new(), true);
        }
        results.push((position, ended));
    }
    let mut all = Ended::default();
    results.iter().for_each(|(_, ended)| all.add_beside(ended));
    results.sort_by_key(|(position, _)| *position);
    (
        all.close_branch(),
        results
            .into_iter()
            .filter_map(|(position, ended)| Some((steps[position].name.clone(), ended.output?)))
            .collect(),
    )
}

/// The items of a loop, each with the label that it has in paths: itself if all are short and differ, or else its index.
pub(super) fn items(scope: &Scope, each: &Loop, mask: &Mask) -> Result<Vec<(String, Item)>, Failure> {
    let list = scope.json(&each.list)?;
    let values = match ValueKind::of(&list) {
        ValueKind::Array => members(&list),
        // JSON Lines with one line reads as that line.
        ValueKind::Object if !members(&list).is_empty() => vec![(None, &*list)],
        // Not the value itself, since more people may see an error than a run's data.
        kind => {
            let got = match kind {
                ValueKind::Text => "text",
                ValueKind::Number => "a number",
                _ => list.get(),
            };
            return Err(Failure::input(format!("for_each needs a list, and got {got}.")));
        }
    };
    if values.len() > MAX_LOOP_ITEMS {
        let [got, most] = [values.len(), MAX_LOOP_ITEMS].map(|count| grouped(count as i64));
        return Err(Failure::input(format!(
            "for_each got {got} items, over the limit of {most}. Loop over batches of them."
        )));
    }
    let mut seen = HashSet::new();
    let own_label = |(_, value): &(_, &RawValue)| {
        let text = Some(value).filter(|value| !ValueKind::of(value).has_members()).map(|value| plain_text(value))?;
        let fits = (1..=LABEL_CHARS).contains(&text.chars().count())
            && !text.contains(PATH_MARKS)
            && !text.contains(char::is_control);
        (fits && !mask.finds(&text) && seen.insert(text.clone())).then_some(text)
    };
    let labels = values.iter().map(own_label).collect::<Option<Vec<_>>>();
    let labels = labels.unwrap_or_else(|| (0..values.len()).map(|index| index.to_string()).collect());
    let item = |(index, (_, value)): (usize, (_, &RawValue))| Item { json: value.to_owned().into(), index };
    Ok(labels.into_iter().zip(values.into_iter().enumerate().map(item)).collect())
}

/// A loop's output is a list with each item's output, or null for an item without one.
pub(super) fn for_each<'a>(
    frame: &'a Frame<'a>,
    definition: &'a StepDefinition,
    each: &'a Loop,
    step: &'a mut Step,
) -> BoxFuture<'a, Result<Ended, Failure>> {
    async move {
        let items = items(&frame.scope(), each, frame.run.mask())?;
        step.note = Some(format!("for each of {}", grouped(items.len() as i64)));
        frame.run.journal.note_step(step);
        let (path, is_over) = (&step.name, &AtomicBool::new(false));
        let run_item = async |(label, item): (String, Item)| {
            if let Some(why) = frame.stop.reason() {
                return (item.index, Ended::failed(why));
            } else if is_over.load(Ordering::Relaxed) {
                return (item.index, Ended::default());
            }
            let node = Node { definition, path: item_path(path, &label), position: item.index, is_loop: false };
            let ended = node.run(&Frame { item: Some(item), ..frame.clone() }).await;
            is_over.fetch_or(ended.next == Next::StopRun, Ordering::Relaxed);
            (node.position, ended)
        };
        let (mut all, mut outputs, mut size) = (Ended::default(), vec![None; items.len()], 0);
        let work: Vec<_> = items.into_iter().map(|item| run_item(item).boxed()).collect();
        let mut running = stream::iter(work).buffer_unordered(each.concurrency);
        while let Some((index, ended)) = running.next().await {
            all.add_beside(&ended);
            size += ended.output.as_ref().map_or(0, |output| output.get().len());
            is_over.fetch_or(size > MAX_OUTPUT_BYTES, Ordering::Relaxed);
            outputs[index] = ended.output;
        }
        if outputs.is_empty() {
            all.counts.items = Some(0);
        }
        let texts = outputs.iter().map(|output| output.as_ref().map_or("null", |output| output.get()));
        let has_output = outputs.is_empty() || outputs.iter().any(Option::is_some);
        let output =
            joined(has_output.then_some(size).into_iter(), || format!("[{}]", texts.collect::<Vec<_>>().join(",")))?;
        Ok(Ended { output, ..all.close_branch() })
    }
    .boxed()
}
