use std::sync::Arc;

use model::Timestamp;
use model::log::LogChunk;
use model::report::RunUpdate;
use sha2::{Digest, Sha256};
use store::{logs, snapshots};

/// An update with its log and outputs compressed, which is done before it queues so as not to hold up the writer.
pub(crate) struct Prepared {
    pub update: Arc<RunUpdate>,
    pub(super) chunks: Vec<logs::Packed>,
    pub(super) unfinished: Option<logs::Packed>,
    pub(super) outputs: Vec<snapshots::Packed>,
}

impl Prepared {
    pub fn new(update: Arc<RunUpdate>, now: Timestamp) -> Self {
        let mut digest = Sha256::new();
        let mut pack = |chunk: &LogChunk| {
            // Of all placeless chunks so far: equal chunks within one report are not repeats.
            let digest = chunk.place.is_none().then(|| {
                digest.update(serde_json::to_vec(chunk).expect("a chunk is plain data"));
                digest.clone().finalize()[..16].to_vec()
            });
            logs::Packed::new(chunk, digest, now)
        };
        Self {
            chunks: update.log.chunks.iter().filter(|chunk| chunk.byte_count() > 0).map(&mut pack).collect(),
            unfinished: update.log.unfinished.as_ref().map(pack),
            outputs: update.outputs.iter().map(snapshots::Packed::output).collect(),
            update,
        }
    }

    /// How many bytes [`Self::new`] would compress.
    pub fn work(update: &RunUpdate) -> usize {
        let log: i64 = update.log.chunks.iter().map(LogChunk::byte_count).sum();
        log as usize + update.outputs.iter().map(|output| output.json.get().len()).sum::<usize>()
    }

    pub fn has_output(&self) -> bool {
        !self.chunks.is_empty() || self.unfinished.is_some() || !self.outputs.is_empty()
    }

    pub fn weight(&self) -> usize {
        let bytes = self
            .chunks
            .iter()
            .map(logs::Packed::stored_bytes)
            .chain(self.outputs.iter().map(snapshots::Packed::stored_bytes));
        1 + self.update.steps.len() + bytes.sum::<usize>() / 1024
    }
}
