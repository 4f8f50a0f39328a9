//! Names, trust states, and how long a credential holds.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

const MAX_NAME_CHARACTERS: usize = 128;

/// The name of a peer, agent, key, route, compartment or plugin.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(Arc<str>);

#[derive(Debug, thiserror::Error)]
#[error("a name has 1 to {MAX_NAME_CHARACTERS} characters, no control characters, and no space at either end")]
pub struct BadName;

impl Name {
    pub fn literal(name: &'static str) -> Self {
        Self(name.into())
    }
}

/// Whoever calls without a credential, on a route that takes such callers.
pub const ANONYMOUS: &str = "anonymous";
/// Begins the name of a sender who has proved an id that is no configured peer's.
pub const SIGNED: &str = "signed:";
/// Their compartment.
pub const PUBLIC: &str = "public";

impl FromStr for Name {
    type Err = BadName;

    fn from_str(text: &str) -> Result<Self, BadName> {
        let fits = (1..=MAX_NAME_CHARACTERS).contains(&text.chars().count());
        (fits && text.trim() == text && !text.contains(char::is_control)).then(|| Self(text.into())).ok_or(BadName)
    }
}

impl TryFrom<String> for Name {
    type Error = BadName;

    fn try_from(text: String) -> Result<Self, BadName> {
        text.parse()
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Trust {
    Discovered,
    Pending,
    Trusted,
    Quarantined,
    Rejected,
    Offline,
    Stale,
    Revoked,
}

impl Trust {
    pub const ALL: [Self; 8] = [
        Self::Discovered,
        Self::Pending,
        Self::Trusted,
        Self::Quarantined,
        Self::Rejected,
        Self::Offline,
        Self::Stale,
        Self::Revoked,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|trust| trust.name() == name)
    }

    /// A state that someone imposed, and that the agent cannot leave by itself.
    pub fn is_restriction(self) -> bool {
        matches!(self, Self::Quarantined | Self::Rejected | Self::Revoked)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Discovered => "discovered",
            Self::Pending => "pending",
            Self::Trusted => "trusted",
            Self::Quarantined => "quarantined",
            Self::Rejected => "rejected",
            Self::Offline => "offline",
            Self::Stale => "stale",
            Self::Revoked => "revoked",
        }
    }
}

/// How far a caller has shown who it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    Public,
    Verified,
    #[default]
    Trusted,
    /// It holds the agent's own key. No setting says so.
    #[serde(skip)]
    Owned,
}

impl Tier {
    pub fn name(self) -> &'static str {
        match self {
            Self::Public => "public",
            Self::Verified => "verified",
            Self::Trusted => "trusted",
            Self::Owned => "owned",
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Period {
    pub start: Option<Timestamp>,
    pub end: Option<Timestamp>,
}

impl Period {
    pub fn includes(self, time: Timestamp) -> bool {
        self.start.is_none_or(|start| start <= time) && self.end.is_none_or(|end| time <= end)
    }
}
