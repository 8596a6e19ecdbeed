//! The data that a step can read.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use model::snapshot::{Json, document, object_text};
use tokio::sync::OnceCell;

/// The items of a loop share one, and with it one file.
#[derive(Debug)]
pub(crate) struct Data {
    pub input: Option<Json>,
    pub outputs: Vec<(String, Json)>,
    file: OnceCell<PathBuf>,
}

#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub json: Json,
    /// From 0.
    pub index: usize,
}

impl Data {
    pub fn new(input: Option<Json>, outputs: Vec<(String, Json)>) -> Arc<Self> {
        Arc::new(Self { input, outputs, file: OnceCell::new() })
    }

    /// A step within a group hides an outer one of the same name.
    pub fn with(&self, step: &str, output: Json) -> Arc<Self> {
        let others = self.outputs.iter().filter(|(name, _)| name != step).cloned();
        Self::new(self.input.clone(), others.chain([(step.to_owned(), output)]).collect())
    }

    /// Writes it to `file`, unless it has a file already.
    pub async fn file(self: &Arc<Self>, file: PathBuf) -> io::Result<&Path> {
        let data = self.clone();
        let size = self.outputs.iter().map(|(_, json)| json).chain(&self.input).map(|json| json.get().len()).sum();
        let write = move || {
            std::fs::create_dir_all(file.parent().unwrap_or(&file))?;
            std::fs::write(&file, document(data.input.as_ref(), &data.outputs)).map(|()| file)
        };
        self.file.get_or_try_init(|| crate::sized_work(size, write)).await.map(PathBuf::as_path)
    }

    /// All that a step is given, as its `input_schema` and a debug run see it.
    pub fn with_item(&self, item: Option<&Item>) -> String {
        let text = document(self.input.as_ref(), &self.outputs);
        let Some(Item { json, index }) = item else { return text };
        let more = object_text([("item", json.get()), ("index", &index.to_string())]);
        format!("{},{}", &text[..text.len() - 1], &more[1..])
    }
}

impl Drop for Data {
    fn drop(&mut self) {
        self.file.get().inspect(|file| _ = std::fs::remove_file(file));
    }
}
