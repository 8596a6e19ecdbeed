//! An uploaded file as text, with a count of how far it has been read.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs_io::DecodeReaderBytesBuilder;
use model::{Error, Result};

const RECORD_BYTES: usize = 16 << 20;

pub struct Upload<'a> {
    pub path: &'a Path,
    pub bytes_read: &'a AtomicU64,
}

/// To be told when a record ends, so that one without an end does not fill the memory.
pub(super) struct Budget(Rc<Cell<usize>>);

impl Budget {
    pub fn renew(&self) {
        self.0.set(0);
    }
}

struct Counted<'a> {
    file: File,
    in_all: &'a AtomicU64,
    in_record: Rc<Cell<usize>>,
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read(buffer)?;
        self.in_all.fetch_add(length as u64, Ordering::Relaxed);
        self.in_record.set(self.in_record.get() + length);
        if self.in_record.get() > RECORD_BYTES {
            return Err(io::Error::other("a record is over 16 MiB; perhaps a quote is not closed"));
        }
        Ok(length)
    }
}

pub(super) fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("The file cannot be read: {error}."))
}

impl Upload<'_> {
    /// As UTF-8, unless a byte order mark says otherwise.
    pub(super) fn open(&self) -> Result<(BufReader<impl Read>, Budget)> {
        self.bytes_read.store(0, Ordering::Relaxed);
        let budget = Budget(Rc::default());
        let counted = Counted {
            file: File::open(self.path).map_err(unreadable)?,
            in_all: self.bytes_read,
            in_record: budget.0.clone(),
        };
        Ok((BufReader::with_capacity(64 << 10, DecodeReaderBytesBuilder::new().strip_bom(true).build(counted)), budget))
    }

    /// For a file that is small. What is not UTF-8 becomes U+FFFD.
    pub fn text(&self) -> Result<String> {
        let mut bytes = Vec::new();
        self.open()?.0.read_to_end(&mut bytes).map_err(unreadable).map(|_| String::from_utf8_lossy_owned(bytes))
    }
}
