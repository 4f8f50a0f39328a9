//! Peers and agents as Cedar sees them.

use std::collections::HashSet;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use cedar_policy::{Entity, EntityId, EntityTypeName, EntityUid, RestrictedExpression as Expression};

use crate::credential::Shown;
use crate::domain::{Name, Tier, Trust};

const UNDECLARED: &str = "undeclared";
pub const AUTONOMY_CLASSES: [&str; 4] = ["advisory", "operational-readonly", "operational-write", "critical-write"];

static SERIAL: AtomicU64 = AtomicU64::new(0);

#[expect(clippy::expect_used, reason = "the core schema's own type names")]
static TYPES: LazyLock<[EntityTypeName; 5]> =
    LazyLock::new(|| ["Peer", "Agent", "Trust", "Autonomy", "Tier"].map(|name| name.parse().expect("an identifier")));

/// One side of a call.
pub struct Party {
    pub id: Name,
    pub compartment: Name,
    pub(super) entity: Entity,
    /// Stands for `entity`, which never changes, in remembered rulings.
    pub(super) serial: u64,
}

/// What the operator and the registry say of a peer or an agent.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Standing {
    /// What policy, ids, handles and approvals go by. No manager can change it.
    pub key: Name,
    /// What people and upstreams are shown.
    pub id: Name,
    pub compartment: Name,
    pub trust: Trust,
    pub tier: Tier,
    /// A peer's roles, or an agent's labels.
    pub tags: Vec<String>,
}

/// What an agent's document says of it.
#[derive(Clone, Default)]
pub struct Traits {
    pub autonomy: Option<String>,
    pub deployment: Option<String>,
}

impl Party {
    pub fn peer(standing: &Standing, shown: Shown, scopes: &[String]) -> Self {
        let [peer, .., tier] = &*TYPES;
        Self::new(
            peer,
            standing,
            [
                ("roles", strings(&standing.tags)),
                ("credentials", strings(&shown.names())),
                ("scopes", strings(scopes)),
                ("tier", Expression::new_entity_uid(uid(tier, standing.tier.name()))),
            ],
        )
    }

    pub fn agent(standing: &Standing, traits: &Traits) -> Self {
        let [_, agent, _, autonomy, _] = &*TYPES;
        let attributes = [
            ("labels", strings(&standing.tags)),
            ("autonomy", Expression::new_entity_uid(uid(autonomy, traits.autonomy.as_deref().unwrap_or(UNDECLARED)))),
            ("claimed_deployment", Expression::new_string(traits.deployment.as_deref().unwrap_or(UNDECLARED).into())),
        ];
        Self::new(agent, standing, attributes)
    }

    #[expect(clippy::expect_used, reason = "only extension values can fail to evaluate, and these are literals")]
    fn new<'a>(
        kind: &EntityTypeName,
        standing: &Standing,
        own: impl IntoIterator<Item = (&'a str, Expression)>,
    ) -> Self {
        let [_, _, trust, ..] = &*TYPES;
        let shared = [
            ("compartment", Expression::new_string(standing.compartment.to_string())),
            ("trust", Expression::new_entity_uid(uid(trust, standing.trust.name()))),
        ];
        let attributes = own.into_iter().chain(shared).map(|(name, value)| (name.to_owned(), value)).collect();
        Self {
            id: standing.key.clone(),
            compartment: standing.compartment.clone(),
            entity: Entity::new(uid(kind, &standing.key), attributes, HashSet::new()).expect("literals"),
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
        }
    }
}

/// Built from its parts, so that an id is never read as Cedar.
fn uid(kind: &EntityTypeName, id: &str) -> EntityUid {
    EntityUid::from_type_name_and_id(kind.clone(), EntityId::new(id))
}

fn strings(texts: &[String]) -> Expression {
    Expression::new_set(texts.iter().cloned().map(Expression::new_string))
}
