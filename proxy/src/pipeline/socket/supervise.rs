//! Ends a session whose caller never proves itself, or whose parties lose their standing, also while it is idle.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;

use super::Session;
use crate::domain::Trust;
use crate::pipeline::arrival::{find_route, source};

/// A certificate's end is not tracked, so a session that rests on one is looked at this often.
const CERTIFICATE_CHECK: Duration = Duration::from_secs(1);

impl Session {
    pub(super) async fn supervise(&self) -> CloseCode {
        let mut restrictions = self.proxy.registry.restrictions.subscribe();
        let limits = self.proxy.snapshot.load().settings.limits.clone();
        let watch = async {
            if let Err(code) = self.await_first_frame(limits.idle_timeout).await {
                return code;
            }
            let mut next_ping = Instant::now() + limits.idle_timeout / 2;
            while let Some(holds_for) = self.standing_holds_for() {
                tokio::select! {
                    _ = restrictions.changed() => {}
                    () = sleep(holds_for) => {}
                    () = sleep_until(next_ping) => {
                        [Some(&self.caller), self.upstream.get()].into_iter().flatten().for_each(|link| link.ping());
                        next_ping += limits.idle_timeout / 2;
                    }
                }
            }
            // A frame that has just bound the session is still owed its refusal.
            self.finish_frames(Duration::from_millis(200)).await;
            CloseCode::Policy
        };
        match self.proxy.drain.begun.run_until_cancelled(watch).await {
            Some(code) => code,
            None => {
                self.finish_frames(limits.drain_timeout).await;
                CloseCode::Away
            }
        }
    }

    /// Until then anyone may be filling a frame's worth of memory, which counts as a body that is arriving.
    async fn await_first_frame(&self, patience: Duration) -> Result<(), CloseCode> {
        let (source, capacity) = {
            let snapshot = self.proxy.snapshot.load();
            (source(&snapshot, &self.head, &self.remote), snapshot.settings.limits.arriving_size)
        };
        let mut share = self.proxy.arriving.begin(source, capacity).map_err(|_| CloseCode::Again)?;
        share.grow(self.frame_size).map_err(|_| CloseCode::Again)?;
        timeout(patience, self.bound.cancelled()).await.map_err(|_| CloseCode::Policy)
    }

    /// How long the session may go on unless something changes; nothing if it must end now.
    fn standing_holds_for(&self) -> Option<Duration> {
        let (snapshot, pair, now) = (self.proxy.snapshot.load(), self.pair()?, Timestamp::now());
        find_route(&snapshot, &self.head).ok()?;
        snapshot.peers.get(&pair.peer).filter(|peer| peer.standing.trust == Trust::Trusted)?;
        if self
            .proxy
            .registry
            .enrolled_as(&pair.agent)
            .is_some_and(|slot| matches!(slot.entry.trust, Trust::Revoked | Trust::Rejected))
        {
            return None;
        }
        match pair.signer {
            Some(signer) => {
                let validity =
                    snapshot.key_validity.get(&signer.fingerprint()).filter(|validity| validity.includes(now))?;
                Some(validity.end.map_or(Duration::from_secs(3600), |end| now.duration_until(end).unsigned_abs()))
            }
            None => snapshot
                .certified(self.remote.certificate.as_deref())
                .filter(|scope| scope.peer.key == pair.peer)
                .map(|_| CERTIFICATE_CHECK),
        }
    }
}
