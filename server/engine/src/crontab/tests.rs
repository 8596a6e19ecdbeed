use model::definition::Schedule;
use proptest::prelude::*;

use super::*;

fn read(text: &str, user: &str, folder: &Path) -> Crontab {
    Crontab::read(text, &ImportOptions { zone: "Europe/Berlin".into(), user: user.into() }, folder).unwrap()
}

fn alone(text: &str) -> Crontab {
    read(text, "app", Path::new(""))
}

#[test]
fn a_percent_sign_ends_the_command_even_in_quotes() {
    let Ok(Line::Job(entry)) = line::read(r#"* * * * * date +\%F a\\"b%one%two\%"#, false) else { panic!() };
    assert_eq!((entry.command.as_str(), entry.input.as_deref()), (r#"date +%F a\\"b"#, Some("one\ntwo%\n")));
}

#[test]
fn options_for_cron_are_no_part_of_the_command() {
    let Ok(Line::Job(entry)) = line::read("0 3 * * * app -n -q backup -n", true) else { panic!() };
    assert_eq!(entry.command, "backup -n");
    assert!(alone(r"0 3 * * * find /tmp -exec rm {} \\;").preview.notes.concat().contains("two backslashes"));
}

#[test]
fn each_line_has_its_schedule_and_the_zone_written_out() {
    let crontab = alone("03 2\t* JAN-mar fri-sun a\nCRON_TZ = 'Asia/Tokyo'\n@Daily b\n10~20 ~/6 * * 7 c\n@reboot d\n");
    assert_eq!(crontab.preview.problems, [""; 0]);
    let timing = |file: job_file::JobFile| {
        file.definition.map(|job| (job.timing.schedule, job.timing.zone, job.paused.is_some())).unwrap()
    };
    let expected = [
        (Some("03 2 * JAN-mar fri-sun"), "Europe/Berlin"),
        (Some("@Daily"), "Asia/Tokyo"),
        (Some("10 0-23/6 * * 7"), "Asia/Tokyo"),
        (None, "UTC"),
    ];
    assert_eq!(
        job_file::parse_sent(&crontab.files.into_iter().collect()).into_iter().map(timing).collect::<Vec<_>>(),
        expected.map(|(cron, zone)| (cron.map(|cron| Schedule::Cron(cron.into())), zone.into(), true))
    );
}

#[test]
fn a_bad_line_is_named_and_the_rest_are_kept() {
    let Preview { entries, problems, .. } =
        alone("0 42 * * * a\n\n* * * * * fine\n* * * * *\n0 1 * * * root /bin/b\nMy jobs\n").preview;
    assert_eq!(
        (entries, problems.iter().map(|problem| &problem[..7]).collect::<Vec<_>>()),
        (1, vec!["Line 1:", "Line 4:", "Line 5:", "Line 6:"])
    );
    assert!(read("0 1 * * * /bin/b now", "", Path::new("")).preview.problems[0].contains("not a user's name"));
}

#[test]
fn a_secret_stays_out_of_the_file() {
    let crontab = alone("DB_PASS=/hunter2\nURL=postgres://app:hunter2@db/shop\nKEY_FILE=/etc/key\n* * * * * a");
    assert!(!crontab.files[0].1.contains("hunter2") && crontab.files[0].1.contains("/etc/key"));
    assert_eq!(crontab.preview.notes.iter().filter(|note| note.contains("looks secret")).count(), 2);
    let Preview { job_names, notes, .. } = alone("* * * * * python3 -u backup.py --password Hunter2").preview;
    assert!(job_names == ["backup"] && notes[0].contains("a secret in its command"), "{job_names:?} {notes:?}");
}

#[test]
fn a_second_import_adds_only_new_lines_and_replaces_nothing() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("Backup.toml"), "mine").unwrap();
    let lines = "0 1 * * * cd /app && nice ./backup.sh > /dev/null 2>&1\n0 2 * * * /app/backup.sh\n";
    assert_eq!(read(lines, "app", folder.path()).write().unwrap(), 2);
    let again = read(&format!("0 3 * * * backup\n{lines}"), "app", folder.path());
    assert_eq!(
        (again.write().unwrap(), again.preview.job_names),
        (1, vec!["backup-4".into(), "backup-2".into(), "backup-3".into()])
    );
    assert_eq!(read(&format!("DATABASE=other\n{lines}"), "app", folder.path()).write().unwrap(), 2);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_command_and_value_make_a_job_file(command in r#"[a-z][a-f '"\\%{}#$/.é]{0,30}"#, value in r#"[a-f '"\\%{}#$]{0,12}"#) {
        let crontab = alone(&format!("V={value}\n* * * * * {command}"));
        prop_assert_eq!((crontab.preview.problems, crontab.files.len()), (vec![], 1));
    }
}
