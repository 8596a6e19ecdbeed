//! Turns what the command does into reports, and sends them from a thread of its own.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use model::Outcome;
use model::execution::Execution;
use model::log::{Level, LogUpdate, Stream};
use model::report::Report;
use model::step::Step;
use parking_lot::Mutex;
use runner::capture::{Capture, LogBuffer};
use runner::keeper::Exit;
use runner::secrets::Mask;

use super::spool::Spool;

const GATHER: Duration = Duration::from_millis(500);
const GATHER_WHILE_CUT_OFF: Duration = Duration::from_secs(10);
const HEARTBEAT: Duration = Duration::from_secs(20);
const LEASE_SECONDS: i64 = 90;
/// How long the exit may be held up for the last report. It is spooled before this wait begins.
const LAST_SEND_WAIT: Duration = Duration::from_secs(2);
const CHUNKS_PER_REPORT: usize = 32;
/// A shorter value is likelier to be a setting, such as `true`, and would mask ordinary text.
const SHORTEST_SECRET: usize = 8;
/// And a short key is likelier to be that of a partition.
const SHORTEST_KEY: usize = 16;

pub struct Reporter {
    run: Arc<Run>,
    /// Dropped to say that the last report is in the spool.
    running: Sender<()>,
    last_send: Receiver<Result<usize>>,
}

struct Run {
    job: String,
    external_id: String,
    spool: Spool,
    seen: Mutex<Seen>,
    /// Held while reports are made, so that they are spooled in order.
    recording: Mutex<()>,
}

struct Seen {
    capture: Capture,
    log: LogBuffer,
    step: Step,
    changed: bool,
}

/// A wrapped command names no secrets, so those that look it are masked in what is reported of its output.
fn mask_of_environment() -> Mask {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let secrets = variables.filter(|(name, value)| {
        let shortest = if name.to_uppercase().ends_with("KEY") { SHORTEST_KEY } else { SHORTEST_SECRET };
        // Masking that word would hide the lines that give counts.
        value.len() >= shortest && value != "runboard" && sources::is_secret_variable(name, value)
    });
    Mask::new(Vec::from_iter(secrets).iter().map(|(_, value)| value.as_str()))
}

impl Reporter {
    pub fn start(job: String, step: String, spool: Spool) -> Self {
        let step = Step { name: step, attempt: 1, execution: Execution::started(runner::now()), ..Step::default() };
        let capture = Capture::new(&step.name).keeping(Level::Debug, mask_of_environment());
        let seen = Mutex::new(Seen { capture, log: LogBuffer::default(), step, changed: true });
        let run = Arc::new(Run {
            job,
            external_id: uuid::Uuid::now_v7().to_string(),
            spool,
            seen,
            recording: Mutex::default(),
        });
        let ((running, ended), (done, last_send)) = (mpsc::channel(), mpsc::channel());
        let sender = run.clone();
        std::thread::spawn(move || done.send(sender.send_until(&ended)));
        Self { run, running, last_send }
    }

    pub fn first_report(&self) -> Report {
        self.run.report(self.run.seen.lock().step.execution.clone())
    }

    /// To be called with all that the command prints.
    pub fn observer(&self) -> impl Fn(Stream, &[u8]) + Sync {
        let run = &self.run;
        move |stream, bytes| {
            let Seen { capture, log, changed, .. } = &mut *run.seen.lock();
            capture.feed(stream, bytes, log);
            *changed = true;
        }
    }

    /// An error means that the run is not on the server yet.
    pub fn finish(self, exit: &Exit, was_cancelled: bool) -> Result<()> {
        {
            let Seen { capture, log, step, .. } = &mut *self.run.seen.lock();
            capture.finish(log);
            capture.update(step);
            step.exit_code = exit.code();
            let (outcome, error) = match exit.failure() {
                _ if was_cancelled => (Outcome::Cancelled, None),
                Some((outcome, summary)) => {
                    log.remark(&step.name, Level::Error, &summary);
                    (outcome, Some(capture.last_words().unwrap_or(summary)))
                }
                None if step.execution.counts.items == Some(0) => (Outcome::NoData, None),
                None => (Outcome::Success, None),
            };
            let finished_at = runner::now().max(step.execution.started_at.unwrap_or_default());
            step.execution.end(outcome, finished_at, error);
        }
        self.run.record();
        drop(self.running);
        self.last_send.recv_timeout(LAST_SEND_WAIT).map_err(|_| anyhow!("the server did not answer in time"))?.map(drop)
    }
}

impl Run {
    fn send_until(&self, ended: &Receiver<()>) -> Result<usize> {
        let (mut cut_off, mut recorded_at) = (false, Instant::now());
        loop {
            let due = {
                let seen = self.seen.lock();
                // With no server to drop the middle of a flood, the tail stays in memory until the end.
                if cut_off {
                    seen.changed && !seen.log.is_past_head()
                } else {
                    seen.changed || recorded_at.elapsed() > HEARTBEAT
                }
            };
            if due {
                self.record();
                recorded_at = Instant::now();
            }
            if due || cut_off {
                cut_off = self.spool.send().is_err();
            }
            if ended.recv_timeout(if cut_off { GATHER_WHILE_CUT_OFF } else { GATHER }) != Err(RecvTimeoutError::Timeout)
            {
                return self.spool.send();
            }
        }
    }

    fn report(&self, execution: Execution) -> Report {
        Report {
            host: Some(crate::commands::host_name()).filter(|host| !host.is_empty()),
            lease_seconds: Some(LEASE_SECONDS),
            cancellable: true,
            ..Report::new(&self.job, &self.external_id, execution)
        }
    }

    fn record(&self) {
        let _in_order = self.recording.lock();
        let (step, LogUpdate { mut chunks, mut unfinished }) = {
            let Seen { capture, log, step, changed } = &mut *self.seen.lock();
            capture.update(step);
            *changed = false;
            (step.clone(), log.take())
        };
        loop {
            let part: Vec<_> = chunks.drain(..chunks.len().min(CHUNKS_PER_REPORT)).collect();
            self.spool.put(Report {
                steps: vec![step.clone().into()],
                captured: Some(LogUpdate { chunks: part, unfinished: unfinished.take() }),
                ..self.report(step.execution.clone())
            });
            if chunks.is_empty() {
                return;
            }
        }
    }
}
