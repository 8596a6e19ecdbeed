//! Commands that grant access. They open the database itself, so they work for whoever is locked out.

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use engine::calendar::Zone;
use engine::{Engine, Session, Settings};
use model::access::{Permission, Person, Rights};
use model::areas::Administration;

use super::client::print;
use super::storage::Storage;

async fn open(storage: &Storage) -> Result<Engine> {
    Ok(Engine::new(storage.open_existing().await?, Settings::default()))
}

async fn session(storage: &Storage) -> Result<Session> {
    let user = std::env::var("SUDO_USER").ok().or(whoami::username().ok());
    Ok(open(storage).await?.command_line_session(user.as_deref().unwrap_or("someone")))
}

#[derive(clap::Args)]
pub struct Link {
    #[command(flatten)]
    storage: Storage,
    /// Where your browser reaches the server [default: its public address, or else where it listens]
    #[arg(long, env = "RUNBOARD_URL")]
    url: Option<String>,
    #[arg(long, env = "RUNBOARD_PUBLIC_URL", hide = true)]
    public_url: Option<String>,
    #[arg(long, env = "RUNBOARD_LISTEN", hide = true, default_value = super::client::DEFAULT_URL)]
    listen: String,
}

impl Link {
    pub fn run(self) -> super::Exit {
        super::block_on(async {
            let url = super::client::server_url(
                &self.url.or(self.public_url).unwrap_or(self.listen.replace("0.0.0.0", "127.0.0.1")),
            )?;
            println!("{}", crate::web::sign_in_link(&url, &open(&self.storage).await?.new_sign_in_link().await?));
            Ok(())
        })
    }
}

#[derive(clap::Subcommand)]
pub enum Token {
    /// Print a new token. It is not shown again
    Create {
        /// Recorded as who did whatever is done with the token
        name: String,
        /// What it may do: read, report, operate, agent, snapshots, debug, sql or admin, separated by commas
        #[arg(long, required_unless_present = "cluster")]
        scope: Option<Rights>,
        /// Make it good only for `runboard agent`, in this cluster
        #[arg(long, value_name = "NAME")]
        cluster: Option<String>,
        /// A time, or a duration such as 90d [default: never]
        #[arg(long, value_name = "TIME")]
        expires: Option<String>,
        #[command(flatten)]
        storage: Storage,
    },
    /// List the tokens, without their secrets
    List(Storage),
    /// End a token, and the browser sessions that were opened with it
    Revoke {
        name: String,
        #[command(flatten)]
        storage: Storage,
    },
}

impl Token {
    pub fn run(self) -> super::Exit {
        super::block_on(async {
            let (Self::Create { storage, .. } | Self::List(storage) | Self::Revoke { storage, .. }) = &self;
            let session = session(storage).await?;
            match self {
                Self::Create { name, scope, cluster, expires, .. } => {
                    let (scope, created_at) = (scope.unwrap_or(Permission::Agent.into()), session.now());
                    let expires_at =
                        expires.map(|end| model::typed::parse_time_ahead(&end, &Zone::UTC, created_at)).transpose()?;
                    println!(
                        "{}",
                        session
                            .create_token(model::access::Token { name, scope, cluster, expires_at, created_at })
                            .await?
                    )
                }
                Self::List(_) => {
                    let row = |token: model::access::Token| {
                        let expires = print::or_dash(token.expires_at, |end| print::time(end, &Zone::UTC));
                        vec![token.name, token.scope.to_string(), token.cluster.unwrap_or_default(), expires]
                    };
                    print::line(&print::headed(
                        &["TOKEN", "SCOPE", "CLUSTER", "EXPIRES"],
                        session.tokens().await?.into_iter().map(row),
                    ));
                }
                Self::Revoke { name, .. } => session.revoke_token(&name).await?,
            }
            Ok(())
        })
    }
}

#[derive(clap::Subcommand)]
pub enum User {
    /// Add someone. The password is asked for, or read from standard input
    Add {
        name: String,
        /// viewer, operator or admin, and perhaps snapshots, debug or sql
        #[arg(long)]
        role: Rights,
        #[command(flatten)]
        storage: Storage,
    },
    /// Give someone another role
    Role {
        name: String,
        role: Rights,
        #[command(flatten)]
        storage: Storage,
    },
    /// Give someone a new password, and sign them out everywhere
    Password(Named),
    /// Remove someone, and sign them out everywhere
    Remove(Named),
    /// List the people who may sign in
    List(Storage),
}

#[derive(clap::Args)]
pub struct Named {
    name: String,
    #[command(flatten)]
    storage: Storage,
}

impl User {
    pub fn run(self) -> super::Exit {
        super::block_on(async {
            let people = match self {
                Self::Add { name, role, storage } => {
                    vec![session(&storage).await?.save_person(&name, Some(role), Some(&password()?), true).await?]
                }
                Self::Role { name, role, storage } => {
                    vec![session(&storage).await?.save_person(&name, Some(role), None, false).await?]
                }
                Self::Password(Named { name, storage }) => {
                    vec![session(&storage).await?.save_person(&name, None, Some(&password()?), false).await?]
                }
                Self::Remove(Named { name, storage }) => {
                    return Ok(session(&storage).await?.remove_person(&name).await?);
                }
                Self::List(storage) => session(&storage).await?.people().await?,
            };
            let row = |person: Person| {
                vec![
                    person.name,
                    person.rights.as_role(),
                    if person.is_external { "single sign-on" } else { "password" }.into(),
                ]
            };
            print::line(&print::headed(&["NAME", "ROLE", "SIGNS IN WITH"], people.into_iter().map(row)));
            Ok(())
        })
    }
}

fn password() -> Result<String> {
    if !std::io::stdin().is_terminal() {
        return Ok(std::io::stdin().lines().next().transpose()?.unwrap_or_default());
    }
    let password = rpassword::prompt_password("Password: ")?;
    ensure!(password == rpassword::prompt_password("Again: ")?, "the two differ");
    Ok(password)
}
