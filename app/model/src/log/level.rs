use serde::Deserialize;

words! {
    Level as "log level" {
        Debug = "debug",
        Info = "info",
        Warn = "warn",
        Error = "error",
    }
}

/// A level is looked for only this far into a line.
const PREFIX_BYTES: usize = 120;

impl Level {
    /// The level that a line states in its prefix or its JSON; `Info` if it states none.
    pub fn of(line: &[u8]) -> Self {
        let stated = if line.first() == Some(&b'{') { Self::in_json(line) } else { Self::in_prefix(line) };
        stated.unwrap_or(Self::Info)
    }

    fn named(word: &[u8]) -> Option<Self> {
        const NAMES: [(Level, &[&str]); 4] = [
            (Level::Info, &["info", "notice"]),
            (Level::Debug, &["debug", "trace"]),
            (Level::Warn, &["warn", "warning"]),
            (Level::Error, &["error", "err", "fatal", "critical", "severe", "panic"]),
        ];
        let is_word = |name: &&str| name.as_bytes().eq_ignore_ascii_case(word);
        NAMES.into_iter().find(|(_, names)| names.iter().any(is_word)).map(|(level, _)| level)
    }

    fn in_json(line: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Record {
            #[serde(alias = "levelname", alias = "severity", alias = "log.level")]
            level: serde_json::Value,
        }
        let level = serde_json::from_slice::<Record>(line).ok()?.level;
        // Pino and Bunyan number their levels.
        match level.as_u64() {
            Some(..30) => Some(Self::Debug),
            Some(30..40) => Some(Self::Info),
            Some(40..50) => Some(Self::Warn),
            Some(_) => Some(Self::Error),
            None => Self::named(level.as_str()?.as_bytes()),
        }
    }

    /// "0 errors" and "retrying after error" state no level. A word does if it comes first, is in capitals,
    /// or is set off as in `[error]`, `level=error` and `cc: error:`; and only a few words may come before it.
    fn in_prefix(line: &[u8]) -> Option<Self> {
        let line = &line[..line.len().min(PREFIX_BYTES)];
        let (mut index, mut words_before) = (0, 0);
        while index < line.len() && words_before <= 4 {
            if line[index] == 0x1b {
                index += line[index..].iter().position(u8::is_ascii_alphabetic)? + 1;
                continue;
            }
            let length = line[index..].iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
            let (before, word, after) = (&line[..index], &line[index..index + length], line.get(index + length));
            index += length.max(1);
            if length < 3 || word[0].is_ascii_digit() {
                continue;
            }
            if let Some(level) = Self::named(word) {
                let set_off = matches!(after, Some(b']' | b':')) || before.ends_with(b"level=");
                let leads = words_before == 0 && !before.iter().rev().take(2).any(u8::is_ascii_digit);
                let stands_alone = !matches!(after, Some(b'=' | b'.'));
                if set_off || (stands_alone && (leads || word.iter().all(u8::is_ascii_uppercase))) {
                    return Some(level);
                }
            }
            words_before += 1;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::Level::{self, *};

    #[test]
    fn a_line_has_the_level_that_it_states() {
        for (line, level) in [
            ("ERROR could not connect", Error),
            ("error: could not connect", Error),
            ("warning: slow", Warn),
            ("[debug] cache miss", Debug),
            ("WARNING:root:disk is filling", Warn),
            ("2027-01-02 15:04:05,123 - loader - ERROR - failed", Error),
            ("2027-01-02T15:04:05.123Z  WARN loader: slow", Warn),
            ("2027/01/02 15:04:05 [error] 12#12: open() failed", Error),
            ("[2027-01-02 15:04:05,123: DEBUG/MainProcess] ready", Debug),
            ("time=2027-01-02T15:04:05Z level=warn msg=slow", Warn),
            ("psql: error: connection refused", Error),
            ("\x1b[1;31mERROR\x1b[0m failed", Error),
            (r#"{"msg":"failed","level":"error"}"#, Error),
            (r#"{"level":40,"msg":"slow"}"#, Warn),
            ("INFO retrying after ERROR", Info),
            ("loaded 10 rows, 0 errors", Info),
            ("0 error rows", Info),
            ("retrying after error in step", Info),
            ("error.log rotated", Info),
            ("error=0 rows=12", Info),
            (r#"{"msg":"error"}"#, Info),
            ("", Info),
        ] {
            assert_eq!(Level::of(line.as_bytes()), level, "{line}");
        }
    }
}
