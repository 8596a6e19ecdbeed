//! The commands for daily use. Each calls a server's API, and prints for people or, with `--json`, for scripts.

pub mod apply;
pub mod bulk;
pub mod clusters;
pub mod import;
pub mod incidents;
pub mod jobs;
pub mod print;
pub mod retention;
pub mod runs;
pub mod sources;
pub mod sql;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use engine::calendar::Zone;
use reqwest::blocking::{Body, Client};
use reqwest::{Method, StatusCode, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub const DEFAULT_URL: &str = "http://127.0.0.1:7700";
const MAKE_TOKEN: &str = "Make one on the server with `runboard token create NAME --scope operate`";

#[derive(Clone, clap::Args)]
pub struct Server {
    /// The server
    #[arg(long, env = "RUNBOARD_URL", default_value = DEFAULT_URL, value_parser = server_url)]
    pub url: String,
    /// An API token. Prefer the variable: other users of the machine can see arguments
    #[arg(long, env = "RUNBOARD_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
}

pub fn server_url(url: &str) -> Result<String, !> {
    let url = url.trim().trim_end_matches('/');
    Ok(if url.contains("://") { url.to_owned() } else { format!("http://{url}") })
}

impl Server {
    pub fn connect(&self) -> reqwest::Result<Client> {
        let client = reqwest::blocking::ClientBuilder::from(runner::http_client(!self.url.starts_with("http://")));
        client.connect_timeout(Duration::from_secs(5)).timeout(Duration::from_secs(60)).build()
    }
}

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    server: Server,
    /// Print JSON, as the API gives it
    #[arg(long, env = "RUNBOARD_JSON")]
    json: bool,
    /// The zone in which times are typed and shown
    #[arg(long, env = "RUNBOARD_ZONE", default_value = "UTC", value_parser = Zone::named)]
    zone: Zone,
}

pub struct Api {
    options: Options,
    client: Client,
}

impl Options {
    fn open(self) -> Result<Api> {
        Ok(Api { client: self.server.connect()?, options: self })
    }
}

impl Api {
    fn send(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
        body: Option<Body>,
    ) -> Result<reqwest::blocking::Response> {
        let Server { url: server, token } = &self.options.server;
        let token = token.as_deref().with_context(|| format!("RUNBOARD_TOKEN is not set. {MAKE_TOKEN}"))?;
        let mut url =
            Url::parse(server).ok().filter(|url| url.has_host()).with_context(|| format!("{server} is not a URL"))?;
        url.path_segments_mut().expect("it has a host").pop_if_empty().extend(["api", "v1"]).extend(path);
        url.query_pairs_mut().extend_pairs(query);
        let request = self.client.request(method, url).bearer_auth(token.trim());
        let request = match body {
            // A file, which may take long to send.
            Some(body) if body.as_bytes().is_none() => request.timeout(Duration::from_secs(6 * 3600)).body(body),
            body => request.body(body.unwrap_or("".into())),
        };
        let response =
            request.send().map_err(reqwest::Error::without_url).with_context(|| format!("could not reach {server}"))?;
        let status = response.status();
        ensure!(status != StatusCode::UNAUTHORIZED, "{server} does not accept RUNBOARD_TOKEN. {MAKE_TOKEN}");
        if !status.is_success() {
            let problem: serde_json::Value = serde_json::from_slice(&response.bytes()?).unwrap_or_default();
            bail!("{}", problem["detail"].as_str().map_or(format!("{server} answered {status}"), print::harmless));
        }
        Ok(response)
    }

    fn read<T: DeserializeOwned>(&self, response: reqwest::blocking::Response) -> Result<T> {
        serde_json::from_slice(&response.bytes()?)
            .with_context(|| format!("{} did not answer as Runboard does", self.options.server.url))
    }

    fn get<T: DeserializeOwned>(&self, path: &[&str], query: &[(&str, &str)]) -> Result<T> {
        self.read(self.send(Method::GET, path, query, None)?)
    }

    fn call<T: DeserializeOwned>(&self, method: Method, path: &[&str], body: &impl Serialize) -> Result<T> {
        self.read(self.send(method, path, &[], Some(serde_json::to_string(body)?.into()))?)
    }

    /// For when filters matched nothing, perhaps because a name was mistyped.
    fn check_jobs_exist(&self, filters: &[(&str, &str)]) -> Result<()> {
        let mut names = filters.iter().filter(|(key, name)| *key == "job" && !name.is_empty());
        names.try_for_each(|(_, name)| self.send(Method::GET, &["jobs", name], &[], None).map(drop))
    }

    /// Prints the answer that ends a command.
    fn show<T: Serialize>(&self, value: &T, for_people: impl FnOnce(&T, &Zone) -> String) -> super::Exit {
        self.print(value, for_people).map(|()| std::process::ExitCode::SUCCESS)
    }

    /// Prints `value` as JSON, or else as `for_people` writes it.
    fn print<T: Serialize>(&self, value: &T, for_people: impl FnOnce(&T, &Zone) -> String) -> Result<()> {
        print::line(&if self.options.json {
            serde_json::to_string_pretty(value)?
        } else {
            for_people(value, &self.options.zone)
        });
        Ok(())
    }
}

/// JSON, or `@FILE` or `-` for the JSON in a file or on standard input.
pub fn input(text: &str) -> Result<model::snapshot::Json> {
    let text = match (text, text.strip_prefix('@')) {
        ("-", _) => std::io::read_to_string(std::io::stdin())?,
        (_, Some(file)) => std::fs::read_to_string(file).with_context(|| format!("could not read {file}"))?,
        _ => text.to_owned(),
    };
    model::snapshot::typed_json(&text)?.context("the input is empty")
}

/// Filters as `KEY=VALUE`.
fn pairs(filters: &[String]) -> Result<Vec<(&str, &str)>> {
    let pairs = filters.iter().map(|filter| match filter.split_once('=') {
        Some(("limit" | "cursor", _)) => bail!("{filter} is no filter. To list more or fewer runs, use --limit"),
        pair => pair.with_context(|| format!("{filter} is not KEY=VALUE. For a job's runs, write job={filter}")),
    });
    pairs.collect()
}

/// Asks a question in the terminal.
fn is_confirmed(question: &str) -> Result<bool> {
    eprint!("{question} [y/N] ");
    let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
