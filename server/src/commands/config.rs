//! The config file. Its keys are the flags of `serve`, and become their defaults, so flags and variables go over it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::{Arg, Command};
use toml::Value;

/// The commands that work on a server's own data.
const READERS: [&str; 6] = ["serve", "link", "token", "user", "backup", "migrate"];
const FOLDERS: [&str; 2] = ["data", "jobs"];

type Values = BTreeMap<String, Vec<String>>;

pub fn apply(command: Command) -> Result<Command> {
    let glance = command.clone().ignore_errors(true).try_get_matches().unwrap_or_default();
    let Some((name, mut matches)) = glance.subcommand().filter(|(name, _)| READERS.contains(name)) else {
        return Ok(command);
    };
    matches = matches.subcommand().map_or(matches, |(_, inner)| inner);
    let Ok(Some(file)) = matches.try_get_one::<PathBuf>("config") else { return Ok(command) };
    let values = read(file, command.find_subcommand("serve").expect("it is a command"))
        .with_context(|| file.display().to_string())?;
    Ok(command.mut_subcommand(name, |command| with_defaults(command, &values)))
}

fn with_defaults(command: Command, values: &Values) -> Command {
    let command = command.mut_args(|flag| match flag.get_long().and_then(|name| values.get(name)) {
        // They may be secrets.
        Some(values) => flag.default_values(values).hide_default_value(true),
        None => flag,
    });
    command.mut_subcommands(|inner| with_defaults(inner, values))
}

fn read(file: &Path, serve: &Command) -> Result<Values> {
    let text = std::fs::read_to_string(file)?;
    // The parser's own message would quote the line, which may hold a password.
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
        anyhow::anyhow!("line {line}: {}", error.message())
    })?;
    let flags = || serve.get_arguments().filter(|flag| flag.get_long().is_some_and(|name| name != "config"));
    let mut values = Values::new();
    for (key, value) in table {
        let name = key.to_lowercase().replace('_', "-");
        let Some(flag) = flags().find(|flag| flag.get_long() == Some(&name)) else {
            bail!("there is no key \"{key}\"; use {}", Vec::from_iter(flags().filter_map(Arg::get_long)).join(", "));
        };
        let text = |value: Value| match value {
            Value::String(path) if FOLDERS.contains(&name.as_str()) => {
                Ok(file.with_file_name("").join(path).display().to_string())
            }
            Value::String(text) => Ok(text),
            Value::Integer(number) => Ok(number.to_string()),
            _ => bail!("{key}: expected text, a whole number, or a list of those"),
        };
        let listed = if let Value::Array(listed) = value { listed } else { vec![value] };
        let listed = listed.into_iter().map(text).collect::<Result<Vec<_>>>()?;
        let takes_several = matches!(flag.get_action(), clap::ArgAction::Append);
        anyhow::ensure!(takes_several || listed.len() == 1, "{key}: expected one value");
        listed.iter().try_for_each(|value| check(flag, value)).context(key.clone())?;
        anyhow::ensure!(values.insert(name, listed).is_none(), "{key} is given twice");
    }
    Ok(values)
}

/// Clap would blame the flag, and quote the value.
fn check(flag: &Arg, value: &str) -> Result<()> {
    let alone = Command::new("").no_binary_name(true).arg(Arg::new("it").value_parser(flag.get_value_parser().clone()));
    let Err(error) = alone.try_get_matches_from(["--", value]) else { return Ok(()) };
    match std::error::Error::source(&error) {
        Some(why) => bail!("{why}"),
        None => bail!("use {}", Vec::from_iter(flag.get_possible_values().iter().map(|one| one.get_name())).join(", ")),
    }
}
