//! Lets a group of tasks finish what they have begun.

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

#[derive(Clone, Default)]
pub struct Drain {
    pub begun: CancellationToken,
    pub tasks: TaskTracker,
}

impl Drain {
    pub fn has_begun(&self) -> bool {
        self.begun.is_cancelled()
    }

    pub async fn finish(&self) {
        self.begun.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}
