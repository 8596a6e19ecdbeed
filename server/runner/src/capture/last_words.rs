//! The line of a failed command's output that says why it failed.

use std::sync::LazyLock;

use model::log::{Level, plain};
use regex::Regex;

/// A stack frame, or what a tool prints after the real error.
pub fn is_filler(line: &str) -> bool {
    static FILLER: LazyLock<Regex> = LazyLock::new(|| {
        let frames = r#"\s+at \S|\s+File "|\s*\.\.\. [0-9]+ (more|common)|\s*[\^~{}]*$"#;
        let trailers = r"g?make(\[[0-9]+\])?: (\*\*\* .*Error [0-9]|Leaving)|Node\.js v|\(Use `node|npm (ERR!|error)($| A complete log| code | errno | path | command )|exit status [0-9]|note: run with";
        Regex::new(&format!("^({frames}|{trailers}|(LINE [0-9]+|DETAIL|HINT|CONTEXT|QUERY):)")).expect("it is valid")
    });
    FILLER.is_match(line)
}

/// From the latest lines of each stream.
pub(super) fn of(stdout: &[u8], stderr: &[u8]) -> Option<String> {
    static THROWN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(Caused by: |Exception in thread |panic: |[\w.$]*(Error|Exception)( \[\w+\])?: )")
            .expect("it is valid")
    });
    // dbt gives the reason on the line below.
    static HEADING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b(Database|Runtime|Compilation) Error\b").expect("it is valid"));
    let [stdout, stderr] = [stdout, stderr].map(|text| Vec::from_iter(text.split(|byte| *byte == b'\n').map(plain)));
    let last_error = |lines: &[String]| {
        lines.iter().enumerate().rev().filter(|(_, line)| !is_filler(line)).find_map(|(index, line)| {
            match lines.get(index + 1) {
                Some(reason) if HEADING.is_match(line) && reason.starts_with(' ') => Some(reason.clone()),
                _ => (Level::of(line.as_bytes()) == Level::Error || THROWN.is_match(line)).then(|| line.clone()),
            }
        })
    };
    let last = |wanted: fn(&str) -> bool| stderr.iter().rfind(|line| wanted(line)).cloned();
    let line = last_error(&stderr).or_else(|| last_error(&stdout)).or_else(|| last(|line| !is_filler(line)));
    line.or_else(|| last(|line| !line.trim().is_empty())).map(|line| line.trim().to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_error_is_found_among_frames_and_trailers() {
        for (stdout, stderr, expected) in [
            (
                "",
                "a.js:1\nnull.x\n     ^\n\nTypeError: null has no x\n    at f (a.js:1:6)\n\nNode.js v20.1.0\n",
                "TypeError: null has no x",
            ),
            (
                "",
                "Exception in thread \"main\" a.B: no\n\tat a.C(C.java:1)\nCaused by: a.D: full\n\t... 3 more\n",
                "Caused by: a.D: full",
            ),
            ("", "cp: no such file\nmake: *** [Makefile:2: a] Error 1\n", "cp: no such file"),
            ("", "make: *** [Makefile:2: a] Error 1\n", "make: *** [Makefile:2: a] Error 1"),
            (
                "10:00:01  Database Error in model a (a.sql)\n  permission denied\n\n10:00:01  Done. PASS=0 ERROR=1\n",
                "",
                "permission denied",
            ),
            ("ERROR quota\n", "a warning\n", "ERROR quota"),
        ] {
            assert_eq!(super::of(stdout.as_bytes(), stderr.as_bytes()).as_deref(), Some(expected));
        }
    }
}
