//! A shell step: its files and environment, its process, and what it prints.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;

use model::Outcome;
use model::log::{Level, Stream};
use model::plan::Shell;
use model::step::Step;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use crate::capture::Capture;
use crate::failure::Failure;
use crate::flow::Frame;
use crate::keeper::{Command, Ending, INPUT_VARIABLE};
use crate::output::{self, Output};

/// All that a step inherits from the agent's environment, besides the `LC_` variables.
const INHERITED: [&str; 8] = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LANGUAGE", "TZ", "TMPDIR"];
const READ_BYTES: usize = 64 << 10;
/// A step can hand its output pipe to a process outside its own tree, which would hold it open for good.
const LAST_OUTPUT_WAIT: Duration = Duration::from_millis(200);

pub(super) async fn execute(frame: &Frame<'_>, shell: &Shell, step: &mut Step) -> Result<Option<Output>, Failure> {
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
    let supervised = supervise(frame, &command, &mut capture, step).await;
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
    output::take(output_file, shell.lines).await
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

/// Runs the command until all of its processes are gone. Also says why it was stopped, if it was.
async fn supervise(
    frame: &Frame<'_>,
    command: &Command,
    capture: &mut Capture,
    step: &mut Step,
) -> io::Result<(Ending, Option<Failure>)> {
    let context = frame.run;
    let ((stdout, stdout_end), (stderr, stderr_end)) = (output_pipe()?, output_pipe()?);
    let mut process = context.workplace.keepers.start(command, [stdout_end, stderr_end]).await?;
    let (ended, mut on_ended) = tokio::sync::watch::channel(false);
    let wait = async {
        let mut interruption = None;
        let ending = process.wait(async { interruption = Some(frame.stop.stopped().await) }).await;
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
