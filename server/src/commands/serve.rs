//! `runboard serve`: puts the engine, its loops, the built-in agent and the web server together.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use engine::{Engine, Folder, Settings};
use futures_util::FutureExt;
use model::access::Permission;
use model::agent::Lease;
use model::areas::Administration;
use model::time::{HOUR, SECOND};
use runner::{Agent, Setting, Shutdown};
use store::space::Space;
use tokio::net::TcpListener;

use super::StopSignals;
use super::connections::Connections;
use super::logging::Logging;
use super::single_sign_on::Oidc;
use super::storage::{Claim, Storage};
use crate::web;

const LAST_REQUESTS_WAIT: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    options: Options,
    /// Folder of job files [default: ./jobs, which is made if missing]
    #[arg(long, env = "RUNBOARD_JOBS", value_name = "DIR")]
    jobs: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Options {
    /// Address and port to listen on
    #[arg(long, env = "RUNBOARD_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:7700")]
    listen: String,
    /// A further host name under which browsers and clients reach this server
    #[arg(long, env = "RUNBOARD_ALLOW_HOST", value_name = "NAME", value_delimiter = ',')]
    allow_host: Vec<String>,
    /// This server's address as people reach it, with any path that it is served under [default: from --listen]
    #[arg(long, env = "RUNBOARD_PUBLIC_URL", value_name = "URL", value_parser = public_url)]
    public_url: Option<reqwest::Url>,
    #[command(flatten)]
    pub(super) storage: Storage,
    /// The most runs that this server executes at once, as an agent of the cluster "local"
    #[arg(long, env = "RUNBOARD_SLOTS", value_name = "N", default_value = "64", value_parser = super::slots)]
    slots: usize,
    /// How long an agent may be silent before its runs count as lost. Give all servers of a database the same
    #[arg(long, env = "RUNBOARD_LEASE", value_name = "DURATION", default_value = "30s", value_parser = lease)]
    lease: Lease,
    /// The organization that task_executions names
    #[arg(long, env = "RUNBOARD_ORGANIZATION", value_name = "NAME", default_value = "default")]
    organization: String,
    /// How long runs in progress may go on once the server is told to stop
    #[arg(long, env = "RUNBOARD_SHUTDOWN_GRACE", value_name = "DURATION", default_value = "5m", value_parser = model::typed::parse_duration)]
    shutdown_grace: i64,
    #[command(flatten)]
    connections: Connections,
    #[command(flatten)]
    oidc: Oidc,
    #[command(flatten)]
    logging: Logging,
}

fn public_url(text: &str) -> Result<reqwest::Url> {
    let url = reqwest::Url::parse(&super::client::server_url(text)?)?;
    anyhow::ensure!(
        ["http", "https"].contains(&url.scheme()),
        "expected an address such as https://runboard.example.com"
    );
    Ok(url)
}

fn lease(text: &str) -> Result<Lease> {
    let length = model::typed::parse_duration(text)?;
    anyhow::ensure!((3 * SECOND..=HOUR).contains(&length), "a lease is between 3 seconds and an hour");
    Ok(Lease(length))
}

impl Serve {
    pub fn run(self) -> super::Exit {
        super::block_on(async {
            let jobs = match self.jobs {
                Some(named) => named,
                None => std::fs::create_dir_all("jobs")
                    .context("could not make the folder ./jobs; name one with --jobs")
                    .map(|()| "jobs".into())?,
            };
            let mut server = Server::open(self.options).await?;
            server.load_jobs(&jobs).await?;
            server.run(false).await
        })
    }
}

pub(super) struct Server {
    pub engine: Engine,
    options: Options,
    claim: Claim,
    listener: TcpListener,
    folder: Option<Folder>,
    public_url: String,
}

impl Server {
    pub async fn open(options: Options) -> Result<Self> {
        options.logging.start();
        let (connections, claim) = (options.connections.all()?, options.storage.claim()?);
        // What an earlier server left there was never imported.
        let uploads = options.storage.data.join("uploads");
        _ = std::fs::remove_dir_all(&uploads);
        runner::make_private_folder(&uploads).with_context(|| format!("could not make {}", uploads.display()))?;
        let listener = TcpListener::bind(&options.listen).await.with_context(|| {
            format!("could not listen on {}. Give another address, such as --listen 127.0.0.1:7701", options.listen)
        })?;
        let db = options.storage.open().await?;
        let public_url =
            options.public_url.as_ref().map_or(format!("http://{}", reachable(listener.local_addr()?)), |url| {
                url.as_str().trim_end_matches('/').to_owned()
            });
        app::links::serve_under(options.public_url.as_ref().map_or("", reqwest::Url::path));
        let engine = Engine::new(
            db,
            Settings {
                admin_token: std::env::var("RUNBOARD_ADMIN_TOKEN").ok(),
                organization: options.organization.clone(),
                lease: options.lease,
                connections,
                uploads,
                public_url: public_url.clone(),
                space: claim.reserve.as_deref().map(Space::with_reserve).transpose()?.unwrap_or_default(),
                ..Settings::default()
            },
        );
        Ok(Self { engine, options, claim, listener, folder: None, public_url })
    }

    pub async fn load_jobs(&mut self, path: &Path) -> Result<()> {
        path.read_dir().with_context(|| format!("could not read the job folder {}", path.display()))?;
        Ok(self.folder.insert(Folder::new(self.engine.clone(), std::path::absolute(path)?)).load().await?)
    }

    pub async fn run(self, demo: bool) -> Result<()> {
        let Self { engine, options, claim, listener, folder, public_url } = self;
        let address = reachable(listener.local_addr()?);
        let app = web::App::new(engine.clone(), address.port(), demo, options.oidc.settings(&public_url)?);
        let (draining, shutdown) = (app.draining.clone(), app.shutdown.clone());
        let (mut signals, agent_shutdown) = (StopSignals::listen()?, Shutdown::default());
        let setting = Setting {
            name: claim.agent.clone(),
            slots: options.slots,
            work_dir: options.storage.data.join("work"),
            jobs_dir: folder.as_ref().map_or(".".into(), |folder| folder.path().to_owned()),
        };
        let work = Agent::new(setting, Arc::new(engine.clone()))?.work(agent_shutdown.clone());
        let mut agent =
            if options.slots > 0 { tokio::spawn(work) } else { tokio::spawn(draining.clone().cancelled_owned()) };
        let mut loops = tokio::task::JoinSet::new();
        loops.spawn(engine.clone().run_agents());
        let relay = tokio::spawn(engine.clone().run_relay());
        loops.spawn(engine.clone().run_scheduler());
        loops.spawn(engine.clone().run_leases(claim.agent.clone()));
        loops.spawn(engine.clone().run_removals());
        loops.spawn(engine.clone().run_messages());
        loops.spawn(engine.clone().run_sources());
        loops.spawn(engine.clone().run_upkeep());
        loops.spawn(engine.clone().run_retention());
        loops.spawn(engine.clone().run_outbox());
        loops.spawn(engine.clone().run_conditions());
        loops.spawn(engine.clone().run_bulks());
        loops.spawn(engine.clone().run_learning());

        folder.map(|folder| loops.spawn(folder.watch()));

        let hosts = web::Hosts::new(address, &options.allow_host, options.public_url.as_ref());
        let router = web::router(app, hosts);
        give_back_freed_memory();
        // Given the router itself, axum would copy every route for each connection.
        let serving = axum::serve(listener.tap_io(|socket| _ = socket.set_nodelay(true)), router.into_make_service());
        let serving = tokio::spawn(serving.with_graceful_shutdown(shutdown.clone().cancelled_owned()).into_future());
        println!("Runboard is at http://{address}");
        // Once someone has an account, a way in as admin is no longer left in the log.
        if demo || !engine.local_session("").people().await?.iter().any(|person| person.rights.has(Permission::Admin)) {
            println!(
                "Sign in with this link, which works once:\n\n    {}\n",
                web::sign_in_link(&public_url, &engine.new_sign_in_link().await?)
            );
        } else {
            println!("Sign in at {public_url}/sign-in");
        }

        // A server that looks well but no longer schedules is worse than one that exits and is restarted.
        tokio::select! {
            () = signals.next() => {}
            _ = &mut agent => anyhow::bail!("the agent stopped"),
            _ = loops.join_next() => anyhow::bail!("a background loop stopped"),
        }
        let grace = if demo { 0 } else { options.shutdown_grace };
        tracing::info!(
            "Stopping. Runs in progress have {} to finish; a second signal ends them.",
            model::text::duration(grace)
        );
        draining.cancel();
        agent_shutdown.drain();
        let agent = agent.map(drop).shared();
        tokio::select! {
            () = signals.next() => tracing::info!("Ending the runs in progress. A third signal exits at once."),
            () = tokio::time::sleep(Duration::from_millis(grace as u64)) => {}
            () = agent.clone() => {}
        }
        shutdown.cancel();
        agent_shutdown.halt();
        loops.shutdown().await;
        let wind_down = async {
            _ = tokio::join!(agent, tokio::time::timeout(LAST_REQUESTS_WAIT, serving));
            _ = engine.tick_traffic().await;
            // Only now, so that other servers hear of the last reports.
            relay.abort();
            engine.close().await;
        };
        tokio::select! {
            () = signals.next() => {}
            () = wind_down => {}
        }
        Ok(())
    }
}

/// Describing the API takes megabytes for a moment, which glibc would keep for good.
#[allow(unsafe_code)]
fn give_back_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it touches only memory that has been freed.
    unsafe {
        libc::malloc_trim(0);
    }
}

fn reachable(bound: SocketAddr) -> SocketAddr {
    if bound.ip().is_unspecified() { (Ipv4Addr::LOCALHOST, bound.port()).into() } else { bound }
}
