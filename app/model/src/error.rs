/// Why a use case did not happen. Each message is written for the person who asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    /// A fault in a query, at a line and a column that count from 1.
    #[error("Line {line}, column {column}: {why}")]
    InQuery { line: usize, column: usize, why: String },
    #[error("{0}")]
    NotFound(String),
    /// The request is well formed, but the thing is in a state that does not allow it.
    #[error("{0}")]
    Conflict(String),
    #[error("Sign in, or send a valid token as \"Authorization: Bearer TOKEN\".")]
    Unauthenticated,
    #[error("{0}")]
    Forbidden(String),
    #[error("Runboard has more writes waiting than it can hold. Try again in a second.")]
    Busy,
    #[error("There have been too many attempts. Wait a minute, and try again.")]
    TooMany,
    /// The database failed. Nothing was stored, and asking again may work.
    #[error("The database failed: {0}")]
    Storage(String),
    #[error("The database's disk is full. Runs can be read and cancelled; new work waits until there is space.")]
    DiskFull,
    /// An agent cannot reach its server.
    #[error("{0}")]
    Unavailable(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(message.into())
    }

    /// Whether the request is not at fault, so that asking again may work.
    pub fn may_pass(&self) -> bool {
        !matches!(self, Self::Invalid(_) | Self::InQuery { .. } | Self::NotFound(_) | Self::Conflict(_))
    }

    pub fn no_run(id: crate::RunId) -> Self {
        Self::NotFound(format!("There is no run {id}."))
    }

    pub fn no_job(name: &str) -> Self {
        Self::NotFound(format!("There is no job named \"{}\".", crate::text::shorten(name, 80)))
    }
}
