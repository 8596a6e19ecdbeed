//! A shell step: its files and environment, its process, and what it prints.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;

use model::Outcome;
use model::definition::StepDefinition;
use model::log::{Level, Stream};
use model::snapshot::{StepOutput, document};
use model::step::Step;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::time::Instant;

use crate::capture::Capture;
use crate::keeper::{Command, Ending, INPUT_VARIABLE};
use crate::output::{self, Output};
use crate::run::{Failure, RunContext};
use crate::template::Scope;

/// All that a step inherits from the agent's environment, besides the `LC_` variables.
const INHERITED: [&str; 8] = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LANGUAGE", "TZ", "TMPDIR"];
const READ_BYTES: usize = 64 << 10;
/// A step can hand its output pipe to a process outside its own tree, which would hold it open for good.
const LAST_OUTPUT_WAIT: Duration = Duration::from_millis(200);

pub(crate) async fn execute(
    context: &RunContext,
    definition: &StepDefinition,
    step: &mut Step,
    earlier: &[StepOutput],
) -> Result<Option<Output>, Failure> {
    let [input_file, output_file] =
        ["input", "output"].map(|name| context.directory.join(format!("{}-{name}.json", step.position)));
    let command = Command {
        script: definition.run.clone(),
        env: environment(context, definition, earlier, [&input_file, &output_file])?,
        directory: context.assignment.definition.directory.clone(),
        grace_ms: context.assignment.definition.grace_ms as u64,
    };
    let unable = |doing: &'static str| {
        move |error: io::Error| Failure::new(Outcome::Agent, format!("The agent could not {doing}: {error}"))
    };
    let (directory, input, earlier) = (context.directory.clone(), context.assignment.input.clone(), earlier.to_vec());
    let size = earlier.iter().map(|output| &output.json).chain(&input).map(|json| json.get().len()).sum();
    let write_input = move || {
        std::fs::create_dir_all(directory).and_then(|()| std::fs::write(input_file, document(input.as_ref(), &earlier)))
    };
    crate::sized_work(size, write_input).await.map_err(unable("write the step's input"))?;

    let mut capture = Capture::new(&step.name);
    let supervised = supervise(context, definition, &command, &mut capture, step).await;
    context.journal.with_log(|log| capture.finish(log));
    capture.update(step);
    let (ending, interruption) = supervised.map_err(unable("run the step's process"))?;
    if let Some(failure) = interruption {
        return Err(failure);
    }
    if ending.left_running {
        context.journal.remark(&step.name, Level::Warn, "Stopped what the step left running in the background.");
    }
    step.exit_code = ending.exit.code();
    if let Some((outcome, summary)) = ending.exit.failure() {
        return Err(Failure { cause: capture.last_words(), ..Failure::new(outcome, summary) });
    }
    output::read(output_file).await.map_err(|why| Failure::new(Outcome::Output, why))
}

fn environment(
    context: &RunContext,
    definition: &StepDefinition,
    earlier: &[StepOutput],
    [input_file, output_file]: [&Path; 2],
) -> Result<Vec<(String, String)>, Failure> {
    let assignment = &context.assignment;
    let inherited =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let mut env: Vec<_> =
        inherited.filter(|(name, _)| INHERITED.contains(&name.as_str()) || name.starts_with("LC_")).collect();
    let scope = Scope::new(assignment.input.as_ref(), earlier);
    for (name, template) in &definition.env {
        let unusable =
            |why: String| Failure::new(Outcome::Input, format!("The variable {name} has no usable value: {why}"));
        let rendered = scope.render(template).map_err(unusable)?;
        if rendered.text.contains('\0') {
            return Err(unusable("it holds a NUL character.".into()));
        }
        if rendered.incomplete {
            let remark = format!("{name} = \"{template}\" names something that this run lacks, which is left empty.");
            context.journal.remark(&definition.name, Level::Warn, &remark);
        }
        env.push((name.clone(), rendered.text));
    }
    let own = [
        ("RUNBOARD_JOB", assignment.job.clone()),
        ("RUNBOARD_RUN_ID", assignment.attempt.run.to_string()),
        ("RUNBOARD_STEP", definition.name.clone()),
        ("RUNBOARD_ATTEMPT", assignment.attempt.number.to_string()),
        ("RUNBOARD_SCHEDULED_AT", assignment.scheduled_at.to_string()),
        (INPUT_VARIABLE, input_file.display().to_string()),
        ("RUNBOARD_OUTPUT", output_file.display().to_string()),
    ];
    env.extend(own.map(|(name, value)| (name.to_owned(), value)));
    Ok(env)
}

/// Runs the command until all of its processes are gone. Also says why it was stopped, if it was.
async fn supervise(
    context: &RunContext,
    definition: &StepDefinition,
    command: &Command,
    capture: &mut Capture,
    step: &mut Step,
) -> io::Result<(Ending, Option<Failure>)> {
    let ((stdout, stdout_end), (stderr, stderr_end)) = (output_pipe()?, output_pipe()?);
    let mut process = context.workplace.keepers.start(command, [stdout_end, stderr_end]).await?;
    let (ended, mut on_ended) = tokio::sync::watch::channel(false);
    let wait = async {
        let mut interruption = None;
        let ending = process
            .wait(async { interruption = Some(context.interruption(Instant::now(), definition.timeout_ms).await) })
            .await;
        ended.send_replace(true);
        if ending.is_err() {
            let directory = context.directory.clone();
            _ = tokio::task::spawn_blocking(move || crate::keeper::kill_strays(&directory)).await;
        }
        ending.map(|ending| (ending, interruption))
    };
    let read = async {
        let [mut stdout, mut stderr] =
            [stdout, stderr].map(|pipe| Reader { pipe: Some(pipe), bytes: Vec::with_capacity(READ_BYTES) });
        while stdout.pipe.is_some() || stderr.pipe.is_some() {
            context.journal.room().await;
            let quiet_after_end = async {
                _ = on_ended.wait_for(|ended| *ended).await;
                tokio::time::sleep(LAST_OUTPUT_WAIT).await;
            };
            tokio::select! {
                // In a fixed order, so that what was printed just before an error comes before it.
                biased;
                () = stdout.fill() => stderr.fill_if_ready(),
                () = stderr.fill() => {}
                () = quiet_after_end => return,
            }
            context.journal.with_log(|log| {
                for (stream, reader) in [(Stream::Stdout, &mut stdout), (Stream::Stderr, &mut stderr)] {
                    capture.feed(stream, &reader.bytes, log);
                    reader.bytes.clear();
                }
            });
            if capture.update(step) {
                context.journal.note_step(step);
            }
        }
    };
    let (result, ()) = tokio::join!(wait, read);
    if result.is_ok() {
        context.workplace.keepers.take_back(process);
    }
    result
}

fn output_pipe() -> io::Result<(pipe::Receiver, OwnedFd)> {
    let (reader, writer) = io::pipe()?;
    Ok((pipe::Receiver::from_owned_fd(reader.into())?, writer.into()))
}

struct Reader {
    /// `None` once it has ended.
    pipe: Option<pipe::Receiver>,
    bytes: Vec<u8>,
}

impl Reader {
    async fn fill(&mut self) {
        let Some(pipe) = &mut self.pipe else { return std::future::pending().await };
        if !matches!(pipe.read_buf(&mut self.bytes).await, Ok(1..)) {
            self.pipe = None;
        }
    }

    /// Takes what is there already, so that a flood on the other stream cannot starve this one.
    fn fill_if_ready(&mut self) {
        _ = self.pipe.as_ref().map(|pipe| pipe.try_read_buf(&mut self.bytes));
    }
}
