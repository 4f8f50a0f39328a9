//! Evidence in a message: the gate for a request's, and what follows from one that only reports.

use uuid::Uuid;

use super::Exchange;
use super::authorize::Case;
use super::identify::Parties;
use crate::credential::Shown;
use crate::domain::{EvidenceFault, Refusal, Trust, clock};
use crate::evidence::{Expectations, MAX_PIECES, Subject, Vouched, summarise};
use crate::plugin::contract::{Edit, Evidence, Finding, Piece, Plan};
use crate::plugin::{Outcome, Recommendation};
use crate::policy::{Call, Support};
use crate::registry::{Cause, Event, Quotas};
use crate::store::{Key, Op, Record};

impl Exchange<'_> {
    /// Adds a request's evidence to its case. One bad piece refuses the request.
    pub async fn gate(&mut self, parties: &Parties, plan: &Plan, case: &mut Case) -> Result<(), Refusal> {
        // Nothing is fetched or verified for a caller whom no evidence could help.
        match self.ask(parties, &plan.question, &case.support) {
            Err(refusal) if self.snapshot.policies.is_final(&refusal) => return Err(refusal),
            _ => {}
        }
        let mut pieces = Vec::new();
        for piece in pieces_of(plan.evidence.as_ref())? {
            pieces.push(self.examine(parties, piece, &case.expectations).await?);
        }
        let (store, now) = (&self.proxy.store, clock::now());
        let (mut challenges, mut challenged) = (Vec::new(), true);
        for piece in &pieces {
            let (nonce, claim) = self.nonce("nonce", piece);
            if store.get(nonce, now).is_some() {
                return Err(EvidenceFault::Reused.into());
            }
            case.spends.push((claim, EvidenceFault::Reused.into()));
            // A format with no place for a challenge meets one by being bound to a request that has it as its id.
            let quoted = piece.attestation.challenge.as_ref();
            let challenge = quoted.or(plan.replay_id.as_ref()).and_then(|id| self.challenge_key(parties, case, id));
            match challenge.filter(|key| store.get(*key, now).is_some()) {
                Some(key) if !challenges.contains(&key) => challenges.push(key),
                Some(_) => {}
                None if quoted.is_some() => return Err(EvidenceFault::BadChallenge.into()),
                None => challenged = false,
            }
        }
        case.spends.extend(challenges.into_iter().map(|key| (Op::Take(key, 0), EvidenceFault::BadChallenge.into())));
        case.support.evidence = Some(summarise(&pieces, challenged)?);
        Ok(())
    }

    pub async fn issue_challenge(&mut self, parties: &Parties, case: &Case) -> Result<(), Refusal> {
        let (challenge, now) = (Uuid::new_v4(), clock::now());
        if let Some(key) = self.challenge_key(parties, case, &challenge.to_string()) {
            let expires = (now + self.snapshot.settings.evidence.challenge_for).as_millisecond();
            self.commit(parties, false, &[Op::Put(key, Record::new(0, expires))], now).await?;
            self.decision.challenge = Some(challenge);
        }
        Ok(())
    }

    /// Validates evidence that gates nothing, and marks each piece with what was found.
    pub async fn examine_report(
        &mut self,
        parties: &Parties,
        evidence: &Evidence,
        expectations: &Expectations,
        edits: &mut Vec<Edit>,
    ) -> Result<Vec<Vouched>, Refusal> {
        let mut valid = Vec::new();
        for piece in pieces_of(Some(evidence))? {
            let examined = self.examine(parties, piece, expectations).await.and_then(|vouched| {
                let contradicts = |(name, quoted): &(String, String)| {
                    vouched
                        .attestation
                        .bindings
                        .iter()
                        .any(|(signed, value)| signed == name && !value.eq_ignore_ascii_case(quoted))
                };
                if piece.quoted.iter().any(contradicts) { Err(EvidenceFault::Misquoted.into()) } else { Ok(vouched) }
            });
            let finding = match &examined {
                Ok(vouched) => match vouched.attestation.outcome {
                    Outcome::Allow => Finding::Allow,
                    Outcome::Deny => Finding::Deny,
                    Outcome::Indeterminate => Finding::Indeterminate,
                },
                Err(Refusal::Evidence(EvidenceFault::Unsupported)) => Finding::Unsupported,
                Err(_) => Finding::Invalid,
            };
            edits.extend(piece.marks.iter().filter(|(when, _)| *when == finding).map(|(_, edit)| edit.clone()));
            match examined {
                Ok(vouched) => valid.push(vouched),
                Err(refusal) => self.note_own("evidence_refused", refusal.code().to_owned()),
            }
        }
        Ok(valid)
    }

    /// Carries out each signed recommendation that policy permits, once.
    pub async fn follow_recommendations(&mut self, parties: &Parties, reported: &[Vouched]) -> Result<(), Refusal> {
        for piece in reported {
            let (action, to) = match piece.attestation.recommendation {
                Some(Recommendation::Quarantine) => ("quarantine", Trust::Quarantined),
                Some(Recommendation::Revoke) => ("revoke", Trust::Revoked),
                None => continue,
            };
            let (agent, now) = (&parties.agent, clock::now());
            let support =
                Support { evidence: Some(summarise(std::slice::from_ref(piece), false)?), approvals: Vec::new() };
            let peer = agent.as_peer.as_caller(Shown::default());
            let call = Call { peer, agent: &agent.party, invited: false, ..self.call(parties, &support) };
            let Ok(permit) = self.snapshot.policies.decide_restriction(action, &call) else {
                self.note_own("not_followed", action.to_owned());
                continue;
            };
            // Otherwise the same report could undo an operator's release.
            let (nonce, claim) = self.nonce("followed", piece);
            if self.proxy.store.get(nonce, now).is_some() {
                continue;
            }
            let reason = format!("decision {}, by rule {}", self.decision.id, permit.rules().join(", "));
            let cause = Cause { by: &format!("evidence:{}", piece.issuer), reason: Some(&reason) };
            if let Ok(applied) = self.proxy.registry.apply(agent.key(), Event::Evidence(to), Quotas::NONE, &cause) {
                self.note_own("followed", action.to_owned());
                applied.saved().await.map_err(|_| Refusal::StoreUnavailable)?;
                _ = self.commit(parties, true, &[claim], now).await;
            }
        }
        Ok(())
    }

    async fn examine(
        &mut self,
        parties: &Parties,
        piece: &Piece,
        expectations: &Expectations,
    ) -> Result<Vouched, Refusal> {
        let subject = Subject { compartment: &parties.agent.party.compartment, expectations };
        let vouched = self.snapshot.examiner.examine(piece, &subject, &self.snapshot.settings).await?;
        let outcome = match vouched.attestation.outcome {
            Outcome::Allow => "evidence_allows",
            Outcome::Deny => "evidence_denies",
            Outcome::Indeterminate => "evidence_indeterminate",
        };
        self.note_own(outcome, vouched.issuer.to_string());
        Ok(vouched)
    }

    /// Kept until the issuer's own expiry, so that raising `max_age` revives nothing.
    fn nonce(&self, purpose: &str, piece: &Vouched) -> (Key, Op) {
        let key = self.proxy.store.key(&[purpose, &piece.issuer, &piece.attestation.nonce]);
        let kept_for = self.snapshot.settings.replay.durable_for.as_millis() as i64;
        let expires = piece.attestation.expires_at.min(piece.lapses.saturating_add(kept_for));
        (key, Op::Claim(key, Record::new(0, expires)))
    }

    fn challenge_key(&self, parties: &Parties, case: &Case, challenge: &str) -> Option<Key> {
        Some(self.proxy.store.key(&["challenge", parties.caller().key(), case.action_digest.as_ref()?, challenge]))
    }
}

fn pieces_of(evidence: Option<&Evidence>) -> Result<&[Piece], EvidenceFault> {
    Some(evidence.map_or(&[][..], |evidence| &evidence.pieces))
        .filter(|pieces| pieces.len() <= MAX_PIECES)
        .ok_or(EvidenceFault::TooMuch)
}
