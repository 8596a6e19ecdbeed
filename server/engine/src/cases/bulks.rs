//! Previewing, beginning and steering a bulk action.

use async_trait::async_trait;
use model::action::Action;
use model::areas::Bulks;
use model::bulk::{Backlog, Bulk, BulkState, MAX_RUNS, Order, Pick, Preview};
use model::filter::Condition;
use model::history::{Cursor, Effort};
use model::text::grouped;
use model::{Error, Result, RunId};
use store::{bulks, monitor};

use super::search::Search;
use crate::Session;
use crate::access::Deed;
use crate::bulk::Choice;
use crate::writer::{Ledger, Write};
use model::access::Permission;

#[async_trait]
impl Bulks for Session {
    async fn preview(&self, action: Action, pick: &Pick) -> Result<Preview> {
        let up_to = Cursor { scheduled_at: self.now(), id: monitor::newest_run(&mut self.read().await?).await? };
        Ok(self.choose(action, pick, Some(up_to)).await?.preview(up_to.to_string()))
    }

    async fn bulks(&self, incident: Option<i64>, limit: usize) -> Result<Vec<Bulk>> {
        bulks::latest(&mut self.read().await?, incident, limit).await
    }

    fn new_key(&self) -> String {
        uuid::Uuid::new_v4().to_string()
    }
}

impl Session {
    /// `up_to` is the time of the preview, and the newest run then.
    async fn choose(&self, action: Action, pick: &Pick, up_to: Option<Cursor>) -> Result<Choice> {
        let (mut ids, even_successes) = match pick {
            Pick::Runs(ids) => (ids.clone(), true),
            Pick::Matching(filter) => {
                let selection = super::history::select(&mut self.read().await?, filter).await?;
                let (mut search, mut ids) = (Search::new(self, selection, filter, None, Effort::Most)?, Vec::new());
                while ids.len() <= MAX_RUNS
                    && let Some(matches) = search.next(usize::MAX >> 1).await?
                {
                    ids.extend(matches.into_iter().map(|(place, _)| place.id));
                }
                // A run that succeeded is among these only for its volume.
                (
                    ids,
                    filter.conditions.contains(&Condition::Gap)
                        || (filter.incident().is_some() && filter.statuses != [model::Status::Failed]),
                )
            }
        };
        if ids.len() > MAX_RUNS {
            return Err(Error::Invalid(format!(
                "A bulk action takes at most {} runs. Narrow the filter or the range.",
                grouped(MAX_RUNS as i64)
            )));
        }
        ids.retain(|id| up_to.is_none_or(|up_to| *id <= up_to.id));
        ids.sort_unstable();
        ids.dedup();
        // Reading the rows is most of the work, and two connections share it.
        let half = async |ids: &[RunId]| bulks::candidates(&mut self.read().await?, ids.iter().copied()).await;
        let (older, newer) = ids.split_at(ids.len() / 2);
        let (mut runs, newer) = futures_util::try_join!(half(older), half(newer))?;
        runs.extend(newer);
        if let Some(Cursor { scheduled_at: then, .. }) = up_to {
            let admits = |state| if let Pick::Matching(filter) = pick { filter.admits(state) } else { true };
            runs.retain(|run| {
                let before = run.state_at(then);
                before == run.state || (admits(before) && action != Action::Restart)
            });
        }
        Choice::make(&mut self.read().await?, &self.engine, action, runs, even_successes).await
    }

    pub async fn begin_bulk(&self, order: Order, pick: &Pick) -> Result<Bulk> {
        self.need(Permission::Operate)?;
        order.key.as_deref().map_or(Ok(()), |key| model::report::check_name("The key", key))?;
        if order.backlog.is_some() && order.action != Action::Unpark {
            return Err(Error::invalid("backlog: only unpark takes it."));
        }
        let up_to = order
            .up_to
            .as_deref()
            .map(str::parse)
            .transpose()
            .map_err(|_| Error::invalid("up_to: pass what the preview gave."))?;
        let choice = self.choose(order.action, pick, up_to).await?;
        let dropped = choice.dropped(order.backlog.unwrap_or(Backlog::All));
        let mut runs: Vec<RunId> = choice.chosen.iter().map(|run| run.id).collect();
        runs.sort_by_key(|run| !dropped.contains(run));
        let bulk = Bulk {
            id: 0,
            order,
            incident: if let Pick::Matching(filter) = pick { filter.incident() } else { None },
            by: self.who.clone(),
            created_at: self.now(),
            state: BulkState::Running,
            aborted_by: None,
            total: runs.len() as i64,
            dropped: dropped.len() as i64,
            begun: 0,
            flying: Vec::new(),
            done: 0,
            failed_again: 0,
            unconfirmed: 0,
            left_out: 0,
            problems: Vec::new(),
            verdicts: Vec::new(),
            to_retry: Vec::new(),
            retried: Vec::new(),
        };
        let jobs = Vec::from_iter(choice.preview(String::new()).jobs.into_iter().map(|job| job.name)).join(", ");
        let deed =
            Deed::operate(format!("bulk.{}", bulk.order.action), model::text::counted(bulk.total, "run")).with(jobs);
        self.does(deed, Begin { bulk, runs }).await.inspect(|_| self.engine.0.signals.bulks.notify_one())
    }

    pub async fn bulk(&self, id: i64) -> Result<Bulk> {
        bulks::get(&mut self.read().await?, id).await?.ok_or_else(|| no_bulk(id))
    }

    /// No further run has its turn. What has been restarted goes on.
    pub async fn abort_bulk(&self, id: i64) -> Result<Bulk> {
        self.does(
            Deed::operate("bulk.abort", format!("bulk action {id}")),
            Steer { id, aborted_by: Some(self.who.clone()) },
        )
        .await
    }

    /// For one that has stopped itself. It begins with a new trial.
    pub async fn continue_bulk(&self, id: i64) -> Result<Bulk> {
        self.does(Deed::operate("bulk.continue", format!("bulk action {id}")), Steer { id, aborted_by: None })
            .await
            .inspect(|_| self.engine.0.signals.bulks.notify_one())
    }
}

fn no_bulk(id: i64) -> Error {
    Error::NotFound(format!("There is no bulk action {id}."))
}

struct Begin {
    bulk: Bulk,
    runs: Vec<RunId>,
}

#[async_trait]
impl Write for Begin {
    type Output = Bulk;

    async fn apply(&self, ledger: &mut Ledger) -> Result<Bulk> {
        let (mut bulk, action) = (self.bulk.clone(), self.bulk.order.action);
        match bulks::with_key(ledger.tx(), bulk.order.key.as_deref()).await? {
            Some(first) if first.order.action == action => return Ok(first),
            Some(first) => {
                return Err(Error::Conflict(format!("That key began bulk action {}, which is no {action}.", first.id)));
            }
            None if self.runs.is_empty() => {
                return Err(Error::Conflict(format!("None of these runs is to be {}.", action.done())));
            }
            None => {}
        }
        ledger.pages_changed();
        bulks::insert(ledger.tx(), &mut bulk, &self.runs).await.map(|()| bulk)
    }
}

struct Steer {
    id: i64,
    aborted_by: Option<String>,
}

#[async_trait]
impl Write for Steer {
    type Output = Bulk;

    async fn apply(&self, ledger: &mut Ledger) -> Result<Bulk> {
        let mut bulk = bulks::get(ledger.tx(), self.id).await?.ok_or_else(|| no_bulk(self.id))?;
        match (bulk.state, &self.aborted_by) {
            (BulkState::Running | BulkState::Stopped, Some(_)) => {
                (bulk.state, bulk.aborted_by) = (BulkState::Aborted, self.aborted_by.clone())
            }
            (BulkState::Stopped, None) => {
                let runs = std::mem::take(&mut bulk.to_retry);
                bulks::give_another_turn(ledger.tx(), &mut bulk, &runs).await?;
                bulk.failed_again -= runs.len() as i64;
                bulk.problems.retain(|problem| !runs.contains(&problem.run));
                bulk.retried.extend(runs);
                (bulk.state, bulk.verdicts) = (BulkState::Running, Vec::new());
            }
            (BulkState::Aborted, None) => {
                return Err(Error::Conflict("It was aborted. Begin a new one for what is left.".into()));
            }
            _ => return Ok(bulk),
        }
        ledger.pages_changed();
        bulks::save(ledger.tx(), &bulk).await.map(|()| bulk)
    }
}
