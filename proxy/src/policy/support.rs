//! What policy knows of a request beyond its parties and its plugin's facts.

use hornwork_scrub::Kind;

use crate::domain::Name;
use crate::plugin::contract::{Fact, FactValue};
use crate::privacy::Counts;

/// The context members that these fill.
pub const MEMBERS: [&str; 3] = ["evidence", "findings", "approvals"];

/// What the host itself has read in a request's body.
#[derive(Clone, Default)]
pub struct Particulars {
    pub args: Vec<Fact>,
    pub scrubbed: Counts,
}

impl Particulars {
    /// `context.scrubbed`.
    pub(super) fn scrubbed_facts(&self) -> Vec<Fact> {
        let each = Kind::ALL
            .map(|kind| (kind.name(), FactValue::Integer(self.scrubbed.get(&kind).copied().unwrap_or(0).into())));
        let all = [
            ("count", FactValue::Integer(self.scrubbed.values().copied().map(i64::from).sum())),
            ("kinds", FactValue::Texts(self.scrubbed.keys().map(|kind| kind.name().to_owned()).collect())),
        ];
        each.into_iter().chain(all).map(|(name, value)| Fact { name: name.to_owned(), value }).collect()
    }
}

#[derive(Clone, Default)]
pub struct Support {
    pub evidence: Option<Summary>,
    /// Compartments.
    pub approvals: Vec<Name>,
}

/// `context.evidence` and `context.findings`; the core schema explains each member.
#[derive(Clone, Default)]
pub struct Summary {
    pub allowed: bool,
    pub denied: bool,
    pub challenged: bool,
    pub issuers: Vec<String>,
    pub independent: usize,
    pub unbound: Vec<String>,
    pub findings: Vec<Fact>,
}

impl Summary {
    pub(super) fn facts(&self) -> Vec<Fact> {
        let facts = [
            ("allowed", FactValue::Boolean(self.allowed)),
            ("denied", FactValue::Boolean(self.denied)),
            ("challenged", FactValue::Boolean(self.challenged)),
            ("issuers", FactValue::Texts(self.issuers.clone())),
            ("count", FactValue::Integer(self.issuers.len() as i64)),
            ("independent", FactValue::Integer(self.independent as i64)),
            ("unbound", FactValue::Texts(self.unbound.clone())),
        ];
        facts.map(|(name, value)| Fact { name: name.to_owned(), value }).into()
    }
}
