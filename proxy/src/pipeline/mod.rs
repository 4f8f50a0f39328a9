//! The path of one message. Each stage consumes the one before, so nothing can be forwarded unjudged.

mod authenticate;
mod authorize;
mod commit;
mod describe;
mod exchange;
mod forward;
mod gauge;
mod http;
mod look_up;
mod refuse;

use std::sync::Arc;

use arc_swap::ArcSwap;
use jiff::Timestamp;

pub use gauge::Gauge;

use self::authenticate::Received;
use self::exchange::{Answer, Exchange};
use crate::audit::Audit;
use crate::domain::Refusal;
use crate::replay::{Replies, Turns};
use crate::route::Arriving;
use crate::snapshot::Snapshot;
use crate::store::Store;

/// Gives no answer if the message had to wait and the snapshot has changed meanwhile.
async fn judge<'a>(exchange: &mut Exchange<'a>, received: Received<'a>) -> Result<Option<Answer>, Refusal> {
    let authenticated = received.authenticate(exchange)?;
    let described = authenticated.describe(exchange).await?;
    let Some(looked_up) = described.look_up(exchange).await? else { return Ok(None) };
    let permitted = looked_up.authorize(exchange)?;
    if let Some(first_reply) = permitted.repeat(exchange)? {
        return Ok(Some(first_reply));
    }
    let admitted = permitted.commit(exchange).await?;
    admitted.forward(exchange).await.map(Some)
}

/// The live snapshot, and the state that outlives it.
pub struct Proxy {
    pub snapshot: ArcSwap<Snapshot>,
    pub audit: Audit,
    pub store: Store,
    pub requests: Gauge,
    arriving: Arriving,
    replies: Replies,
    turns: Turns,
}

impl Proxy {
    pub fn open(snapshot: Snapshot) -> anyhow::Result<Self> {
        let replay = &snapshot.settings.replay;
        Ok(Self {
            store: Store::open(&snapshot.state_dir)?,
            audit: Audit::open(&snapshot.audit_dir, &snapshot.state_dir, &snapshot.settings.audit)?,
            requests: Gauge::default(),
            arriving: Arriving::default(),
            // A timestamp may lie a window ahead, and is then accepted for a window more.
            replies: Replies::new(replay.reply_cache_size, 2 * replay.window),
            turns: Turns::default(),
            snapshot: ArcSwap::new(Arc::new(snapshot)),
        })
    }

    /// Frees what has expired. Call it about once a second.
    pub fn sweep(&self) {
        self.store.sweep(Timestamp::now());
        self.replies.sweep();
        self.snapshot.load().pools.values().for_each(|pool| pool.close_idle());
    }

    pub fn close(&self) {
        self.store.close();
        self.audit.close(self.requests.count());
    }
}
