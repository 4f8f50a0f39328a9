//! An open stream of events. Each is judged on the snapshot of its own moment, and so is the stream while it is idle.
//! Between events it holds no snapshot and no plugin instance.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hornwork_json::Document;
use http::request::Parts;
use http::{HeaderMap, Method, StatusCode};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::{Instant, sleep_until, timeout};
use uuid::Uuid;

use super::arrival::{Arrival, Via, find_route};
use super::authorize::{Case, Permitted};
use super::bearer::Occasion;
use super::bind::Identity;
use super::identify::Parties;
use super::refuse::{MAX_SHOWN_BYTES, shown};
use super::{Exchange, Proxy, Remote};
use crate::audit::{Decision, Outcome, Verdict};
use crate::config::Arg;
use crate::domain::{Name, Place, Refusal, clock};
use crate::plugin::contract::{Condition, Otherwise, Plan, Post, Test};
use crate::plugin::{Reply, Request};
use crate::policy::Particulars;
use crate::policy::Support;
use crate::upstream::{Event, Events, parse_reply};

/// Expiries are noticed within this time. Reloads and restrictions are noticed at once.
const RENEW_EVERY: Duration = Duration::from_millis(900);
/// A comment this often shows whether the caller is still there, and keeps middleboxes from closing.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const BOUNCE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_BOUNCE_REPLY_BYTES: usize = 64 << 10;

pub struct Stream {
    events: Events,
    judged: Judged,
    _held: Held,
}

/// A place among the streams, or else among the upstream's requests.
pub type Held = Result<[Place; 2], (OwnedSemaphorePermit, Place)>;

/// What the stream was admitted as.
struct Judged {
    status: StatusCode,
    request: Request,
    /// Its body was too large to keep, so `args` cannot be read again.
    is_cut: bool,
    args: BTreeMap<Name, Arg>,
    identity: Identity,
    plan: Plan,
    case: Case,
    particulars: Particulars,
    decision: Decision,
    is_on_record: bool,
    /// The plugin, the agent and the caller.
    names: [Name; 3],
}

enum Step {
    Pass(Event),
    Renew,
    End(Refusal),
}

impl Stream {
    pub fn new(events: Events, status: StatusCode, permitted: &mut Permitted, exchange: &Exchange, held: Held) -> Self {
        let received = &permitted.request.received;
        let body = permitted.edited.take().map(Arc::new).or(received.body.clone());
        let judged = Judged {
            status,
            is_cut: body.as_ref().is_some_and(|body| body.text().len() > MAX_SHOWN_BYTES),
            request: Request { body: body.as_ref().and_then(shown), ..Request::clone(received) },
            args: exchange.route.args.clone(),
            identity: permitted.request.parties.identity.clone(),
            plan: Plan { intent: None, edits: Vec::new(), scrubs: Vec::new(), ..permitted.plan.clone() },
            case: std::mem::take(&mut permitted.case),
            particulars: exchange.particulars.clone(),
            decision: exchange.decision.clone(),
            is_on_record: exchange.recorded,
            names: names(exchange, &permitted.request.parties),
        };
        Self { events, judged, _held: held }
    }

    /// Returning closes the upstream's connection, unless its reply had ended.
    pub async fn run(mut self: Box<Self>, proxy: Arc<Proxy>, head: Parts, remote: Remote, caller: mpsc::Sender<Bytes>) {
        let gone = tokio_util::sync::CancellationToken::new();
        let arrival = Arrival { head: &head, remote: &remote, via: Via::Http(&gone) };
        let mut restrictions = proxy.registry.restrictions.subscribe();
        let patience = proxy.snapshot.load().settings.limits.body_timeout;
        let (mut renewal, mut spoke) = (Instant::now() + RENEW_EVERY, Instant::now());
        let refused = loop {
            let step = tokio::select! {
                biased;
                () = caller.closed() => break false,
                () = proxy.drain.begun.cancelled(), if self.judged.plan.endless => break false,
                _ = restrictions.changed() => Step::Renew,
                () = sleep_until(renewal) => Step::Renew,
                event = self.events.next() => match event {
                    Ok(Some(event)) => Step::Pass(event),
                    Ok(None) => break false,
                    Err(refusal) => Step::End(refusal),
                },
            };
            if matches!(step, Step::Renew) {
                renewal = Instant::now() + RENEW_EVERY;
                self.judged.put_on_record(&proxy);
            }
            let (bytes, refused) = self.judged.step(&proxy, &arrival, step, self.events.heard).await;
            let bytes = bytes.or_else(|| (spoke.elapsed() > KEEP_ALIVE).then(|| Bytes::from_static(b":\n\n")));
            spoke = if bytes.is_some() { Instant::now() } else { spoke };
            let is_read = match bytes {
                Some(bytes) => caller.send_timeout(bytes, patience).await.is_ok(),
                None => true,
            };
            if refused || !is_read {
                break refused;
            }
        };
        if !refused {
            self.judged.record(&proxy, Verdict::Allowed);
        }
    }
}

impl Judged {
    /// What to send, and whether the stream has been refused, with a record of that.
    async fn step(
        &mut self,
        proxy: &Proxy,
        arrival: &Arrival<'_>,
        step: Step,
        heard: Instant,
    ) -> (Option<Bytes>, bool) {
        let snapshot = proxy.snapshot.load_full();
        let route = match find_route(&snapshot, arrival.head) {
            Ok((route, _)) => route,
            Err(refusal) => {
                proxy.record_refusal(&mut self.decision, &refusal, self.status, true);
                return (None, true);
            }
        };
        let empty = Decision { notes: Default::default(), ..self.decision.clone() };
        let mut exchange = Exchange::new(
            proxy,
            &snapshot,
            route,
            arrival,
            &self.request,
            std::mem::replace(&mut self.decision, empty),
        );
        exchange.particulars = self.particulars.clone();
        let judging = async {
            let parties = self.renew(&mut exchange).await?;
            let silence = exchange.upstream(&parties)?.stream_silence;
            match step {
                Step::Pass(event) => self
                    .pass(&mut exchange, &parties, event)
                    .await
                    .map_err(|why| Refusal::BadReply(self.status.as_u16(), why.into())),
                Step::Renew if heard.elapsed() > silence => {
                    Err(Refusal::UpstreamFailed(format!("it was silent for {silence:?} (upstream.stream_silence)")))
                }
                Step::Renew => Ok(None),
                Step::End(refusal) => Err(refusal),
            }
        };
        let (event, refused) = match judging.await {
            Ok(event) => (event, false),
            Err(refusal) => {
                exchange.decision.snapshot = snapshot.digest.clone();
                // A caller who waits for an answer gets the refusal as the last event.
                let worded = Box::pin(exchange.word(&refusal)).await;
                proxy.record_refusal(&mut exchange.decision, &refusal, self.status, true);
                let data = String::from_utf8(worded.body.into()).ok().filter(|_| self.request.method != Method::GET);
                (data.map(|data| Event { data: Some(data), ..Event::default() }), true)
            }
        };
        self.decision = exchange.decision;
        (event.map(|event| event.write()), refused)
    }

    /// Would the request still be admitted?
    async fn renew(&self, exchange: &mut Exchange<'_>) -> Result<Parties, Refusal> {
        if exchange.route.plugin.manifest.envelope.is_some() {
            return Err(Refusal::RouteChanged);
        }
        let mut parties = exchange.identify_bearer(Occasion::Renewal, clock::now()).await?;
        exchange.adopt(&mut parties, self.identity.clone())?;
        if names(exchange, &parties) != self.names {
            return Err(Refusal::RouteChanged);
        }
        exchange.require_scopes(&parties, &self.plan.scopes)?;
        if exchange.route.args != self.args {
            exchange.read_args(
                Some(self.request.body.as_deref()).filter(|_| !self.is_cut).ok_or(Refusal::RouteChanged)?,
                &[],
            )?;
        }
        exchange.ask(&parties, &self.plan.question, &self.case.support)?;
        exchange.test_conditions(&parties, &self.plan.conditions, &self.case.support)?;
        Ok(parties)
    }

    async fn pass(
        &self,
        exchange: &mut Exchange<'_>,
        parties: &Parties,
        mut event: Event,
    ) -> Result<Option<Event>, Refusal> {
        if let Some(data) = event.data.take_if(|data| !data.trim().is_empty()) {
            event.data = match parse_reply(data) {
                Ok(body) if exchange.must_review(&self.plan, self.status, Some(&body)) => {
                    Box::pin(self.review(exchange, parties, body)).await?
                }
                Ok(body) => Some(body.into_text()),
                // Some servers send a sign of life as an event of their own.
                Err(_) if event.name.is_some() => None,
                Err(error) => return Err(error.into()),
            };
        }
        event.id = event.id.and_then(|id| exchange.seal_event_id(parties, &id));
        Ok((event.data.is_some() || event.id.is_some() || event.retry.is_some()).then_some(event))
    }

    /// Nothing if the event is left out.
    async fn review(
        &self,
        exchange: &mut Exchange<'_>,
        parties: &Parties,
        body: Document,
    ) -> Result<Option<String>, Refusal> {
        let body = Some(Arc::new(body));
        let mut release = exchange
            .review(parties, &self.plan, Reply { status: self.status, headers: HeaderMap::new(), body: body.clone() })
            .await?;
        let screens = release
            .conditions
            .extract_if(.., |condition| matches!(condition.otherwise, Otherwise::Drop | Otherwise::Bounce(_)));
        for Condition { test, otherwise } in screens.collect::<Vec<_>>() {
            let tested = match &otherwise {
                Otherwise::Bounce(post) => exchange.judge_apart(parties, &test, post, self.status).await,
                _ => exchange.test(parties, &test, &Support::default()),
            };
            match tested {
                Ok(()) => {}
                Err(refusal) if refusal.is_verdict() => return Ok(None),
                Err(fault) => return Err(fault),
            }
        }
        Ok(exchange.carry_out(parties, &self.case, release, body).await?.map(Document::into_text))
    }

    /// A stream that ends at once has one record, like any other reply. One that stays open has two.
    fn put_on_record(&mut self, proxy: &Proxy) {
        if !std::mem::replace(&mut self.is_on_record, true) {
            self.record(proxy, Verdict::Admitted);
        }
    }

    fn record(&self, proxy: &Proxy, verdict: Verdict) {
        proxy.audit.record(&self.decision, &Outcome::new(verdict, Some(self.status.as_u16())), clock::now());
    }
}

impl Exchange<'_> {
    /// Judges a request from the upstream, with a record of its own, and answers it if it is refused.
    async fn judge_apart(
        &self,
        parties: &Parties,
        test: &Test,
        bounce: &Post,
        status: StatusCode,
    ) -> Result<(), Refusal> {
        let Test::Permitted(question) = test else {
            return Err(self.route.plugin.malformed("a bounce of something that is not a question"));
        };
        let action = Some(self.snapshot.policies.action(&self.route.plugin, &question.action)?.label.clone());
        let (id, message_id) = (Uuid::new_v4(), Some(self.decision.id.to_string()));
        let mut decision =
            Decision { id, message_id, action, notes: Default::default(), forwarded: false, ..self.decision.clone() };
        let asked = self.proxy.audit.ready().and_then(|()| self.ask(parties, question, &Default::default()));
        match &asked {
            Ok(permit) => {
                (decision.rules, decision.forwarded) = (permit.rules(), true);
                self.proxy.audit.record(&decision, &Outcome::new(Verdict::Allowed, None), clock::now());
            }
            Err(refusal) => {
                if !self.proxy.join_summary(self.snapshot, &mut decision, refusal) {
                    self.proxy.record_refusal(&mut decision, refusal, status, false);
                }
                // If this is lost, the upstream waits for its own timeout, and the caller has still seen nothing.
                _ = timeout(
                    BOUNCE_TIMEOUT,
                    self.upstream(parties)?.send(self.post(parties, bounce)?, MAX_BOUNCE_REPLY_BYTES),
                )
                .await;
            }
        }
        asked.map(drop)
    }
}

fn names(exchange: &Exchange, parties: &Parties) -> [Name; 3] {
    [&exchange.route.plugin.name, parties.agent.key(), parties.caller().key()].map(Name::clone)
}
