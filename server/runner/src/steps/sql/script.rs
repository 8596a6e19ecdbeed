//! Cuts SQL into statements, and finds the parameters in each: `:name`, or `$1` for a list of them.

use std::collections::BTreeMap;

use model::plan::JsonTemplate;
use sqlparser::dialect::{Dialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::tokenizer::{Location, Token, Tokenizer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    Reads,
    Changes,
    Other,
}

#[derive(Debug)]
pub(super) struct Statement {
    /// Such as `INSERT`.
    pub verb: String,
    pub effect: Effect,
    /// In order of first use.
    pub params: Vec<String>,
    pieces: Vec<Piece>,
    /// Those outside brackets, in capitals.
    words: Vec<String>,
}

#[derive(Debug)]
enum Piece {
    Text(String),
    Param(usize),
}

impl Statement {
    /// With `param(index)` in the place of each parameter.
    pub fn text(&self, param: impl Fn(usize) -> String) -> String {
        let text = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Param(index) => param(*index),
        };
        self.pieces.iter().map(text).collect()
    }

    pub fn numbered(&self) -> String {
        self.text(|index| format!("${}", index + 1))
    }
}

/// Says what is wrong with a step's SQL in either dialect, since its database may be a secret.
pub(super) fn check(text: &str, params: &BTreeMap<String, JsonTemplate>, transaction: bool) -> Result<(), String> {
    let statements = split(text, &PostgreSqlDialect {}, params).or_else(|_| split(text, &SQLiteDialect {}, params))?;
    if statements.is_empty() {
        return Err("it holds no statement".into());
    }
    for Statement { verb, words, .. } in &statements {
        let has = |word: &str| words.iter().any(|other| other == word);
        let ends_it =
            ["BEGIN", "START", "COMMIT", "END", "ABORT"].contains(&verb.as_str()) || (verb == "ROLLBACK" && !has("TO"));
        if transaction && ends_it {
            return Err(format!("the step is one transaction already. Leave out {verb}, or set transaction = false"));
        } else if transaction && verb == "PRAGMA" && has("FOREIGN_KEYS") {
            return Err("SQLite ignores PRAGMA foreign_keys within a transaction. Set transaction = false".into());
        } else if verb == "COPY" && (has("STDIN") || has("STDOUT")) {
            return Err("COPY to or from the client needs psql, in a shell step".into());
        }
    }
    match params.keys().find(|name| !statements.iter().any(|statement| statement.params.contains(name))) {
        Some(unused) if unused.starts_with(|c: char| c.is_ascii_digit()) => {
            Err(format!("it does not use the parameter ${unused}"))
        }
        Some(unused) => Err(format!("it does not use the parameter :{unused}. A parameter goes outside quotes")),
        None => Ok(()),
    }
}

/// Each token with its text as it was written.
fn tokens<'a>(text: &'a str, dialect: &dyn Dialect) -> Result<Vec<(Token, &'a str)>, String> {
    let tokens = Tokenizer::new(dialect, text).tokenize_with_location().map_err(|error| error.to_string())?;
    let (mut rest, mut at) = (text, Location::new(1, 1));
    let with_text = tokens.into_iter().map(|token| {
        let mut length = 0;
        for character in rest.chars() {
            if at >= token.span.end {
                break;
            }
            at = if character == '\n' { Location::new(at.line + 1, 1) } else { Location::new(at.line, at.column + 1) };
            length += character.len_utf8();
        }
        let (written, after) = rest.split_at(length);
        rest = after;
        (token.token, written)
    });
    Ok(with_text.collect())
}

pub(super) fn split(
    text: &str,
    dialect: &dyn Dialect,
    known: &BTreeMap<String, JsonTemplate>,
) -> Result<Vec<Statement>, String> {
    let (mut statements, mut tokens) = (Vec::new(), tokens(text, dialect)?.into_iter().peekable());
    while tokens.peek().is_some() {
        let (mut pieces, mut params, mut words) = (Vec::new(), Vec::<String>::new(), Vec::<String>::new());
        let (mut brackets, mut blocks, mut is_blank) = (0, 0, true);
        while let Some((token, written)) = tokens.next() {
            let name = match &token {
                Token::SemiColon if brackets <= 0 && blocks <= 0 => break,
                Token::Colon => tokens.next_if(|(_, name)| known.contains_key(*name)).map(|(_, name)| name),
                // Within a function's body, `$1` is the function's own.
                Token::Placeholder(_) if blocks > 0 && !known.contains_key(&written[1..]) => None,
                Token::Placeholder(_) if written.starts_with('$') => Some(&written[1..]),
                _ => None,
            };
            if let Some(name) = name {
                known.get(name).ok_or_else(|| format!("params has no value for {written}"))?;
                let index = params.iter().position(|used| used == name).unwrap_or(params.len());
                params.extend((index == params.len()).then(|| name.to_owned()));
                pieces.push(Piece::Param(index));
                continue;
            }
            is_blank &= matches!(token, Token::Whitespace(_));
            brackets += i32::from(token == Token::LParen) - i32::from(token == Token::RParen);
            if matches!(token, Token::Word(_)) && (brackets == 0 || words.is_empty()) {
                let word = written.to_uppercase();
                // The body of a trigger or function holds semicolons of its own.
                let has_body =
                    words.iter().take(4).any(|word| matches!(word.as_str(), "TRIGGER" | "FUNCTION" | "PROCEDURE"));
                blocks +=
                    i32::from(has_body) * (i32::from(word == "BEGIN" || word == "CASE") - i32::from(word == "END"));
                words.push(word);
            }
            pieces.push(Piece::Text(written.to_owned()));
        }
        let main = words.iter().find(|word| words[0] != "WITH" || effect_of(word) != Effect::Other);
        let verb = main.cloned().unwrap_or("The statement".into());
        let effect = if verb == "SELECT" && words.iter().any(|word| word == "INTO") {
            Effect::Changes
        } else {
            effect_of(&verb)
        };
        statements.extend((!is_blank).then_some(Statement { effect, verb, params, pieces, words }));
    }
    Ok(statements)
}

fn effect_of(verb: &str) -> Effect {
    match verb {
        "SELECT" | "VALUES" | "TABLE" => Effect::Reads,
        "INSERT" | "UPDATE" | "DELETE" | "MERGE" | "REPLACE" => Effect::Changes,
        _ => Effect::Other,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn statements(text: &str) -> Vec<(String, Effect)> {
        let known = [("id".to_owned(), JsonTemplate::Null), ("2".to_owned(), JsonTemplate::Null)].into();
        let statements = split(text, &PostgreSqlDialect {}, &known).unwrap();
        statements.iter().map(|statement| (statement.numbered().trim().to_owned(), statement.effect)).collect()
    }

    #[test]
    fn only_real_semicolons_and_parameters_count() {
        let script = "-- é; :id\nselect ':id;', $a$ :id; $a$, a[1:n], :id::int, $2, :id;\r\n;
            WITH old AS (SELECT 1) DELETE FROM t;
            CREATE TRIGGER t AFTER INSERT ON t BEGIN SELECT CASE WHEN 1 THEN 2 END; SELECT 3; END; -- done";
        let expected = [
            ("-- é; :id\nselect ':id;', $a$ :id; $a$, a[1:n], $1::int, $2, $1", Effect::Reads),
            ("WITH old AS (SELECT 1) DELETE FROM t", Effect::Changes),
            ("CREATE TRIGGER t AFTER INSERT ON t BEGIN SELECT CASE WHEN 1 THEN 2 END; SELECT 3; END", Effect::Other),
        ];
        assert_eq!(statements(script), expected.map(|(text, effect)| (text.to_owned(), effect)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn tokens_add_up_to_the_text(text in "([a-z0-9 €'\"$:;.()*/\\\\\r\n-]|--|E'|\\$\\$){0,30}") {
            if let Ok(tokens) = tokens(&text, &PostgreSqlDialect {}) {
                prop_assert_eq!(tokens.iter().map(|(_, written)| *written).collect::<String>(), &text[..]);
                _ = split(&text, &PostgreSqlDialect {}, &BTreeMap::new());
            }
        }
    }
}
