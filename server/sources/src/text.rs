//! Text from other systems, made fit to store.

use std::sync::LazyLock;

use model::execution::MAX_ERROR_CHARS;
use model::job::MAX_NAME_CHARS;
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
        Regex::new(r#"(?i)(://[^/\s:@]*:)[^/\s]+(@)|((?:password|passwd|pwd|secret|token|signature|\bsig|_key)=['"]?)[^\s&;,'"]+"#).expect("it is valid")
    });
    CREDENTIAL.replace_all(text, "$1$3***$2").into_owned()
}

/// The innermost, which is the one that says what to mend.
pub(crate) fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
