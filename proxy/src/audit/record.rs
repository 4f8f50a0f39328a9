//! What a record says.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use uuid::Uuid;

use crate::domain::{Name, Rules, Trust};

/// What is known of one message. It fills as the stages pass.
#[derive(Clone, Serialize)]
pub struct Decision {
    pub id: Uuid,
    pub snapshot: Arc<str>,
    pub source: IpAddr,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub route: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_id: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub notes: BTreeMap<String, Vec<String>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub rules: Rules,
    /// The challenge that a refusal issued.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub challenge: Option<Uuid>,
    /// The approval that the message waits for, or used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Uuid>,
    /// The message was, or may have been, sent to the agent.
    pub forwarded: bool,
}

impl Decision {
    pub fn new(snapshot: Arc<str>, source: IpAddr) -> Self {
        Self {
            id: Uuid::new_v4(),
            snapshot,
            source,
            route: None,
            peer: None,
            key: None,
            agent: None,
            action: None,
            message_id: None,
            notes: BTreeMap::new(),
            rules: Rules::default(),
            challenge: None,
            approval: None,
            forwarded: false,
        }
    }
}

#[derive(Serialize)]
pub struct Outcome<'a> {
    pub verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl Outcome<'_> {
    pub fn new(verdict: Verdict, status: Option<u16>) -> Self {
        Self { verdict, status, cause: None, detail: None }
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// About to be forwarded, or a stream that stays open. A second record with the same id gives the end.
    Admitted,
    Allowed,
    /// A retry, given the first reply.
    Repeated,
    Refused,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Event<'a> {
    /// `unsigned` says that the log did not end in a checkpoint, so the next one vouches for records it found.
    Start {
        version: &'a str,
        unsigned: bool,
        torn_bytes: usize,
    },
    /// `abandoned` requests were still in flight, and have no last record.
    Stop {
        abandoned: usize,
    },
    Snapshot {
        snapshot: &'a str,
        trigger: &'a str,
    },
    ReloadRefused {
        snapshot: &'a str,
        trigger: &'a str,
        held: bool,
        places: Vec<String>,
    },
    /// Refusals past the budget. Each carried this record's id.
    Summary {
        id: Uuid,
        peer: Option<Name>,
        source: Option<IpAddr>,
        causes: BTreeMap<String, u64>,
    },
    /// Allowed heartbeats past their budget, by route. Each reply carried this record's id.
    Heartbeats {
        id: Uuid,
        routes: BTreeMap<String, u64>,
    },
    /// Records left out while the log was full or failing.
    Unrecorded {
        count: u64,
    },
    Pruned {
        first_kept: u64,
    },
    Checkpoint,
    /// A change in the registry. No `from` is a new entry, and no `to` a forgotten one.
    Trust {
        agent: &'a str,
        from: Option<Trust>,
        to: Option<Trust>,
        by: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        assigned_id: Option<&'a Name>,
        #[serde(skip_serializing_if = "Option::is_none")]
        profile: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        proposed: Option<&'a str>,
    },
    /// A bearer key or an OAuth token was made or revoked. For a token, `key` is its issuer.
    Key {
        key: &'a Name,
        peer: &'a Name,
        revoked: bool,
        by: &'a str,
    },
    Peer {
        peer: &'a Name,
        quarantined: bool,
        by: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<&'a str>,
    },
    Approval {
        approval: Uuid,
        granted: bool,
        operator: &'a Name,
        compartment: &'a Name,
        peer: &'a Name,
        agent: &'a Name,
        action: &'a str,
    },
}

pub fn decision(decision: &Decision, outcome: &Outcome, time: Timestamp) -> Vec<u8> {
    #[derive(Serialize)]
    struct Record<'a> {
        time: Timestamp,
        kind: &'static str,
        #[serde(flatten)]
        outcome: &'a Outcome<'a>,
        #[serde(flatten)]
        decision: &'a Decision,
    }
    json(&Record { time, kind: "decision", outcome, decision })
}

pub fn event(event: &Event, time: Timestamp) -> Vec<u8> {
    #[derive(Serialize)]
    struct Record<'a> {
        time: Timestamp,
        #[serde(flatten)]
        event: &'a Event<'a>,
    }
    json(&Record { time, event })
}

#[expect(clippy::expect_used, reason = "these types have only string keys, and a Vec takes any write")]
fn json(record: &impl Serialize) -> Vec<u8> {
    let mut out = Vec::with_capacity(768);
    serde_json::to_writer(&mut out, record).expect("a serialisable record");
    out
}
