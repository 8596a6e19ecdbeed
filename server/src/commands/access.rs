//! Commands that grant access. They open the database itself, so they work for whoever is locked out.

use engine::access::Holder;
use engine::{Engine, Settings};

use super::storage::Storage;

#[derive(clap::Args)]
pub struct Link {
    #[command(flatten)]
    storage: Storage,
    /// Where your browser reaches the server
    #[arg(long, env = "RUNBOARD_URL", default_value = super::client::DEFAULT_URL)]
    url: String,
}

impl Link {
    pub fn run(self) -> super::Exit {
        super::block_on(async {
            let engine = Engine::new(self.storage.open_existing().await?, Settings::default());
            println!("{}", crate::web::sign_in_link(&self.url, &engine.new_sign_in_link().await?));
            Ok(())
        })
    }
}

#[derive(clap::Args)]
pub struct Token {
    #[command(subcommand)]
    action: TokenAction,
}

#[derive(clap::Subcommand)]
enum TokenAction {
    /// Print a new token. It is not shown again
    Create {
        /// Recorded as who did whatever is done with the token
        name: String,
        /// Make it good only for `runboard agent`, in this cluster
        #[arg(long, value_name = "NAME")]
        cluster: Option<String>,
        #[command(flatten)]
        storage: Storage,
    },
    /// List the tokens' names
    List {
        #[command(flatten)]
        storage: Storage,
    },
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
            let (TokenAction::Create { storage, .. }
            | TokenAction::List { storage }
            | TokenAction::Revoke { storage, .. }) = &self.action;
            let engine = Engine::new(storage.open_existing().await?, Settings::default());
            match self.action {
                TokenAction::Create { name, cluster, .. } => {
                    let cluster = cluster.map(|cluster| cluster.trim().to_owned());
                    println!("{}", engine.create_token(Holder { name, cluster }).await?)
                }
                TokenAction::List { .. } => {
                    for (Holder { name, cluster }, created) in engine.tokens().await? {
                        println!(
                            "{name}\tcreated {created}\t{}",
                            cluster.map_or("admin".into(), |cluster| format!("agents of {cluster}"))
                        );
                    }
                }
                TokenAction::Revoke { name, .. } => engine.revoke_token(&name).await?,
            }
            Ok(())
        })
    }
}
