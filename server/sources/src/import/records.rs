//! The records of a CSV or JSON file, as people save them.

use std::fmt;
use std::io::{BufRead, Read};
use std::ops::ControlFlow;

use model::{Error, Result};
use serde::de::{Deserializer, SeqAccess, Visitor};
use serde_json::Value;

use super::file::{Upload, unreadable};

/// A title and empty rows may stand above what the file holds.
const LEAD_LINES: usize = 50;
/// Read after a table. It is a row of its own unless a quote is still open, which the CSV reader would let pass.
const END: &[u8] = b"\n\x04end\n";
const SEPARATORS: [u8; 4] = *b",;\t|";

#[derive(Clone, Copy)]
pub(super) enum Place {
    Line(u64),
    Entry(u64),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Line(line) => write!(f, "Line {line}"),
            Self::Entry(entry) => write!(f, "Entry {entry}"),
        }
    }
}

/// Gets each record, or why it cannot be read, and says whether to go on.
pub(super) type Each<'a, T> = &'a mut dyn FnMut(Place, Result<&T, String>) -> Result<ControlFlow<()>>;

/// `Task Name`, `taskName` and `task_name` are one name.
pub(super) fn is_named(found: &str, wanted: &str) -> bool {
    let letters = |name: &'_ str| {
        name.bytes().filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase()).collect::<Vec<_>>()
    };
    found == wanted || letters(found) == letters(wanted)
}

pub(super) fn field<'a>(object: &'a Value, name: &str) -> &'a Value {
    let other_spelling = || object.as_object()?.iter().find(|(found, _)| is_named(found, name)).map(|(_, value)| value);
    object.get(name).or_else(other_spelling).unwrap_or(&Value::Null)
}

pub(super) fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    }
}

fn lead(file: &Upload) -> Result<Vec<String>> {
    let (mut start, mut bytes) = (file.open()?.0.take(1 << 20), Vec::new());
    start.read_to_end(&mut bytes).map_err(unreadable)?;
    match &bytes[..] {
        [b'P', b'K', 3, 4, ..] => {
            Err(Error::invalid("This is a workbook or a zip archive. Save it as CSV, or unpack it."))
        }
        [0x1f, 0x8b, ..] => Err(Error::invalid("This file is compressed. Unpack it first.")),
        _ if bytes.trim_ascii().is_empty() => Err(Error::invalid("The file is empty.")),
        _ => Ok(String::from_utf8_lossy(&bytes).split_inclusive('\n').take(LEAD_LINES).map(str::to_owned).collect()),
    }
}

fn starts_json(line: &str) -> bool {
    let mut marks = line.chars().filter(|mark| !mark.is_whitespace());
    matches!((marks.next(), marks.next()), (Some('{'), None | Some('"')) | (Some('['), None | Some('{' | ']')))
}

/// The objects of an array, of JSON Lines, or of documents that follow one another.
pub(super) fn objects(file: &Upload, each: Each<Value>) -> Result<()> {
    let lead = lead(file)?;
    let start =
        lead.iter().position(|line| starts_json(line)).ok_or_else(|| Error::invalid("The file is not JSON."))?;
    let (mut text, budget) = file.open()?;
    (0..start).try_for_each(|_| text.skip_until(b'\n').map(drop)).map_err(unreadable)?;
    let mut each = |place, value: Result<&Value, String>| {
        budget.renew();
        each(
            place,
            value.and_then(|value| if value.is_object() { Ok(value) } else { Err("it is not an object".into()) }),
        )
    };
    if !lead[start].trim_start().starts_with('[')
        && lead[start..].iter().take(2).any(|line| line.starts_with('{') && serde_json::from_str::<Value>(line).is_ok())
    {
        for (line, bytes) in (start as u64 + 1..).zip(text.split(b'\n')) {
            let bytes = bytes.map_err(unreadable)?;
            let value = || {
                serde_json::from_slice(&bytes).map_err(|error| format!("it is not JSON (column {})", error.column()))
            };
            if !bytes.trim_ascii().is_empty()
                && each(Place::Line(line), value().as_ref().map_err(String::clone))?.is_break()
            {
                break;
            }
        }
        return Ok(());
    }
    let (mut json, mut entries) =
        (serde_json::Deserializer::from_reader(text), Entries { each: &mut each, count: 0, stopped: None });
    while json.end().is_err() {
        if let Err(error) = json.deserialize_any(&mut entries) {
            return entries.stopped.unwrap_or_else(|| Err(unreadable(error)));
        }
    }
    Ok(())
}

struct Entries<'a> {
    each: Each<'a, Value>,
    count: u64,
    stopped: Option<Result<()>>,
}

impl Entries<'_> {
    fn take<E: serde::de::Error>(&mut self, value: Value) -> Result<(), E> {
        self.count += 1;
        match (self.each)(Place::Entry(self.count), Ok(&value)) {
            Ok(ControlFlow::Continue(())) => return Ok(()),
            stop => self.stopped = Some(stop.map(drop)),
        }
        Err(E::custom("stopped"))
    }
}

impl<'de> Visitor<'de> for &mut Entries<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or an array of them")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(value) = entries.next_element()? {
            self.take(value)?;
        }
        Ok(())
    }

    fn visit_map<A: serde::de::MapAccess<'de>>(self, fields: A) -> Result<(), A::Error> {
        self.take(serde::Deserialize::deserialize(serde::de::value::MapAccessDeserializer::new(fields))?)
    }
}

/// The values of `columns` in each row of a table, in CSV or JSON. The first `needed` of them must be there.
pub(super) fn rows<const N: usize>(
    file: &Upload,
    columns: [&str; N],
    needed: usize,
    each: Each<[String; N]>,
) -> Result<()> {
    let lead = lead(file)?;
    let read = |separator| {
        let mut reader = csv::ReaderBuilder::new();
        reader.delimiter(separator).has_headers(false).flexible(true);
        reader
    };
    let headers = lead
        .iter()
        .enumerate()
        .take_while(|(_, line)| !starts_json(line))
        .flat_map(|(line, text)| SEPARATORS.map(|separator| (line, separator, text)));
    let headers = headers.filter_map(|(line, separator, text)| {
        let header = read(separator).from_reader(text.as_bytes()).into_records().next()?.ok()?;
        Some((line, separator, columns.map(|column| header.iter().position(|found| is_named(found, column))), header))
    });
    let found = headers.min_by_key(|(.., places, _)| places.iter().filter(|place| place.is_none()).count());
    let Some((above, separator, places, header)) = found.filter(|(.., places, _)| places.iter().any(Option::is_some))
    else {
        if !lead.iter().any(|line| starts_json(line)) {
            return Err(Error::Invalid(format!(
                "No header row was found. It must name {}.",
                columns[..needed].join(", ")
            )));
        }
        return objects(file, &mut |place, object| {
            each(
                place,
                object.map(|object| columns.map(|name| as_text(field(object, name)))).as_ref().map_err(String::clone),
            )
        });
    };
    if let Some(lacking) = places[..needed].iter().position(Option::is_none) {
        return Err(Error::Invalid(format!("The header in line {} has no column {}.", above + 1, columns[lacking])));
    }
    let (mut text, budget) = file.open()?;
    (0..above).try_for_each(|_| text.skip_until(b'\n').map(drop)).map_err(unreadable)?;
    let (mut table, mut record, mut values) =
        (read(separator).from_reader(text.chain(END)), csv::ByteRecord::new(), columns.map(|_| String::new()));
    let is_crlf = lead[above].ends_with("\r\n");
    while table.read_byte_record(&mut record).map_err(unreadable)? {
        budget.renew();
        if record.as_slice() == END.trim_ascii() {
            break;
        } else if record.as_slice().ends_with(END) {
            let line = above as u64 + record.position().map_or(1, csv::Position::line);
            return Err(Error::Invalid(format!("A quote is not closed, from about line {line} on.")));
        }
        // Exports that were joined repeat their header.
        if record == *header.as_byte_record() || record.iter().all(|value| value.trim_ascii().is_empty()) {
            continue;
        }
        let read = match record.iter().skip(header.len()).any(|extra| !extra.is_empty())
            || places.iter().flatten().any(|place| *place >= record.len())
        {
            true => Err(format!("it has {} values, and the header {}", record.len(), header.len())),
            false => values.iter_mut().zip(places).try_for_each(|(value, place)| {
                let text = std::str::from_utf8(place.map_or(&[][..], |place| &record[place]))
                    .map_err(|_| "it is not UTF-8; save the file as CSV UTF-8")?;
                text.trim().clone_into(value);
                Ok(())
            }),
        };
        let breaks = record.as_slice().iter().filter(|byte| **byte == b'\n').count() as u64;
        // From where it ends, since its start is taken to be that of any empty lines before it.
        let line = (table.position().line() - breaks - u64::from(!is_crlf))
            .max(record.position().map_or(1, csv::Position::line));
        if each(Place::Line(above as u64 + line), read.map(|()| &values))?.is_break() {
            break;
        }
    }
    Ok(())
}
