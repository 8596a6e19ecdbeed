//! Facets that may hold secrets are not stored. An error may repeat a value from one, so those are masked in it.

use serde_json::Value;

use crate::text::names_secret;

/// A shorter value would mask too much else.
const LEAST_BYTES: usize = 4;
const MOST_SECRETS: usize = 200;

pub(super) fn mask(text: &str, facets: &str) -> String {
    let mut secrets = Vec::new();
    let facets: Value = serde_json::from_str(facets).unwrap_or_default();
    gather(&facets, false, &mut secrets);
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let masked =
        secrets.into_iter().take(MOST_SECRETS).fold(text.to_owned(), |text, secret| text.replace(secret, "***"));
    crate::text::without_credentials(&masked)
}

fn gather<'a>(value: &'a Value, is_secret: bool, found: &mut Vec<&'a str>) {
    match value {
        Value::String(text) if is_secret && text.len() >= LEAST_BYTES => found.push(text),
        Value::Array(items) => items.iter().for_each(|item| gather(item, is_secret, found)),
        Value::Object(fields) => {
            // Variables come as `{"name", "value"}`.
            let is_secret_variable = value["name"].as_str().is_some_and(names_secret);
            for (key, field) in fields {
                gather(field, is_secret || names_secret(key) || (is_secret_variable && key == "value"), found);
            }
        }
        _ => {}
    }
}
