use serde::{Deserialize, Serialize};

macro_rules! id {
    ($name:ident, $noun:literal) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        #[serde(transparent)]
        pub struct $name(pub i64);

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }

        impl std::str::FromStr for $name {
            type Err = crate::Error;

            fn from_str(text: &str) -> crate::Result<Self> {
                text.parse().map(Self).map_err(|_| {
                    let text = crate::text::shorten(text, 40);
                    crate::Error::Invalid(format!("\"{text}\" is not a {} id, which is a whole number.", $noun))
                })
            }
        }
    };
}

id!(JobId, "job");
id!(RunId, "run");
