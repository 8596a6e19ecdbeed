//! Makes times mean the same on both databases. SQLite has no type for them: there a date is the text `2027-01-02`, a
//! time is `2027-01-02 16:55:00` with milliseconds if it has any, and whatever meets one is brought into its form.

use std::ops::ControlFlow::{self, Break, Continue};

use model::query::{TABLES, TASK_EXECUTIONS, Type};
use model::time::DAY;
use model::typed::{parse_duration, parse_time};
use model::{Error, Timestamp};
use sqlparser::ast::BinaryOperator::{self, And, Eq, Gt, GtEq, Lt, LtEq, Minus, NotEq, Plus};
use sqlparser::ast::{
    CastKind, DataType, Expr, Ident, InTarget, Interval, Select, Spanned, TableFactor, Value, ValueWithSpan, VisitMut,
    VisitorMut,
};

use super::guard::{dotted, folded};
use super::statement::fault;
use super::{Context, Dialect, quoted};

pub(super) struct Times<'a> {
    pub dialect: Dialect,
    pub context: &'a Context<'a>,
}

pub(super) fn written(at: Timestamp, like: Type) -> String {
    let format = if like == Type::Date && at.floor(DAY) == at { "%Y-%m-%d" } else { "%Y-%m-%d %H:%M:%S%.f" };
    at.to_utc().format(format).to_string()
}

/// SQL that is written out as it is.
fn raw(sql: String) -> Expr {
    Expr::value(Value::Placeholder(sql))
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

fn time_type(kind: &DataType) -> Option<Type> {
    match kind {
        DataType::Date => Some(Type::Date),
        DataType::Timestamp(..) => Some(Type::Time),
        _ => None,
    }
}

/// `None` unless it is plainly a date or a time.
fn type_of(expr: &mut Expr) -> Option<Type> {
    match expr {
        Expr::Nested(inner) => type_of(inner),
        Expr::Cast { data_type, .. } => time_type(data_type),
        Expr::TypedString(typed) => time_type(&typed.data_type),
        Expr::BinaryOp { right, .. } => matches!(**right, Expr::Interval(_)).then_some(Type::Time),
        Expr::Function(function) => match dotted(&function.name).as_str() {
            "current_date" | "date" => Some(Type::Date),
            "now" | "current_timestamp" | "date_trunc" => Some(Type::Time),
            "min" | "max" => {
                let sqlparser::ast::FunctionArguments::List(list) = &mut function.args else { return None };
                let sqlparser::ast::FunctionArg::Unnamed(sqlparser::ast::FunctionArgExpr::Expr(first)) =
                    list.args.first_mut()?
                else {
                    return None;
                };
                type_of(first)
            }
            _ => None,
        },
        other => {
            let name = folded(column_of(other)?);
            let column = TABLES.iter().flat_map(|table| table.columns).find(|(known, ..)| *known == name)?;
            Some(column.1).filter(|kind| matches!(kind, Type::Date | Type::Time))
        }
    }
}

/// The sides of a comparison, with a column first if there is one.
fn compared(expr: &mut Expr) -> Option<(&mut Expr, Vec<&mut Expr>)> {
    match expr {
        Expr::BinaryOp { left, op: Eq | NotEq | Lt | LtEq | Gt | GtEq, right } => {
            let mut rank =
                [&mut *left, &mut *right].map(|side| (type_of(side).is_some(), column_of(side).is_some())).into_iter();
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

    fn sql(&mut self, expr: &mut Expr) -> ControlFlow<Error, String> {
        expr.visit(self)?;
        Continue(expr.to_string())
    }

    fn align(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        let Some((anchor, others)) = compared(expr) else { return Continue(()) };
        let Some(like) = type_of(anchor) else { return Continue(()) };
        for other in others {
            if let Some(text) = text_of(other) {
                *other = self.literal(self.read(text, other)?, like);
            } else if self.dialect == Dialect::Sqlite && type_of(other) != Some(like) {
                *other = raw(format!(
                    "{}({})",
                    if like == Type::Date { "like_date" } else { "like_time" },
                    self.sql(other)?
                ));
            }
        }
        Continue(())
    }

    /// As SQLite's date functions take it.
    fn shift(op: &BinaryOperator, interval: &Interval) -> Option<String> {
        let amount = text_of(&interval.value).map_or(interval.value.to_string(), str::to_owned);
        let length =
            format!("{amount} {}", interval.leading_field.as_ref().map(ToString::to_string).unwrap_or_default())
                .to_lowercase();
        let is_by_calendar = length.contains("month") || length.contains("year");
        Some(match length.split_whitespace().collect::<Vec<_>>()[..] {
            [count, unit] if is_by_calendar => {
                format!("{}, 'floor'", quoted(&format!("{op}{} {unit}", count.parse::<u32>().ok()?)))
            }
            _ if is_by_calendar => return None,
            _ => format!("'{op}{} seconds'", parse_duration(length.trim()).ok()? as f64 / 1000.0),
        })
    }

    /// What SQLite lacks of the usual ways to work with times.
    fn for_sqlite(&mut self, expr: &mut Expr) -> ControlFlow<Error, Option<String>> {
        let unable = |what: &Expr, why| Break(fault(what.span().start, why));
        Continue(Some(match expr {
            Expr::BinaryOp { left, op: op @ (Plus | Minus), right } => match (type_of(left), &**right) {
                (_, Expr::Interval(interval)) => match Self::shift(op, interval) {
                    Some(shift) => format!("like_time(datetime({}, {shift}, 'subsec'))", self.sql(left)?),
                    None => return unable(right, "Write an interval as '90 minutes' or '3 months'."),
                },
                (Some(Type::Date), Expr::Value(ValueWithSpan { value: Value::Number(days, _), .. })) => {
                    format!("date({}, '{op}{days} days')", self.sql(left)?)
                }
                (Some(_), _) => {
                    return unable(
                        left,
                        "Only an interval can be added to a time or taken from it. For a difference, use extract(epoch FROM ...).",
                    );
                }
                _ => return Continue(None),
            },
            Expr::Cast { expr, data_type, kind, .. } => {
                *kind = CastKind::Cast;
                match time_type(data_type) {
                    Some(Type::Date) => format!("date({})", self.sql(expr)?),
                    Some(_) => format!("like_time({})", self.sql(expr)?),
                    None => return Continue(None),
                }
            }
            Expr::Extract { field, expr, .. } => {
                let parts = [("YEAR", 'Y'), ("MONTH", 'm'), ("DAY", 'd'), ("HOUR", 'H'), ("MINUTE", 'M'), ("DOW", 'w')];
                match parts.into_iter().find(|(part, _)| *part == field.to_string()) {
                    Some((_, code)) => format!("CAST(strftime('%{code}', {}) AS INTEGER)", self.sql(expr)?),
                    None if field.to_string() == "EPOCH" => format!("unixepoch({}, 'subsec')", self.sql(expr)?),
                    None => return unable(expr, "extract takes year, month, day, hour, minute, dow or epoch."),
                }
            }
            _ => return Continue(None),
        }))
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
        } else if self.dialect == Dialect::Sqlite
            && let Some(sql) = self.for_sqlite(expr)?
        {
            *expr = raw(sql);
        }
        Continue(())
    }

    /// The parser's own way to write text leaves some quotes undoubled.
    fn post_visit_value(&mut self, value: &mut ValueWithSpan) -> ControlFlow<Error> {
        if let Value::SingleQuotedString(text) = &value.value {
            value.value = Value::Placeholder(quoted(text));
        }
        Continue(())
    }
}
