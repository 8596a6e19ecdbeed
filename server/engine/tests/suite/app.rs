use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use model::action::Action;
use model::agent::{AgentName, AgentState, Assignment, Attempt, CheckIn, Dispatcher, Orders, Presence, Turn};
use model::areas::{History, Jobs, Queries};
use model::execution::Execution;
use model::filter::RunFilter;
use model::history::Effort;
use model::history::NamedRun;
use model::hold::HoldKind;
use model::job::Job;
use model::queue::Wait;
use model::report::{Report, RunUpdate};
use model::run::{Run, RunKind, Trigger};
use model::watched::WatchedUpdate;
use model::{Outcome, RunId, Timestamp};
use runboard_engine::job_file::JobFile;
use runboard_engine::{Engine, Session, Settings};
use store::{Db, Location, Sql};

pub const ADMIN_TOKEN: &str = "test-admin-token";
pub const STEP: &str = "\n[[step]]\nname = 'work'\nrun = 'true'";

macro_rules! on_both_databases {
    ($($test:ident),+ $(,)?) => {
        mod sqlite {$(
            #[tokio::test]
            async fn $test() {
                super::$test(crate::app::TestApp::on_sqlite().await).await;
            }
        )+}
        mod postgres {$(
            #[tokio::test]
            async fn $test() {
                super::$test(crate::app::TestApp::on_postgres().await).await;
            }
        )+}
    };
}

/// `at("09:50")` is on the day that every test starts on.
pub fn at(time: &str) -> Timestamp {
    let text = if time.len() == 5 { format!("2027-01-08T{time}:00Z") } else { format!("{time}:00Z") };
    text.parse().unwrap()
}

pub struct TestApp {
    pub db: Db,
    pub engine: Engine,
    pub admin: Session,
    clock: Arc<AtomicI64>,
    location: Location,
    folder: Arc<tempfile::TempDir>,
}

impl TestApp {
    pub async fn on_sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self::open(Location::Sqlite(folder.path().join("test.db")), folder.into(), Arc::new(at("09:30").0.into())).await
    }

    pub async fn on_postgres() -> Self {
        let url = std::env::var("RUNBOARD_TEST_POSTGRES").expect(
            "these tests need PostgreSQL: run `make test`, or leave them out with `cargo test -- --skip postgres`",
        );
        let (schema, server) =
            (format!("test_{}", fastrand::u64(..)), Location::Postgres(url.clone()).open().await.unwrap());
        let mut tx = server.begin().await.unwrap();
        tx.execute(Sql::new(format!("CREATE SCHEMA {schema}"), vec![])).await.unwrap();
        tx.commit().await.unwrap();
        server.close().await;
        let location = Location::Postgres(format!("{url}?options=-csearch_path%3D{schema}"));
        Self::open(location, tempfile::tempdir().unwrap().into(), Arc::new(at("09:30").0.into())).await
    }

    async fn open(location: Location, folder: Arc<tempfile::TempDir>, clock: Arc<AtomicI64>) -> Self {
        let (db, time) = (location.open().await.unwrap(), clock.clone());
        let settings = Settings {
            clock: Arc::new(move || Timestamp(time.load(Ordering::SeqCst))),
            admin_token: Some(ADMIN_TOKEN.into()),
            organization: "O'Neill & Co".into(),
            ..Settings::default()
        };
        let engine = Engine::new(db.clone(), settings);
        Self { db, admin: engine.local_session("admin"), engine, clock, location, folder }
    }

    /// A second server on the same database and clock.
    pub async fn another(&self) -> Self {
        Self::open(self.location.clone(), self.folder.clone(), self.clock.clone()).await
    }

    pub fn set_time(&self, time: Timestamp) {
        self.clock.store(time.0, Ordering::SeqCst);
    }

    /// Sets the clock and lets the loops act on it.
    pub async fn tick(&self, time: Timestamp) {
        self.set_time(time);
        self.engine.tick_scheduler().await.unwrap();
        self.engine.tick_leases(None).await.unwrap();
        self.engine.tick_expectations().await.unwrap();
        self.engine.tick_conditions().await.unwrap();
    }

    /// Makes these the only job files.
    pub async fn define(&self, files: &[(&str, &str)]) {
        let parse =
            |(name, text): &(&str, &str)| JobFile::parse(&Path::new("/jobs").join(format!("{name}.toml")), text);
        self.engine.apply_definitions("/jobs", files.iter().map(parse).collect()).await.unwrap();
    }

    pub async fn trigger(&self, job: &str) -> RunId {
        self.admin.trigger(job, Trigger::Api).await.unwrap().run.id
    }

    pub async fn act(&self, action: Action, run: RunId) -> Run {
        self.admin.act(action, run, Trigger::Api).await.unwrap().run.run
    }

    pub async fn report(&self, report: serde_json::Value) -> Run {
        let update = serde_json::from_str::<Report>(&report.to_string()).unwrap().check();
        self.send(vec![update]).await.unwrap().remove(0).unwrap().run
    }

    pub async fn send(
        &self,
        updates: Vec<model::Result<WatchedUpdate>>,
    ) -> model::Result<Vec<model::Result<NamedRun>>> {
        self.admin.report(&sources::reports::KIND, updates).await
    }

    pub async fn run(&self, id: RunId) -> Run {
        self.admin.run(id).await.unwrap().run
    }

    /// Oldest first.
    pub async fn runs(&self) -> Vec<Run> {
        let page = self.admin.runs(&RunFilter::default(), None, 500, Effort::Usual).await.unwrap();
        page.runs.into_iter().rev().map(|named| named.run).collect()
    }

    /// Oldest first, with shards and all else.
    pub async fn every_run(&self) -> Vec<Run> {
        let filter = RunFilter { also: RunKind::ALL.to_vec(), ..RunFilter::default() };
        let mut runs: Vec<Run> =
            crate::history::all_pages(self, &filter, 500).await.into_iter().map(|named| named.run).collect();
        runs.sort_by_key(|run| run.id);
        runs
    }

    pub async fn hold(&self, job: &str, kind: HoldKind) {
        self.admin.hold(job, kind, None, None).await.unwrap();
    }

    pub async fn release(&self, job: &str, kind: HoldKind) {
        self.admin.release(job, kind, Trigger::Api).await.unwrap();
    }

    pub async fn wait_of(&self, id: RunId) -> Option<Wait> {
        self.admin.run(id).await.unwrap().wait
    }

    /// As if its cluster had an agent, which a mock is only while it checks in.
    pub async fn job(&self, name: &str) -> Job {
        let job = self.admin.jobs().await.unwrap().iter().find(|job| job.name == name).cloned().unwrap();
        Job { is_stranded: false, ..Job::clone(&job) }
    }

    /// The rows of a query's answer.
    pub async fn ask(&self, query: &str) -> serde_json::Value {
        self.admin.query(query).await.unwrap_or_else(|error| panic!("{query}: {error}")).rows.into()
    }

    pub fn agent(&self, name: &str) -> MockAgent {
        let name = AgentName { cluster: "local".into(), name: name.into() };
        MockAgent {
            engine: self.engine.clone(),
            name,
            held: Vec::new(),
            slots: 64,
            state: AgentState::Working,
            turn: new_life(),
        }
    }
}

/// Speaks the agent protocol, and runs nothing.
pub struct MockAgent {
    engine: Engine,
    pub name: AgentName,
    pub held: Vec<Attempt>,
    pub slots: usize,
    pub state: AgentState,
    turn: Turn,
}

fn new_life() -> Turn {
    Turn::first_of_life(fastrand::u32(..))
}

impl MockAgent {
    pub fn restart(&mut self) {
        (self.held, self.turn) = (Vec::new(), new_life());
    }

    pub fn presence(&self) -> Presence {
        let (agent, slots) = (self.name.clone(), self.slots);
        Presence {
            agent,
            version: "1".into(),
            state: self.state,
            slots,
            free_slots: slots - self.held.len(),
            load: 150,
        }
    }

    pub fn next_check_in(&mut self) -> CheckIn {
        self.turn = self.turn.next();
        CheckIn { presence: self.presence(), turn: self.turn, held: self.held.clone(), ended: Vec::new() }
    }

    pub async fn check_in(&mut self) -> Orders {
        let check_in = self.next_check_in();
        let orders = self.engine.check_in(check_in).await.unwrap();
        self.held.extend(orders.start.iter().map(|assignment| assignment.attempt()));
        orders
    }

    pub async fn claim(&mut self) -> Vec<RunId> {
        self.check_in().await.start.iter().map(|assignment| assignment.attempt().run).collect()
    }

    pub async fn claim_one(&mut self) -> Assignment {
        let mut started = self.check_in().await.start;
        assert_eq!(started.len(), 1);
        started.remove(0)
    }

    pub async fn send(&mut self, run: RunId, update: RunUpdate) {
        let attempt = *self.held.iter().find(|attempt| attempt.run == run).unwrap();
        self.held.retain(|held| *held != attempt || !update.is_last());
        self.engine.report(attempt, Arc::new(update)).await.unwrap();
    }

    pub async fn hand_back(&mut self, run: RunId) {
        self.send(run, RunUpdate { held: true, ..RunUpdate::default() }).await;
    }

    /// Claims runs until there are none, handing back those that it is told to hold and finishing the rest.
    pub async fn work(&mut self) -> Vec<Run> {
        let mut finished = Vec::new();
        // A check-in that only splits a run starts nothing.
        for _ in 0..2 {
            while let Orders { start, hold, .. } = self.check_in().await
                && !start.is_empty()
            {
                for Assignment { run, .. } in start {
                    if hold.contains(&run.current_attempt()) {
                        self.hand_back(run.id).await;
                    } else {
                        self.end(run.id, Outcome::Success).await;
                        finished.push(run);
                    }
                }
            }
        }
        finished
    }

    pub async fn end(&mut self, run: RunId, outcome: Outcome) {
        self.end_with(run, outcome, None).await;
    }

    pub async fn end_with(&mut self, run: RunId, outcome: Outcome, error: Option<&str>) {
        let mut execution = Execution::default();
        execution.end(outcome, self.engine.now(), error.map(str::to_owned));
        self.send(run, RunUpdate { execution, ..RunUpdate::default() }).await;
    }
}
