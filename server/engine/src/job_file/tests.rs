use model::definition::{Method, Schedule};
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
        (job.queue.as_str(), job.cluster.as_str(), job.max_running, job.timing.schedule),
        ("default", "local", 1, None)
    );
    assert_eq!((job.steps[0].name.as_str(), job.directory.as_path()), ("step-1", Path::new("/jobs")));
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let clean = parse(FULL).unwrap();
    let settings = clean.steps[0].settings();
    assert_eq!(Vec::from_iter(settings.iter().map(|(key, _)| key)), ["run", "env.PORT", "env.REGION"]);
    assert_eq!((clean.timeout_ms, clean.max_running, settings[1].1.as_str()), (Some(1_200_000), 2, "5432"));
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
        ("$REGION", "{{ input.region }}", "11:7: run: it is never a template"),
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
fn times_and_triggers_read_however_they_are_spelled() {
    let job = |keys: &str| parse(&format!("zone = 'Europe/Berlin'\n{keys}\n[[step]]\nrun = 'true'")).unwrap();
    for at in ["2027-03-01T08:00:00Z", "2027-03-01 09:00:00", "'2027-03-01 9:00'", "'1 March 2027, 09:00'"] {
        assert_eq!(
            job(&format!("at = {at}")).timing.schedule,
            Some(Schedule::At("2027-03-01T08:00:00Z".parse().unwrap()))
        );
    }
    assert_eq!(job("start_from = 2027-03-01").timing.windows.unwrap().length_ms, Some(60_000));
    for webhook in ["true", "'post'", "['POST']", "{ Methods = ['Post'] }"] {
        assert_eq!(job(&format!("webhook = {webhook}")).webhook.unwrap().methods, [Method::Post]);
    }
    assert_eq!(job("sqs = 'https://sqs.eu-west-1.amazonaws.com/1/q'").sqs.unwrap().region, "eu-west-1");
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let nested: String = (1..=9).map(|depth| format!("[[{}]]\n", vec!["step"; depth].join("."))).collect();
    for (text, cause) in [
        ("every = '1h'\nschedule = '@daily'\n[[step]]\nrun = 'x'", "every cannot be used together with schedule"),
        ("run_interval = '1 month'\n[[step]]\nrun = 'x'", "months and years differ"),
        ("run_interval = '1h'\ncatch_up = 'skip'\n[[step]]\nrun = 'x'", "always catches up in full"),
        ("start_from = 2027-02-01\nend_at = 2027-01-01\n[[step]]\nrun = 'x'", "not after start_from"),
        ("secrets = { DB = 'hunter2' }\n[[step]]\nrun = 'x'", "never holds a secret itself"),
        ("secrets = ['DB']\n[[step]]\ncall = 'b'\ninput = '{{ secrets.DB }}'", "the value is stored"),
        ("[[step]]\nrun = 'x'\nhttp = 'http://127.0.0.1'", "http cannot be used together with run"),
        ("[[step]]\nsql = 'SELECT {{ input.a }}'\ndatabase = 'sqlite:a'", "never a template"),
        ("[[step]]\nsql = \"SELECT ':a'\"\ndatabase = 'sqlite:a'\nparams = { a = 1 }", "outside quotes"),
        ("[[step]]\nrun = 'x'\nif = 'steps.later.ok'\n[[step]]\nname = 'later'\nrun = 'x'", "no step named"),
        ("[[step]]\nrun = 'x'\noutput_schema = { type = 'list' }", "not a valid JSON Schema"),
        ("[[step]]\nrun = 'x'\nparallel = 'any'", "steps within it"),
        ("every = '1M'\n[[step]]\nrun = 'x'", "minutes or months"),
        ("[[step]]\nrun = “x”", "curly quotes"),
        ("[[step]]\nsql = 'begin; select 1; commit'\ndatabase = 'sqlite:a'", "one transaction already"),
        (&(nested + "run = 'x'"), "at most 8 deep"),
    ] {
        let problems = parse(text).unwrap_err();
        assert!(problems.len() == 1 && problems[0].contains(cause), "{text}: {problems:?}");
    }
}

#[test]
fn jobs_that_follow_each_other_in_a_circle_are_refused() {
    let leaders =
        [("a", "b"), ("b", "a"), ("c", "a")].map(|(job, leader)| (job.to_owned(), vec![leader.to_owned()])).into();
    assert_eq!(["a", "b", "c"].map(|job| follows_itself(job, &leaders)), [true, true, false]);
}

#[test]
fn the_schema_for_editors_has_the_keys_that_are_read() {
    let schema = schema();
    let keys_of =
        |table: &serde_json::Value| table["properties"].as_object().unwrap().keys().cloned().collect::<HashSet<_>>();
    // The message for an unknown key lists those that were asked for.
    let asked = |text: &str| {
        let problem =
            parse(text).unwrap_err().into_iter().find(|problem| problem.contains("the keys here are")).unwrap();
        problem.rsplit("are ").next().unwrap().split(", ").map(str::to_owned).collect::<Vec<_>>()
    };
    assert_eq!(HashSet::from_iter(asked("unheard_of = 1")), keys_of(&schema));
    let kinds = runner::steps::keys().into_iter().map(|key| format!("{key} = 'x'")).chain(["step = []".into()]);
    let of_steps = Vec::from_iter(kinds.map(|kind| asked(&format!("[[step]]\nunheard_of = 1\n{kind}"))));
    assert_eq!(HashSet::from_iter(of_steps.concat()), keys_of(&schema["definitions"]["step"]));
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
            Ok(job) => prop_assert!(job.steps.iter().all(|step| !step.settings()[0].1.is_empty()) && !job.steps.is_empty()),
            Err(problems) => prop_assert!(!problems.is_empty() && problems.iter().all(|p| p.place.unwrap().0 <= text.split('\n').count())),
        }
    }
}

#[test]
fn sql_that_would_undo_or_be_undone_by_its_transaction_is_refused() {
    let is_taken =
        |sql: &str, more: &str| parse(&format!("[[step]]\ndatabase = 'sqlite:a'\nsql = '{sql}'\n{more}")).is_ok();
    for sql in ["rollback; SELECT 1", "ABORT", "PRAGMA foreign_keys = OFF; DROP TABLE a"] {
        assert_eq!((is_taken(sql, ""), is_taken(sql, "transaction = false")), (false, true), "{sql}");
    }
    assert!(is_taken("SAVEPOINT a; ROLLBACK TO a", ""));
}
