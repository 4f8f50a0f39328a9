//! Hashes keyed with this server's secret, which stand in for text that is never written down.

use std::path::Path;

use crate::domain::KeyedHash;

pub struct Pseudonyms(pub(super) KeyedHash);

impl Pseudonyms {
    pub fn read(state_dir: &Path) -> anyhow::Result<Self> {
        super::keys::read_hash(state_dir).map(Self)
    }

    /// For text that a caller chose. Equal texts get equal hashes, on this server only.
    pub fn of(&self, text: &str) -> String {
        ["hash:", &const_hex::encode(self.0.of(&[text]).split_at(12).0)].concat()
    }

    /// The whole hash of a payload, in hex.
    pub fn payload(&self, text: &str) -> String {
        const_hex::encode(self.0.of(&["payload", text]))
    }

    /// What one agent knows a peer by. It is another for each agent.
    pub fn alias(&self, agent: &str, peer: &str) -> String {
        const_hex::encode(self.0.of(&["alias", agent, peer]).split_at(16).0)
    }
}
