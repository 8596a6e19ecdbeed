use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use engine::job_file;
use model::text::counted;

#[derive(clap::Args)]
pub struct Check {
    /// Folders of job files, or single files
    #[arg(env = "RUNBOARD_JOBS", value_name = "PATH", default_value = "jobs")]
    paths: Vec<PathBuf>,
}

impl Check {
    pub fn run(self) -> super::Exit {
        let mut files = Vec::new();
        for path in self.paths {
            if path.is_dir() {
                let listed = job_file::list(&path).with_context(|| format!("could not read {}", path.display()))?;
                ensure!(!listed.is_empty(), "there is no .toml file in {}", path.display());
                files.extend(job_file::read_all(&listed));
            } else {
                files.extend(job_file::read_all(&[path]));
            }
        }
        let faulty: Vec<_> = files.iter().filter_map(|file| file.definition.as_ref().err()).collect();
        faulty.iter().copied().flatten().for_each(|problem| eprintln!("{problem}"));
        let names = HashSet::<&str>::from_iter(files.iter().map(|file| file.name.as_str()));
        for (file, job) in files.iter().filter_map(|file| Some((file, file.definition.as_ref().ok()?))) {
            for leader in job.after.iter().filter(|leader| !names.contains(leader.as_str())) {
                eprintln!(
                    "Note: {} runs after \"{leader}\", which is none of these files. Is it a watched job?",
                    file.name
                );
            }
        }
        println!("{} checked, {} with problems.", counted(files.len() as i64, "job file"), faulty.len());
        Ok(if faulty.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
