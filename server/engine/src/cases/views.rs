//! Saved views and queries.

use async_trait::async_trait;
use model::history::{SavedView, Shelf};
use model::{Error, Result};
use store::views;

use crate::Session;
use crate::access::Deed;
use crate::writer::{Ledger, Write};

const MOST_ON_A_SHELF: usize = 200;

impl Session {
    pub async fn save(&self, shelf: Shelf, name: &str, query: String) -> Result<()> {
        model::report::check_name(&format!("The {shelf}'s name"), name)?;
        self.does(
            Deed::operate(format!("{shelf}.save"), name.trim()),
            Save(shelf, SavedView { name: name.trim().to_owned(), query, saved_by: self.who.clone() }),
        )
        .await
    }

    pub async fn delete_saved(&self, shelf: Shelf, name: &str) -> Result<()> {
        self.does(Deed::operate(format!("{shelf}.delete"), name), Delete(shelf, name.to_owned())).await
    }
}

struct Save(Shelf, SavedView);

#[async_trait]
impl Write for Save {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let Self(shelf, new) = self;
        let saved = views::all(ledger.tx(), *shelf).await?;
        if let Some(taken) = saved.iter().find(|view| view.name == new.name) {
            return Err(Error::Conflict(format!(
                "{} has saved a {shelf} named “{}” already. Choose another name, or delete that one.",
                taken.saved_by, taken.name
            )));
        } else if saved.len() >= MOST_ON_A_SHELF {
            return Err(Error::Conflict(format!("At most {MOST_ON_A_SHELF} can be saved. Delete a {shelf} first.")));
        }
        views::insert(ledger.tx(), *shelf, new).await
    }
}

struct Delete(Shelf, String);

#[async_trait]
impl Write for Delete {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        views::delete(ledger.tx(), self.0, &self.1).await
    }
}
