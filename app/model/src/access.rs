//! Who may do what, and the record of what they did.

use serde::{Deserialize, Serialize};

use crate::{Error, Result, Timestamp};

pub const PASSWORD_CHARS: std::ops::RangeInclusive<usize> = 12..=256;

words! {
    /// The order is that of the bits on disk.
    Permission as "permission" {
        Read = "read",
        Operate = "operate",
        Snapshots = "snapshots",
        Debug = "debug",
        Sql = "sql",
        Report = "report",
        Agent = "agent",
        Admin = "admin",
    }
}

impl Permission {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Read => "See jobs, runs and logs",
            Self::Operate => "Run, restart, cancel and park",
            Self::Snapshots => "See runs' inputs and outputs",
            Self::Debug => "Execute a step again, with any input",
            Self::Sql => "Query with SQL",
            Self::Report => "Report runs",
            Self::Agent => "Execute runs, as an agent",
            Self::Admin => "Define jobs, and change people, alerts and retention",
        }
    }

    /// With what it is of no use without.
    fn bits(self) -> i64 {
        let implied: &[Self] = match self {
            Self::Admin => Self::ALL,
            Self::Debug => &[Self::Read, Self::Operate, Self::Snapshots],
            Self::Operate | Self::Snapshots | Self::Sql => &[Self::Read],
            Self::Read | Self::Report | Self::Agent => &[],
        };
        implied.iter().chain([&self]).fold(0, |bits, permission| bits | 1 << *permission as i64)
    }
}

/// Typed as a role or permissions, such as `operator, sql`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = String, example = "operator, sql"))]
pub struct Rights(pub i64);

impl From<Permission> for Rights {
    fn from(permission: Permission) -> Self {
        Self(permission.bits())
    }
}

impl Rights {
    pub fn has(self, permission: Permission) -> bool {
        self.0 >> permission as i64 & 1 == 1
    }

    pub fn and(self, more: Self) -> Self {
        Self(self.0 | more.0)
    }

    pub fn why_not(self, permission: Permission) -> Option<String> {
        (!self.has(permission)).then(|| format!("This needs the permission “{permission}”, which an admin can give."))
    }

    pub fn need(self, permission: Permission) -> Result<()> {
        self.why_not(permission).map_or(Ok(()), |why| Err(Error::Forbidden(why)))
    }

    /// The fewest permissions that make it up.
    pub fn listed(self) -> Vec<Permission> {
        let held = || Permission::ALL.iter().copied().filter(move |permission| self.has(*permission));
        let is_implied = |one: &Permission| held().any(|other| other != *one && Self::from(other).has(*one));
        held().filter(|one| !is_implied(one)).collect()
    }

    /// As a person's role, with what they have besides.
    pub fn as_role(self) -> String {
        let roles = [(Permission::Admin, "admin"), (Permission::Operate, "operator"), (Permission::Read, "viewer")];
        let role = roles.into_iter().find(|(permission, _)| self.has(*permission));
        let more = self.listed().into_iter().filter(|one| role.is_none_or(|(role, _)| role != *one));
        Vec::from_iter(role.map(|(_, name)| name).into_iter().chain(more.map(Permission::as_str))).join(", ")
    }
}

impl std::str::FromStr for Rights {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut rights = Self::default();
        for word in text.split([',', '+', ';', ' ']).filter(|word| !word.is_empty()) {
            rights = rights.and(Self::from(match word.to_lowercase().as_str() {
                "viewer" => Permission::Read,
                "operator" => Permission::Operate,
                word => {
                    word.parse().map_err(|error| Error::Invalid(format!("{error}; or the role viewer or operator.")))?
                }
            }));
        }
        Some(rights).filter(|rights| rights.0 != 0).ok_or_else(|| Error::invalid("Name a role or a permission."))
    }
}

impl std::fmt::Display for Rights {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&Vec::from_iter(self.listed().into_iter().map(Permission::as_str)).join(", "))
    }
}

impl Serialize for Rights {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Rights {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Person {
    pub name: String,
    pub rights: Rights,
    /// They sign in through OpenID Connect, and their groups decide their rights.
    pub is_external: bool,
    pub created_at: Timestamp,
    pub signed_in_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Token {
    /// Recorded as who did whatever is done with it.
    pub name: String,
    pub scope: Rights,
    /// The only cluster that it serves as an agent.
    pub cluster: Option<String>,
    pub expires_at: Option<Timestamp>,
    #[serde(default, skip_deserializing)]
    pub created_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct AuditEntry {
    pub id: i64,
    pub at: Timestamp,
    pub who: String,
    /// Such as `run.cancel`.
    pub action: String,
    pub subject: String,
    pub detail: String,
}

/// Each text is looked for in any letter case.
#[derive(Clone, Debug, Default)]
pub struct AuditFilter {
    pub who: Option<String>,
    pub action: Option<String>,
    /// In the subject or the detail.
    pub text: Option<String>,
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    /// An entry's id.
    pub before: Option<i64>,
}

impl AuditFilter {
    pub const KEYS: [&str; 6] = ["who", "action", "text", "from", "to", "cursor"];

    pub fn read(get: impl Fn(&str) -> Option<String>, zone: &dyn crate::time::Zone) -> Result<Self> {
        let get = |key| get(key).map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        let time = |key, ends| get(key).map(|text| crate::typed::parse_time(&text, zone, ends)).transpose();
        let before = get("cursor").map(|text| crate::typed::parse_count(&text)).transpose()?;
        Ok(Self {
            who: get("who"),
            action: get("action"),
            text: get("text"),
            from: time("from", false)?,
            to: time("to", true)?,
            before,
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct AuditPage {
    /// Newest first. It may be short, or empty, if the search stopped before the oldest entry.
    pub items: Vec<AuditEntry>,
    /// Pass it as `cursor` to go on.
    pub next: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_set_of_rights_reads_back_from_both_of_its_spellings() {
        for bits in 1..1 << Permission::ALL.len() {
            let chosen = Permission::ALL.iter().filter(|permission| Rights(bits).has(**permission));
            let rights = chosen.fold(Rights::default(), |rights, permission| rights.and((*permission).into()));
            assert_eq!([rights.to_string().parse(), rights.as_role().parse()], [Ok(rights), Ok(rights)]);
        }
        assert_eq!(" Operator + SQL".parse::<Rights>().unwrap().as_role(), "operator, sql");
    }
}
