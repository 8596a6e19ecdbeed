//! History from another system's export. A file is read twice, for a preview and for its runs, and never held whole.

mod file;
mod matillion;
mod records;
mod upsolver;
mod values;

use std::collections::BTreeSet;

pub use file::Upload;
use model::import::{ImportFormat, Preview};
use model::source::Guide;
use model::watched::WatchedUpdate;
use model::{Error, Result, Timestamp};
pub use values::Zones;

use crate::kind::{Kind, MAKE_A_TOKEN, Way};

pub const KIND: Kind = Kind {
    guide: Guide {
        word: "imports",
        title: "Imports",
        about: "A crontab as job files, or the history of Upsolver or Matillion.",
        steps: &[
            ("A crontab needs no server:", "crontab -l | runboard import crontab /dev/stdin --out jobs"),
            (MAKE_A_TOKEN, "runboard token create import --scope report"),
            ("Where the command runs:", "export RUNBOARD_URL={origin}\nexport RUNBOARD_TOKEN=TOKEN"),
            ("History:", "runboard import upsolver task_executions.csv\nrunboard import matillion history.json"),
        ],
    },
    jobs: &[upsolver::SOURCE, matillion::SOURCE],
    way: Way::Other,
};

/// Imported runs that the file leaves open are settled after this long.
const SILENCE_MS: i64 = model::time::MINUTE;
const MOST_JOBS: usize = 100_000;

/// Takes each update, and fails if the import is to stop.
pub type Take<'a> = &'a mut dyn FnMut(WatchedUpdate) -> Result<()>;

/// A file that has been surveyed.
pub trait History: Send {
    fn read(&self, file: &Upload, take: Take) -> Result<()>;
}

pub fn survey(format: ImportFormat, file: &Upload, zones: Zones) -> Result<(Preview, Box<dyn History>)> {
    let (mut survey, times) = (Survey::default(), values::Times { zones, is_day_first: None });
    let history: Box<dyn History> = match format {
        ImportFormat::Upsolver => Box::new(upsolver::survey(file, times, &mut survey)?),
        ImportFormat::Matillion => Box::new(matillion::survey(file, times, &mut survey)?),
        ImportFormat::Crontab => return Err(Error::invalid("A crontab holds no history.")),
    };
    let Survey { preview, jobs } = survey;
    if let Some(first) = preview.problems.first().filter(|_| preview.entries == 0) {
        return Err(Error::Invalid(format!("No row can be read. {first}")));
    }
    let job_names = jobs.iter().take(Preview::LISTED).cloned().collect();
    Ok((Preview { jobs: jobs.len() as i64, job_names, ..preview }, history))
}

#[derive(Default)]
struct Survey {
    preview: Preview,
    jobs: BTreeSet<String>,
}

impl Survey {
    fn add_run(&mut self, job: &str, at: Timestamp) -> Result<()> {
        let Self { preview, jobs } = self;
        if !jobs.contains(job) {
            jobs.insert(job.to_owned());
        }
        preview.entries += 1;
        (preview.from, preview.to) = (Some(preview.from.map_or(at, |from| from.min(at))), preview.to.max(Some(at)));
        (jobs.len() <= MOST_JOBS).then_some(()).ok_or_else(|| Error::invalid("The file names more than 100,000 jobs."))
    }
}
