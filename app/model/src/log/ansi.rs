//! Terminal escapes: colour and bold are kept, and everything else is dropped.

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};

use super::Span;

/// A line as styled text, without its newline. Bytes that are not UTF-8 become U+FFFD.
pub fn spans(line: &[u8]) -> Vec<Span> {
    let text = String::from_utf8_lossy(line.strip_suffix(b"\n").unwrap_or(line));
    if !text.bytes().any(|byte| byte.is_ascii_control()) {
        return vec![Span { text: text.into_owned(), ..Span::default() }];
    }
    let (mut parser, mut styled) = (Parser::<DefaultCharAccumulator>::new(), Styled::default());
    text.bytes().for_each(|byte| parser.advance(&mut styled, byte));
    styled.spans
}

pub fn plain(line: &[u8]) -> String {
    spans(line).into_iter().map(|span| span.text).collect()
}

#[derive(Default)]
struct Styled {
    spans: Vec<Span>,
    colour: Option<u8>,
    bold: bool,
}

impl Perform for Styled {
    fn print(&mut self, character: char) {
        match self.spans.last_mut().filter(|span| (span.colour, span.bold) == (self.colour, self.bold)) {
            Some(span) => span.text.push(character),
            None => {
                self.spans.push(Span { text: character.into(), colour: self.colour, bold: self.bold, found: false })
            }
        }
    }

    fn execute(&mut self, byte: u8) {
        if byte == b'\t' {
            self.print('\t');
        }
    }

    fn csi_dispatch(&mut self, params: &Params, _intermediates: &[u8], ignore: bool, action: u8) {
        if action != b'm' || ignore {
            return;
        }
        let mut params = params.iter();
        while let Some(param) = params.next() {
            match *param {
                [0] => (self.colour, self.bold) = (None, false),
                [1] => self.bold = true,
                [22] => self.bold = false,
                [code @ (30..=37 | 90..=97)] => self.colour = Some((code % 10) as u8),
                [39] => self.colour = None,
                // An extended colour takes the next numbers with it. Only the first 16 of the palette are shown.
                [layer @ (38 | 48)] => {
                    let palette = params.next() == Some(&[5]);
                    let index = params.nth(if palette { 0 } else { 2 }).map(|index| index[0]);
                    if layer == 38 {
                        self.colour = index.filter(|index| palette && *index < 16).map(|index| (index % 8) as u8);
                    }
                }
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colour_is_kept_and_other_escapes_do_nothing() {
        let spans = spans(b"\x1b]0;title\x07a\x1b[31mred\x1b[0m\x1b[2K\x1b[38;2;1;31;1mb\n");
        let styles: Vec<_> = spans.iter().map(|span| (span.text.as_str(), span.colour, span.bold)).collect();
        assert_eq!(styles, [("a", None, false), ("red", Some(1), false), ("b", None, false)]);
    }

    #[test]
    fn bad_bytes_become_replacement_characters() {
        assert_eq!(plain(b"caf\xe9 \xff\xfe ok\n"), "caf\u{fffd} \u{fffd}\u{fffd} ok");
        assert_eq!(plain("\t€\x1b[1m€".as_bytes()), "\t€€");
    }
}
