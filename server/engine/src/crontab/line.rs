//! One line of a crontab, as cron reads it.

pub(super) enum Line<'a> {
    Nothing,
    Variable { name: &'a str, value: &'a str },
    Job(Entry<'a>),
}

pub(super) struct Entry<'a> {
    /// `None` for `@reboot`.
    pub schedule: Option<String>,
    /// A range such as `10~20`, from which cron picks at random, was fixed at its start.
    pub was_random: bool,
    pub user: Option<&'a str>,
    pub command: String,
    pub input: Option<String>,
}

fn word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

pub(super) fn is_user_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.@".contains(c))
}

pub(super) fn read(line: &str, has_user: bool) -> Result<Line<'_>, String> {
    let line = line.trim();
    if line.is_empty() || line.starts_with('#') {
        return Ok(Line::Nothing);
    }
    let is_name = |name: &&str| {
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    if let Some((name, value)) = line.split_once('=')
        && let Some(name) = Some(unquoted(name.trim())).filter(is_name)
    {
        return Ok(Line::Variable { name, value: unquoted(value.trim()) });
    }
    // cronie lets root turn a line's logging off with a dash.
    let (mut fields, mut rest) = (Vec::new(), line.strip_prefix('-').unwrap_or(line));
    if !rest.starts_with(|c: char| c.is_ascii_digit() || "*@~".contains(c)) {
        return Err("it is neither a job, which begins with its schedule, nor NAME=value, nor a comment".into());
    }
    for _ in 0..if rest.starts_with('@') { 1 } else { 5 } {
        let (field, after) = word(rest);
        fields.push(field);
        rest = after;
    }
    let (first, after) = word(rest);
    let (user, mut command) = if has_user { (Some(first), after) } else { (None, rest) };
    // Options of cronie and BSD's cron, about mail and logging.
    while let ("-n" | "-q", after) = word(command) {
        command = after;
    }
    if command.is_empty() {
        return Err(format!("expected five time fields{} and a command", if has_user { ", a user" } else { "" }));
    } else if has_user && !is_user_name(first) {
        return Err(format!(
            "“{}” is not a user's name. Is this one user's crontab, in which lines name none?",
            model::text::shorten(first, 40)
        ));
    } else if !has_user && ["root", "www-data", "nobody"].contains(&first) {
        return Err(format!(
            "its command would be “{first}”. Is this a system crontab, in which each line names its user?"
        ));
    }
    let fixed = |(field, [least, most]): (&&str, [&str; 2])| {
        let part = |part: &str| {
            let Some((from, rest)) = part.split_once('~') else { return part.to_owned() };
            let from = if from.is_empty() { least } else { from };
            rest.split_once('/').map_or(from.to_owned(), |(to, step)| {
                format!("{from}-{}/{step}", if to.is_empty() { most } else { to })
            })
        };
        field.split(',').map(part).collect::<Vec<_>>().join(",")
    };
    let schedule = fields
        .iter()
        .zip([["0", "59"], ["0", "23"], ["1", "31"], ["1", "12"], ["0", "6"]])
        .map(fixed)
        .collect::<Vec<_>>()
        .join(" ");
    let (command, input) = split_at_percent(command);
    let was_random = fields.iter().any(|field| field.contains('~'));
    Ok(Line::Job(Entry {
        schedule: Some(schedule).filter(|schedule| !schedule.eq_ignore_ascii_case("@reboot")),
        was_random,
        user,
        command,
        input,
    }))
}

fn unquoted(text: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

/// The first `%` ends the command, even within quotes. The rest is its input, in which each `%` is a line break.
fn split_at_percent(text: &str) -> (String, Option<String>) {
    let (mut parts, mut characters) = (vec![String::new()], text.chars());
    while let Some(character) = characters.next() {
        let part = parts.last_mut().expect("there is always one");
        match (character, (character == '\\').then(|| characters.next()).flatten()) {
            ('%', _) => parts.push(String::new()),
            (_, Some('%')) => part.push('%'),
            (character, escaped) => part.extend([character].into_iter().chain(escaped)),
        }
    }
    let (command, input) = (parts.remove(0), parts.join("\n"));
    (command, (!input.is_empty()).then(|| if input.ends_with('\n') { input } else { input + "\n" }))
}
