//! A debug run: one step, given the data that it had in another run.

use std::collections::HashMap;
use std::sync::Arc;

use model::plan::{self, StepDefinition, child_path, item_path};
use model::run::Run;
use model::snapshot::{Json, ValueKind, members, plain_text};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::attempts::Node;
use super::{Data, Ended, Frame, Item, fan};
use crate::failure::Failure;
use crate::secrets::Secrets;
use crate::template::{Facts, Scope};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    input: Option<Json>,
    steps: Option<Json>,
    item: Option<Json>,
    index: Option<usize>,
}

fn read(json: &RawValue) -> Result<(Arc<Data>, Option<Item>), String> {
    const FORM: &str = "A step's input is an object with input, steps and, in a loop, item and index";
    let Document { input, steps, item, index } =
        serde_json::from_str(json.get()).map_err(|error| format!("{FORM}: {error}."))?;
    if ValueKind::of(json) != ValueKind::Object
        || steps.as_ref().is_some_and(|steps| ValueKind::of(steps) != ValueKind::Object)
    {
        return Err(format!("{FORM}."));
    }
    let outputs = steps
        .iter()
        .flat_map(|steps| members(steps))
        .filter_map(|(name, json)| Some((plain_text(name?), json.to_owned().into())));
    let item =
        item.or(index.map(|_| RawValue::NULL.to_owned().into())).map(|json| Item { json, index: index.unwrap_or(0) });
    Ok((Data::new(input, outputs.collect()), item))
}

pub fn check_debug_input(json: &RawValue) -> Result<(), String> {
    read(json).map(drop)
}

/// Puts together what the step at `path` could read, from the outputs of `run` by their paths.
pub fn recorded_input(
    steps: &[StepDefinition],
    path: &str,
    run: &Run,
    input: Option<Json>,
    outputs: &HashMap<String, Json>,
) -> Result<Json, String> {
    let facts = Arc::new(Facts { run: run.clone(), job: String::new(), secrets: Secrets::default() });
    let (mut data, mut item, mut parent) = (Data::new(input, Vec::new()), None, None);
    let mut is_in_parallel = false;
    for level in plan::follow(steps, path).ok_or("The job had no such step.")? {
        for earlier in level.before.iter().filter(|_| !is_in_parallel) {
            if let Some(output) = outputs.get(&child_path(parent.as_deref(), &earlier.name)) {
                data = data.with(&earlier.name, output.clone());
            }
        }
        let mut path = child_path(parent.as_deref(), &level.step.name);
        if let Some((label, each)) = level.item.zip(level.step.for_each.as_ref()) {
            let scope = Scope::new(facts.clone(), data.clone(), item, None);
            let items = fan::items(&scope, each, &facts.secrets.mask).map_err(|failure| failure.message)?;
            item = Some(
                items.into_iter().find(|(found, _)| found == label).ok_or("Its item is not in the recorded list.")?.1,
            );
            path = item_path(&path, label);
        }
        is_in_parallel = matches!(&level.step.work, plan::Work::Group(group) if group.parallel.is_some());
        parent = Some(path);
    }
    Ok(RawValue::from_string(data.with_item(item.as_ref())).expect("the parts are JSON").into())
}

/// Runs the step whatever its `if` says. The frame's input is the step's whole document.
pub(crate) async fn only_step(frame: Frame<'_>, steps: &[StepDefinition], path: &str) -> Ended {
    let Some(level) = plan::follow(steps, path).and_then(|mut levels| levels.pop()) else {
        return Ended::failed(Failure::input("The job no longer has this step."));
    };
    let node = Node {
        definition: level.step,
        path: path.to_owned(),
        position: 0,
        is_loop: level.step.for_each.is_some() && level.item.is_none(),
    };
    match read(frame.data.input.as_deref().unwrap_or(RawValue::NULL)) {
        Ok((data, item)) => node.run(&Frame { data, item, ..frame }).await,
        Err(why) => node.fail_unstarted(&frame, Failure::input(why)).await,
    }
}
