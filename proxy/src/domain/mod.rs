//! Types that every stage shares.

pub mod clock;
mod disk;
mod evidence_fault;
mod gauge;
mod identity;
mod refusal;
mod secret;
mod text;
mod token_fault;

pub use disk::reached_disk;
pub use evidence_fault::EvidenceFault;
pub use gauge::{Gauge, Place};
pub use identity::{ANONYMOUS, Name, PUBLIC, Period, SIGNED, Tier, Trust};
pub use refusal::{Class, PluginFault, Refusal, RuleId, Rules};
pub use secret::{KeyedHash, Secret, write_private};
pub use text::{nearest, printable};
pub use token_fault::TokenFault;
