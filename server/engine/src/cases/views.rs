use async_trait::async_trait;
use model::history::SavedView;
use model::{Error, Result};
use store::views;

use crate::Session;
use crate::writer::{Ledger, Write};

const MAX_VIEWS: usize = 200;

impl Session {
    pub async fn save_view(&self, name: &str, query: String) -> Result<()> {
        model::report::check_name("The view's name", name)?;
        self.engine.write(Save(SavedView { name: name.trim().to_owned(), query, saved_by: self.who.clone() })).await
    }

    pub async fn delete_view(&self, name: &str) -> Result<()> {
        self.engine.write(Delete(name.to_owned())).await
    }
}

struct Save(SavedView);

#[async_trait]
impl Write for Save {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let saved = views::all(ledger.tx()).await?;
        if let Some(taken) = saved.iter().find(|view| view.name == self.0.name) {
            return Err(Error::Conflict(format!(
                "{} has saved a view named “{}” already. Choose another name, or delete that one.",
                taken.saved_by, taken.name
            )));
        } else if saved.len() >= MAX_VIEWS {
            return Err(Error::Conflict(format!("At most {MAX_VIEWS} views can be saved. Delete one first.")));
        }
        views::insert(ledger.tx(), &self.0).await
    }
}

struct Delete(String);

#[async_trait]
impl Write for Delete {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        views::delete(ledger.tx(), &self.0).await
    }
}
