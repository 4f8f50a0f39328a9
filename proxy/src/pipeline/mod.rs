//! The path of one message. Each stage consumes the one before, so nothing can be forwarded unjudged.

mod amend;
mod arrival;
mod authenticate;
mod authorize;
mod bearer;
mod bind;
mod commit;
mod consult;
mod describe;
mod drain;
mod enrol;
mod escalate;
mod evidence;
mod exchange;
mod forward;
mod http;
mod identify;
mod look_up;
mod refuse;
mod rehearse;
mod relay;
mod release;
mod resource;
mod resume;
mod socket;
mod stream;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use arc_swap::ArcSwap;
use moka::sync::Cache;

pub use arrival::Remote;
pub use drain::Drain;
pub use http::ResponseBody;
pub use rehearse::{Rehearsal, rehearse};

use self::authenticate::Received;
use self::exchange::{Answer, Exchange};
use crate::approval::Approvals;
use crate::audit::Audit;
use crate::caller::Callers;
use crate::domain::{Gauge, Name, Refusal, clock};
use crate::registry::Registry;
use crate::replay::{Replies, Turns};
use crate::route::{Arriving, Site};
use crate::snapshot::Snapshot;
use crate::store::Store;

const MAX_LISTED_NAMES: u64 = 65_536;

/// Gives no answer if the message had to wait, and the snapshot or the agent's trust has changed meanwhile.
async fn judge<'a>(exchange: &mut Exchange<'a>, received: Received<'a>) -> Result<Option<Answer>, Refusal> {
    let authenticated = received.authenticate(exchange).await?;
    let described = authenticated.describe(exchange).await?;
    let Some(looked_up) = described.look_up(exchange).await? else { return Ok(None) };
    if let Some(first_reply) = looked_up.repeat(exchange)? {
        return Ok(Some(first_reply));
    }
    let permitted = looked_up.authorize(exchange).await?;
    let admitted = permitted.commit(exchange).await?;
    admitted.forward(exchange).await.map(Some)
}

/// The live snapshot, and the state that outlives it.
pub struct Proxy {
    pub snapshot: ArcSwap<Snapshot>,
    pub audit: Arc<Audit>,
    pub store: Arc<Store>,
    pub registry: Registry,
    pub approvals: Approvals,
    pub callers: Callers,
    pub drain: Drain,
    pub requests: Gauge,
    pub sockets: Gauge,
    pub streams: Gauge,
    pub sequence_gaps: AtomicU64,
    /// Where the listener is, for when `public_url` is not set.
    address: SocketAddr,
    /// Names that agents have listed, which the audit log may therefore show.
    listed: Cache<(Name, String), ()>,
    arriving: Arriving,
    replies: Replies,
    turns: Turns,
    /// What would be forwarded is not.
    is_rehearsal: bool,
}

impl Proxy {
    pub fn open(snapshot: Snapshot, address: SocketAddr) -> anyhow::Result<Self> {
        let replay = &snapshot.settings.replay;
        let store = Arc::new(Store::open(&snapshot.state_dir)?);
        let audit = Arc::new(Audit::open(&snapshot.audit_dir, &snapshot.state_dir, &snapshot.settings.audit)?);
        let registry = Registry::open(store.clone(), audit.clone())?;
        registry.declare(&snapshot.settings);
        Ok(Self {
            approvals: Approvals::open(store.clone(), audit.clone())?,
            callers: Callers::open(store.clone(), audit.clone(), registry.restrictions.clone())?,
            registry,
            store,
            audit,
            drain: Drain::default(),
            requests: Gauge::default(),
            sockets: Gauge::default(),
            streams: Gauge::default(),
            sequence_gaps: AtomicU64::new(0),
            address,
            listed: Cache::new(MAX_LISTED_NAMES),
            arriving: Arriving::default(),
            // A timestamp may lie a window ahead, and is then accepted for a window more.
            replies: Replies::new(replay.reply_cache_size, 2 * replay.window),
            turns: Turns::default(),
            is_rehearsal: false,
            snapshot: ArcSwap::new(Arc::new(snapshot)),
        })
    }

    pub fn site<'a>(&self, snapshot: &'a Snapshot) -> Site<'a> {
        Site { listen: &snapshot.settings.listen, address: self.address }
    }

    pub fn swap(&self, snapshot: Snapshot) {
        self.audit.configure(&snapshot.settings.audit);
        self.registry.declare(&snapshot.settings);
        self.snapshot.store(Arc::new(snapshot));
        self.registry.restrictions.send_replace(());
    }

    /// Runs the timers and frees what has expired. Call it about once a second.
    pub fn sweep(&self) {
        let (snapshot, now) = (self.snapshot.load_full(), clock::now());
        if !self.drain.has_begun() {
            self.registry.sweep(&snapshot.settings);
        }
        self.store.sweep(now);
        self.approvals.sweep(now);
        self.replies.sweep();
        snapshot.close_idle_connections();
    }

    pub fn close(&self) {
        self.store.close();
        self.audit.close(self.requests.count());
    }
}
