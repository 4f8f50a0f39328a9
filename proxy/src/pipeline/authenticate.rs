//! Envelope prechecks, the credential, and the caller's rate.

use std::borrow::Cow;

use jiff::Timestamp;

use super::Exchange;
use super::arrival::Via;
use super::bearer::Occasion;
use super::identify::Parties;
use crate::credential::Message;
use crate::domain::{Refusal, clock};
use crate::plugin::Request;
use crate::snapshot::Target;

/// A request that is well formed, and nothing more.
pub struct Received<'a>(pub &'a Request);

pub struct Authenticated<'a> {
    /// With its body scrubbed, once that is done.
    pub received: Cow<'a, Request>,
    /// If the protocol has tags.
    pub message: Option<Message<'a>>,
    pub parties: Parties,
    pub sent: Timestamp,
    _proof: (),
}

impl<'a> Received<'a> {
    pub async fn authenticate(self, exchange: &mut Exchange<'a>) -> Result<Authenticated<'a>, Refusal> {
        let (route, now) = (exchange.route, clock::now());
        let received = Cow::Borrowed(self.0);
        let Some(names) = &route.plugin.manifest.envelope else {
            exchange.proxy.site(exchange.snapshot).check(
                exchange.head,
                route.host.as_deref(),
                &route.admission.origins,
            )?;
            let parties = exchange.identify_bearer(Occasion::Request, now).await?;
            return Ok(Authenticated { received, message: None, parties, sent: now, _proof: () });
        };
        let document = self.0.body.as_deref().ok_or_else(|| Refusal::MissingMember(names.agent.clone()))?;
        let sent = Message::precheck(document, names, exchange.snapshot.settings.replay.window, now)?;
        let message = Message::new(document, names)?;
        let parties = match (exchange.via, &route.target) {
            (Via::Back(session, _), _) => exchange.identify_upstream(&message, session).await?,
            (_, Target::Manager(fleet)) => exchange.identify_agent(&message, fleet, now).await?,
            _ => exchange.identify_peer(&message, now).await?,
        };
        if let Via::Socket(session, _) = exchange.via {
            session.bind(&parties, exchange.signer.as_ref())?;
        }
        Ok(Authenticated { received, message: Some(message), parties, sent, _proof: () })
    }
}
