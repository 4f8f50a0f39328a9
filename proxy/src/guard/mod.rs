//! The URL guard: which URLs from a message may be used, and which addresses they may lead to.

mod allow_list;
mod entry;
mod fetch;
mod reach;
mod resolve;
mod url;

pub use allow_list::{Admitted, AllowList};
pub use fetch::{FetchLimits, Fetcher, Unfetched};
pub use reach::Reach;
pub use resolve::resolve;
pub use url::Blocked;
