//! From what was typed to what runs, and from a fault in that back to its place.

use model::query::MAX_QUERY_BYTES;
use model::text::{grouped, shorten};
use model::{Error, Result};
use sqlparser::ast::{
    self, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, Query, SelectItem, SetExpr, VisitMut,
};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer, Whitespace};

use super::guard::Guard;
use super::portable::Portable;
use super::times::Times;
use super::{Context, Dialect};

/// `1+1+1...` parses to a tree as deep as it is long, which the parser's methods walk by recursion. Only the part of
/// the stack that is used takes memory.
const STACK_BYTES: usize = 256 << 20;

pub(super) struct Statement {
    /// Written from the checked syntax tree, so the database cannot read it differently.
    pub sql: String,
    typed: Vec<TokenWithSpan>,
    /// Its first rows can be given before the rest are read.
    pub is_listing: bool,
}

pub(super) fn fault(at: Location, why: impl Into<String>) -> Error {
    Error::InQuery { line: at.line.max(1) as usize, column: at.column.max(1) as usize, why: why.into() }
}

/// SQL that is written out as it is.
pub(super) fn raw(sql: String) -> Expr {
    Expr::value(ast::Value::Placeholder(sql))
}

/// Makes `argument` a call of `function` on what it was.
pub(super) fn call(function: &str, argument: &mut Expr) {
    let inner = FunctionArg::Unnamed(FunctionArgExpr::Expr(std::mem::replace(argument, raw(String::new()))));
    let mut parsed = Parser::new(&PostgreSqlDialect {})
        .try_with_sql(&format!("{function}()"))
        .and_then(|mut parser| parser.parse_expr());
    if let Ok(Expr::Function(Function { args: FunctionArguments::List(list), .. })) = &mut parsed {
        list.args.push(inner);
    }
    *argument = parsed.expect("a function's name parses");
}

fn tokens(text: &str) -> Result<Vec<TokenWithSpan>> {
    let tokens = Tokenizer::new(&PostgreSqlDialect {}, text).tokenize_with_location();
    tokens.map_err(|error| fault(error.location, format!("{}.", error.message)))
}

/// To PostgreSQL a non-breaking space is a letter, but outside quotes it comes only from pasting.
fn without_pasted_spaces(token: TokenWithSpan) -> Result<Vec<TokenWithSpan>> {
    match &token.token {
        Token::Word(word) if word.quote_style.is_none() && word.value.contains('\u{a0}') => {
            let words = tokens(&word.value.replace('\u{a0}', " "))?;
            Ok(words.into_iter().map(|word| TokenWithSpan { span: token.span, ..word }).collect())
        }
        _ => Ok(vec![token]),
    }
}

fn is_listing(query: &ast::Query) -> bool {
    let Some(select) = query.body.as_select().filter(|_| query.with.is_none() && query.order_by.is_none()) else {
        return false;
    };
    let is_of_one_table = matches!(&select.from[..], [from] if from.joins.is_empty() && matches!(from.relation, ast::TableFactor::Table { .. }));
    let is_plain = |column: &SelectItem| !column.to_string().contains('(');
    let is_grouped = select.group_by != ast::GroupByExpr::Expressions(Vec::new(), Vec::new());
    is_of_one_table && !is_grouped && select.distinct.is_none() && select.projection.iter().all(is_plain)
}

impl Statement {
    pub fn new(text: &str, dialect: Dialect, context: &Context) -> Result<Self> {
        if text.len() > MAX_QUERY_BYTES {
            return Err(Error::Invalid(format!("A query is at most {} bytes long.", grouped(MAX_QUERY_BYTES as i64))));
        }
        stacker::grow(STACK_BYTES, || Self::checked(text, dialect, context))
    }

    fn checked(text: &str, dialect: Dialect, context: &Context) -> Result<Self> {
        let mut typed = tokens(&text.trim_start_matches('\u{feff}').replace('\0', "\u{fffd}"))?;
        typed = typed.into_iter().map(without_pasted_spaces).collect::<Result<Vec<_>>>()?.concat();
        typed.retain(|token| !matches!(token.token, Token::Whitespace(_)));
        let mut query = parse(&typed)?;
        let names: Vec<_> = columns(&mut query).iter().map(name_of).collect();
        query.visit(&mut Guard::default()).break_value().map_or(Ok(()), Err)?;
        query.visit(&mut Times { dialect, context }).break_value().map_or(Ok(()), Err)?;
        query.visit(&mut Portable(dialect)).break_value().map_or(Ok(()), Err)?;
        for (column, name) in columns(&mut query).iter_mut().zip(names) {
            if let (SelectItem::UnnamedExpr(expr), Some(alias)) = (&mut *column, name) {
                *column =
                    SelectItem::ExprWithAlias { expr: std::mem::replace(expr, Expr::value(ast::Value::Null)), alias };
            }
        }
        let sql = query.to_string();
        // `- -1` is written out as `--1`, which would hide what follows it.
        let is_comment =
            |token: &TokenWithSpan| matches!(&token.token, Token::Whitespace(space) if *space != Whitespace::Space);
        if tokens(&sql)?.iter().any(is_comment) {
            return Err(Error::invalid("Two signs follow one another. Put brackets around the second."));
        }
        Ok(Self { sql, typed, is_listing: is_listing(&query) })
    }

    /// The database's complaint, placed at the typed word that matches the one after `characters` of [`Self::sql`].
    pub fn refused(&self, why: &str, characters: Option<usize>) -> Error {
        let why = format!("{}.", shorten(why.trim_end_matches('.'), 500));
        let same = |a: &TokenWithSpan, b: &TokenWithSpan| a.to_string().eq_ignore_ascii_case(&b.to_string());
        let place = || {
            let before: String = self.sql.chars().take(characters?).collect();
            let word = tokens(&self.sql[before.len()..]).ok()?.into_iter().next()?;
            let earlier = tokens(&before).ok()?.iter().filter(|token| same(token, &word)).count();
            self.typed.iter().filter(|token| same(token, &word)).take(earlier + 1).last()
        };
        place().map_or(Error::Invalid(why.clone()), |token| fault(token.span.start, &why))
    }
}

fn parse(typed: &[TokenWithSpan]) -> Result<Box<Query>> {
    let (first, last) = typed.first().zip(typed.last()).ok_or_else(|| Error::invalid("The query is empty."))?;
    let not_a_query = || fault(first.span.start, "Only a SELECT can be run here. Nothing can be changed.");
    let mut parser = Parser::new(&PostgreSqlDialect {}).with_tokens_with_locations(typed.to_vec());
    let statement = parser.parse_statement().map_err(|error| match error {
        ParserError::RecursionLimitExceeded => fault(first.span.start, "The query is nested too deeply."),
        ParserError::ParserError(why) | ParserError::TokenizerError(why) => {
            // The parser gives the place only within its message.
            let (why, place) = why.rsplit_once(" at Line: ").unwrap_or((&why, ""));
            let place = place
                .split_once(", Column: ")
                .and_then(|(line, column)| Some(Location::new(line.parse().ok()?, column.parse().ok()?)));
            fault(place.unwrap_or(last.span.end), format!("{}.", why.replace("EOF", "the end of the query")))
        }
    })?;
    let ast::Statement::Query(query) = statement else { return Err(not_a_query()) };
    let mut has_ended = false;
    while parser.consume_token(&Token::SemiColon) {
        has_ended = true;
    }
    match parser.peek_token() {
        TokenWithSpan { token: Token::EOF, .. } => Ok(query),
        more if has_ended => Err(fault(more.span.start, "Only one statement can be run at a time.")),
        more => Err(fault(more.span.start, format!("The query should end before {more}."))),
    }
}

fn columns(query: &mut Query) -> &mut [SelectItem] {
    match &mut *query.body {
        SetExpr::Select(select) => &mut select.projection,
        _ => &mut [],
    }
}

/// A computed column is named as it was typed, on both databases.
fn name_of(column: &SelectItem) -> Option<Ident> {
    match column {
        SelectItem::UnnamedExpr(Expr::Identifier(_) | Expr::CompoundIdentifier(_)) => None,
        SelectItem::UnnamedExpr(expr) => Some(Ident::with_quote('"', shorten(&expr.to_string().replace('"', ""), 50))),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_needs_no_later_row_is_a_listing() {
        let lists = |text: &str| is_listing(&parse(&tokens(text).unwrap()).unwrap());
        assert!(
            lists("SELECT * FROM task_executions") && lists("SELECT a, b + 1 FROM runs WHERE lower(c) = 'd' LIMIT 5")
        );
        for rest in [
            "count(*) FROM runs",
            "a FROM runs GROUP BY a",
            "a FROM runs ORDER BY a",
            "a FROM runs, jobs",
            "DISTINCT a FROM runs",
        ] {
            assert!(!lists(&format!("SELECT {rest}")), "{rest}");
        }
    }
}
