//! Waiting for a writer thread.

use std::time::Duration;

use tokio::sync::oneshot;

/// A disk that takes longer counts as failed.
const PATIENCE: Duration = Duration::from_secs(10);

pub async fn reached_disk(written: oneshot::Receiver<bool>) -> bool {
    tokio::time::timeout(PATIENCE, written).await == Ok(Ok(true))
}
