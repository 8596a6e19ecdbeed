//! Jobs' and datasets' names.

use std::sync::LazyLock;

use model::definition::Endpoint;
use model::watched::Family;
use regex::Regex;

use super::event::Dataset;
use crate::text;

/// A name with a date or an id in it is most likely never used again. One with a small number may well be.
pub(super) fn family(name: &str) -> Option<Family> {
    static PARTS: LazyLock<[(Regex, i64); 2]> = LazyLock::new(|| {
        let uuid = "[[:xdigit:]]{8}(?:[-_][[:xdigit:]]{4}){3}[-_][[:xdigit:]]{12}";
        let date = "[0-9]{4}[-_][0-9]{2}[-_][0-9]{2}(?:[Tt_ -][0-9]{2}(?:[-_:]?[0-9]{2}){0,2})?";
        let fleeting = format!("(?:{uuid}|{date}|[0-9]{{6,}}|[[:xdigit:]]{{12,}})(?:[-_.:Tt]?[0-9]+)*");
        [(fleeting.as_str(), 3), ("[[:alnum:]]*[0-9][[:alnum:]]*", 100)]
            .map(|(part, most)| (Regex::new(part).expect("it is valid"), most))
    });
    let (part, most) = PARTS.iter().find(|(part, _)| part.is_match(name))?;
    Some(Family { pattern: part.replace_all(name, "*").into_owned(), most: *most })
}

/// The first of the datasets, and how many more there are.
pub(super) fn endpoint(datasets: &[Dataset]) -> Option<Endpoint> {
    let first = datasets.iter().min_by_key(|dataset| (&dataset.namespace, &dataset.name))?;
    let (scheme, place) = first.namespace.split_once("://").unwrap_or((first.namespace.split(':').next()?, ""));
    let in_bucket =
        || format!("{}/{}", place.rsplit('@').next().unwrap_or_default(), first.name.trim_start_matches('/'));
    let (kind, name) = match scheme.to_lowercase().as_str() {
        "s3" | "s3a" | "s3n" => ("s3".into(), in_bucket()),
        "gs" => ("gcs".into(), in_bucket()),
        "abfss" | "wasbs" => ("azure".into(), in_bucket()),
        other => (text::name(other), first.name.clone()),
    };
    let more = if datasets.len() > 1 { format!(" +{}", datasets.len() - 1) } else { String::new() };
    Some(Endpoint { kind, name: text::name(&text::without_credentials(&name)) + &more })
}
