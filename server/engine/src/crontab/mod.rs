//! A crontab as job files, one for each line. No command is run, and the jobs arrive paused.

mod file;
mod line;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use model::import::{ImportOptions, Preview};
use model::time::Zone as _;
use model::{Error, Result};
use sha2::{Digest, Sha256};

use self::file::Variables;
use self::line::{Entry, Line};
use crate::calendar::Zone;
use crate::job_file;

const MOST_LINES: usize = 20_000;
/// Begins a file's first line, by which a later import knows the crontab's line again.
const MARK: &str = "# From a crontab, line ";

pub struct Crontab {
    pub preview: Preview,
    folder: PathBuf,
    /// The names and texts of the files that the folder lacks.
    files: Vec<(String, String)>,
}

struct Planner<'a> {
    crontab: Crontab,
    options: &'a ImportOptions,
    zone: Zone,
    variables: Variables<'a>,
    /// In lower case.
    names: HashSet<String>,
    /// The names and texts of the files that earlier imports made, by their marks.
    imported: HashMap<String, (String, String)>,
    repeats: HashMap<String, usize>,
    notes: BTreeSet<String>,
}

impl Crontab {
    /// `folder` is where the files will go. It need not exist.
    pub fn read(text: &str, options: &ImportOptions, folder: &Path) -> Result<Self> {
        let zone = if options.zone.trim().is_empty() {
            Zone::UTC
        } else {
            Zone::named(&options.zone).map_err(Error::Invalid)?
        };
        if !options.user.is_empty() && !line::is_user_name(&options.user) {
            return Err(Error::invalid("That is not a user's name."));
        } else if text.lines().count() > MOST_LINES {
            return Err(Error::invalid("A crontab may have at most 20,000 lines."));
        }
        let present = job_file::read_all(&job_file::list(folder).unwrap_or_default());
        let mut planner = Planner {
            crontab: Self { preview: Preview::default(), folder: folder.to_owned(), files: Vec::new() },
            options,
            zone,
            variables: Variables::new(),
            names: present.iter().map(|file| file.name.to_lowercase()).collect(),
            imported: present
                .iter()
                .filter_map(|file| {
                    Some((
                        file.text.lines().find(|line| line.starts_with(MARK))?.to_owned(),
                        (file.name.clone(), file.text.clone()),
                    ))
                })
                .collect(),
            repeats: HashMap::new(),
            notes: BTreeSet::new(),
        };
        for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
            if let Err(why) = planner.add(number, line) {
                planner.crontab.preview.rows += 1;
                planner.crontab.preview.refuse(format_args!("Line {number}"), why);
            }
        }
        planner.crontab.preview.notes = planner.notes.into_iter().take(Preview::LISTED).collect();
        Ok(planner.crontab)
    }

    /// Says how many files it wrote. It replaces none.
    pub fn write(&self) -> io::Result<usize> {
        std::fs::create_dir_all(&self.folder)?;
        let mut written = 0;
        for (name, text) in &self.files {
            let path = self.folder.join(format!("{name}.toml"));
            // Another import of the same crontab has come first.
            if std::fs::read_to_string(&path).is_ok_and(|present| present == *text) {
                continue;
            }
            // Only for its owner, as a crontab is. Whole or not at all, since a server may be reading the folder.
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(text.as_bytes())?;
            file.persist_noclobber(path)?;
            written += 1;
        }
        Ok(written)
    }
}

impl<'a> Planner<'a> {
    fn add(&mut self, number: usize, line: &'a str) -> Result<(), String> {
        match line::read(line, self.options.user.is_empty())? {
            Line::Nothing => {}
            _ if line.contains('\u{fffd}') => return Err("it is not UTF-8".into()),
            Line::Variable { name, value } => {
                self.variables.insert(name, value);
                self.notes.extend(match name {
                    "MAILTO" if !value.is_empty() => Some("Output is kept in each run's log, and is not mailed.".into()),
                    "RANDOM_DELAY" => Some("RANDOM_DELAY is left out: runs start on time.".into()),
                    _ if sources::is_secret_variable(name, value) => Some(format!("{name} looks secret, so its value is left out. Set it in the environment of the server or agent.")),
                    _ => None,
                });
            }
            Line::Job(entry) => self.add_job(number, &entry)?,
        }
        Ok(())
    }

    fn add_job(&mut self, number: usize, entry: &Entry) -> Result<(), String> {
        let zone = self
            .variables
            .get("CRON_TZ")
            .filter(|zone| !zone.is_empty())
            .map_or(Ok(self.zone.clone()), |zone| Zone::named(zone).map_err(|why| format!("CRON_TZ: {why}")))?;
        let user = entry.user.unwrap_or(&self.options.user);
        let telling: Vec<_> = self
            .variables
            .iter()
            .filter(|(name, value)| !name.starts_with("MAIL") && !sources::is_secret_variable(name, value))
            .collect();
        let identity = serde_json::json!([entry.schedule, user, entry.command, entry.input, telling]).to_string();
        let repeat = self.repeats.entry(identity.clone()).and_modify(|repeats| *repeats += 1).or_default();
        let mark = format!("{MARK}{}", hex::encode(&Sha256::digest(format!("{identity} {repeat}"))[..6]));
        let (text, stem) = (file::text(entry, &mark, [user, zone.name()], &self.variables), file::name(&entry.command));
        if let Err(problems) = job_file::parse_sent(&[(stem.clone(), text.clone())].into()).remove(0).definition {
            return Err(problems[0].message.clone());
        }
        let has_other_text = self.imported.get(&mark).is_some_and(|(_, present)| *present != text);
        let name = self.imported.get(&mark).map(|(name, _)| name.clone()).unwrap_or_else(|| {
            let mut names = [stem.clone()].into_iter().chain((2..).map(|count| format!("{stem}-{count}")));
            let name = names.find(|name| self.names.insert(name.clone())).expect("the numbers do not run out");
            self.crontab.files.push((name.clone(), text));
            name
        });
        self.notes.insert(format!("The jobs run only as {user}, and fail under any other user."));
        let remarks = [
            (entry.schedule.is_none(), "ran at boot, and now runs only on demand"),
            (has_other_text, "is there already, edited or with another zone, and is left as it is"),
            (
                file::holds_secret(&entry.command),
                "seems to have a secret in its command, which anyone who signs in can read",
            ),
            (entry.was_random, "had a random time, and now has the earliest"),
            (
                entry.command.contains("runboard exec "),
                "has runboard exec in its command, which a job file does not need",
            ),
            (
                entry.command.contains(r"\\"),
                "has two backslashes in a row, which Debian's cron makes one of. Here they stay",
            ),
            (entry.command.trim_end().ends_with('&'), "ends in &, and what a step leaves running is stopped"),
        ];
        self.notes.extend(
            remarks
                .into_iter()
                .filter(|(applies, _)| *applies)
                .map(|(_, remark)| format!("Line {number}: {name} {remark}.")),
        );
        let preview = &mut self.crontab.preview;
        (preview.rows, preview.entries, preview.jobs) = (preview.rows + 1, preview.entries + 1, preview.jobs + 1);
        preview.job_names.extend((preview.job_names.len() < Preview::LISTED).then_some(name));
        Ok(())
    }
}
