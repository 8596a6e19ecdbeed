use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const FULL: &str = r#"
schedule = "*/5 * * * *"
zone = "Europe/Berlin"
queue = "production"
max_running = 2
timeout = "20m"
source = { kind = "postgres", name = "shop" }

[[step]]
name = "extract"
run = """
./extract.sh "$REGION"
echo done
"""
env = { REGION = "{{ input.region }}", PORT = 5432 }
"#;

fn parse(text: &str) -> Result<JobDefinition, Vec<String>> {
    let definition = JobFile::parse(Path::new("/jobs/a.toml"), text).definition;
    definition.map_err(|problems| problems.iter().map(ToString::to_string).collect())
}

#[test]
fn a_single_step_is_enough() {
    let job = parse("[[step]]\nrun = 'true'").unwrap();
    assert_eq!(
        (job.queue.as_str(), job.cluster.as_str(), job.max_running, job.schedule),
        ("default", "local", 1, None)
    );
    assert_eq!((job.steps[0].name.as_str(), job.directory.as_path()), ("step-1", Path::new("/jobs")));
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let clean = parse(FULL).unwrap();
    assert_eq!(
        (clean.timeout_ms, clean.max_running, clean.steps[0].env["PORT"].as_str()),
        (Some(1_200_000), 2, "5432")
    );
    for typed in [
        format!("\u{feff}{FULL}"),
        FULL.replace('\n', "\r\n"),
        FULL.replace("max_running = 2", "Max-Running = \"2\""),
        FULL.replace("20m", "20M"),
        FULL.replace("20m", " 20 minutes"),
        FULL.replace("Europe/Berlin", "europe/berlin"),
        FULL.replace("*/5 * *", " */5\t*  *"),
        FULL.replace("[[step]]", "[[steps]]"),
        FULL.replace("[[step]]", "[Step]"),
    ] {
        assert_eq!(parse(&typed).as_ref(), Ok(&clean), "{typed}");
    }
}

#[test]
fn a_problem_names_its_line_column_and_cause() {
    for (from, to, expected) in [
        ("max_running", "max_runing", "5:1: unknown key \"max_runing\"; did you mean max_running?"),
        ("= 2", "= 0", "5:15: max_running: expected a whole number from 1"),
        ("\"20m\"", "20", "6:11: timeout: expected a duration with its unit"),
        ("*/5 * * * *", "0 0 30 2 *", "2:12: schedule: the schedule never fires"),
        ("Berlin", "Berlni", "3:8: zone: \"Europe/Berlni\" is not a time zone"),
        ("\"production\"", "production", "4:9: "),
        ("input.region", "inptu.region", "15:9: REGION: \"inptu\" is unknown"),
        ("$REGION", "{{ input.region }}", "11:7: run: a command is never a template"),
        ("name = \"extract\"", "queue = \"x\"", "10:1: queue belongs to the job"),
        ("5432 }", "5432 }\n[[step]]\nname = 'extract'\nrun = 'x'", "16:1: an earlier step is also named"),
        (", name = \"shop\"", "", "7:10: expected both kind and name"),
    ] {
        let problems = parse(&FULL.replace(from, to)).unwrap_err();
        assert!(
            problems.len() == 1 && problems[0].starts_with(&format!("/jobs/a.toml:{expected}")),
            "{to}: {problems:?}"
        );
    }
    assert!(parse("").unwrap_err()[0].contains("a job needs a step"));
}

#[test]
fn all_problems_are_listed_at_once() {
    assert_eq!(parse("timeout = 1\nzone = 'Mars'\n[[step]]\nrnu = 'x'").unwrap_err().len(), 4);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_gives_a_job_or_problems_that_lie_within_it(start in 0..FULL.len(), length in 0..20usize, junk in "\\PC{0,4}") {
        let text = format!("{}{junk}{}", &FULL[..start], &FULL[(start + length).min(FULL.len())..]);
        match JobFile::parse(Path::new("a.toml"), &text).definition {
            Ok(job) => prop_assert!(job.steps.iter().all(|step| !step.run.is_empty()) && !job.steps.is_empty()),
            Err(problems) => prop_assert!(!problems.is_empty() && problems.iter().all(|p| p.place.unwrap().0 <= text.split('\n').count())),
        }
    }
}
