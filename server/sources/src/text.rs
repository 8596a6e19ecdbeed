//! Text from other systems, made fit to store.

use std::sync::LazyLock;

use model::execution::MAX_ERROR_CHARS;
use model::job::MAX_NAME_CHARS;
pub(crate) use model::text::cause;
use model::text::shorten;
use regex::Regex;

/// Nobody chose such a name with Runboard in mind, so one that breaks its rules is mended rather than refused.
pub(crate) fn name(text: &str) -> String {
    shorten(text.trim(), MAX_NAME_CHARS - 1).replace(char::is_control, " ")
}

pub(crate) fn error(text: &str) -> Option<String> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(|text| shorten(text, MAX_ERROR_CHARS).into_owned())
}

/// Masks the password in a URL, and the value in the likes of `password=...`.
pub fn without_credentials(text: &str) -> String {
    static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i)(://[^/\s:@]*:)[^/\s]+(@)|((?:password|passwd|pwd|secret|token|signature|\bsig|(?:api|access|secret|private|account|auth|license)_?key)=['"]?)[^\s&;,'"]+"#).expect("it is valid")
    });
    CREDENTIAL.replace_all(text, "$1$3***$2").into_owned()
}

pub(crate) fn names_secret(name: &str) -> bool {
    const WORDS: [&str; 10] = [
        "password",
        "passwd",
        "pwd",
        "secret",
        "token",
        "credential",
        "apikey",
        "accesskey",
        "privatekey",
        "accountkey",
    ];
    let name = name.to_lowercase().replace(['_', '-', '.'], "");
    WORDS.iter().any(|word| name.contains(word))
}

/// Whether an environment variable seems to hold a secret, rather than say where one is.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    let has_password = value
        .split_once("://")
        .and_then(|(_, rest)| rest.split_once('@'))
        .is_some_and(|(user, _)| user.contains(':') && !user.contains('/'));
    let name = name.to_uppercase();
    let is_place =
        ["PWD", "OLDPWD"].contains(&name.as_str()) || ["FILE", "PATH", "DIR"].iter().any(|place| name.ends_with(place));
    has_password || (!is_place && (names_secret(&name) || name.contains("PASS") || name.contains("KEY")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_key_is_masked_only_if_it_is_of_a_secret_kind() {
        let masked = super::without_credentials("no rows for partition_key=2027-01-05, api_key=abc");
        assert_eq!(masked, "no rows for partition_key=2027-01-05, api_key=***");
    }
}
