//! Rewrites what the two databases would read differently, or one of them not at all. It works from the inside out.

use std::ops::ControlFlow::{self, Break, Continue};

use model::Error;
use model::query::Type;
use model::typed::parse_duration;
use sqlparser::ast::BinaryOperator::{Divide, Minus, Plus};
use sqlparser::ast::{
    DataType, ExactNumberInfo, Expr, Function, FunctionArguments, Interval, OrderByExpr, OrderBySort, Spanned, Value,
    ValueWithSpan, VisitorMut,
};

use super::guard::dotted;
use super::statement::{fault, raw};
use super::times::time_type;
use super::{Dialect, quoted};

pub(super) struct Portable(pub Dialect);

impl VisitorMut for Portable {
    type Break = Error;

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        let rewritten = match (&*expr, self.0) {
            // Otherwise the result would hang on each database's own idea of which numbers are whole.
            (Expr::BinaryOp { left, op: Divide, right }, _) => Ok(Some(format!("{left} * 1.0 / NULLIF({right}, 0)"))),
            (_, Dialect::Sqlite) => for_sqlite(expr),
            (Expr::Function(function), Dialect::Postgres) => Ok(for_postgres(function)),
            _ => Ok(None),
        };
        match rewritten {
            Ok(None) => {}
            Ok(Some(sql)) => *expr = raw(sql),
            Err(why) => return Break(fault(expr.span().start, why)),
        }
        Continue(())
    }

    fn post_visit_order_by_expr(&mut self, order: &mut OrderByExpr) -> ControlFlow<Error> {
        order.options.nulls_first.get_or_insert(false);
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

fn arguments(function: &Function) -> Vec<String> {
    match &function.args {
        FunctionArguments::List(list) => list.args.iter().map(ToString::to_string).collect(),
        _ => Vec::new(),
    }
}

/// What follows a call's arguments.
fn scope(Function { filter, over, .. }: &Function) -> String {
    let filter = filter.as_ref().map(|filter| format!(" FILTER (WHERE {filter})"));
    filter.into_iter().chain(over.as_ref().map(|over| format!(" OVER {over}"))).collect()
}

fn for_postgres(function: &Function) -> Option<String> {
    Some(match (dotted(&function.name).as_str(), &arguments(function)[..]) {
        ("median", [value]) => format!("percentile_cont(0.5) WITHIN GROUP (ORDER BY {value}){}", scope(function)),
        ("round", [value, digits]) => format!("round(CAST({value} AS NUMERIC), {digits})"),
        _ => return None,
    })
}

/// The functions that are not SQLite's own are in [`super::functions`].
fn for_sqlite(expr: &Expr) -> Result<Option<String>, &'static str> {
    let like = |negated: &bool, escape: &Option<Box<Expr>>, [text, pattern]: [String; 2]| {
        let escape = escape.as_ref().map_or(r"'\'".into(), ToString::to_string);
        format!("{text} {}LIKE {pattern} ESCAPE {escape}", if *negated { "NOT " } else { "" })
    };
    Ok(Some(match expr {
        Expr::Interval(interval) => length_of(interval).ok_or("Write an interval as '90 minutes' or '3 months'.")?,
        Expr::BinaryOp { left, op: Plus, right } => format!("plus({left}, {right})"),
        Expr::BinaryOp { left, op: Minus, right } => format!("minus({left}, {right})"),
        Expr::Cast { expr, data_type, .. } => cast(expr, data_type),
        Expr::Extract { field, expr, .. } => extract(&field.to_string(), &expr.to_string())?,
        Expr::Like { negated, any: false, expr, pattern, escape_char } => {
            like(negated, escape_char, [expr, pattern].map(ToString::to_string))
        }
        Expr::ILike { negated, any: false, expr, pattern, escape_char } => {
            like(negated, escape_char, [expr, pattern].map(|side| format!("lower({side})")))
        }
        Expr::Position { expr, r#in } => format!("instr({in}, {expr})", in = r#in),
        Expr::Substring { expr, substring_from, substring_for, .. } => {
            let from = substring_from.as_ref().map_or("1".into(), ToString::to_string);
            format!(
                "substr({expr}, {from}{})",
                substring_for.as_ref().map(|count| format!(", {count}")).unwrap_or_default()
            )
        }
        Expr::Function(function) => {
            match (dotted(&function.name).as_str(), &arguments(function)[..], &function.within_group[..]) {
                ("date_part", [part, time], _) => extract(part.trim_matches('\''), time)?,
                ("bool_or", [value], _) => format!("max({value}){}", scope(function)),
                ("bool_and", [value], _) => format!("min({value}){}", scope(function)),
                (name @ ("percentile_cont" | "percentile_disc"), [share], [order])
                    if order.options.sort != Some(OrderBySort::Desc) =>
                {
                    format!("{name}({}, {share}){}", order.expr, scope(function))
                }
                _ => return Ok(None),
            }
        }
        _ => return Ok(None),
    }))
}

/// In seconds with a fraction, or for months as text.
fn length_of(Interval { value, leading_field, .. }: &Interval) -> Option<String> {
    let unit = leading_field.as_ref().map(ToString::to_string).unwrap_or_default();
    let length = format!("{} {unit}", value.to_string().trim_matches('\'')).trim().to_lowercase();
    let (sign, length) = length.strip_prefix('-').map_or((1, &*length), |length| (-1, length));
    let months = [("mon", 1), ("year", 12)].into_iter().find(|(unit, _)| length.contains(unit));
    Some(match (months, &length.split_whitespace().collect::<Vec<_>>()[..]) {
        (Some((_, months)), [count, _]) => {
            format!("'{} months'", sign * months * i64::from(count.parse::<u16>().ok()?))
        }
        (Some(_), _) => return None,
        (None, _) => format!("({:.3})", (sign * parse_duration(length).ok()?) as f64 / 1000.0),
    })
}

fn cast(value: &Expr, kind: &DataType) -> String {
    match (kind, time_type(kind)) {
        (_, Some(Type::Date)) => format!("date({value})"),
        (_, Some(_)) => format!("like_time({value})"),
        (DataType::Time(..), _) => format!("time({value})"),
        (DataType::Numeric(digits) | DataType::Decimal(digits), _) => match digits {
            ExactNumberInfo::PrecisionAndScale(_, scale) => format!("round({value}, {scale})"),
            _ => format!("CAST({value} AS REAL)"),
        },
        _ if kind.to_string().contains("INT") => format!("CAST(round({value}) AS INTEGER)"),
        _ => format!("CAST({value} AS {kind})"),
    }
}

fn extract(part: &str, time: &str) -> Result<String, &'static str> {
    let codes =
        [("year", 'Y'), ("month", 'm'), ("week", 'V'), ("day", 'd'), ("hour", 'H'), ("minute", 'M'), ("dow", 'w')];
    match codes.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(part)) {
        Some((_, code)) => Ok(format!("CAST(strftime('%{code}', only_time({time})) AS INTEGER)")),
        None if part.eq_ignore_ascii_case("epoch") => Ok(format!("seconds_in({time})")),
        None => Err("extract takes year, month, week, day, hour, minute, dow or epoch."),
    }
}
