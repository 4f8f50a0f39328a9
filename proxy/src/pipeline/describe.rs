//! Asks the plugin what the message is; again if it needs something first, or the message has been scrubbed.

use std::sync::Arc;

use jiff::Timestamp;

use super::Exchange;
use super::authenticate::Authenticated;
use crate::domain::{Class, Refusal, clock};
use crate::plugin::Request;
use crate::plugin::contract::{self, Fact, FactValue, Plan, Privacy, Question, Scrub, Sought, Verdict};
use crate::policy::HTTP_REQUEST;
use crate::route::HeaderSet;
use crate::snapshot::Route;

pub const MAX_NEEDS: usize = 5;

pub struct Described<'a> {
    request: Authenticated<'a>,
    plan: Plan,
}

impl<'a> Authenticated<'a> {
    pub async fn describe(mut self, exchange: &mut Exchange<'a>) -> Result<Described<'a>, Refusal> {
        let mut plan = match self.settle_plan(exchange).await {
            Ok(plan) => plan,
            // Someone who may not call at all learns only that.
            Err(refusal) if self.message.is_none() && refusal.class() != Class::Unauthenticated => {
                return Err(exchange.settle(&self.parties).err().unwrap_or(refusal));
            }
            Err(refusal) => return Err(refusal),
        };
        exchange.learn(&plan.question, std::mem::take(&mut plan.notes))?;
        plan.replay_id.iter().for_each(|id| exchange.note_id(id));
        match &plan.claim {
            Some(claim) => {
                exchange.claim(&mut self.parties, claim)?;
                exchange.note_own("tier", self.parties.peer.standing.tier.name().to_owned());
            }
            None if self.message.is_none() && !exchange.is_charged => exchange.settle(&self.parties)?,
            None => {}
        }
        if let Some(sent) = plan.sent {
            let (window, now) = (exchange.snapshot.settings.replay.window, clock::now());
            let sent = Timestamp::from_millisecond(sent)
                .ok()
                .filter(|sent| now.duration_since(*sent).unsigned_abs() <= window);
            self.sent = sent.ok_or(Refusal::StaleTimestamp(window))?;
        }
        Ok(Described { request: self, plan })
    }

    async fn settle_plan(&mut self, exchange: &mut Exchange<'a>) -> Result<Plan, Refusal> {
        let (route, mut needs) = (exchange.route, 0);
        let mut context = exchange.context(&self.parties, clock::now());
        loop {
            let plan = match route.plugin.describe(context.clone(), Request::clone(&self.received)).await? {
                Verdict::Refuse(refusal) => return Err(exchange.plugin_refusal(refusal)),
                Verdict::Need(_) if needs == MAX_NEEDS => {
                    return Err(route.plugin.malformed("more needs than a message may have"));
                }
                Verdict::Need(need) => {
                    needs += 1;
                    context.found.extend(Box::pin(exchange.consult(&self.parties, need)).await?);
                    continue;
                }
                Verdict::Unknown | Verdict::Prove(_) if self.message.is_some() => return Err(Refusal::NoRoute),
                Verdict::Prove(proof) => {
                    exchange.prove(&mut self.parties, proof)?;
                    context.caller = exchange.caller(&self.parties);
                    continue;
                }
                Verdict::Unknown => plain_request(self.received.to_mut(), route),
                Verdict::Proceed(plan) => plan,
            };
            let Some(body) = self.received.body.as_ref().filter(|_| context.privacy == Privacy::Due) else {
                return Ok(plan);
            };
            match exchange.scrub(&self.parties, body, &plan.scrubs).await {
                Ok(None) => return Ok(plan),
                Ok(Some(scrubbed)) => {
                    (self.received.to_mut().body, context.privacy) =
                        (Some(Arc::new(scrubbed.document)), Privacy::Scrubbed);
                    exchange.particulars.scrubbed = scrubbed.counts;
                }
                Err(refusal) => return Err(exchange.learn(&plan.question, plan.notes).err().unwrap_or(refusal)),
            }
        }
    }
}

/// The plan for a request that is not of the route's protocol. It loses that protocol's headers, which nothing has checked.
fn plain_request(request: &mut Request, route: &Route) -> Plan {
    let mut protocols = HeaderSet::default();
    route.plugin.manifest.headers.iter().filter(|name| *name != "accept").for_each(|name| _ = protocols.add(name));
    protocols.select(&request.headers).keys().for_each(|name| _ = request.headers.remove(name));
    let path = request.target.split('?').next().unwrap_or_default();
    let facts = [("method", request.method.as_str()), ("path", path)]
        .map(|(name, text)| Fact { name: name.to_owned(), value: FactValue::Text(text.to_owned()) });
    Plan {
        question: Question { action: HTTP_REQUEST.to_owned(), facts: facts.into() },
        scrubs: vec![Scrub { pointer: String::new(), sought: Sought::Everything, refuses: false }],
        notes: vec![contract::Note { name: "path".to_owned(), text: contract::NoteText::Listed(path.to_owned()) }],
        conditions: Vec::new(),
        edits: Vec::new(),
        header_edits: Vec::new(),
        scopes: Vec::new(),
        query: None,
        claim: None,
        sent: None,
        takes: Vec::new(),
        replay_id: None,
        limits: Vec::new(),
        intent: None,
        evidence: None,
        announcement: None,
        position: None,
        opens: None,
        notification: false,
        endless: false,
        answer: None,
        memo: None,
        skips_plain: false,
    }
}

impl<'a> Described<'a> {
    pub fn into_parts(self) -> (Authenticated<'a>, Plan) {
        (self.request, self.plan)
    }
}

impl Exchange<'_> {
    pub fn plugin_refusal(&mut self, refusal: contract::Refusal) -> Refusal {
        if let Some(Err(fault)) = refusal.action.map(|action| self.note_action(&action)) {
            return fault;
        }
        refusal.replay_id.iter().for_each(|id| self.note_id(id));
        self.note(refusal.notes);
        self.route.plugin.refusal(refusal.code, refusal.detail)
    }

    /// Puts into the record what the plugin has read, and what was scrubbed.
    pub fn learn(&mut self, question: &Question, notes: Vec<contract::Note>) -> Result<(), Refusal> {
        self.note_action(&question.action)?;
        self.note(notes);
        self.note_counts("scrubbed", &self.particulars.scrubbed.clone());
        Ok(())
    }

    fn note_action(&mut self, name: &str) -> Result<(), Refusal> {
        self.decision.action = Some(self.snapshot.policies.action(&self.route.plugin, name)?.label.clone());
        Ok(())
    }
}
