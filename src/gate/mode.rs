//! The five modes, strictest first, and what each does with a class of call.

use serde::{Deserialize, Serialize};

use super::Verdict::{self, Allow, Ask, Deny};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    Plan,
    DontAsk,
    #[default]
    Default,
    AcceptEdits,
    BypassPermissions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Read,
    ShellRead,
    NetRead,
    Edit,
    Execute,
}

impl Mode {
    pub const NAMES: [&str; 5] = ["plan", "dontAsk", "default", "acceptEdits", "bypassPermissions"];
    const ALL: [Self; 5] =
        [Self::Plan, Self::DontAsk, Self::Default, Self::AcceptEdits, Self::BypassPermissions];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    pub fn verdict(self, class: Class) -> Verdict {
        let by_mode = match class {
            Class::Read => [Allow; 5],
            Class::ShellRead => [Allow, Deny, Allow, Allow, Allow],
            Class::Edit => [Deny, Deny, Ask, Allow, Allow],
            Class::NetRead | Class::Execute => [Deny, Deny, Ask, Ask, Allow],
        };
        by_mode[self as usize]
    }
}

impl std::str::FromStr for Mode {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let found = Self::ALL
            .into_iter()
            .find(|mode| mode.name().eq_ignore_ascii_case(&text.replace(['-', '_'], "")));
        found.ok_or_else(|| {
            anyhow::anyhow!("the mode must be one of {}, not {text:?}", Self::NAMES.join(", "))
        })
    }
}
