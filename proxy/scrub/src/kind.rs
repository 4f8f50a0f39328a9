//! What can be found, and sets of it.

use std::str::FromStr;

/// One sort of personal detail or secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Email,
    Phone,
    Card,
    Account,
    NationalId,
    IpAddress,
    Credential,
    UrlSecret,
    HomePath,
    Term,
}

impl Kind {
    pub const ALL: [Kind; 10] = [
        Kind::Email,
        Kind::Phone,
        Kind::Card,
        Kind::Account,
        Kind::NationalId,
        Kind::IpAddress,
        Kind::Credential,
        Kind::UrlSecret,
        Kind::HomePath,
        Kind::Term,
    ];

    /// The name in configuration and policy. In capitals, it begins the kind's placeholders.
    pub fn name(self) -> &'static str {
        match self {
            Kind::Email => "email",
            Kind::Phone => "phone",
            Kind::Card => "card",
            Kind::Account => "account",
            Kind::NationalId => "national_id",
            Kind::IpAddress => "ip_address",
            Kind::Credential => "credential",
            Kind::UrlSecret => "url_secret",
            Kind::HomePath => "home_path",
            Kind::Term => "term",
        }
    }

    pub(crate) fn is_secret(self) -> bool {
        matches!(self, Kind::Credential | Kind::UrlSecret)
    }
}

/// A name that is no [`Kind`]'s.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected one of {}", Kind::ALL.map(Kind::name).join(", "))]
pub struct UnknownKind;

impl FromStr for Kind {
    type Err = UnknownKind;

    fn from_str(name: &str) -> Result<Kind, UnknownKind> {
        Kind::ALL.into_iter().find(|kind| kind.name() == name).ok_or(UnknownKind)
    }
}

/// A set of kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Kinds(u16);

impl Kinds {
    pub const ALL: Kinds = Kinds((1 << Kind::ALL.len()) - 1);
    pub const NONE: Kinds = Kinds(0);

    pub fn contains(self, kind: Kind) -> bool {
        self.0 & (1 << kind as u16) != 0
    }
}

impl FromIterator<Kind> for Kinds {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Kinds {
        Kinds(kinds.into_iter().fold(0, |set, kind| set | (1 << kind as u16)))
    }
}
