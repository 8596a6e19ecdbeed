//! `runboard import`: a crontab becomes job files here, and another system's history is sent to a server.

use std::io::{IsTerminal, stdin};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use engine::calendar::Zone;
use engine::crontab::Crontab;
use indicatif::{ProgressBar, ProgressStyle};
use model::import::{Import, ImportFormat, ImportOptions, ImportStage, Preview};
use model::text::{counted, grouped};
use model::time::Zone as _;
use reqwest::Method;
use reqwest::blocking::Body;
use sources::import::Upload;

use super::{Api, Options, print};
use crate::commands::Exit;

#[derive(clap::Subcommand)]
pub enum Command {
    /// A crontab, as one paused job file for each line. No command is run
    Crontab(FromCrontab),
    /// An export of Upsolver's task_executions, as CSV or JSON Lines
    Upsolver(FromHistory),
    /// Matillion ETL's task history, as JSON
    Matillion(FromHistory),
}

#[derive(clap::Args)]
pub struct Asking {
    /// Only show what the file holds
    #[arg(long, conflicts_with = "yes")]
    preview: bool,
    /// Do not ask first. It asks only in a terminal
    #[arg(long)]
    yes: bool,
}

#[derive(clap::Args)]
pub struct FromCrontab {
    /// As `crontab -l` prints it, or /dev/stdin
    file: PathBuf,
    /// The folder for the job files
    #[arg(long, env = "RUNBOARD_OUT", value_name = "DIR")]
    out: PathBuf,
    /// Each line names its user, as in /etc/crontab and /etc/cron.d
    #[arg(long, env = "RUNBOARD_SYSTEM", conflicts_with = "user")]
    system: bool,
    /// Whose crontab it is. The jobs refuse to run as anyone else [default: you]
    #[arg(long, env = "RUNBOARD_USER", value_name = "NAME")]
    user: Option<String>,
    /// The zone of the machine on which cron ran it [default: this machine's]
    #[arg(long, env = "RUNBOARD_ZONE")]
    zone: Option<String>,
    #[command(flatten)]
    asking: Asking,
}

#[derive(clap::Args)]
pub struct FromHistory {
    file: PathBuf,
    #[command(flatten)]
    asking: Asking,
    #[command(flatten)]
    options: Options,
}

impl Command {
    pub fn run(self) -> Exit {
        match self {
            Self::Crontab(command) => command.run(),
            Self::Upsolver(command) => command.run(ImportFormat::Upsolver),
            Self::Matillion(command) => command.run(ImportFormat::Matillion),
        }
    }
}

impl Asking {
    /// Shows the preview, and says whether to go on.
    fn goes_on(&self, preview: &Preview, noun: &str, zone: &Zone) -> Result<bool> {
        let Preview { rows, entries, jobs, job_names, from, to, bad_rows, problems, notes } = preview;
        let span =
            from.zip(*to).map(|(from, to)| format!(", from {} to {}", print::time(from, zone), print::time(to, zone)));
        let more = if *jobs > job_names.len() as i64 { ", ..." } else { "" };
        let mut lines =
            vec![format!("{} in {}{}.", counted(*entries, noun), counted(*rows, "row"), span.unwrap_or_default())];
        lines.extend((*jobs > 0).then(|| format!("{}: {}{more}", counted(*jobs, "job"), job_names.join(", "))));
        lines.extend(
            notes
                .iter()
                .cloned()
                .chain((*bad_rows > 0).then(|| format!("{} cannot be read:", counted(*bad_rows, "row")))),
        );
        lines
            .iter()
            .cloned()
            .chain(problems.iter().map(|problem| format!("  {problem}")))
            .for_each(|line| eprintln!("{}", print::harmless(&line)));
        ensure!(
            self.preview || self.yes || !stdin().is_terminal() || super::is_confirmed("Import this?")?,
            "nothing was imported"
        );
        Ok(!self.preview)
    }
}

/// Rows that were left out make it a failure, so that a script notices.
fn exit(preview: &Preview) -> Exit {
    Ok(ExitCode::from(u8::from(preview.bad_rows > 0)))
}

fn summary(added: i64, preview: &Preview, noun: &str) -> String {
    let present = Some(preview.entries - added)
        .filter(|count| *count > 0)
        .map(|count| format!(" {} of those in the file were there already.", grouped(count)));
    format!("Added {}.{}", counted(added, noun), present.unwrap_or_default())
}

impl FromCrontab {
    fn run(self) -> Exit {
        let text = Upload { path: &self.file, bytes_read: &Default::default() }
            .text()
            .with_context(|| self.file.display().to_string())?;
        let local = || {
            std::env::var("TZ")
                .ok()
                .map(|zone| zone.trim_start_matches(':').to_owned())
                .filter(|zone| Zone::named(zone).is_ok())
                .or(iana_time_zone::get_timezone().ok())
        };
        let zone = self.zone.or_else(local).context("this machine's time zone is not known; name it with --zone")?;
        let user = match self.user {
            _ if self.system => String::new(),
            user => user
                .or_else(|| whoami::username().ok())
                .filter(|user| !user.is_empty())
                .context("say whose crontab it is with --user")?,
        };
        let crontab = Crontab::read(&text, &ImportOptions { zone: zone.clone(), user }, &self.out)?;
        anyhow::ensure!(crontab.preview.rows > 0, "the crontab has no jobs in it");
        eprintln!("Its schedules are taken to be in {zone}.");
        if self.asking.goes_on(&crontab.preview, "job file", &Zone::UTC)? {
            let added = crontab.write().with_context(|| format!("could not write to {}", self.out.display()))?;
            print::line(&format!(
                "{} Each job is paused until you resume it.",
                summary(added as i64, &crontab.preview, "job file")
            ));
        }
        exit(&crontab.preview)
    }
}

impl FromHistory {
    fn run(self, format: ImportFormat) -> Exit {
        let file =
            std::fs::File::open(&self.file).with_context(|| format!("could not read {}", self.file.display()))?;
        let (api, bytes) = (self.options.open()?, file.metadata()?.len());
        let bar = ProgressBar::new(bytes)
            .with_style(ProgressStyle::with_template("{msg:10} {wide_bar} {percent}%")?)
            .with_message("Sending");
        let (zone, body) = (&api.options.zone, Body::new(bar.wrap_read(file)));
        let sent = api.send(Method::POST, &["uploads", format.as_str()], &[("zone", zone.name())], Some(body));
        let mut import = follow(&api, api.read(sent.inspect_err(|_| bar.finish_and_clear())?)?, &bar, "Reading")?;
        let preview = import.preview.clone().unwrap_or_default();
        if self.asking.goes_on(&preview, "run", zone)? {
            import = follow(&api, api.call(Method::POST, &["imports", &import.id, "begin"], &())?, &bar, "Importing")?;
        }
        api.print(&import, |import, _| {
            if self.asking.preview { "Nothing was imported.".into() } else { summary(import.added, &preview, "run") }
        })?;
        exit(&preview)
    }
}

fn follow(api: &Api, mut import: Import, bar: &ProgressBar, doing: &'static str) -> Result<Import> {
    let mut pause = Duration::from_millis(5);
    bar.reset();
    bar.set_message(doing);
    while [ImportStage::Reading, ImportStage::Importing].contains(&import.stage) {
        bar.set_position(import.bytes_done);
        std::thread::sleep(pause);
        pause = (2 * pause).min(Duration::from_millis(200));
        import = api.get(&["imports", &import.id], &[])?;
    }
    bar.finish_and_clear();
    match &import.error {
        Some(error) => bail!("{}", print::harmless(error)),
        None => Ok(import),
    }
}
