//! Values with a notation of their own. Each is checked while it is read, so an error has its place.

use std::borrow::Cow;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer};

struct Parse<T>(&'static str, fn(&str) -> Option<T>);

impl<T> Visitor<'_> for Parse<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.0)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        let wrong = || E::custom(format!("expected {}, found {:?}", self.0, crate::words::brief(text, 80)));
        self.1(text.trim()).ok_or_else(wrong)
    }
}

macro_rules! notation {
    ($name:ident($inner:ty), $types:tt, $what:literal, $parse:expr) => {
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name(pub $inner);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                from.deserialize_str(Parse($what, $parse)).map(Self)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": $types, "description": $what })
            }
        }
    };
}

notation!(Span(Duration), ["string", "number"], "a duration such as \"00:05:00\" or \"30s\"", parse_duration);
notation!(
    Timeout(Duration),
    ["string", "number"],
    "a duration above zero, such as \"00:05:00\" or \"30s\"",
    |text| { parse_duration(text).filter(|duration| !duration.is_zero()) }
);
notation!(HttpUrl(url::Url), "string", "an address that starts with http:// or https://", |text| {
    url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
});
notation!(MemoryBytes(u64), ["integer", "string"], "a number of bytes, at least 4194304", |text| {
    whole_number(text).filter(|bytes| *bytes >= 4 << 20)
});
notation!(Count(u32), ["integer", "string"], "a whole number above zero", |text| {
    whole_number(text)?.try_into().ok().filter(|count| *count > 0)
});

/// Programs that write JSON may give `8192.0`.
pub fn whole_number(text: &str) -> Option<u64> {
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}

impl HttpUrl {
    /// As text, because joining URLs would drop a last segment such as `/v1`.
    pub fn with(&self, path: &str) -> String {
        let mut url = self.0.clone();
        url.set_path(&format!("{}{path}", self.0.path().trim_end_matches('/')));
        url.into()
    }
}

/// `[d.]hh:mm:ss[.fff]`, a number with `ms`, `s`, `m` or `h`, or bare seconds.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let number = |text: &str| text.trim().parse::<f64>().ok().filter(|number| *number >= 0.0);
    let seconds = match text.split(':').collect::<Vec<_>>()[..] {
        [hours, minutes, seconds] => {
            let (days, hours) = hours.split_once('.').unwrap_or(("0", hours));
            ((number(days)? * 24.0 + number(hours)?) * 60.0 + number(minutes)?) * 60.0 + number(seconds)?
        }
        _ => {
            let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("", 1.0)];
            units.iter().find_map(|(unit, seconds)| Some(number(text.strip_suffix(unit)?)? * seconds))?
        }
    };
    // Ten years, so that adding it to a clock cannot overflow.
    Duration::try_from_secs_f64(seconds.min(3.2e8)).ok()
}

/// Declares a section: every key is optional and has a default.
macro_rules! section {
    ($($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty $(= $default:expr)?,)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, rename_all = "PascalCase")]
        pub struct $name { $($(#[$doc])* pub $field: $type,)* }

        #[allow(clippy::derivable_impls)]
        impl Default for $name {
            fn default() -> Self {
                Self { $($field: section!(@default $($default)?),)* }
            }
        }
    )*};
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
}
pub(super) use section;

/// A key that Orkeon's files hold and that ork has no use for.
pub type Unused = Option<serde_json::Value>;
