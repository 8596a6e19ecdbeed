//! Reads the dates and times in a query. SQLite has no type for them: there a date is the text `2027-01-02`, a time is
//! `2027-01-02 16:55:00` with milliseconds if it has any, and whatever meets one is brought into its form.

use std::ops::ControlFlow::{self, Break, Continue};

use model::query::{TABLES, TASK_EXECUTIONS, Type};
use model::time::DAY;
use model::typed::parse_time;
use model::{Error, Timestamp};
use sqlparser::ast::BinaryOperator::{And, Eq, Gt, GtEq, Lt, LtEq, NotEq};
use sqlparser::ast::{DataType, Expr, Ident, InTarget, Select, Spanned, TableFactor, Value, ValueWithSpan, VisitorMut};

use super::guard::{dotted, folded};
use super::statement::{call, fault, raw};
use super::{Context, Dialect, quoted};

pub(super) struct Times<'a> {
    pub dialect: Dialect,
    pub context: &'a Context<'a>,
}

pub(super) fn written(at: Timestamp, like: Type) -> String {
    let format = if like == Type::Date && at.floor(DAY) == at { "%Y-%m-%d" } else { "%Y-%m-%d %H:%M:%S%.f" };
    at.to_utc().format(format).to_string()
}

fn text_of(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Value(ValueWithSpan { value: Value::SingleQuotedString(text), .. }) => Some(text),
        _ => None,
    }
}

fn column_of(expr: &mut Expr) -> Option<&mut Ident> {
    match expr {
        Expr::Identifier(name) => Some(name),
        Expr::CompoundIdentifier(names) => names.last_mut(),
        _ => None,
    }
}

pub(super) fn time_type(kind: &DataType) -> Option<Type> {
    match kind {
        DataType::Date => Some(Type::Date),
        DataType::Timestamp(..) => Some(Type::Time),
        _ => None,
    }
}

/// `None` unless that is plain to see.
fn type_of(expr: &mut Expr) -> Option<Type> {
    match expr {
        Expr::Nested(inner) => type_of(inner),
        Expr::Cast { data_type, .. } => time_type(data_type),
        Expr::TypedString(typed) => time_type(&typed.data_type),
        Expr::BinaryOp { left, right, .. } if matches!(**right, Expr::Interval(_)) => {
            type_of(left).and(Some(Type::Time))
        }
        Expr::Function(function) => match dotted(&function.name).as_str() {
            "current_date" | "date" => Some(Type::Date),
            "now" | "current_timestamp" | "date_trunc" => Some(Type::Time),
            _ => None,
        },
        other => {
            let name = folded(column_of(other)?);
            TABLES.iter().flat_map(|table| table.columns).find(|(known, ..)| *known == name).map(|column| column.1)
        }
    }
}

/// The sides of a comparison, with a column first if there is one.
fn compared(expr: &mut Expr) -> Option<(&mut Expr, Vec<&mut Expr>)> {
    match expr {
        Expr::BinaryOp { left, op: Eq | NotEq | Lt | LtEq | Gt | GtEq, right } => {
            let mut rank = [&mut *left, &mut *right]
                .map(|side| {
                    (
                        matches!(type_of(side), Some(Type::Date | Type::Time)),
                        column_of(side).is_some(),
                        text_of(side).is_none(),
                    )
                })
                .into_iter();
            Some(if rank.next() < rank.next() { (right, vec![left]) } else { (left, vec![right]) })
        }
        Expr::Between { expr, low, high, .. } => Some((expr, vec![low, high])),
        Expr::In { expr, target: InTarget::List(list), .. } => Some((expr, list.iter_mut().collect())),
        _ => None,
    }
}

/// Only `partition_date` has an index, so a filter on its text is made a filter on it.
fn filter_by_date(condition: &mut Expr) {
    let mut conditions = vec![condition];
    while let Some(condition) = conditions.pop() {
        if let Expr::BinaryOp { left, op: And, right } = condition {
            conditions.extend([&mut **left, &mut **right]);
        } else if let Some((column, others)) = compared(condition)
            && others.iter().all(|other| {
                text_of(other).is_some_and(|text| text.len() == 10 && text.parse::<chrono::NaiveDate>().is_ok())
            })
            && let Some(name) = column_of(column).filter(|name| folded(name) == "partition_date_str")
        {
            name.value = "partition_date".into();
        }
    }
}

impl Times<'_> {
    fn literal(&self, at: Timestamp, like: Type) -> Expr {
        let text = quoted(&written(at, like));
        raw(match self.dialect {
            Dialect::Sqlite => text,
            Dialect::Postgres => format!("{} {text}", if text.contains(' ') { "TIMESTAMP" } else { "DATE" }),
        })
    }

    fn read(&self, text: &str, place: &Expr) -> ControlFlow<Error, Timestamp> {
        match parse_time(text, self.context.utc, false) {
            Ok(at) => Continue(at),
            Err(why) => Break(fault(place.span().start, why.to_string())),
        }
    }

    fn align(&self, expr: &mut Expr) -> ControlFlow<Error> {
        let Some((anchor, others)) = compared(expr) else { return Continue(()) };
        let is_sqlite = self.dialect == Dialect::Sqlite;
        let is_a_time = |other: &&mut Expr| {
            text_of(other)
                .is_some_and(|text| text.contains(['-', ' ']) && parse_time(text, self.context.utc, false).is_ok())
        };
        let like = match type_of(anchor) {
            Some(like) => like,
            // Such as a subquery's column. PostgreSQL knows its type, and for SQLite the text must tell.
            None if is_sqlite && text_of(anchor).is_none() && others.iter().all(is_a_time) => {
                call("like_time", anchor);
                Type::Time
            }
            None => return Continue(()),
        };
        for other in others {
            let is_alike = type_of(other) == Some(like);
            match (like, text_of(other)) {
                (Type::Number, Some(text)) => match text.trim().parse::<i64>() {
                    Ok(number) => *other = raw(format!("({number})")),
                    Err(_) => {
                        return Break(fault(other.span().start, "This is compared with a number, and is not one."));
                    }
                },
                (Type::Number | Type::Text, _) => {}
                (_, Some(text)) => *other = self.literal(self.read(text, other)?, like),
                _ if !is_sqlite || is_alike => {}
                _ => call(if like == Type::Date { "like_date" } else { "like_time" }, other),
            }
        }
        Continue(())
    }
}

impl VisitorMut for Times<'_> {
    type Break = Error;

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        let is_of_tasks = matches!(select.from.first().map(|from| &from.relation), Some(TableFactor::Table { name, .. }) if dotted(name) == TASK_EXECUTIONS.name);
        select.selection.iter_mut().filter(|_| is_of_tasks).for_each(filter_by_date);
        Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        self.align(expr)?;
        let typed = match &*expr {
            Expr::TypedString(typed) => time_type(&typed.data_type).zip(typed.value.clone().into_string()),
            Expr::Cast { expr, data_type, .. } => time_type(data_type).zip(text_of(expr).map(str::to_owned)),
            _ => None,
        };
        let called = if let Expr::Function(function) = expr { dotted(&function.name) } else { String::new() };
        if let Some((like, text)) = typed {
            let at = self.read(&text, expr)?;
            *expr = self.literal(if like == Type::Date { at.floor(DAY) } else { at }, like);
        } else if called == "current_date" {
            *expr = self.literal(self.context.now.floor(DAY), Type::Date);
        } else if called == "now" || called == "current_timestamp" {
            *expr = self.literal(self.context.now, Type::Time);
        }
        Continue(())
    }
}
