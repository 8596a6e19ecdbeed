//! Pings as Healthchecks defines them.

use std::str::FromStr;

use model::execution::Execution;
use model::log::plain;
use model::report::LineReport;
use model::source::{Guide, Nature, Source};
use model::watched::{JobKey, WatchedUpdate};
use model::{Outcome, State, Timestamp};
use uuid::Uuid;

use crate::{Kind, Way, text};

pub const SOURCE: Source = &Nature { gives_times: false, ..Nature::new("ping", "Pings") };

pub const KIND: Kind = Kind {
    guide: Guide {
        word: "pings",
        title: "Pings",
        about: "A curl line or runitor, as for Healthchecks. A ping that does not come is a missed run.",
        steps: &[
            (
                "After the command. The check “cleanup” is made by its first ping, and is then expected daily.",
                r#"./cleanup.sh; curl -fsS -m 10 --retry 5 "{origin}/ping/{ping_key}/cleanup/$?"'?create=1'"#,
            ),
            (
                "Or, with its start and its output:",
                "runitor -api-url {origin}/ping -ping-key {ping_key} -slug cleanup -create -- ./cleanup.sh",
            ),
        ],
    },
    jobs: &[SOURCE],
    way: Way::Other,
};

/// What is kept of a body. runitor sends this much of the end of a command's output.
pub const BODY_BYTES: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Start,
    Exit(u8),
    Fail,
    Log,
}

impl FromStr for Signal {
    type Err = ();

    /// From the last part of the address.
    fn from_str(suffix: &str) -> Result<Self, ()> {
        match suffix {
            "" => Ok(Self::Exit(0)),
            "start" => Ok(Self::Start),
            "fail" => Ok(Self::Fail),
            "log" => Ok(Self::Log),
            code => code.parse().map(Self::Exit).map_err(drop),
        }
    }
}

pub fn is_slug(text: &str) -> bool {
    (1..=100).contains(&text.len()) && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
}

#[derive(Clone, Debug)]
pub struct Ping {
    pub signal: Signal,
    /// Pairs a start with its ending.
    pub rid: Option<Uuid>,
    pub body: Vec<u8>,
}

impl Ping {
    /// It gives no times, so those of its first arrival stand, and a repeat changes nothing.
    pub fn update(&self, job: JobKey, external_id: String, now: Timestamp) -> WatchedUpdate {
        let last_words = || {
            let lines = self.body.rsplit(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
            // runitor adds lines of its own, which are all there is if the command could not start.
            let line = lines.clone().find(|line| !line.starts_with(b"[runitor] ")).or(lines.clone().next())?;
            text::error(&plain(line))
        };
        let (state, error) = match self.signal {
            Signal::Start | Signal::Log => (State::Running, None),
            Signal::Exit(0) => (State::Ended(Outcome::Success), None),
            Signal::Exit(code) => {
                let words = last_words().map(|words| format!(": {words}")).unwrap_or(".".into());
                (State::Ended(Outcome::Error), Some(format!("Exit code {code}{words}")))
            }
            Signal::Fail => (State::Ended(Outcome::Error), last_words().or(Some("It pinged /fail.".into()))),
        };
        let mut watched = WatchedUpdate::new(job, external_id, Execution { state, error, ..Execution::default() });
        if !self.body.is_empty() {
            // The same words logged again are news.
            let (text, at) =
                (String::from_utf8_lossy(&self.body).into_owned(), (self.signal == Signal::Log).then_some(now));
            watched.update.add_lines([LineReport::Full { text, at, level: None, step: None }]);
        }
        watched
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_error_is_the_command_s_own_unless_only_runitor_spoke() {
        let error = |body: &str| {
            let (ping, job) =
                (Ping { signal: Signal::Exit(1), rid: None, body: body.into() }, JobKey::new(SOURCE, "", "a"));
            ping.update(job, "1".into(), Timestamp(0)).update.execution.error.unwrap()
        };
        assert_eq!(error("disk full\n\n[runitor] exit status 1"), "Exit code 1: disk full");
        assert_eq!(error("[runitor] no such file"), "Exit code 1: [runitor] no such file");
    }
}
