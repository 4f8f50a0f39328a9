//! Asks the plugin what the message is.

use jiff::Timestamp;

use super::Exchange;
use super::authenticate::Authenticated;
use crate::domain::Refusal;
use crate::plugin::contract::{self, Plan, Verdict};

pub struct Described<'a> {
    request: Authenticated<'a>,
    plan: Plan,
}

impl<'a> Authenticated<'a> {
    pub async fn describe(self, exchange: &mut Exchange<'a>) -> Result<Described<'a>, Refusal> {
        match exchange
            .route
            .plugin
            .describe(exchange.context(&self.parties, Timestamp::now()), self.received.clone())
            .await?
        {
            Verdict::Refuse(refusal) => Err(exchange.plugin_refusal(refusal)),
            Verdict::Proceed(mut plan) => {
                exchange.note_action(&plan.question.action)?;
                plan.replay_id.iter().for_each(|id| exchange.note_id(id));
                exchange.note(std::mem::take(&mut plan.notes));
                Ok(Described { request: self, plan })
            }
        }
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

    fn note_action(&mut self, name: &str) -> Result<(), Refusal> {
        self.decision.action = Some(self.snapshot.policies.action(&self.route.plugin, name)?.label.clone());
        Ok(())
    }
}
