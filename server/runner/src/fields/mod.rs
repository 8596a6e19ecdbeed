//! Takes typed values out of a table of a job file, noting each problem with its place and carrying on.

pub mod values;

use std::cell::RefCell;
use std::path::Path;

use model::job::FileProblem;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use self::values::expected;

#[derive(Default)]
pub struct Problems(RefCell<Vec<(usize, String)>>);

impl Problems {
    pub fn add(&self, offset: usize, message: impl Into<String>) {
        self.0.borrow_mut().push((offset, message.into()));
    }

    pub fn located(self, path: &Path, text: &str) -> Vec<FileProblem> {
        let mut problems = self.0.into_inner();
        problems.sort_by_key(|(offset, _)| *offset);
        let locate = |(offset, message): (usize, String)| {
            let before = &text[..text.floor_char_boundary(offset)];
            let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
            FileProblem {
                file: path.display().to_string(),
                place: Some((before.matches('\n').count() + 1, column)),
                message,
            }
        };
        problems.into_iter().take(20).map(locate).collect()
    }
}

/// Keys match in any letter case, with `-` or `_`.
pub struct Fields<'a> {
    entries: Vec<(Spanned<String>, Spanned<DeValue<'a>>)>,
    asked: Vec<&'static str>,
    /// Where the table begins.
    offset: usize,
    problems: &'a Problems,
}

fn normal(key: &str) -> String {
    key.to_lowercase().replace('-', "_")
}

impl<'a> Fields<'a> {
    pub fn new(table: DeTable<'a>, offset: usize, problems: &'a Problems) -> Self {
        let mut entries: Vec<_> = table
            .into_iter()
            .map(|(key, value)| (Spanned::new(key.span(), key.into_inner().into_owned()), value))
            .collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        Self { entries, asked: Vec::new(), offset, problems }
    }

    pub fn complain(&self, message: impl Into<String>) {
        self.problems.add(self.offset, message);
    }

    pub fn has(&self, key: &str) -> bool {
        self.entries.iter().any(|(found, _)| normal(found.get_ref()) == key)
    }

    /// `None` if the key is absent, or its value has a problem.
    pub fn value<T>(&mut self, key: &'static str, convert: impl FnOnce(DeValue<'a>) -> Result<T, String>) -> Option<T> {
        self.asked.push(key);
        let index = self.entries.iter().position(|(found, _)| normal(found.get_ref()) == key)?;
        let value = self.entries.remove(index).1;
        let offset = value.span().start;
        convert(value.into_inner()).map_err(|message| self.problems.add(offset, format!("{key}: {message}"))).ok()
    }

    pub fn parsed<T>(&mut self, key: &'static str, parse: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        self.value(key, |value| parse(values::text(&value)?))
    }

    pub fn name(&mut self, key: &'static str) -> Option<String> {
        self.value(key, values::name)
    }

    pub fn word<T: std::str::FromStr<Err = model::Error>>(&mut self, key: &'static str) -> Option<T> {
        self.value(key, values::word)
    }

    pub fn flag(&mut self, key: &'static str) -> Option<bool> {
        self.value(key, values::flag)
    }

    pub fn number(&mut self, key: &'static str, range: std::ops::RangeInclusive<i64>) -> Option<i64> {
        self.value(key, |value| values::number(value, range))
    }

    /// In milliseconds.
    pub fn duration(&mut self, key: &'static str) -> Option<i64> {
        self.value(key, |value| values::duration(value.as_str().unwrap_or_default()))
    }

    pub fn need(&self, key: &str, what: &str) {
        if !self.has(key) {
            self.complain(format!("this needs {what}"));
        }
    }

    /// Keeps the first of `keys` that is there, and complains of the others.
    pub fn one_of(&mut self, keys: &[&str]) {
        if let Some(first) = keys.iter().position(|key| self.has(key)) {
            self.refuse(&keys[first + 1..], &format!("cannot be used together with {}", keys[first]));
        }
    }

    pub fn table<T>(&mut self, key: &'static str, read: impl FnOnce(&mut Fields<'a>) -> T) -> Option<T> {
        self.table_with(key, None, read)
    }

    /// A value that is no table stands for a table with that value under `main_key`.
    pub fn table_or<T>(
        &mut self,
        key: &'static str,
        main_key: &'static str,
        read: impl FnOnce(&mut Fields<'a>) -> T,
    ) -> Option<T> {
        self.table_with(key, Some(main_key), read)
    }

    fn table_with<T>(
        &mut self,
        key: &'static str,
        main_key: Option<&'static str>,
        read: impl FnOnce(&mut Fields<'a>) -> T,
    ) -> Option<T> {
        let span = self
            .entries
            .iter()
            .find(|(found, _)| normal(found.get_ref()) == key)
            .map(|(_, value)| value.span())
            .unwrap_or_default();
        let table = self.value(key, |value| match (value, main_key) {
            (DeValue::Table(table), _) => Ok(table),
            (value, Some(main_key)) => {
                Ok([(Spanned::new(span.clone(), main_key.into()), Spanned::new(span.clone(), value))]
                    .into_iter()
                    .collect())
            }
            (other, None) => Err(expected("a table in braces", &other)),
        })?;
        Some(Fields::new(table, span.start, self.problems).read_all(read))
    }

    /// `[[key]]` tables, or a single `[key]`.
    pub fn tables<T>(&mut self, key: &'static str, mut read: impl FnMut(&mut Fields<'a>) -> T) -> Vec<T> {
        let mut tables = Vec::new();
        self.asked.push(key);
        for (_, value) in self.entries.extract_if(.., |(found, _)| normal(found.get_ref()) == key) {
            match value.get_ref() {
                DeValue::Array(items) => tables.extend(items.iter().cloned()),
                _ => tables.push(value),
            }
        }
        tables.sort_by_key(|table| table.span().start);
        let read = |item: Spanned<DeValue<'a>>| match (item.span().start, item.into_inner()) {
            (offset, DeValue::Table(table)) => Some(Fields::new(table, offset, self.problems).read_all(&mut read)),
            (offset, other) => {
                self.problems.add(offset, format!("{key}: {}", expected(&format!("a table under [[{key}]]"), &other)));
                None
            }
        };
        tables.into_iter().filter_map(read).collect()
    }

    /// Every entry, with its key as it was written.
    pub fn each<T>(&mut self, mut convert: impl FnMut(&str, DeValue<'a>) -> Result<T, String>) -> Vec<T> {
        let convert = |(key, value): (Spanned<String>, Spanned<DeValue<'a>>)| {
            convert(key.get_ref(), value.into_inner())
                .map_err(|message| self.problems.add(key.span().start, format!("{key}: {message}")))
                .ok()
        };
        std::mem::take(&mut self.entries).into_iter().filter_map(convert).collect()
    }

    /// Reads the table, and then complains of each key that `read` did not ask for.
    pub fn read_all<T>(mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let value = read(&mut self);
        for (key, _) in &self.entries {
            let wanted = normal(key.get_ref());
            let nearest = self.asked.iter().map(|known| (strsim::damerau_levenshtein(known, &wanted), known)).min();
            let message = match nearest {
                Some((0, known)) => format!("{known} is given twice"),
                Some((1..=2, known)) => format!("unknown key \"{key}\"; did you mean {known}?"),
                _ => format!("unknown key \"{key}\"; the keys here are {}", self.asked.join(", ")),
            };
            self.problems.add(key.span().start, message);
        }
        value
    }

    /// Complains of `keys` with an explanation of where they belong.
    pub fn refuse(&mut self, keys: &[&str], why: &str) {
        for (key, _) in self.entries.extract_if(.., |(found, _)| keys.contains(&normal(found.get_ref()).as_str())) {
            self.problems.add(key.span().start, format!("{key} {why}"));
        }
    }
}
