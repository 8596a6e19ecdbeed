//! A shell step: its keys, its files and its environment.

mod process;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use model::Outcome;
use model::log::Level;
use model::step::Step;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Done, Kind};
use crate::capture::Capture;
use crate::failure::Failure;
use crate::fields::{Fields, values};
use crate::flow::Frame;
use crate::keeper::{Command, INPUT_VARIABLE};
use crate::output;
use crate::template::Names;

/// All that a step inherits from the agent's environment, besides the `LC_` variables.
const INHERITED: [&str; 8] = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LANGUAGE", "TZ", "TMPDIR"];

#[derive(Serialize, Deserialize)]
pub(super) struct Shell {
    /// Given to `sh -ec` as it is: never a template.
    run: String,
    /// Variable names with templates for their values.
    env: BTreeMap<String, String>,
    /// Its output is JSON Lines, and so a list even when it has one line.
    lines: Option<bool>,
}

impl Kind for Shell {
    const KEY: &str = "run";

    fn schemas() -> Value {
        json!({
            "run": { "description": "A command for sh -e. Never a template.", "type": "string" },
            "env": {
                "description": "Variables for the command. Each value is a template.",
                "type": "object",
                "additionalProperties": { "type": ["string", "number", "boolean"] },
            },
            "lines": { "description": "The output is JSON Lines, and so a list even when it has one line.", "type": "boolean" },
        })
    }

    fn read(fields: &mut Fields, names: &Names) -> Self {
        let script = |script: &str| values::code(script, "Set env = { NAME = \"{{ ... }}\" } and use \"$NAME\"");
        let variable = |name: &str, value| Ok((values::identifier(name)?, values::template(value, names)?));
        Self {
            run: fields.parsed("run", script).unwrap_or_default(),
            lines: fields.flag("lines"),
            env: fields.table("env", |env| env.each(variable)).into_iter().flatten().collect(),
        }
    }

    async fn execute(&self, frame: &Frame<'_>, step: &mut Step) -> Done {
        execute(frame, self, step).await
    }
}

async fn execute(frame: &Frame<'_>, shell: &Shell, step: &mut Step) -> Done {
    let (context, job) = (frame.run, &frame.run.assignment.definition);
    let unable = |doing: &'static str| {
        move |error: io::Error| Failure::new(Outcome::Agent, format!("The agent could not {doing}: {error}"))
    };
    let mut env = environment(frame, shell, step)?;
    let mut name_file = |variable: &str, file: &Path| env.push((variable.to_owned(), file.display().to_string()));
    name_file(
        INPUT_VARIABLE,
        frame.data.file(context.new_file("input")).await.map_err(unable("write the step's input"))?,
    );
    let output_file = context.new_file("output");
    name_file("RUNBOARD_OUTPUT", &output_file);
    if let Some(item) = &frame.item {
        let file = context.new_file("item");
        std::fs::write(&file, item.json.get()).map_err(unable("write the step's item"))?;
        name_file("RUNBOARD_ITEM", &file);
    }
    let command =
        Command { script: shell.run.clone(), env, directory: job.directory.clone(), grace_ms: job.grace_ms as u64 };

    let mut capture = Capture::new(&step.name).keeping(job.log_level, context.mask().clone());
    let supervised = process::supervise(frame, &command, &mut capture, step).await;
    context.journal.with_log(|log| capture.finish(log));
    capture.update(step);
    let (ending, interruption) = supervised.map_err(unable("run the step's process"))?;
    (step.cpu_ms, step.peak_bytes) = ending.usage.map(|usage| (usage.cpu_ms, usage.peak_bytes)).unzip();
    if let Some(failure) = interruption {
        return Err(failure);
    }
    if ending.left_running {
        context.remark(&step.name, Level::Warn, "Stopped what the step left running in the background.");
    }
    step.exit_code = ending.exit.code();
    if let Some((outcome, summary)) = ending.exit.failure() {
        return Err(Failure { cause: capture.last_words(), ..Failure::new(outcome, summary) });
    }
    output::take(output_file, shell.lines == Some(true)).await
}

fn environment(frame: &Frame, shell: &Shell, step: &Step) -> Result<Vec<(String, String)>, Failure> {
    let inherited =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let mut env: Vec<_> =
        inherited.filter(|(name, _)| INHERITED.contains(&name.as_str()) || name.starts_with("LC_")).collect();

    let scope = frame.scope();
    for (name, template) in &shell.env {
        let value = scope.text(template)?;
        if value.contains('\0') {
            return Err(Failure::input(format!("The variable {name} would hold a NUL character.")));
        }
        env.push((name.clone(), value));
    }

    let run = &frame.run.assignment.run;
    let own = [
        ("JOB", Some(frame.run.assignment.job.clone())),
        ("RUN_ID", Some(run.id.to_string())),
        ("STEP", Some(step.name.clone())),
        ("ATTEMPT", Some(step.attempt.to_string())),
        ("RETRY", Some(run.retry.to_string())),
        ("TRIGGER", Some(run.trigger.to_string())),
        ("METHOD", run.method.map(|method| method.to_string())),
        ("SCHEDULED_AT", Some(run.scheduled_at.to_string())),
        ("WINDOW_START", run.window.map(|window| window.start.to_string())),
        ("WINDOW_END", run.window.map(|window| window.end.to_string())),
        ("SHARD", Some(run.shard.unwrap_or(0).to_string())),
        ("TOTAL_SHARDS", Some(run.total_shards.unwrap_or(1).to_string())),
        ("INDEX", frame.item.as_ref().map(|item| item.index.to_string())),
        ("DEBUG", run.debug_step.as_ref().map(|_| "1".into())),
    ];
    env.extend(own.into_iter().filter_map(|(name, value)| Some((format!("RUNBOARD_{name}"), value?))));
    Ok(env)
}
