//! A log that another system holds is fetched when someone asks for it, and from then on is stored like any other.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use model::report::RunUpdate;
use model::traffic::Traffic;
use model::watched::{AirflowRun, AirflowTask, Handle};
use model::{Result, RunId};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::Session;
use crate::writer::{Ledger, Prepared, Write};

/// After this a page is shown without the log, which follows live.
const FIRST_WAIT: Duration = Duration::from_secs(3);
const FOLLOW_EVERY: Duration = Duration::from_secs(2);
const FOLLOW_FOR: Duration = Duration::from_secs(600);
/// A task's last lines are written just after its ending is reported.
const SETTLED_MS: i64 = 10_000;
const MOST_FOLLOWED: usize = 50;

/// When each log that is being followed was last asked for.
#[derive(Default)]
pub(crate) struct Fetches(Mutex<HashMap<RunId, Instant>>);

impl Session {
    pub(super) async fn fetch_outside_log(&self, run: RunId) {
        let fetches = &self.engine.0.log_fetches.0;
        if self.engine.0.connections.is_empty() || fetches.lock().insert(run, Instant::now()).is_some() {
            return;
        }
        let (session, (fetched, first_fetch)) = (self.clone(), oneshot::channel::<()>());
        tokio::spawn(async move {
            let (fetches, mut fetched) = (&session.engine.0.log_fetches.0, Some(fetched));
            let is_wanted = || {
                let fetches = fetches.lock();
                fetches.len() <= MOST_FOLLOWED && fetches[&run].elapsed() < FOLLOW_FOR
            };
            while session.fetch_new_lines(run).await.unwrap_or(false) && is_wanted() {
                fetched.take();
                tokio::time::sleep(FOLLOW_EVERY).await;
            }
            fetches.lock().remove(&run);
        });
        _ = tokio::time::timeout(FIRST_WAIT, first_fetch).await;
    }

    /// Says whether more may come.
    async fn fetch_new_lines(&self, id: RunId) -> Result<bool> {
        let Some((run, job)) = self.watched_run(id).await? else { return Ok(false) };
        let task = run.in_airflow().and_then(|run| run.task.as_ref());
        let (Some(connection), Some(AirflowTask { fetched: (known, false), .. })) =
            (self.engine.connection_of(&job), task)
        else {
            return Ok(false);
        };
        let is_last = run.execution.finished_at.is_some_and(|at| self.now().since(at) > SETTLED_MS);
        let lines = connection.log(&run).await.inspect_err(|error| {
            let why = format!("The log of run {id} could not be fetched. {error}");
            self.engine.note(connection.kind(), connection.name(), Traffic::error(&why, self.now()));
        })?;
        if lines.len() > *known || is_last {
            let (fetched, mut update, now) = ((lines.len().max(*known), is_last), RunUpdate::default(), self.now());
            update.add_lines(lines.into_iter().skip(*known));
            let lines = runner::sized_work(Prepared::work(&update), move || Prepared::new(update.into(), now)).await;
            self.engine.write(Fetched { run: id, known: *known, fetched, lines }).await?;
        }
        Ok(!is_last)
    }
}

struct Fetched {
    run: RunId,
    known: usize,
    fetched: (usize, bool),
    lines: Prepared,
}

#[async_trait]
impl Write for Fetched {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        ledger.check_space()?;
        let Some(before) = ledger.run(self.run).await? else { return Ok(()) };
        let mut run = before.clone();
        // Another server may have stored these lines meanwhile.
        if let Some(Handle::Airflow(AirflowRun { task: Some(task), .. })) = &mut run.outside.handle
            && task.fetched.0 == self.known
        {
            task.fetched = self.fetched;
            ledger.add_details(run.id, &self.lines);
            ledger.put(Some(before), run);
        }
        Ok(())
    }

    fn weight(&self) -> usize {
        self.lines.weight()
    }
}
