//! Approvals: a person's consent to one run of one action, by one caller, on one agent.

mod webhook;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Context;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use webhook::Webhook;

use crate::audit::{Audit, Event};
use crate::config;
use crate::domain::{Name, Refusal, reached_disk};
use crate::store::{Op, Record, Shelf, Store};

/// Over all callers. With previews, this bounds their memory.
const MAX_APPROVALS: usize = 4096;
pub const MAX_PREVIEW_BYTES: usize = 64 << 10;

/// An approval's use is remembered this long after it expires, in case the clock steps back.
const USE_OUTLIVES_MS: i64 = 24 * 3600 * 1000;

pub struct Approvals {
    by_subject: Mutex<HashMap<String, Approval>>,
    store: Arc<Store>,
    audit: Arc<Audit>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Approval {
    pub id: Uuid,
    /// A keyed hash of caller, agent and action digest.
    subject: String,
    pub peer: Name,
    pub agent: Name,
    pub action: String,
    /// Compartments, each of which approves through another operator.
    pub needs: Vec<Name>,
    pub grants: Vec<Grant>,
    pub denied_by: Option<Name>,
    pub created: Timestamp,
    pub expires: Timestamp,
    /// The action, scrubbed. It is never stored.
    #[serde(skip)]
    pub preview: Option<Arc<str>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Grant {
    pub operator: Name,
    pub compartment: Name,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Pending,
    Granted,
    Denied,
    Used,
}

pub struct Request<'a> {
    pub subject: String,
    pub peer: &'a Name,
    pub agent: &'a Name,
    pub action: &'a str,
    pub needs: Vec<Name>,
    pub preview: String,
}

pub enum Decision<'a> {
    /// `seen` is the token that came with the preview.
    Grant {
        seen: &'a str,
    },
    Deny,
}

#[derive(Debug, thiserror::Error)]
pub enum Declined {
    #[error("there is no such approval; it may have expired")]
    Unknown,
    #[error("this approval has already been decided or used")]
    Closed,
    #[error("this approval does not wait for your compartment")]
    NotYours,
    #[error("nobody approves their own request, or approves one twice")]
    SamePerson,
    #[error("its payload was lost in a restart; it can be granted once the caller has tried again")]
    NoPreview,
    #[error("granting needs the `seen` token that comes with the payload")]
    Unseen,
    #[error("the decision could not be saved")]
    Unsaved,
}

impl Approvals {
    pub fn open(store: Arc<Store>, audit: Arc<Audit>) -> anyhow::Result<Self> {
        let read =
            |json: &String| serde_json::from_str(json).map(|approval: Approval| (approval.subject.clone(), approval));
        let stored = store.take_documents(Shelf::Approvals).iter().map(read).collect::<Result<_, _>>();
        Ok(Self {
            by_subject: Mutex::new(stored.context("the state store holds an unreadable approval")?),
            store,
            audit,
        })
    }

    pub fn subject(&self, peer: &str, agent: &str, digest: &str) -> String {
        self.store.key(&["approval", peer, agent, digest]).to_hex()
    }

    /// The approval for this subject, unless it has expired or been used.
    pub fn live(&self, subject: &str, now: Timestamp) -> Option<Approval> {
        self.by_subject.lock().get(subject).filter(|approval| self.is_live(approval, now)).cloned()
    }

    pub fn all(&self, now: Timestamp) -> Vec<Approval> {
        let mut all: Vec<_> =
            self.by_subject.lock().values().filter(|approval| now < approval.expires).cloned().collect();
        all.sort_by_key(|approval| approval.created);
        all
    }

    pub fn state(&self, approval: &Approval, now: Timestamp) -> State {
        match self.store.get(self.use_key(approval), now) {
            Some(_) => State::Used,
            None if approval.denied_by.is_some() => State::Denied,
            None if approval.waiting_for().next().is_none() => State::Granted,
            None => State::Pending,
        }
    }

    /// Uses the approval up, as part of the request's commit.
    pub fn spend(&self, approval: &Approval) -> Op {
        Op::Claim(self.use_key(approval), Record::new(0, approval.expires.as_millisecond() + USE_OUTLIVES_MS))
    }

    /// Shows that the preview was fetched.
    pub fn seen_token(&self, approval: &Approval) -> Option<String> {
        approval.preview.as_ref().map(|preview| self.store.key(&["seen", &approval.id.to_string(), preview]).to_hex())
    }

    /// Finds or opens the approval for a request. Says whether it is new.
    pub async fn request(
        &self,
        request: Request<'_>,
        settings: &config::Settings,
        now: Timestamp,
    ) -> Result<(Approval, bool), Refusal> {
        let Request { subject, peer, agent, action, needs, preview } = request;
        let (approval, written) = {
            let mut all = self.by_subject.lock();
            if let Some(open) = all.get_mut(&subject).filter(|approval| self.is_live(approval, now)) {
                // A grant that no longer stands must not block another.
                let standing = open.approved_by(settings);
                open.grants.retain(|grant| standing.contains(&grant.compartment));
                (open.needs, open.preview) = (needs, Some(preview.into()));
                return Ok((open.clone(), false));
            }
            let callers = all.values().filter(|approval| approval.peer == *peer && self.is_live(approval, now));
            if callers.count() >= settings.approvals.per_peer.get() as usize || all.len() >= MAX_APPROVALS {
                return Err(Refusal::TooManyApprovals);
            }
            let approval = Approval {
                id: Uuid::new_v4(),
                subject: subject.clone(),
                peer: peer.clone(),
                agent: agent.clone(),
                action: action.to_owned(),
                needs,
                grants: Vec::new(),
                denied_by: None,
                created: now,
                expires: now + settings.approvals.pending_for,
                preview: Some(preview.into()),
            };
            all.insert(subject.clone(), approval.clone());
            (approval.clone(), self.store.save_document(Shelf::Approvals, &subject, Some(&approval)))
        };
        if !reached_disk(written).await {
            self.by_subject.lock().remove(&subject);
            return Err(Refusal::StoreUnavailable);
        }
        Ok((approval, true))
    }

    /// Drops an approval that nobody has acted on, when its request has passed without it.
    pub fn withdraw(&self, subject: &str) {
        let mut all = self.by_subject.lock();
        if all.get(subject).is_some_and(|approval| approval.grants.is_empty() && approval.denied_by.is_none()) {
            all.remove(subject);
            self.store.save_document(Shelf::Approvals, subject, None::<&Approval>);
        }
    }

    pub async fn decide(
        &self,
        id: Uuid,
        (name, operator): (&Name, &config::Operator),
        decision: Decision<'_>,
        settings: &config::Approvals,
        now: Timestamp,
    ) -> Result<Approval, Declined> {
        let (before, after, writes) = {
            let mut all = self.by_subject.lock();
            let approval = all
                .values_mut()
                .find(|approval| approval.id == id && now < approval.expires)
                .ok_or(Declined::Unknown)?;
            let before = approval.clone();
            match (decision, self.state(approval, now)) {
                _ if !approval.needs.contains(&operator.compartment) => return Err(Declined::NotYours),
                (Decision::Deny, State::Pending | State::Granted) => approval.denied_by = Some(name.clone()),
                (Decision::Grant { seen }, State::Pending) => {
                    if self.seen_token(approval).ok_or(Declined::NoPreview)? != seen {
                        return Err(Declined::Unseen);
                    }
                    approval.grant(name, operator)?;
                }
                _ => return Err(Declined::Closed),
            }
            if self.state(approval, now) != State::Pending {
                approval.expires = now + settings.valid_for;
            }
            let Approval { peer, agent, action, denied_by, .. } = &*approval;
            let (granted, compartment) = (denied_by.is_none(), &operator.compartment);
            let event = Event::Approval { approval: id, granted, operator: name, compartment, peer, agent, action };
            let stored = self.store.save_document(Shelf::Approvals, &approval.subject, Some(&*approval));
            (before, approval.clone(), [self.audit.event_durably(&event), stored])
        };
        for write in writes {
            if !reached_disk(write).await {
                let mut all = self.by_subject.lock();
                if let Some(current) =
                    all.get_mut(&before.subject).filter(|current| current.id == id && current.denied_by.is_none())
                {
                    self.store.save_document(Shelf::Approvals, &before.subject, Some(&before));
                    *current = before;
                }
                return Err(Declined::Unsaved);
            }
        }
        Ok(after)
    }

    pub fn sweep(&self, now: Timestamp) {
        for (subject, _) in self.by_subject.lock().extract_if(|_, approval| approval.expires <= now) {
            self.store.save_document(Shelf::Approvals, &subject, None::<&Approval>);
        }
    }

    fn is_live(&self, approval: &Approval, now: Timestamp) -> bool {
        now < approval.expires && self.state(approval, now) != State::Used
    }

    fn use_key(&self, approval: &Approval) -> crate::store::Key {
        self.store.key(&["approval used", &approval.id.to_string()])
    }
}

impl Approval {
    pub fn waiting_for(&self) -> impl Iterator<Item = &Name> {
        self.needs.iter().filter(|needed| self.grants.iter().all(|grant| grant.compartment != **needed))
    }

    /// The compartments whose grants still stand: their operator is still an approver there.
    pub fn approved_by(&self, settings: &config::Settings) -> Vec<Name> {
        let stands = |grant: &&Grant| {
            let operator = settings.operators.get(&grant.operator);
            operator.is_some_and(|operator| {
                operator.role >= config::Role::Approver && operator.compartment == grant.compartment
            })
        };
        self.grants
            .iter()
            .filter(stands)
            .filter(|_| self.denied_by.is_none())
            .map(|grant| grant.compartment.clone())
            .collect()
    }

    fn grant(&mut self, name: &Name, operator: &config::Operator) -> Result<(), Declined> {
        if *name == self.peer
            || operator.acts_as.contains(&self.peer)
            || self.grants.iter().any(|grant| grant.operator == *name)
        {
            return Err(Declined::SamePerson);
        }
        if self.waiting_for().all(|compartment| *compartment != operator.compartment) {
            return Err(Declined::NotYours);
        }
        self.grants.push(Grant { operator: name.clone(), compartment: operator.compartment.clone() });
        Ok(())
    }
}
