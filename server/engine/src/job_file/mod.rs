//! Job files: TOML in, a checked definition or a list of problems out.

mod job;
mod step;
#[cfg(test)]
mod tests;
mod timing;
mod triggers;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use model::definition::JobDefinition;
use model::job::FileProblem;
use runner::fields::{Fields, Problems};

const MAX_FILE_BYTES: u64 = 1 << 20;
const TOO_LARGE: &str = "a job file may be at most 1 MiB";

/// The JSON Schema of a job file, for editors.
pub fn schema() -> serde_json::Value {
    let mut schema: serde_json::Value = serde_json::from_str(include_str!("job.schema.json")).expect("it is JSON");
    let of_step = schema["definitions"]["step"]["properties"].as_object_mut().expect("a step has keys");
    of_step.extend(runner::steps::schemas());
    schema
}

#[derive(Clone, Debug)]
pub struct JobFile {
    /// The file's name without `.toml`.
    pub name: String,
    pub text: String,
    pub definition: Result<JobDefinition, Vec<FileProblem>>,
}

/// The job files directly in `folder`, in order of name.
pub fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| is_job_file(path) && !path.is_dir());
    paths.sort();
    Ok(paths)
}

/// Hidden files are editors' and other tools'.
pub(crate) fn is_job_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
        && path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
}

/// Reads each file. Of two that would give one name, the second has a problem.
pub fn read_all(paths: &[PathBuf]) -> Vec<JobFile> {
    let mut seen = HashMap::new();
    let read = |path| {
        let mut file = JobFile::read(path);
        if let Some(other) = seen.insert(file.name.clone(), path) {
            file.definition = Err(whole_file(path, format!("{} defines the same job", other.display())));
        }
        file
    };
    without_loops(paths.iter().map(PathBuf::as_path).map(read).collect(), paths)
}

/// Files that were sent as text, each with its job's name. They have no folder.
pub(crate) fn parse_sent(sent: &BTreeMap<String, String>) -> Vec<JobFile> {
    let paths: Vec<PathBuf> = sent.keys().map(|name| format!("{name}.toml").into()).collect();
    let parse =
        |((name, text), path): ((&String, &String), &PathBuf)| match JobFile::parse_in(PathBuf::new(), path, text) {
            file if file.name != *name => {
                JobFile { definition: Err(whole_file(path, "that is not a file's name".into())), ..file }
            }
            file if text.len() as u64 > MAX_FILE_BYTES => {
                JobFile { definition: Err(whole_file(path, TOO_LARGE.into())), ..file }
            }
            file => file,
        };
    without_loops(sent.iter().zip(&paths).map(parse).collect(), &paths)
}

fn without_loops(mut files: Vec<JobFile>, paths: &[PathBuf]) -> Vec<JobFile> {
    let leaders =
        |file: &JobFile| (file.name.clone(), file.definition.as_ref().map(|job| job.after.clone()).unwrap_or_default());
    let leaders: HashMap<String, Vec<String>> = files.iter().map(leaders).collect();
    for (file, path) in files.iter_mut().zip(paths).filter(|(file, _)| follows_itself(&file.name, &leaders)) {
        file.definition = Err(whole_file(path, "after: the job would follow itself, and so never stop running".into()));
    }
    files
}

fn follows_itself(job: &str, leaders: &HashMap<String, Vec<String>>) -> bool {
    let (mut pending, mut seen) = (vec![job], HashSet::new());
    while let Some(follower) = pending.pop() {
        pending.extend(
            leaders.get(follower).into_iter().flatten().map(String::as_str).filter(|leader| seen.insert(*leader)),
        );
    }
    seen.contains(job)
}

fn whole_file(path: &Path, message: String) -> Vec<FileProblem> {
    vec![FileProblem { file: path.display().to_string(), place: None, message }]
}

impl JobFile {
    pub fn read(path: &Path) -> Self {
        let text = match path.metadata() {
            Ok(metadata) if metadata.len() > MAX_FILE_BYTES => Err(TOO_LARGE.to_owned()),
            _ => std::fs::read_to_string(path).map_err(|error| match error.kind() {
                io::ErrorKind::InvalidData => "the file is not UTF-8; save it as UTF-8".to_owned(),
                _ => error.to_string(),
            }),
        };
        match text {
            Ok(text) => Self::parse(path, &text),
            Err(message) => Self { definition: Err(whole_file(path, message)), ..Self::parse(path, "") },
        }
    }

    pub fn parse(path: &Path, text: &str) -> Self {
        let directory = std::path::absolute(path).ok().and_then(|path| path.parent().map(Path::to_owned));
        Self::parse_in(directory.unwrap_or_default(), path, text)
    }

    fn parse_in(directory: PathBuf, path: &Path, text: &str) -> Self {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        // A carriage return left in a script would become part of its commands.
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let problems = Problems::default();
        if let Err(fault) = model::report::check_name("the file's name", &name) {
            problems.add(0, fault.to_string());
        }
        let definition = match toml::de::DeTable::parse(&text) {
            Ok(table) => {
                Some(Fields::new(table.into_inner(), 0, &problems).read_all(|fields| job::read(fields, directory)))
            }
            Err(error) => {
                let offset = error.span().map_or(0, |span| span.start);
                let line = text
                    .lines()
                    .nth(text.bytes().take(offset).filter(|byte| *byte == b'\n').count())
                    .unwrap_or_default();
                let is_pasted = line.contains(['\u{a0}', '“', '”', '‘', '’']);
                problems.add(
                    offset,
                    error.message().to_owned()
                        + if is_pasted { "; the line has a non-breaking space or curly quotes" } else { "" },
                );
                None
            }
        };
        let problems = problems.located(path, &text);
        Self { name, definition: definition.filter(|_| problems.is_empty()).ok_or(problems), text }
    }
}
