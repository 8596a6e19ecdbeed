//! Which of the runs that were picked are acted on, and why the others are not.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use model::action::{Action, Verdict};
use model::bulk::{Backlog, Preview, Share, TRIAL_RUNS};
use model::job::Job;
use model::run::{RunKind, Window};
use model::{JobId, Outcome, Result, RunId, State, Status, Timestamp};
use store::bulks::{self, Candidate};
use store::{Conn, jobs};

use crate::Engine;

pub(super) const RECOVERED: &str = "It has recovered.";
const STARTED_BY_ANOTHER: &str = "Another of these runs started it, and stands for it.";
const NAMED_JOBS: usize = 10;

pub(crate) struct Choice {
    action: Action,
    now: Timestamp,
    /// In the order of their turns.
    pub chosen: Vec<Candidate>,
    pub left_out: Vec<(RunId, &'static str)>,
    pub jobs: HashMap<JobId, Job>,
}

impl Choice {
    /// With `even_successes`, a run that succeeded is restarted too.
    pub async fn make(
        conn: &mut Conn,
        engine: &Engine,
        action: Action,
        mut runs: Vec<Candidate>,
        even_successes: bool,
    ) -> Result<Self> {
        runs.sort_unstable_by_key(|run| run.id);
        let mut jobs =
            jobs::with_ids(conn, &Vec::from_iter(BTreeSet::from_iter(runs.iter().map(|run| run.job)))).await?;
        jobs.iter_mut().for_each(|job| engine.look_up(job));
        let mut choice = Self {
            action,
            now: engine.now(),
            chosen: runs,
            left_out: Vec::new(),
            jobs: jobs.into_iter().map(|job| (job.id, job)).collect(),
        };
        if action == Action::Restart {
            // Whatever becomes of a caller that failed, its calls are not made without it.
            let failed: HashSet<RunId> =
                choice.chosen.iter().filter(|run| run.state.has_failed()).map(|run| run.id).collect();
            choice.leave_out(|run, job| {
                (run.kind == RunKind::Child && job.own.is_some() && failed.contains(&run.parent?))
                    .then_some(STARTED_BY_ANOTHER)
            });
            choice.leave_out(|run, _| {
                (run.state == State::Ended(Outcome::Success) && !even_successes).then_some("It succeeded.")
            });
            choice.leave_out_recovered(conn).await?;
            choice
                .leave_out(|run, _| run.is_restart_asked.then_some("Its system has been asked to restart it already."));
        }
        choice.leave_out(|run, job| match action.verdict_in(&run.outline(), job) {
            Verdict::Allowed => job.why_not_runnable().filter(|_| action == Action::Restart && job.own.is_some()),
            Verdict::Needless(why) | Verdict::Refused(why) => Some(why),
        });
        match action {
            Action::Restart => choice.order_restarts(),
            // Those in progress go last, so that none of the others takes their slots.
            _ => choice.chosen.sort_by_key(|run| run.state == State::Running),
        }
        Ok(choice)
    }

    fn leave_out(&mut self, mut why: impl FnMut(&Candidate, &Job) -> Option<&'static str>) {
        self.chosen.retain(|run| {
            let why = self.jobs.get(&run.job).map_or(Some("Its job is being deleted."), |job| why(run, job));
            self.left_out.extend(why.map(|why| (run.id, why)));
            why.is_none()
        });
    }

    async fn leave_out_recovered(&mut self, conn: &mut Conn) -> Result<()> {
        let last_tries = last_tries(conn, &self.chosen).await?;
        let picked: HashSet<RunId> = self.chosen.iter().map(|run| run.id).collect();
        self.leave_out(|run, _| match *last_tries.get(&run.id)? {
            _ if !run.state.has_ended() => None,
            (_, state) if !state.has_ended() => Some("It is being tried again already."),
            (last, _) if picked.contains(&last) => Some("A later try of it stands for it."),
            (_, state) => mends(run.state, state).then_some(RECOVERED),
        });

        let (mut spans, mut routine): (HashMap<JobId, (Timestamp, Window)>, _) = (HashMap::new(), BTreeSet::new());
        for run in &self.chosen {
            routine.extend(is_routine(run, &self.jobs[&run.job]).then_some(run.job));
            let Some(window) = run.window else { continue };
            let (since, span) = spans.entry(run.job).or_insert((run.scheduled_at, window));
            (*since, span.start, span.end) =
                ((*since).min(run.scheduled_at), span.start.min(window.start), span.end.max(window.end));
        }
        let (mut windows_done, mut last_success) = (HashMap::new(), HashMap::new());
        for (job, (since, span)) in spans {
            windows_done.extend(
                bulks::windows_done(conn, job, since, span)
                    .await?
                    .into_iter()
                    .map(|(window, run)| ((job, window.start, window.end), run)),
            );
        }
        for job in routine {
            last_success.insert(job, bulks::last_success(conn, job).await?);
        }
        self.leave_out(|run, job| {
            let is_done = match run.window {
                Some(window) => windows_done
                    .get(&(run.job, window.start, window.end))
                    .is_some_and(|later| *later > run.id && !picked.contains(later)),
                None => {
                    is_routine(run, job)
                        && run.state != State::Ended(Outcome::Success)
                        && last_success[&run.job] > Some(run.scheduled_at)
                }
            };
            (is_done && run.state.has_ended()).then_some(RECOVERED)
        });
        Ok(())
    }

    /// No work is done twice, and the trial is of different jobs.
    fn order_restarts(&mut self) {
        let work = |run: &Candidate, job: &Job| {
            (is_routine(run, job) || (run.window.is_some() && !run.has_input))
                .then(|| (run.job, run.window.map(|window| (window.start, window.end))))
        };
        let latest: HashMap<_, RunId> =
            self.chosen.iter().filter_map(|run| Some((work(run, &self.jobs[&run.job])?, run.id))).collect();
        self.leave_out(|run, job| {
            (latest[&work(run, job)?] != run.id).then_some("A later run has the same work to do, and stands for it.")
        });
        let picked: HashSet<RunId> = self.chosen.iter().map(|run| run.id).collect();
        self.leave_out(|run, _| picked.contains(&run.parent?).then_some(STARTED_BY_ANOTHER));

        self.chosen.sort_by_key(|run| (run.window.map_or(run.scheduled_at, |window| window.start), run.id));
        let mut tried = HashSet::new();
        let trial: Vec<_> =
            self.chosen.extract_if(.., |run| tried.len() < TRIAL_RUNS && tried.insert(run.job)).collect();
        self.chosen.splice(..0, trial);
    }

    pub fn preview(&self, up_to: String) -> Preview {
        fn shares<'a>(names: impl Iterator<Item = &'a str>) -> Vec<Share> {
            let mut counts = BTreeMap::new();
            names.for_each(|name| *counts.entry(name).or_insert(0) += 1);
            let mut shares =
                Vec::from_iter(counts.into_iter().map(|(name, runs)| Share { name: name.to_owned(), runs }));
            shares.sort_by_key(|share| -share.runs);
            shares
        }
        let (jobs, chosen) =
            (shares(self.chosen.iter().map(|run| self.jobs[&run.job].name.as_str())), self.chosen.len() as i64);
        let reasons = || self.left_out.iter().map(|(_, why)| *why);
        let kept =
            |backlog| if self.action == Action::Unpark { chosen - self.dropped(backlog).len() as i64 } else { 0 };
        Preview {
            matched: chosen + self.left_out.len() as i64,
            chosen,
            job_count: jobs.len() as i64,
            jobs: jobs.into_iter().take(NAMED_JOBS).collect(),
            running: self.chosen.iter().filter(|run| run.state == State::Running).count() as i64,
            kept: [Backlog::Latest, Backlog::Skip].map(kept),
            recovered: reasons().filter(|why| *why == RECOVERED).count() as i64,
            left_out: shares(reasons().filter(|why| *why != RECOVERED)),
            up_to,
        }
    }

    pub fn dropped(&self, backlog: Backlog) -> HashSet<RunId> {
        dropped_by(
            backlog,
            self.now,
            self.chosen
                .iter()
                .map(|run| (run.job, run.scheduled_at, run.id, run.window.is_some() || run.kind != RunKind::Main)),
        )
    }
}

/// The parked runs that are cancelled. Each comes with whether it must go on: it has a window, or another run waits for it.
pub(crate) fn dropped_by(
    backlog: Backlog,
    now: Timestamp,
    runs: impl Iterator<Item = (JobId, Timestamp, RunId, bool)>,
) -> HashSet<RunId> {
    let mut runs: Vec<_> =
        runs.filter(|(_, due, _, must_go_on)| !must_go_on && *due <= now && backlog != Backlog::All).collect();
    runs.sort_unstable();
    let spared = usize::from(backlog == Backlog::Latest);
    runs.chunk_by(|a, b| a.0 == b.0)
        .flat_map(|of_job| &of_job[..of_job.len() - spared])
        .map(|(_, _, id, _)| *id)
        .collect()
}

/// Whether a later try that ended so has done what the original did not.
pub(super) fn mends(original: State, later: State) -> bool {
    later == State::Ended(Outcome::Success) || (original.has_failed() && later.status() == Status::Finished)
}

/// It has no window or input of its own, so any other scheduled run of its job does the same.
fn is_routine(run: &Candidate, job: &Job) -> bool {
    (run.is_scheduled || job.watch.expected.is_some())
        && run.kind == RunKind::Main
        && run.window.is_none()
        && !run.has_input
}

/// For each run that was restarted or retried, the last in that line.
async fn last_tries(conn: &mut Conn, runs: &[Candidate]) -> Result<HashMap<RunId, (RunId, State)>> {
    let mut known: HashMap<RunId, (State, Option<RunId>)> =
        runs.iter().map(|run| (run.id, (run.state, run.successor))).collect();
    let mut wanted: Vec<RunId> = runs.iter().filter_map(|run| run.successor).collect();
    while !wanted.is_empty() {
        let found = bulks::candidates(conn, wanted.into_iter().filter(|id| !known.contains_key(id))).await?;
        wanted = found.iter().filter_map(|run| run.successor).collect();
        known.extend(found.into_iter().map(|run| (run.id, (run.state, run.successor))));
    }
    let mut links: Vec<(RunId, RunId)> =
        known.iter().filter_map(|(id, (_, successor))| Some((*id, (*successor)?))).collect();
    links.sort_unstable();
    let mut last = HashMap::new();
    for (id, successor) in links.into_iter().rev() {
        let tip = last.get(&successor).copied().or(known.get(&successor).map(|(state, _)| (successor, *state)));
        last.extend(tip.map(|tip| (id, tip)));
    }
    Ok(last)
}
