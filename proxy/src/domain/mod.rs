//! Types that every stage shares.

mod identity;
mod refusal;
mod secret;
mod text;

pub use identity::{Name, Period, Trust};
pub use refusal::{Class, PluginFault, Refusal, RuleId};
pub use secret::{KeyedHash, Secret, write_private};
pub use text::{nearest, printable};
