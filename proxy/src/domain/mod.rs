//! Types that every stage shares.

mod disk;
mod evidence_fault;
mod identity;
mod refusal;
mod secret;
mod text;

pub use disk::reached_disk;
pub use evidence_fault::EvidenceFault;
pub use identity::{Name, Period, Trust};
pub use refusal::{Class, PluginFault, Refusal, RuleId, Rules};
pub use secret::{KeyedHash, Secret, write_private};
pub use text::{nearest, printable};
