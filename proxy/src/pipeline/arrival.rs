//! A message's way into the pipeline, whether it came as an HTTP request or as a WebSocket frame.

use std::net::IpAddr;
use std::sync::Arc;

use hornwork_json::Document;
use http::request::Parts;
use percent_encoding::percent_decode_str;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::socket::{Session, Ticket};
use super::{Answer, Exchange, Proxy, Received, judge};
use crate::audit::Decision;
use crate::credential::ClientCertificate;
use crate::domain::{Name, Refusal};
use crate::plugin;
use crate::route::{host_of, source_address};
use crate::snapshot::{Route, Snapshot, Target};

/// How often a message is judged again because reloads overtook it.
const MAX_ROUNDS: usize = 4;

/// The other end of a connection.
#[derive(Clone)]
pub struct Remote {
    pub address: IpAddr,
    pub certificate: Option<Arc<ClientCertificate>>,
}

#[derive(Clone, Copy)]
pub enum Via<'a> {
    /// With word of when the caller hangs up.
    Http(&'a CancellationToken),
    /// A frame from the caller of a WebSocket.
    Socket(&'a Session, &'a Ticket),
    /// A frame from the upstream of a WebSocket, going the other way.
    Back(&'a Session, &'a Ticket),
}

impl Via<'_> {
    /// Lets the socket's next frame be judged.
    pub fn give_way(self) {
        if let Self::Socket(_, ticket) | Self::Back(_, ticket) = self {
            ticket.give_up();
        }
    }
}

#[derive(Clone, Copy)]
pub struct Arrival<'a> {
    pub head: &'a Parts,
    pub remote: &'a Remote,
    pub via: Via<'a>,
}

impl Proxy {
    /// Judges a body, unless reading or admitting it has already ended in a refusal. Returns the decision's id too.
    pub(super) async fn decide(
        &self,
        arrival: &Arrival<'_>,
        body: Option<Document>,
        mut refusal: Option<Refusal>,
    ) -> (Answer, Uuid) {
        let (Arrival { head, remote, .. }, body) = (*arrival, body.map(Arc::new));
        let mut rounds = 0;
        loop {
            // Taken only now: a sender who holds back the body must not keep an older policy in force.
            let snapshot = self.snapshot.load_full();
            let mut decision = Decision::new(snapshot.digest.clone(), source(&snapshot, head, remote));
            let (route, rest) = match find_route(&snapshot, head) {
                Ok(found) => found,
                Err(refusal) => return (self.refuse_unrouted(&snapshot, &mut decision, &refusal), decision.id),
            };
            decision.route = Some(route.name.clone());
            let (named, rest) = named_agent(route, rest, body.as_deref());
            if matches!(route.target, Target::Agent(..)) {
                decision.agent = named.clone();
            }
            let target = head.uri.query().map_or_else(|| rest.to_owned(), |query| format!("{rest}?{query}"));
            let headers = route.headers.select(&head.headers);
            let request = plugin::Request { method: head.method.clone(), target, headers, body: body.clone() };
            let mut exchange = Exchange::new(self, &snapshot, route, arrival, &request, decision);
            exchange.named = named;
            let judged = match refusal.take() {
                Some(refusal) => Err(refusal),
                None => judge(&mut exchange, Received(&request)).await,
            };
            rounds += 1;
            let refusal = match judged {
                Ok(Some(answer)) => return (answer, exchange.decision.id),
                Ok(None) if rounds < MAX_ROUNDS => continue,
                Ok(None) => Refusal::TwinTimeout,
                Err(refusal) => refusal,
            };
            return (Box::pin(exchange.refuse(&refusal)).await, exchange.decision.id);
        }
    }
}

pub fn find_route<'a>(snapshot: &'a Snapshot, head: &'a Parts) -> Result<(&'a Route, &'a str), Refusal> {
    let (route, rest) = snapshot.routes.find(host_of(head)?.host(), head.uri.path())?;
    Ok((route, if route.is_alias { head.uri.path() } else { rest }))
}

pub fn source(snapshot: &Snapshot, head: &Parts, remote: &Remote) -> IpAddr {
    source_address(remote.address, &head.headers, &snapshot.settings.listen.trusted_proxies)
}

/// The agent that a message concerns, as its route, its path or else it says; and the rest of the path.
pub fn named_agent<'a>(route: &Route, rest: &'a str, body: Option<&Document>) -> (Option<Name>, &'a str) {
    match &route.target {
        Target::Agent(id, _) => (Some(id.clone()), rest),
        Target::Manager(_) => (
            body.and_then(|body| {
                body.root().get(&route.plugin.manifest.envelope.as_ref()?.agent)?.as_str()?.parse().ok()
            }),
            rest,
        ),
        Target::Fleet(_) => {
            let below = rest.strip_prefix('/').unwrap_or(rest);
            let (segment, rest) = below.split_at(below.find('/').unwrap_or(below.len()));
            (percent_decode_str(segment).decode_utf8().ok().and_then(|id| id.parse().ok()), rest)
        }
    }
}
