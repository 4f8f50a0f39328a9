//! What a request has in its favour beyond its credential: evidence and approvals.

use crate::domain::Name;
use crate::plugin::contract::{Fact, FactValue};

/// The context members that these fill.
pub const MEMBERS: [&str; 3] = ["evidence", "findings", "approvals"];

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
