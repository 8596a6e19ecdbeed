//! The job file that does what a crontab's line does.

use std::collections::BTreeMap;
use std::fmt::Write;

use sources::is_secret_variable;

use super::line::Entry;

/// They are for cron itself.
const NOT_PASSED_ON: [&str; 5] = ["MAILTO", "MAILFROM", "CRON_TZ", "RANDOM_DELAY", "CONTENT_TYPE"];
/// Words that come before what a command really runs.
const LEADING: [&str; 22] = [
    "env", "nice", "ionice", "nohup", "timeout", "flock", "exec", "sudo", "chronic", "sh", "bash", "python", "perl",
    "php", "ruby", "node", "manage", "run", "bundle", "cron", "java", "time",
];

pub(super) type Variables<'a> = BTreeMap<&'a str, &'a str>;

/// As in `PGPASSWORD=... psql`, or `--password ...`.
pub(super) fn holds_secret(command: &str) -> bool {
    command.split_whitespace().any(|word| {
        let (name, value) = word.split_once('=').unwrap_or((if word.starts_with('-') { word } else { "" }, word));
        !value.contains('$') && is_secret_variable(name, value)
    })
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// From the program that it runs and its first argument, such as `backup-full`.
pub(super) fn name(command: &str) -> String {
    let command = command
        .split_once("runboard exec ")
        .and_then(|(_, rest)| rest.split_once(" -- "))
        .map_or(command, |(_, inner)| inner);
    let is_preamble = |part: &&str| {
        part.split_whitespace()
            .next()
            .is_none_or(|first| ["cd", "sleep", "test", "[", ".", "source", "export", "umask"].contains(&first))
    };
    let main = command.split([';', '&', '|']).find(|part| !is_preamble(part)).unwrap_or(command);
    let words = main.split(['>', '<', '#', '(']).next().unwrap_or_default().split_whitespace();
    let plain = words.filter(|word| !word.contains(['=', '@'])).filter_map(|word| {
        if word.starts_with('-') {
            return Some(None);
        }
        let last = word.trim_matches(['"', '\'', '/']).rsplit('/').next()?;
        let stem = last.rsplit_once('.').map_or(last, |(stem, _)| stem).to_lowercase();
        let is_telling = stem.starts_with(|c: char| c.is_alphabetic())
            && !LEADING.contains(&stem.trim_end_matches(|c: char| c.is_ascii_digit()));
        (is_telling && !last.ends_with("lock")).then_some(Some(stem))
    });
    // Nothing after the program's first option, which may be a password.
    let joined = plain.skip_while(Option::is_none).map_while(|stem| stem).take(2).collect::<Vec<_>>().join("-");
    let parts: Vec<&str> = joined.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty()).collect();
    Some(parts.join("-").chars().take(50).collect::<String>())
        .filter(|name| !name.is_empty())
        .unwrap_or("cron-job".into())
}

fn script(Entry { command, input, .. }: &Entry, user: &str, variables: &Variables) -> String {
    let shell = variables.get("SHELL").copied().unwrap_or("/bin/sh");
    let in_shell = format!("{} -c {}", quoted(shell), quoted(command));
    let command = match input {
        Some(input) => format!("printf %s {} | {in_shell}", quoted(input)),
        None if shell == "/bin/sh" => command.clone(),
        None => format!("exec {in_shell}"),
    };
    let refusal = format!(
        "cron ran this as {user}, not as $(id -un). Give it to an agent that runs as {user}, or remove this check."
    );
    format!("[ \"$(id -un)\" = {user} ] || {{ echo \"{refusal}\" >&2; exit 77; }}\ncd\nset +e\n{command}\n")
}

pub(super) fn text(entry: &Entry, mark: &str, [user, zone]: [&str; 2], variables: &Variables) -> String {
    let string = |text: &str| toml::Value::from(text).to_string();
    let mut text =
        format!("{mark}\npaused = \"Cron may still be running it. Remove its line there, and then resume it\"\n");
    match &entry.schedule {
        Some(schedule) => {
            _ = write!(
                text,
                "schedule = {}\nzone = {}\n# As cron has it:\ncatch_up = \"skip\"\nmax_running = 10\n",
                string(schedule),
                string(zone)
            )
        }
        None => text.push_str("description = \"Cron ran this when the machine started. Here it runs on demand\"\n"),
    }
    let mut variables: Variables = variables.clone();
    variables.retain(|name, _| !NOT_PASSED_ON.contains(name));
    variables.entry("PATH").or_insert("/usr/bin:/bin");
    variables.insert("LOGNAME", user);
    // A job file is stored and shown, so these values are left out of it.
    let secrets: Vec<&str> =
        variables.iter().filter(|(name, value)| is_secret_variable(name, value)).map(|(name, _)| *name).collect();
    if !secrets.is_empty() {
        _ = writeln!(text, "secrets = {}", toml::Value::from(secrets.clone()));
    }
    _ = write!(
        text,
        "\n[[step]]\nname = \"command\"\nrun = {}\n\n[step.env]\n",
        string(&script(entry, user, &variables))
    );
    for (name, value) in variables {
        // A value is a template, and cron's are plain text.
        let is_like_template = ["{{", "{%", "{#"].iter().any(|opening| value.contains(opening));
        let value = match secrets.contains(&name) {
            true => format!("{{{{ secrets.{name} }}}}"),
            false if is_like_template => value.replace('{', "{{ '{' }}"),
            false => value.to_owned(),
        };
        _ = writeln!(text, "{name} = {}", string(&value));
    }
    text
}
