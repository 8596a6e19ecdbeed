//! Reading incidents, and what people do about them. None of it alters the status of a run that has ended.

use std::collections::{BTreeMap, HashMap};

use async_trait::async_trait;
use model::areas::Incidents;
use model::bulk::Backlog;
use model::definition::Endpoint;
use model::history::NamedRun;
use model::hold::{Hold, HoldKind};
use model::incident::{Incident, IncidentAction, IncidentDetail, IncidentStatus, MAX_NOTE_CHARS, Note, Struck};
use model::job::Job;
use model::text::{counted, rough_duration};
use model::time::DAY;
use model::{Error, JobId, Result};
use store::{Conn, definitions, history, incidents, jobs};

use crate::Session;
use crate::access::Deed;
use crate::incidents::{alerting, resolve};
use crate::planning::holds;
use crate::writer::{Ledger, Write};

const RUNS_COMPARED: usize = 256;
const JOBS_SHOWN: usize = 200;

async fn get(conn: &mut Conn, id: i64) -> Result<Incident> {
    incidents::with_ids(conn, [id]).await?.pop().ok_or_else(|| Error::NotFound(format!("There is no incident {id}.")))
}

async fn jobs_of(conn: &mut Conn, id: i64, limit: usize) -> Result<Vec<(Job, Struck)>> {
    let struck: Vec<Struck> =
        incidents::jobs(conn, [id]).await?.into_iter().map(|(struck, _)| struck).take(limit).collect();
    let jobs = jobs::with_ids(conn, &Vec::from_iter(struck.iter().map(|struck| struck.job_id))).await?;
    let mut jobs: HashMap<JobId, Job> = jobs.into_iter().map(|job| (job.id, job)).collect();
    Ok(struck.into_iter().filter_map(|struck| Some((jobs.remove(&struck.job_id)?, struck))).collect())
}

#[async_trait]
impl Incidents for Session {
    async fn incidents(
        &self,
        status: Option<IncidentStatus>,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Incident>> {
        incidents::page(&mut self.read().await?, status, before.unwrap_or(i64::MAX), limit).await
    }

    async fn incident(&self, id: i64) -> Result<IncidentDetail> {
        let conn = &mut self.read().await?;
        let (incident, jobs) = (get(conn, id).await?, jobs_of(conn, id, JOBS_SHOWN).await?);
        let ids = incidents::runs(conn, id, RUNS_COMPARED).await?;
        let runs = history::with_ids(conn, &ids).await?;
        let sample = history::with_ids(conn, incident.sample_run.as_slice()).await?.pop().or(runs.last().cloned());
        let mut shared = shared(&runs, &jobs);
        shared.extend(changes(conn, &incident, &jobs).await?.map(|changes| ("Definition changed", changes)));
        Ok(IncidentDetail {
            notes: incidents::notes(conn, id).await?,
            parked_runs: incidents::parked_runs(conn, id).await?,
            incident,
            jobs,
            shared,
            sample,
        })
    }

    async fn unseen_incidents(&self) -> Result<i64> {
        incidents::unseen(&mut self.read().await?).await
    }
}

/// What at least four in five have.
fn shared(runs: &[NamedRun], jobs: &[(Job, Struck)]) -> Vec<(&'static str, String)> {
    fn commonest(values: impl ExactSizeIterator<Item = Option<String>>) -> Option<String> {
        let (all, mut counts) = (values.len(), BTreeMap::new());
        values.flatten().for_each(|value| *counts.entry(value).or_insert(0) += 1);
        let (value, count) =
            counts.into_iter().max_by_key(|(_, count)| *count).filter(|(_, count)| count * 5 >= all * 4)?;
        Some(if count < all { format!("{value} ({}%)", count * 100 / all) } else { value })
    }
    let endpoint = |endpoint: &Option<Endpoint>| {
        endpoint.as_ref().map(|endpoint| format!("{} ({})", endpoint.name, endpoint.kind))
    };
    let found = [
        ("Source", commonest(jobs.iter().map(|(job, _)| endpoint(&job.reads)))),
        ("Target", commonest(jobs.iter().map(|(job, _)| endpoint(&job.writes)))),
        ("Agent", commonest(runs.iter().map(|named| named.run.agent.clone()))),
        ("Cluster", commonest(runs.iter().map(|named| named.run.cluster.clone()))),
        ("Queue", commonest(runs.iter().map(|named| named.run.queue.clone()))),
    ];
    found.into_iter().filter_map(|(label, value)| Some((label, value?))).collect()
}

/// The jobs whose files changed in the day before it began.
async fn changes(conn: &mut Conn, incident: &Incident, jobs: &[(Job, Struck)]) -> Result<Option<String>> {
    let mut changed = Vec::new();
    for (job, _) in jobs.iter().filter(|(job, _)| job.own.as_ref().is_some_and(|own| own.version > 1)) {
        let versions = definitions::versions(conn, job.id, i64::MAX, 5).await?;
        let before = versions.into_iter().find(|version| version.since <= incident.began_at);
        let lead = before.filter(|version| version.number > 1).map(|version| incident.began_at.since(version.since));
        changed.extend(lead.filter(|lead| *lead < DAY).map(|lead| (lead, job.name.as_str())));
    }
    let others = match changed.len() {
        0 | 1 => String::new(),
        all => format!(", and {}", counted(all as i64 - 1, "other job")),
    };
    Ok(changed.into_iter().min().map(|(lead, job)| format!("{job}, {} before{others}", rough_duration(lead))))
}

impl Session {
    /// Parking acknowledges too. `text` is a note, which may go with any action.
    pub async fn act_on_incident(
        &self,
        id: i64,
        action: IncidentAction,
        text: &str,
        backlog: Backlog,
    ) -> Result<String> {
        let text = text.trim().to_owned();
        if text.chars().count() > MAX_NOTE_CHARS || (text.is_empty() && action == IncidentAction::Note) {
            return Err(Error::Invalid(format!("A note has from 1 to {MAX_NOTE_CHARS} characters.")));
        }
        self.does(
            Deed::operate(format!("incident.{action}"), format!("incident {id}")),
            Act { id, action, text, backlog, who: self.who.clone() },
        )
        .await
    }
}

struct Act {
    id: i64,
    action: IncidentAction,
    text: String,
    backlog: Backlog,
    who: String,
}

#[async_trait]
impl Write for Act {
    /// What was done, in words.
    type Output = String;

    async fn apply(&self, ledger: &mut Ledger) -> Result<String> {
        let (mut incident, mut done) = (get(ledger.flushed().await?, self.id).await?, Vec::new());
        match self.action {
            IncidentAction::Park | IncidentAction::Unpark => done.extend(self.hold_jobs(ledger).await?),
            IncidentAction::Resolve
                if incident.is_open() && incident.kind.is_condition() && incident.failing_jobs > 0 =>
            {
                return Err(Error::Conflict(
                    "It is still going on, and resolves by itself when it ends. Acknowledge it instead.".into(),
                ));
            }
            _ => {}
        }
        let acknowledges = matches!(self.action, IncidentAction::Acknowledge | IncidentAction::Park);
        if acknowledges && incident.is_open() && incident.acknowledged_by.is_none() {
            incident.acknowledged_by = Some(self.who.clone());
            incidents::save(ledger.tx(), [&incident]).await?;
            alerting::announce(ledger, vec![self.id]).await?;
            done.insert(0, "Acknowledged it.".into());
        }
        for text in [done.join(" "), self.text.clone()].into_iter().filter(|text| !text.is_empty()) {
            let note = Note { at: ledger.now, by: Some(self.who.clone()), text };
            incidents::note(ledger.tx(), self.id, &note).await?;
        }
        done.extend((!self.text.is_empty()).then(|| "Added the note.".into()));
        if self.action == IncidentAction::Resolve && incident.is_open() {
            let jobs = incidents::jobs(ledger.tx(), [self.id]).await?;
            incidents::recover(ledger.tx(), self.id, jobs.iter().map(|(struck, _)| struck.job_id)).await?;
            resolve(ledger, vec![incident], Some(&self.who)).await?;
            done.push("Resolved it.".into());
        }
        ledger.pages_changed();
        Ok(if done.is_empty() { "There was nothing to do.".into() } else { done.join(" ") })
    }
}

impl Act {
    /// Only the jobs that were parked for this incident are unparked by it.
    async fn hold_jobs(&self, ledger: &mut Ledger) -> Result<Option<String>> {
        let (reason, mut count) = (Some(model::incident::park_reason(self.id)), 0);
        for (mut job, struck) in jobs_of(ledger.tx(), self.id, usize::MAX).await? {
            match (self.action, job.hold(HoldKind::Park)) {
                (IncidentAction::Park, None) if struck.failing && job.why_not_held(HoldKind::Park).is_none() => {
                    let hold = Hold {
                        kind: HoldKind::Park,
                        by: self.who.clone(),
                        reason: reason.clone(),
                        since: ledger.now,
                        until: None,
                    };
                    holds::begin(ledger, &mut job, hold).await?;
                }
                (IncidentAction::Unpark, Some(hold)) if hold.reason == reason => {
                    holds::thin_out(ledger, job.id, self.backlog, &self.who).await?;
                    holds::end(ledger, &mut job, |hold| hold.kind == HoldKind::Park).await?;
                }
                _ => continue,
            }
            count += 1;
        }
        let (verb, rest) = match self.action {
            IncidentAction::Park => ("Parked", ""),
            _ => (
                "Unparked",
                match self.backlog {
                    Backlog::All => "",
                    Backlog::Latest => ", each with only its latest run",
                    Backlog::Skip => ", skipping their parked runs",
                },
            ),
        };
        Ok((count > 0).then(|| format!("{verb} {}{rest}.", counted(count, "job"))))
    }
}
