//! Ends a session whose caller never proves itself, or whose parties lose their standing, also while it is idle.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;

use super::Session;
use super::frames::Side;
use crate::credential::Key;
use crate::domain::{Trust, clock};
use crate::pipeline::arrival::{find_route, source};
use crate::snapshot::{Scope, Target};

/// A certificate's end is not tracked, so a session that rests on one is looked at this often.
const CERTIFICATE_CHECK: Duration = Duration::from_secs(1);
const UNTIL_SOMETHING_CHANGES: Duration = Duration::from_secs(3600);

/// So that one key cannot hold every socket.
const MAX_SOCKETS_FOR_A_PAIR: usize = 16;

impl Session {
    pub(super) async fn supervise(&self) -> CloseCode {
        let mut restrictions = self.proxy.registry.restrictions.subscribe();
        let limits = self.proxy.snapshot.load().settings.limits.clone();
        let watch = async {
            if let Err(code) = self.await_first_frame(limits.idle_timeout).await {
                return code;
            }
            let pair = self.pair().map(|pair| self.proxy.store.key(&["sockets", &pair.peer, &pair.agent]));
            let Some(_counted) = pair.and_then(|pair| self.proxy.turns.join(pair, MAX_SOCKETS_FOR_A_PAIR)) else {
                self.finish_frames(limits.header_timeout).await;
                return CloseCode::Again;
            };
            let mut next_ping = Instant::now() + limits.idle_timeout / 2;
            while let Some(holds_for) = self.standing_holds_for() {
                tokio::select! {
                    _ = restrictions.changed() => {}
                    () = sleep(holds_for) => {}
                    () = sleep_until(next_ping) => {
                        [Side::Caller, Side::Upstream].into_iter().filter_map(|side| self.link(side)).for_each(|link| link.ping());
                        next_ping += limits.idle_timeout / 2;
                    }
                }
            }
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
        timeout(patience, self.admitted.cancelled()).await.map_err(|_| CloseCode::Policy)
    }

    /// How long the session may go on unless something changes; nothing if it must end now.
    fn standing_holds_for(&self) -> Option<Duration> {
        let (snapshot, pair, now) = (self.proxy.snapshot.load(), self.pair()?, clock::now());
        let (route, _) =
            find_route(&snapshot, &self.head).ok().filter(|(route, _)| route.plugin.manifest.envelope.is_some())?;
        if [&pair.peer, &pair.agent].into_iter().any(|party| self.proxy.callers.is_quarantined(party)) {
            return None;
        }
        snapshot.peers.get(&pair.peer).filter(|peer| peer.standing.trust == Trust::Trusted)?;
        let slot = self.proxy.registry.enrolled_as(&pair.agent)?;
        let entry = Some(&slot.entry).filter(|entry| !matches!(entry.trust, Trust::Revoked | Trust::Rejected))?;
        let speaks_for_pair = |scope: &Scope| *scope.peer.key() == pair.peer && snapshot.covers(scope, entry);
        let mut holds_for = UNTIL_SOMETHING_CHANGES;
        if pair.showed_certificate {
            snapshot.certified(self.remote.certificate.as_deref()).filter(|scope| speaks_for_pair(scope))?;
            holds_for = CERTIFICATE_CHECK;
        }
        if let Some(signer) = &pair.signer {
            let is_the_key =
                |key: &&Key| key.validity.includes(now) && key.signer().fingerprint() == signer.fingerprint();
            let key = match &route.target {
                Target::Manager(fleet) => {
                    fleet.agent_keys(&pair.agent, entry.registration.as_ref()).map(|(key, _)| key).find(is_the_key)
                }
                _ => {
                    let keys = snapshot.peer_keys(route, signer.key_id.as_deref(), Some(entry));
                    keys.filter(|(_, scope)| speaks_for_pair(scope)).map(|(key, _)| key).find(is_the_key)
                }
            };
            holds_for =
                key?.validity.end.map_or(holds_for, |end| now.duration_until(end).unsigned_abs().min(holds_for));
        }
        Some(holds_for)
    }
}
