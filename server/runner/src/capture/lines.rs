use model::log::{LINE_BYTES, piece_length};

/// Splits a stream into lines as a terminal would leave them: text after a carriage return replaces the line.
#[derive(Default)]
pub(super) struct Lines {
    pending: Vec<u8>,
    after_return: bool,
}

impl Lines {
    /// Calls `emit` with each finished line and its newline, or with a piece of a long line.
    pub fn feed(&mut self, mut bytes: &[u8], mut emit: impl FnMut(&[u8])) {
        while !bytes.is_empty() {
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            let (text, mark) = (&bytes[..end.unwrap_or(bytes.len())], end.map(|end| bytes[end]));
            let consumed = bytes.split_off(..text.len() + usize::from(mark.is_some())).unwrap_or_default();
            if !text.is_empty() && std::mem::take(&mut self.after_return) {
                self.pending.clear();
            }
            self.after_return = mark == Some(b'\r') || (self.after_return && mark.is_none());
            let finished = mark == Some(b'\n');
            if finished && self.pending.is_empty() && consumed.len() <= LINE_BYTES {
                emit(consumed);
                continue;
            }
            self.pending.extend_from_slice(if finished { consumed } else { text });
            let mut rest = &self.pending[..];
            while rest.len() > LINE_BYTES || (finished && !rest.is_empty()) {
                emit(rest.split_off(..piece_length(rest)).unwrap_or_default());
            }
            self.pending.drain(..self.pending.len() - rest.len());
        }
    }

    pub fn unfinished(&self) -> &[u8] {
        &self.pending
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn split<'a>(writes: impl IntoIterator<Item = &'a [u8]>) -> (Vec<Vec<u8>>, Vec<u8>) {
        let (mut lines, mut emitted) = (Lines::default(), Vec::new());
        writes.into_iter().for_each(|bytes| lines.feed(bytes, |line| emitted.push(line.to_vec())));
        (emitted, lines.pending)
    }

    #[test]
    fn a_progress_bar_is_one_line() {
        assert_eq!(split([&b"10%\r50%\r100%\n"[..]]).0, [b"100%\n"]);
        assert_eq!(split([&b"a\r\nb\r\r\n"[..]]).0, [b"a\n", b"b\n"]);
        assert_eq!(split(std::iter::repeat_n(&b"\rbar\r"[..], 86_400)), (vec![], b"bar".to_vec()));
    }

    #[test]
    fn a_long_line_is_kept_whole_in_pieces_of_whole_characters() {
        let line = "€".repeat(30_000) + "\n";
        let (pieces, _) = split(line.as_bytes().chunks(1000));
        assert!(pieces.iter().all(|piece| piece.len() <= LINE_BYTES && std::str::from_utf8(piece).is_ok()));
        assert_eq!(pieces.concat(), line.as_bytes());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn how_output_is_split_into_writes_does_not_matter(
            bytes in prop::collection::vec(prop::sample::select(&b"ab\r\n\xe2\x82"[..]), 0..60),
            size in 1..8usize,
        ) {
            prop_assert_eq!(split(bytes.chunks(size)), split([&bytes[..]]));
        }
    }
}
