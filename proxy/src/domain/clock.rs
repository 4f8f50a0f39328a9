//! The time by which messages are judged.

use std::sync::OnceLock;

use jiff::Timestamp;

static STOPPED_AT: OnceLock<Timestamp> = OnceLock::new();

pub fn now() -> Timestamp {
    STOPPED_AT.get().copied().unwrap_or_else(Timestamp::now)
}

/// For the rest of this process, which must serve nobody.
pub fn stop_at(time: Timestamp) {
    STOPPED_AT.get_or_init(|| time);
}
