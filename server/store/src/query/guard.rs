//! What a query may name: three tables, its own `WITH` tables, and functions that only compute.

use std::ops::ControlFlow::{self, Break, Continue};

use model::Error;
use model::query::{MAX_DEPTH, TABLES, TASK_EXECUTIONS};
use sqlparser::ast::{
    DataType, Expr, Ident, InTarget, ObjectName, Query, Select, SetExpr, Spanned, TableFactor, Value, ValueWithSpan,
    VisitorMut,
};

use super::statement::fault;

/// Those of either database. One that the database at hand lacks is refused by that.
pub(super) const FUNCTIONS: &str = "abs age array_agg avg bool_and bool_or btrim ceil ceiling char_length coalesce concat \
    concat_ws corr count cume_dist current_date current_timestamp date date_bin date_part date_trunc datetime dense_rank exp \
    first_value floor glob greatest group_concat grouping ifnull iif initcap instr julianday lag last_value lead least left \
    length like ln log log10 lower ltrim max median min mod mode now nth_value ntile nullif octet_length percent_rank \
    percentile_cont percentile_disc pow power rank regexp_match regexp_replace replace reverse right round row_number rtrim \
    sign split_part sqrt starts_with stddev stddev_pop stddev_samp strftime string_agg strpos substr substring sum time \
    timediff to_char to_date to_timestamp total trim trunc typeof unixepoch upper var_pop var_samp variance width_bucket";

pub(super) fn is_allowed(function: &str) -> bool {
    FUNCTIONS.split(' ').any(|allowed| allowed == function)
}

#[derive(Default)]
pub(super) struct Guard {
    /// For each query that the visit is within: its `WITH` tables, and how many of them are defined so far.
    scopes: Vec<(Vec<String>, usize)>,
    depth: usize,
}

/// As the database looks it up.
pub(super) fn folded(ident: &Ident) -> String {
    if ident.quote_style.is_some() { ident.value.clone() } else { ident.value.to_ascii_lowercase() }
}

pub(super) fn dotted(name: &ObjectName) -> String {
    name.0.iter().map(|part| part.as_ident().map(folded).unwrap_or_default()).collect::<Vec<_>>().join(".")
}

fn refuse(what: &impl Spanned, why: impl Into<String>) -> ControlFlow<Error> {
    Break(fault(what.span().start, why))
}

fn too_deep() -> Error {
    Error::Invalid(format!("The query is nested too deeply: at most {MAX_DEPTH} operators or UNIONs may be chained."))
}

/// Those that `UNION` and the like join.
fn parts(body: &SetExpr) -> Vec<&SetExpr> {
    let (mut parts, mut waiting) = (Vec::new(), vec![body]);
    while let Some(part) = waiting.pop() {
        match part {
            SetExpr::SetOperation { left, right, .. } => waiting.extend([&**left, &**right]),
            other => parts.push(other),
        }
    }
    parts
}

/// Others, such as `regclass`, would look into the catalog.
fn is_plain(kind: &DataType) -> bool {
    let name = kind.to_string().to_lowercase();
    let plain = "bigint bool boolean char character date decimal double float float4 float8 int int2 int4 int8 integer \
        numeric real smallint text time timestamp timestamptz varchar";
    plain.split(' ').any(|plain| name.split([' ', '(']).next() == Some(plain))
}

impl VisitorMut for Guard {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        let parts = parts(&query.body);
        if parts.len() > MAX_DEPTH {
            return Break(too_deep());
        }
        let only_reads = |part: &&SetExpr| matches!(part, SetExpr::Select(_) | SetExpr::Query(_) | SetExpr::Values(_));
        if !parts.iter().all(only_reads) || !query.locks.is_empty() {
            return refuse(query, "Only a SELECT can be run here. Nothing can be changed or locked.");
        }
        let names: Vec<_> =
            query.with.iter().flat_map(|with| &with.cte_tables).map(|table| folded(&table.alias.name)).collect();
        let defined = if query.with.as_ref().is_some_and(|with| with.recursive) { names.len() } else { 0 };
        self.scopes.push((names, defined));
        Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Error> {
        self.scopes.pop();
        // The first queries within a query are those of its `WITH` tables, in order.
        self.scopes.last_mut().into_iter().for_each(|(_, defined)| *defined += 1);
        Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        if select.into.is_some() {
            refuse(select, "SELECT INTO would make a table. Nothing can be changed.")
        } else {
            Continue(())
        }
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Error> {
        match table {
            TableFactor::Table { args: None, .. } | TableFactor::Derived { .. } | TableFactor::NestedJoin { .. } => {
                Continue(())
            }
            other => refuse(other, "Only tables and subqueries can follow FROM."),
        }
    }

    fn pre_visit_relation(&mut self, name: &mut ObjectName) -> ControlFlow<Error> {
        let (parts, whole) = (name.0.len(), dotted(name));
        let own = self.scopes.iter().flat_map(|(names, defined)| names.iter().take(*defined)).map(String::as_str);
        if parts > 1
            && whole.strip_prefix("logs.").unwrap_or(&whole).strip_prefix("tasks.") == Some(TASK_EXECUTIONS.name)
        {
            name.0.drain(..parts - 1);
        } else if parts > 1 || !own.chain(TABLES.iter().map(|table| table.name)).any(|known| known == whole) {
            return refuse(name, format!("There is no table {name}. Use task_executions, runs or jobs."));
        }
        Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        self.depth += 1;
        match &*expr {
            _ if self.depth > MAX_DEPTH => Break(too_deep()),
            Expr::Function(function) if !is_allowed(&dotted(&function.name)) => {
                refuse(&function.name, format!("The function {} cannot be used here.", function.name))
            }
            Expr::Cast { data_type: kind, .. }
            | Expr::TypedString(sqlparser::ast::TypedString { data_type: kind, .. })
                if !is_plain(kind) =>
            {
                refuse(expr, format!("The type {kind} cannot be used here."))
            }
            // In PostgreSQL `(x).f` calls the function f.
            Expr::CompoundFieldAccess { .. }
            | Expr::JsonAccess { .. }
            | Expr::Convert { .. }
            | Expr::In { target: InTarget::Table { .. } | InTarget::Unnest(_), .. } => {
                refuse(expr, "This kind of expression cannot be used here.")
            }
            _ => Continue(()),
        }
    }

    fn post_visit_expr(&mut self, _: &mut Expr) -> ControlFlow<Error> {
        self.depth -= 1;
        Continue(())
    }

    fn pre_visit_value(&mut self, value: &mut ValueWithSpan) -> ControlFlow<Error> {
        match value.value {
            Value::SingleQuotedString(_) | Value::Number(..) | Value::Boolean(_) | Value::Null => Continue(()),
            _ => refuse(value, "Write text in plain single quotes. A query takes no parameters."),
        }
    }

    fn pre_visit_ident(&mut self, ident: &mut Ident) -> ControlFlow<Error> {
        if ident.value.contains(['"', '\'', '`', '\\']) {
            Break(fault(ident.span.start, "A name cannot hold a quote or a backslash."))
        } else {
            Continue(())
        }
    }
}
