//! A system that Runboard connects to, and the engine as such a system sees it.

use async_trait::async_trait;
use model::areas::RestartPlan;
use model::job::Job;
use model::report::LineReport;
use model::run::Run;
use model::snapshot::Json;
use model::source::Source;
use model::traffic::{Fleet, LinkCheck, Traffic};
use model::watched::WatchedUpdate;
use model::{Error, Result, RunId, Timestamp};
use reqwest::Url;

#[async_trait]
pub trait Connection: Send + Sync {
    /// Its guide's word.
    fn kind(&self) -> &'static str;

    /// Its jobs are those of this source whose namespace is its name.
    fn source(&self) -> Source;

    fn name(&self) -> &str;

    /// It never returns, and reconnects by itself.
    async fn watch(&self, sink: &dyn Sink);

    /// What a cancel does, for whoever is about to ask for one.
    fn about_cancel(&self) -> &'static str;

    /// Whether cancelling this run also stops the runs within it.
    fn stops_parts(&self, _run: &Run) -> bool {
        false
    }

    /// Only asks. A run ends when the system says that it has.
    async fn cancel(&self, runs: &[Run]) -> Result<()>;

    async fn plan_restart(&self, restart: &Restart) -> Result<RestartPlan>;

    /// Gives the new run, if that is known before it reports.
    async fn restart(&self, restart: &Restart) -> Result<Option<WatchedUpdate>>;

    /// All that the system has logged for the run so far.
    async fn log(&self, _run: &Run) -> Result<Vec<LineReport>> {
        Ok(Vec::new())
    }
}

pub struct Restart<'a> {
    pub run: &'a Run,
    pub job: &'a Job,
    /// The run's input as it was stored.
    pub recorded: Option<Json>,
    /// What a person gave or confirmed in its place.
    pub input: Option<Json>,
    pub only_failed: bool,
    /// A person has seen the plan.
    pub is_confirmed: bool,
    pub now: Timestamp,
}

#[async_trait]
pub trait Sink: Send + Sync {
    fn now(&self) -> Timestamp;

    /// Returns once they are on disk, however long that takes.
    async fn store(&self, updates: Vec<WatchedUpdate>);

    /// The connection's open runs, but for those that only wait in a queue other than `queues`.
    async fn open_runs(&self, queues: &[String]) -> Result<Vec<Run>>;

    /// For each of these runs that has steps, the attempt that is in progress or comes next.
    async fn attempts(&self, runs: &[RunId]) -> Result<Vec<(RunId, i64)>>;

    fn note(&self, traffic: Traffic);
}

impl dyn Sink + '_ {
    pub(crate) fn note_link(&self, url: &Url, found: Result<Option<Fleet>>) {
        let (at, problem) = (self.now(), found.as_ref().err().map(Error::to_string));
        let traffic = problem.as_ref().map(|problem| Traffic::error(problem, at)).unwrap_or_default();
        self.note(Traffic {
            link: Some(LinkCheck { at, address: address(url), problem, fleet: found.ok().flatten() }),
            ..traffic
        });
    }
}

/// Without what may be secret.
pub(crate) fn address(url: &Url) -> String {
    format!(
        "{}://{}{}",
        url.scheme(),
        url.authority().rsplit('@').next().unwrap_or_default(),
        url.path().trim_end_matches('/')
    )
}

/// Reads `URL` or `NAME=URL`. An error never repeats the URL, which may hold a password.
pub(crate) fn named_url(text: &str, usual_name: &str, schemes: &[&str]) -> Result<(String, Url)> {
    let (name, url) =
        text.trim().split_once('=').filter(|(name, _)| !name.contains("://")).unwrap_or((usual_name, text));
    model::report::check_name("the name", name)?;
    let url = Url::parse(url.trim()).ok().filter(|url| url.has_host() && schemes.contains(&url.scheme()));
    let expected = || {
        Error::Invalid(format!(
            "expected a URL that begins with {}://, perhaps with NAME= in front",
            schemes.join(":// or ")
        ))
    };
    Ok((name.trim().to_owned(), url.ok_or_else(expected)?))
}
