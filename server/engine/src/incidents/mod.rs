//! Opening and ending incidents. It happens in the transaction that ends a run, and so does the entry in the outbox.

pub mod alerting;
pub mod cause;
mod finding;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

pub(crate) use finding::{Ending, Finding};
use model::incident::{Incident, IncidentKind, IncidentStatus, Note, QUIET_MS, Struck};
use model::{JobId, Result, RunId};
use store::ids::Counter;
use store::incidents;

use self::finding::Verdict;
use crate::writer::Ledger;

/// Errors that differ in ways which no mask foresees must not make an incident of every run.
const MOST_OPEN_PER_JOB: usize = 25;

/// The ledger must be flushed.
pub(crate) async fn follow_up(ledger: &mut Ledger) -> Result<()> {
    let endings = Vec::from_iter(std::mem::take(&mut ledger.endings).into_values());
    let mut findings = finding::all(ledger.tx(), &endings).await?;
    bound(ledger, &mut findings).await?;
    let joined: HashMap<RunId, String> =
        findings.iter().filter_map(|found| Some((found.run?, found.fingerprint.clone()))).collect();
    record(ledger, findings).await?;

    let mut of_job: BTreeMap<JobId, Vec<&Ending>> = BTreeMap::new();
    endings.iter().for_each(|ending| of_job.entry(ending.job).or_default().push(ending));
    let mut recovered: BTreeMap<i64, Vec<JobId>> = BTreeMap::new();
    for (struck, kind, fingerprint) in incidents::failing(ledger.tx(), of_job.keys().copied()).await? {
        let clears = |ending: &&Ending| match (&ending.verdict, kind) {
            _ if kind.is_condition() || joined.get(&ending.run) == Some(&fingerprint) => false,
            // An ending that was only presumed has been corrected.
            _ if struck.last_run == Some(ending.run) => true,
            _ if ending.began < struck.last_began => false,
            (Verdict::Fine, _) | (Verdict::Short(_), IncidentKind::Failure) => true,
            (_, kind) => kind == IncidentKind::Missed && !ending.was_missed(),
        };
        if of_job[&struck.job_id].iter().any(clears) {
            recovered.entry(struck.incident).or_default().push(struck.job_id);
        }
    }
    if recovered.is_empty() {
        return Ok(());
    }
    for (incident, jobs) in recovered {
        incidents::recover(ledger.tx(), incident, jobs).await?;
    }
    resolve_those_over(ledger).await
}

/// Past its share of open incidents, a job's further causes are one.
async fn bound(ledger: &mut Ledger, findings: &mut [Finding]) -> Result<()> {
    let mut open: HashMap<JobId, HashSet<String>> = HashMap::new();
    for (struck, _, fingerprint) in
        incidents::failing(ledger.tx(), BTreeSet::from_iter(findings.iter().map(|found| found.job))).await?
    {
        open.entry(struck.job_id).or_default().insert(fingerprint);
    }
    for found in findings.iter_mut().filter(|found| found.kind == IncidentKind::Failure) {
        let open = open.entry(found.job).or_default();
        if open.len() >= MOST_OPEN_PER_JOB && !open.contains(&found.fingerprint) {
            found.fingerprint = format!("other causes in job {}", found.job);
            found.cause = format!("Many different errors, such as: {}", found.cause);
        }
        open.insert(found.fingerprint.clone());
    }
    Ok(())
}

/// Adds each finding to the incident of its cause, which is opened if need be.
pub(crate) async fn record(ledger: &mut Ledger, findings: Vec<Finding>) -> Result<()> {
    if findings.is_empty() {
        return Ok(());
    }
    let (now, mut ids) = (ledger.now, Counter::INCIDENTS);
    let wanted = BTreeSet::from_iter(findings.iter().map(|found| found.fingerprint.as_str()));
    let stored = incidents::latest(ledger.tx(), wanted.into_iter()).await?.into_iter();
    let stored = stored.filter(|incident| incident.resolved_at.is_none_or(|at| now.since(at) < QUIET_MS));
    let mut touched: BTreeMap<String, Incident> =
        stored.map(|incident| (incident.fingerprint.clone(), incident)).collect();
    for found in &findings {
        if let Entry::Vacant(place) = touched.entry(found.fingerprint.clone()) {
            place.insert(found.new_incident(ids.next(ledger.tx()).await?, now));
        }
    }
    ids.save(ledger.tx()).await?;
    let runs: Vec<_> = findings.iter().filter_map(|found| Some((found.run?, touched[&found.fingerprint].id))).collect();
    let new_runs: HashSet<RunId> = incidents::add_runs(ledger.tx(), runs.into_iter()).await?.into_iter().collect();

    let mut jobs: BTreeMap<(i64, JobId), Struck> = BTreeMap::new();
    touched.values_mut().for_each(|incident| incident.measured_ms = 0);
    for found in findings {
        let incident = touched.get_mut(&found.fingerprint).expect("it was entered above");
        if !incident.is_open() {
            (incident.status, incident.flapping) = (IncidentStatus::Open, true);
            (incident.resolved_at, incident.resolved_by, incident.acknowledged_by) = (None, None, None);
            incidents::note(ledger.tx(), incident.id, &Note { at: now, by: None, text: "It came back.".into() })
                .await?;
        }
        let count = i64::from(found.run.is_some_and(|run| new_runs.contains(&run)));
        (incident.last_at, incident.run_count) = (now, incident.run_count + count);
        (incident.runs_from, incident.runs_to) =
            (incident.runs_from.min(found.scheduled_at), incident.runs_to.max(found.scheduled_at));
        if found.measured_ms > incident.measured_ms {
            (incident.measured_ms, incident.cause, incident.sample_run) = (found.measured_ms, found.cause, found.run);
        }
        let first = Struck {
            incident: incident.id,
            job_id: found.job,
            run_count: 0,
            last_run: None,
            last_began: found.began,
            failing: true,
        };
        let job = jobs.entry((incident.id, found.job)).or_insert(first);
        job.run_count += count;
        if found.began >= job.last_began {
            (job.last_began, job.last_run) = (found.began, found.run);
        }
    }
    incidents::save(ledger.tx(), touched.values()).await?;
    incidents::strike(ledger.tx(), jobs.into_values()).await?;
    ledger.pages_changed();
    alerting::announce(ledger, touched.values().map(|incident| incident.id).collect()).await
}

pub(crate) async fn resolve_those_over(ledger: &mut Ledger) -> Result<()> {
    let quiet_since = ledger.now - QUIET_MS;
    let over = incidents::over(ledger.tx(), quiet_since).await?;
    let over = incidents::with_ids(ledger.tx(), over).await?;
    resolve(ledger, over, None).await
}

pub(crate) async fn resolve(ledger: &mut Ledger, mut ended: Vec<Incident>, by: Option<&str>) -> Result<()> {
    for incident in &mut ended {
        (incident.resolved_at, incident.resolved_by) = (Some(ledger.now), by.map(str::to_owned));
        let note = Note {
            at: ledger.now,
            by: incident.resolved_by.clone(),
            text: by.map_or("It ended.", |_| "Resolved it.").into(),
        };
        incidents::note(ledger.tx(), incident.id, &note).await?;
    }
    incidents::save(ledger.tx(), &ended).await?;
    ledger.pages_changed();
    alerting::announce(ledger, ended.iter().map(|incident| incident.id).collect()).await
}
