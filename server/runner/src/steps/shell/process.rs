//! A step's process, and what it prints.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use model::log::Stream;
use model::step::Step;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use crate::capture::Capture;
use crate::failure::Failure;
use crate::flow::Frame;
use crate::keeper::{Command, Ending};

const READ_BYTES: usize = 64 << 10;
/// A step can hand its output pipe to a process outside its own tree, which would hold it open for good.
const LAST_OUTPUT_WAIT: Duration = Duration::from_millis(200);

/// Runs the command until all of its processes are gone. Also says why it was stopped, if it was.
pub(super) async fn supervise(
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
