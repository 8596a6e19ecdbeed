//! Who is looking, and how times read to them.

use std::sync::Arc;

use chrono::{Datelike, Timelike};
use model::Timestamp;
use model::areas::Areas;
use model::run::Window;
use model::time::Zone;

/// What is the same for every page of a server.
#[derive(Clone, Debug)]
pub struct Site {
    pub stylesheet: String,
    pub script: String,
    pub wasm: String,
    pub icon: String,
    pub demo: bool,
    /// People may sign in through OpenID Connect.
    pub has_provider: bool,
    /// The names of all time zones, and the release of their rules.
    pub zones: Vec<String>,
    pub zone_rules: &'static str,
    pub sources: Vec<&'static model::source::Guide>,
}

/// What an action did, shown once on the next page.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Notice {
    pub text: String,
    pub failed: bool,
    /// A token that was just made.
    pub secret: Option<String>,
}

/// How the task panel is arranged. A cookie keeps it, as `open`, or as the id of the run that is unfolded.
#[derive(Clone, Copy, Debug, Default)]
pub struct Panel {
    pub is_open: bool,
    pub unfolded: Option<model::RunId>,
}

impl Panel {
    pub fn parse(text: &str) -> Self {
        let unfolded = text.parse().ok();
        Self { is_open: text == "open" || unfolded.is_some(), unfolded }
    }
}

#[derive(Clone)]
pub struct Viewer {
    pub site: Arc<Site>,
    pub engine: Arc<dyn Areas>,
    pub who: String,
    pub rights: model::access::Rights,
    /// Rather than the holder of a token or a link.
    pub is_person: bool,
    pub now: Timestamp,
    pub zone: Arc<dyn Zone>,
    /// Rather than taken from the browser.
    pub zone_is_chosen: bool,
    /// The browser shows this page already, so slow parts keep nobody waiting.
    pub is_refreshing: bool,
    /// The server as this browser reaches it, such as `http://127.0.0.1:7700`.
    pub origin: String,
    pub notice: Option<Notice>,
    pub panel: Panel,
    /// The ids of the islands that the browser already holds, which need not be sent again.
    pub islands_held: Vec<String>,
}

const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

impl Viewer {
    /// `2 Jan`, with the year unless it is this one.
    pub(crate) fn date(&self, at: Timestamp) -> String {
        let local = self.zone.local(at);
        let year =
            if local.year() == self.zone.local(self.now).year() { String::new() } else { format!(" {}", local.year()) };
        format!("{} {}{year}", local.day(), MONTHS[local.month0() as usize])
    }

    /// `16:55:00`
    pub(crate) fn time(&self, at: Timestamp) -> String {
        let local = self.zone.local(at);
        format!("{:02}:{:02}:{:02}", local.hour(), local.minute(), local.second())
    }

    /// `2 Jan, 16:55`
    pub(crate) fn date_and_minute(&self, at: Timestamp) -> String {
        format!("{}, {}", self.date(at), &self.time(at)[..5])
    }

    /// `16:55:00` on the day of `beside`, and otherwise `2 Jan, 16:55:00`.
    pub(crate) fn time_beside(&self, at: Timestamp, beside: Timestamp) -> String {
        if self.same_day(at, beside) { self.time(at) } else { format!("{}, {}", self.date(at), self.time(at)) }
    }

    /// `16:15 – 16:20` today, `2 Jan, 16:15 – 16:20` on another day, and `All of 2 Jan` for a whole one.
    pub(crate) fn window(&self, Window { start, end }: Window) -> String {
        let [from, to] = [start, end].map(|at| self.time(at));
        let length = if from.ends_with(":00") && to.ends_with(":00") { 5 } else { 8 };
        let (dated, [from, to]) = (|at, time| format!("{}, {time}", self.date(at)), [&from[..length], &to[..length]]);
        match (self.same_day(start, end - 1), self.same_day(start, self.now)) {
            (true, _) if [from, to] == ["00:00"; 2] => format!("All of {}", self.date(start)),
            (true, true) => format!("{from} – {to}"),
            (true, false) => format!("{} – {to}", dated(start, from)),
            (false, _) => format!("{} – {}", dated(start, from), dated(end, to)),
        }
    }

    pub(crate) fn same_day(&self, a: Timestamp, b: Timestamp) -> bool {
        self.zone.local(a).date() == self.zone.local(b).date()
    }

    /// `2027-01-02 16:55:00`, which [`model::typed::parse_time`] reads back.
    pub(crate) fn typed(&self, at: Timestamp) -> String {
        format!("{} {}", self.zone.local(at).date(), self.time(at))
    }
}
