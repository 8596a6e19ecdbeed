//! Statements with their arguments, and rows. Placeholders are `?`, so that fragments can be joined.

use std::mem::replace;

use model::definition::Method;
use model::job::Removal;
use model::run::{Lane, RunKind, Trigger, Writes};
use model::stage::Class;
use model::step::Kept;
use model::{JobId, Result, RunId, State, Timestamp};
use rusqlite::types::Value;
use sqlx::Row as _;
use sqlx::postgres::PgRow;

use crate::db::failed;
use crate::sqlite::Table;

/// `sql!("SELECT ... WHERE id = ?", id)`
macro_rules! sql {
    ($text:expr $(, $arg:expr)* $(,)?) => {
        crate::sql::Sql::new($text, args![$($arg),*])
    };
}

macro_rules! args {
    ($($arg:expr),* $(,)?) => {
        vec![$(crate::sql::Arg::from($arg)),*]
    };
}

/// A null keeps its type, because PostgreSQL caches a statement's types with its text.
#[derive(Clone, Debug)]
pub enum Arg {
    Integer(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
}

macro_rules! arg_from {
    ($($type:ty => $variant:ident($convert:expr)),+ $(,)?) => {$(
        impl From<$type> for Arg {
            fn from(value: $type) -> Self {
                Some(value).into()
            }
        }

        impl From<Option<$type>> for Arg {
            fn from(value: Option<$type>) -> Self {
                Self::$variant(value.map($convert))
            }
        }
    )+};
}

arg_from! {
    i64 => Integer(|value| value),
    usize => Integer(|value| value as i64),
    bool => Integer(i64::from),
    Timestamp => Integer(|time| time.0),
    JobId => Integer(|id| id.0),
    model::access::Rights => Integer(|rights| rights.0),
    RunId => Integer(|id| id.0),
    State => Integer(crate::codes::state_code),
    RunKind => Integer(crate::codes::kind_code),
    Lane => Integer(crate::codes::lane_code),
    Writes => Integer(|writes| if writes == Writes::Held { 1 } else { 2 }),
    Removal => Integer(|removal| if removal == Removal::Runs { 1 } else { 2 }),
    // PostgreSQL refuses NUL in text, and both databases must hold the same.
    &str => Text(|text| text.replace('\0', "\u{fffd}")),
    &[u8] => Bytes(<[u8]>::to_vec),
}

impl Arg {
    pub(crate) fn json(value: Option<&impl serde::Serialize>) -> Self {
        Self::Text(value.map(|value| serde_json::to_string(value).expect("what is stored is plain data")))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Sql {
    pub(crate) text: String,
    pub(crate) args: Vec<Arg>,
}

impl Sql {
    pub fn new(text: impl Into<String>, args: Vec<Arg>) -> Self {
        let text = text.into();
        // SQLite would read a missing argument as NULL.
        assert_eq!(text.matches('?').count(), args.len(), "placeholders and arguments differ in: {text}");
        Self { text, args }
    }

    pub(crate) fn then(mut self, next: impl Into<Self>) -> Self {
        let next = next.into();
        self.text.extend([" ", &next.text]);
        self.args.extend(next.args);
        self
    }

    /// The sum keeps SQLite from preparing the statement again for each value, as it does for a bare `LIMIT ?`.
    pub(crate) fn limit(self, rows: usize) -> Self {
        self.then(sql!("LIMIT CAST(? AS BIGINT) + 0", rows))
    }

    pub(crate) fn join(parts: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        parts.into_iter().reduce(|all, part| all.then(separator).then(part)).unwrap_or_default()
    }

    /// `(?, ?, ...)` for `IN`, which must not be empty. It is padded so that few statements need preparing.
    pub(crate) fn list(values: impl IntoIterator<Item = impl Into<Arg>>) -> Self {
        let mut args: Vec<Arg> = values.into_iter().map(Into::into).collect();
        let last = args.last().expect("an IN list is never empty").clone();
        args.resize(args.len().next_power_of_two(), last);
        Self { text: placeholders(args.len()), args }
    }

    /// One statement for each few of the values, which end it as an `IN` list.
    pub(crate) fn for_each_few<T: Into<Arg>>(self, values: impl IntoIterator<Item = T>) -> Vec<Self> {
        Self::around_each_few(values, |list| self.clone().then(list))
    }

    /// The same, where the list is not at the end.
    pub(crate) fn around_each_few<T: Into<Arg>>(
        values: impl IntoIterator<Item = T>,
        statement: impl Fn(Self) -> Self,
    ) -> Vec<Self> {
        let values: Vec<Arg> = values.into_iter().map(Into::into).collect();
        values.chunks(256).map(|few| statement(Self::list(few.iter().cloned()))).collect()
    }

    /// Letters outside ASCII match only in the case that they are given in, on both databases.
    pub(crate) fn contains(column: &str, text: &str) -> Self {
        let literal = text.to_ascii_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_");
        sql!(format!("lower({column}) LIKE ? ESCAPE '!'"), format!("%{literal}%").as_str())
    }

    /// Statements that put `rows` between `before` and `after`, as `VALUES (...), (...)`, in a few fixed sizes.
    pub(crate) fn batches(before: &str, rows: Vec<Vec<Arg>>, after: &str) -> Vec<Self> {
        let (mut rows, mut statements) = (rows.into_iter(), Vec::new());
        while let Some(size) = [128, 32, 8, 4, 2, 1].into_iter().find(|size| *size <= rows.len()) {
            let args: Vec<Arg> = rows.by_ref().take(size).flatten().collect();
            let values = vec![placeholders(args.len() / size); size].join(",");
            statements.push(Self { text: format!("{before} VALUES {values} {after}"), args });
        }
        statements
    }

    /// The text with PostgreSQL's `$1`, `$2`, ...
    pub(crate) fn numbered(&self) -> String {
        let mut parts = self.text.split('?');
        let mut text = parts.next().unwrap_or_default().to_owned();
        for (index, part) in parts.enumerate() {
            text.extend(["$", &(index + 1).to_string(), part]);
        }
        text
    }
}

impl From<&str> for Sql {
    fn from(text: &str) -> Self {
        Self::new(text, Vec::new())
    }
}

fn placeholders(count: usize) -> String {
    format!("({}?)", "?,".repeat(count - 1))
}

/// `a = excluded.a, b = excluded.b` for the columns `a, b`.
pub(crate) fn overwrite(columns: &str) -> String {
    let assignments = columns.split(',').map(str::trim).map(|column| format!("{column} = excluded.{column}"));
    assignments.collect::<Vec<_>>().join(", ")
}

pub(crate) enum Rows {
    Sqlite(Table),
    Postgres(Vec<PgRow>),
}

impl Rows {
    pub fn read<T>(self, mut read: impl FnMut(&mut Row) -> Result<T>) -> Result<Vec<T>> {
        let count = match &self {
            Self::Sqlite(table) => table.values.len() / table.width.max(1),
            Self::Postgres(rows) => rows.len(),
        };
        let (mut row, mut found) = (Row { among: self, index: 0, next_column: 0 }, Vec::with_capacity(count));
        for index in 0..count {
            (row.index, row.next_column) = (index, 0);
            found.push(read(&mut row)?);
        }
        Ok(found)
    }
}

/// A row, read from left to right.
pub struct Row {
    among: Rows,
    index: usize,
    next_column: usize,
}

impl Row {
    pub fn get<T: Column>(&mut self) -> Result<T> {
        T::read(self)?.ok_or_else(|| model::Error::Storage(format!("column {} is null", self.next_column)))
    }

    pub(crate) fn json<T: serde::de::DeserializeOwned>(&mut self) -> Result<Option<T>> {
        self.get::<Option<String>>()?.map(|json| serde_json::from_str(&json).map_err(failed)).transpose()
    }

    pub(crate) fn required_json<T: serde::de::DeserializeOwned>(&mut self) -> Result<T> {
        serde_json::from_str(&self.get::<String>()?).map_err(failed)
    }

    pub(crate) fn skip(&mut self, columns: usize) {
        self.next_column += columns;
    }

    fn decode<T: Stored>(&mut self) -> Result<Option<T>> {
        let column = self.next_column;
        self.next_column += 1;
        match &mut self.among {
            Rows::Sqlite(Table { width, values }) => {
                match replace(&mut values[self.index * *width + column], Value::Null) {
                    Value::Null => Ok(None),
                    value => {
                        T::of(value).map(Some).ok_or_else(|| failed(format!("column {column} is of another type")))
                    }
                }
            }
            Rows::Postgres(rows) => rows[self.index].try_get(column).map_err(failed),
        }
    }
}

/// The three types that columns have.
trait Stored: for<'r> sqlx::Decode<'r, sqlx::Postgres> + sqlx::Type<sqlx::Postgres> {
    fn of(value: Value) -> Option<Self>;
}

macro_rules! stored {
    ($($type:ty => $variant:ident),+) => {$(
        impl Stored for $type {
            fn of(value: Value) -> Option<Self> {
                if let Value::$variant(value) = value { Some(value) } else { None }
            }
        }
    )+};
}

stored!(i64 => Integer, String => Text, Vec<u8> => Blob);

pub trait Column: Sized {
    fn read(row: &mut Row) -> Result<Option<Self>>;
}

impl<T: Column> Column for Option<T> {
    fn read(row: &mut Row) -> Result<Option<Self>> {
        T::read(row).map(Some)
    }
}

macro_rules! column {
    ($($type:ty: $stored:ty => $convert:expr),+ $(,)?) => {$(
        impl Column for $type {
            fn read(row: &mut Row) -> Result<Option<Self>> {
                row.decode::<$stored>()?.map($convert).transpose()
            }
        }
    )+};
}

column! {
    i64: i64 => Ok,
    String: String => Ok,
    Vec<u8>: Vec<u8> => Ok,
    bool: i64 => |value| Ok(value != 0),
    Timestamp: i64 => |value| Ok(Timestamp(value)),
    JobId: i64 => |value| Ok(JobId(value)),
    model::access::Rights: i64 => |bits| Ok(model::access::Rights(bits)),
    RunId: i64 => |value| Ok(RunId(value)),
    State: i64 => crate::codes::state_from,
    RunKind: i64 => crate::codes::kind_from,
    Lane: i64 => |code| Ok(crate::codes::lane_from(code)),
    Writes: i64 => |code| Ok(if code == 1 { Writes::Held } else { Writes::Released }),
    Removal: i64 => |code| Ok(if code == 1 { Removal::Runs } else { Removal::Output }),
    Trigger: String => |word| word.parse(),
    Method: String => |word| word.parse(),
    model::source::Source: String => |word| model::source::named(&word),
    Kept: String => |word| word.parse(),
    Class: String => |word| word.parse(),
    model::incident::IncidentKind: String => |word| word.parse(),
    model::alert::Event: String => |word| word.parse(),
    model::alert::DeliveryState: String => |word| word.parse(),
    model::agent::AgentState: String => |word| word.parse(),
    model::cluster::ClusterAction: String => |word| word.parse(),
}
