//! What makes two failures one cause.

use std::sync::LazyLock;

use regex::{Captures, Regex};

const LOOKED_AT_CHARS: usize = 600;
/// An error made of these alone says that something failed, and not why.
const EMPTY_WORDS: &str = "a after airflow airflowexception an and backoff bash by code command completed container data docker error \
    exception exceptions exit exited reached specified statuscode fail \
    failed failure fatal finished found has is it job killed limit no non nonzero occurred of on_empty out passed pinged \
    process reason returned run s script signal status step task terminated the time timed timeout unknown value was with zero";

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("it is valid")
}

/// The lines that say what went wrong, without a stack trace around them.
pub fn essence(error: &str) -> String {
    let (is_python, text) =
        error.rsplit_once("Traceback (most recent call last):").map_or((false, error), |(_, last)| (true, last));
    // Python indents its frames' code, and has its last word in the margin.
    let lines = text.lines().skip_while(|line| is_python && (line.is_empty() || line.starts_with(' ')));
    let mut said: Vec<&str> = lines.filter(|line| !runner::capture::is_filler(line)).map(str::trim).collect();
    if let Some(root) = said.iter().rev().find_map(|line| line.strip_prefix("Caused by: ")) {
        said = vec![root];
    }
    said.truncate(4);
    let text = if said.is_empty() { error.trim().to_owned() } else { said.join("\n") };
    model::text::shorten(&text, LOOKED_AT_CHARS).into_owned()
}

/// The text with all masked that differs between failures of one cause. `None` if that leaves no cause.
pub fn signature(essence: &str, job: &str) -> Option<String> {
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b(?:http(?:/[0-9.]+| error)?|status(?:[ _]code)?|error[ _]code|returned error|answered|response|occurred)[ :=(]{1,2}([45][0-9]{2})\b|\b(?:errno|sqlstate|ora)[-\[ :=]{1,2}([0-9][0-9a-z]{0,4})\b",
        )
    });
    static CHANGING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&[
            r#"[a-z][a-z0-9+.-]*://[^\s"'<>)\]]*"#,
            r"[a-z0-9._+-]+@[a-z0-9.-]+",
            r"/tmp/[a-z0-9_./-]+",
 r"url: /\S*",
 r"\bpod [a-z0-9-]+-[a-z0-9]{5}\b",
            r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
            r"(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{1,4}\b",
            r"\b[a-z]+[0-9.-][a-z0-9.-]*:[0-9]{2,5}\b",
            r"\b[a-z0-9.-]+\.(?:com|net|org|io|co|dev|cloud|internal|local|test)\b(?:[^.a-z]|\.?$|\. )",
            r#"\b(?:host|hostname|server|agent|worker)(?:=| at | name )["']?[a-z0-9./-]+"#,
            r"\b(?:mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|am|pm|utc|gmt|cet|cest|[ecmp][sd]t)\b",
            r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|june|july|august|september|october|november|december)\b",
            r"(?<token>[a-z]*[0-9][a-z0-9]*)(?:-[a-z0-9]{5}\b)?",
            r"\b[a-f]{7,}\b",
        ]
        .join("|"))
    });
    // These are told from words by their letter case.
    static RANDOM: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"[A-Za-z0-9+/]{24,}={1,2}|\b[a-z]{2,4}_[a-z0-9]*[A-Z][A-Za-z0-9]{8,}|(?i:(?<full>no space left on device).*)",
        )
    });
    // A name such as boto3 or s3cmd, which no hexadecimal id can be.
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:[a-z]*[g-z][a-z]*[0-9]+|[g-z][a-z]?[0-9][a-z]{1,3})$"));
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\p{L}_]+"));
    static LEAD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(?:[^\p{L}]|(?:error|err|fatal|critical|warn|warning|exit code)\b|\S+: (?:line )?#: )+")
    });
    const UNITS: [&str; 16] = [
        "m",
        "",
        "sec",
        "second",
        "millisecond",
        "min",
        "minute",
        "h",
        "hour",
        "day",
        "b",
        "byte",
        "kb",
        "mb",
        "gb",
        "d",
    ];

    let (text, job) = (RANDOM.replace_all(essence, "${full}#").to_lowercase(), job.to_lowercase());
    let text = [format!("[{job}]"), format!("{job}: ")].iter().fold(text, |text, tag| text.replacen(tag, "", 1));
    let code =
        |found: Captures| found.iter().skip(1).flatten().map(|code| code.as_str().to_owned()).collect::<String>();
    let codes: Vec<String> = CODE.captures_iter(&text).map(code).collect();
    let masked = CHANGING.replace_all(&text, |found: &Captures| {
        match found.name("token").filter(|token| NAME.is_match(token.as_str())) {
            Some(name) => name.as_str().replace(|c: char| c.is_ascii_digit(), "") + "#",
            None => "#".into(),
        }
    });
    let masked = LEAD.replace(&masked, "");
    let mut words = Vec::new();
    for word in WORD.find_iter(&masked) {
        let follows_number = masked[..word.start()].trim_end().ends_with('#');
        let stem = word.as_str().trim_matches('_');
        // "1 row" is "2 rows", and "900 ms" is "1.2 s".
        let stem = if follows_number { stem.trim_end_matches('s') } else { stem };
        words.extend(Some(stem).filter(|stem| !(stem.is_empty() || follows_number && UNITS.contains(stem))));
    }
    let is_empty =
        |word: &&str| word.starts_with("sig") && word.len() <= 7 || EMPTY_WORDS.split(' ').any(|empty| empty == *word);
    (!codes.is_empty() && !text.contains("exit") || !words.iter().all(is_empty))
        .then(|| format!("{} {}", words.join(" "), codes.join(" ")))
        .filter(|_| !runner::capture::is_filler(essence))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(error: &str) -> Option<String> {
        signature(&essence(error), "orders")
    }

    const CAUSES: &[&[&str]] = &[
        &[
            "FATAL: password authentication failed for user \"etl\"",
            "2027-01-08 02:14:07,311 ERROR FATAL: password authentication failed for user \"etl\"",
            "Exit code 2: [orders] Fri Jan  8 02:14:07 UTC 2027 FATAL: password authentication failed for user \"etl\"",
        ],
        &["FATAL: password authentication failed for user \"reports\""],
        &[
            "could not connect to 10.0.3.7:5432 after 900 ms",
            "could not connect to db-a.prod.internal:6432 after 1.2 s",
            "could not connect to [fe80::a:beef]:5432 after 2 min 5 s",
        ],
        &[
            "order 4f1c2a9e-abcd-4bcd-beef-0123456789ab: 1 row rejected (request req_8Hq2Zx)",
            "order 0a0b0c0d-1111-2222-3333-aaaaaaaaaaaa: 12,400 rows rejected (request req_a1f)",
        ],
        &["GET https://api.example.com/v1/a?x=1 gave HTTP 503", "GET http://10.1.1.1/b gave HTTP 503"],
        &["GET https://api.example.com/v1/a gave HTTP 401"],
        &["HTTP 500"],
        &["HTTP 404"],
        &["ORA-01017"],
        &["relation \"orders_v2\" does not exist"],
        &["relation \"users_v2\" does not exist"],
        &["/data/2027-01-07/a.csv: No such file or directory", "/data/2027-01-08/a.csv: No such file or directory"],
        &["/etc/app.conf: No such file or directory"],
        &["./load.sh: line 3: psql: not found", "/bin/sh: 12: psql: not found"],
        &["/bin/sh: 12: jq: not found"],
        &[
            "KeyError: 'sku'",
            "Traceback (most recent call last):\n  File \"a.py\", line 3, in <module>\n    row['sku']\nKeyError: 'sku'\n",
        ],
        &["KeyError: 'price'"],
        &[
            "java.io.IOException: Broken pipe\n\tat a.B.c(B.java:1)",
            "java.io.IOException: Broken pipe\n\tat x.Y.z(Y.java:22)",
        ],
        &["java.io.EOFException: Broken pipe"],
        &["pod load-7d9f8b6c5-xkqzt was evicted", "pod load-66b1f8c99-4b7zq was evicted"],
        &["no mailbox for a@example.com", "no mailbox for b.c@example.org"],
        &["No module named 'boto3'"],
        &["No module named 'psycopg2'"],
        &["sh: 1: s3cmd: not found"],
        &["An error occurred (403) when calling HeadObject"],
        &["An error occurred (404) when calling HeadObject"],
        &["dial tcp postgres:5432: refused"],
        &["dial tcp redis:6379: refused"],
        &[
            "SparkException: Job aborted.\n\tat a.B\nCaused by: a.C: task failed\nCaused by: OutOfMemoryError: heap",
            "Caused by: OutOfMemoryError: heap",
        ],
        &["SparkException: Job aborted.\n\tat a.B\nCaused by: a.C: task failed\nCaused by: AccessDenied"],
        &["Encountered an error:\nRuntime Error\n  password failed"],
        &["Encountered an error:\nRuntime Error\n  no profile"],
        &["duplicate key\nDETAIL:  Key (name)=(alice) exists.", "duplicate key\nDETAIL:  Key (name)=(bob) exists."],
        &["Max retries exceeded with url: /v1/orders on Monday", "Max retries exceeded with url: /v1/users on Tuesday"],
        &["[Errno 28] No space left on device: '/data/a'", "[Errno 28] No space left on device: '/var/b'"],
        &[
            "no customer cus_QwErTyUiOpAs (ID: qWe/rTy+uIoPaSdFgHjKlZxCvBnM=)",
            "no customer cus_ZxCvBnMaSdFg (ID: Mn+BvCxZlKjHgFdSaPoIuY/tReWq=)",
        ],
        &["磁盘已满"],
        &["连接被拒绝"],
    ];

    #[test]
    fn one_cause_has_one_signature_that_no_other_has() {
        let mut seen = std::collections::BTreeSet::new();
        for errors in CAUSES {
            errors.iter().for_each(|error| assert_eq!(of(error), of(errors[0]), "{error}"));
            assert!(seen.insert(of(errors[0]).expect(errors[0])), "{}", errors[0]);
        }
    }

    #[test]
    fn saying_that_it_failed_is_no_cause() {
        for error in [
            "",
            "exit 1",
            "Exited with code 137.",
            "exit status 404",
            "Killed by SIGKILL.",
            "ERROR",
            "Bash command failed. The command returned a non-zero exit code 1.",
            "The step's time limit of 1 min 30 s passed.",
            "It pinged /fail.",
            "airflow.exceptions.AirflowException: Bash command failed. The command returned a non-zero exit code 2.",
            "Job has reached the specified backoff limit",
            "make: *** [Makefile:2: all] Error 1",
            "It found no data, and on_empty is fail.",
        ] {
            assert_eq!(of(error), None, "{error}");
        }
    }

    #[test]
    fn no_id_time_or_address_splits_a_cause() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut error = || {
            let (id, at) = (
                uuid::Uuid::from_u128(random.u128(..)),
                model::Timestamp(random.i64(..4_000_000_000_000).abs() % 4_000_000_000_000),
            );
            let (address, commit) = (std::net::Ipv6Addr::from(random.u128(..)), random.u64(1 << 60..));
            of(&format!("{at} batch {id} of {} lost [{address}]:{} at {commit:x}", random.f32() * 1e4, random.u16(..)))
        };
        let first = error();
        (0..500).for_each(|_| assert_eq!(error(), first));
    }
}
