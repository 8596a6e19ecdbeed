//! The flags of the systems that a server connects to.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::{Arg, ArgAction, ArgMatches, Command};
use sources::{Connection, Setting, Way};

pub struct Connections(ArgMatches);

impl Connections {
    pub fn all(&self) -> Result<Vec<Arc<dyn Connection>>> {
        let values = |setting: &Setting| {
            let given = self.0.get_many::<String>(setting.flag).unwrap_or_default();
            Vec::from_iter(given.filter(|value| !value.is_empty()).cloned())
        };
        let mut all = Vec::new();
        for kind in sources::KINDS {
            if let Way::Connects { settings, connect } = kind.way {
                let values = Vec::from_iter(settings.iter().map(values));
                all.extend(connect(&values).with_context(|| format!("--{}", settings[0].flag))?);
            }
        }
        let mut names = HashSet::new();
        for (kind, name) in all.iter().map(|connection| (connection.kind(), connection.name())) {
            ensure!(names.insert((kind, name)), "two of --{kind} are named \"{name}\"; write each as NAME=URL");
        }
        Ok(all)
    }
}

fn flag(Setting { flag, value_name, help }: &'static Setting) -> Arg {
    let variable = format!("RUNBOARD_{}", flag.to_uppercase().replace('-', "_"));
    let named = Arg::new(flag).long(flag).env(variable).hide_env_values(true).value_name(value_name).help(help);
    named.action(ArgAction::Append).value_delimiter(' ')
}

impl clap::Args for Connections {
    fn augment_args(command: Command) -> Command {
        let settings =
            |kind: &sources::Kind| if let Way::Connects { settings, .. } = kind.way { settings } else { &[] };
        command.args(sources::KINDS.iter().flat_map(settings).map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Connections {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}
