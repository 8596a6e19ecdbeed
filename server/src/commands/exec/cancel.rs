//! Looks out for a cancel from the dashboard, and stops the command when there is one.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use model::report::Report;
use parking_lot::Mutex;
use reqwest::Url;
use reqwest::blocking::RequestBuilder;

use crate::api::Cancellation;
use crate::api::runs::RunView;
use crate::commands::client::Server;

/// The command gets its run's id in this variable, by which the processes that it leaves behind are found.
pub const MARK: &str = "RUNBOARD_EXTERNAL_ID";
const POLL: Duration = Duration::from_secs(1);
const GRACE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Default, PartialEq)]
enum Command {
    #[default]
    Running,
    Cancelled,
    Ended,
}

/// Locked while the command is being stopped.
pub struct Lookout(Arc<Mutex<Command>>);

impl Lookout {
    /// `report` says that the run is in progress, and is sent to learn its id.
    pub fn start(server: Server, report: Report) -> Self {
        let command = Arc::<Mutex<Command>>::default();
        let shared = command.clone();
        std::thread::spawn(move || {
            if await_cancel(&server, &report).is_ok()
                && let mut command = shared.lock()
                && *command == Command::Running
            {
                *command = Command::Cancelled;
                runner::keeper::stop_descendants(&format!("{MARK}={}", report.external_id), GRACE);
            }
        });
        Self(command)
    }

    /// Says whether the command was cancelled, and then waits until all of its processes are gone.
    pub fn end(self) -> bool {
        std::mem::replace(&mut *self.0.lock(), Command::Ended) == Command::Cancelled
    }
}

fn await_cancel(server: &Server, report: &Report) -> Result<()> {
    // Most commands have ended by now.
    std::thread::sleep(POLL);
    let (client, api, mut id) = (server.connect()?, format!("{}/api/v1", server.url), None);
    let ask = |request: RequestBuilder| {
        request.bearer_auth(server.token.as_deref().unwrap_or_default().trim()).send()?.bytes()
    };
    loop {
        let answer = match id {
            Some(id) => ask(client
                .get(Url::parse_with_params(&format!("{api}/reports/{id}"), [("external_id", &report.external_id)])?)),
            None => ask(client.post(format!("{api}/reports")).body(serde_json::to_vec(report)?)),
        };
        let answer = answer.unwrap_or_default();
        match (serde_json::from_slice(&answer), serde_json::from_slice::<RunView>(&answer)) {
            (Ok(Cancellation { cancelled: true }), _) => return Ok(()),
            (Ok(_), _) => {}
            (_, Ok(run)) => id = Some(run.id),
            _ => std::thread::sleep(4 * POLL),
        }
        std::thread::sleep(POLL);
    }
}
