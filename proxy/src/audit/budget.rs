//! Keeps a flood of refusals, or of heartbeats, from filling the log.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;

use uuid::Uuid;

use super::Event;
use crate::domain::Name;

/// Addresses are cheap, so only this many get a budget of their own in a period.
const MAX_SOURCES: usize = 16;

#[derive(PartialEq, Eq, Hash)]
pub enum Sender {
    Peer(Name),
    Source(IpAddr),
    OtherSources,
    /// Not refusals: every agent's allowed heartbeats, counted by route.
    Heartbeats,
}

/// One period's refusals. It has an entry for each peer at most, and for a few sources.
#[derive(Default)]
pub struct Budget {
    tallies: HashMap<Sender, Tally>,
    sources: usize,
}

#[derive(Default)]
struct Tally {
    recorded: u32,
    summary: Option<(Uuid, BTreeMap<String, u64>)>,
}

impl Budget {
    /// Counts a refusal. Past `budget`, returns the id of the summary that stands for it.
    pub fn charge(&mut self, mut sender: Sender, cause: &str, budget: u32) -> Option<Uuid> {
        if matches!(sender, Sender::Source(_)) && !self.tallies.contains_key(&sender) {
            self.sources += 1;
            if self.sources > MAX_SOURCES {
                sender = Sender::OtherSources;
            }
        }
        let tally = self.tallies.entry(sender).or_default();
        if tally.recorded < budget {
            tally.recorded += 1;
            return None;
        }
        let (id, causes) = tally.summary.get_or_insert_with(|| (Uuid::new_v4(), BTreeMap::new()));
        *causes.entry(cause.to_owned()).or_default() += 1;
        Some(*id)
    }

    pub fn summaries(self) -> impl Iterator<Item = Event<'static>> {
        self.tallies.into_iter().filter_map(|(sender, tally)| {
            let (id, causes) = tally.summary?;
            let (peer, source) = match sender {
                Sender::Peer(peer) => (Some(peer), None),
                Sender::Source(source) => (None, Some(source)),
                Sender::OtherSources => (None, None),
                Sender::Heartbeats => return Some(Event::Heartbeats { id, routes: causes }),
            };
            Some(Event::Summary { id, peer, source, causes })
        })
    }
}
