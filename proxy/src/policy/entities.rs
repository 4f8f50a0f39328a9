//! Peers and agents as Cedar sees them.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};

use cedar_policy::{Entity, EntityId, EntityUid, RestrictedExpression as Expression};

use crate::config;
use crate::domain::Name;

const UNDECLARED: &str = "undeclared";
const AUTONOMY_CLASSES: [&str; 4] = ["advisory", "operational-readonly", "operational-write", "critical-write"];

static SERIAL: AtomicU64 = AtomicU64::new(0);

/// One side of a call.
pub struct Party {
    pub id: Name,
    pub compartment: Name,
    pub(super) entity: Entity,
    /// Stands for `entity`, which never changes, in remembered rulings.
    pub(super) serial: u64,
}

/// What an agent's document says of it.
#[derive(Default)]
pub struct Traits {
    pub autonomy: Option<String>,
    pub deployment: Option<String>,
}

impl Party {
    pub fn peer(id: &Name, peer: &config::Peer) -> Result<Self, String> {
        let attributes = [
            ("trust", member_of("Trust", peer.trust.name())?),
            ("roles", strings(&peer.roles)),
            ("credential", Expression::new_string("hmac".into())),
        ];
        Self::new("Peer", id, &peer.compartment, attributes)
    }

    pub fn agent(id: &Name, agent: &config::Agent, traits: &Traits) -> Result<Self, String> {
        if traits.autonomy.as_deref().is_some_and(|class| !AUTONOMY_CLASSES.contains(&class)) {
            return Err(format!("an autonomy class is one of {}", AUTONOMY_CLASSES.join(", ")));
        }
        let attributes = [
            ("trust", member_of("Trust", agent.trust.name())?),
            ("labels", strings(&agent.labels)),
            ("autonomy", member_of("Autonomy", traits.autonomy.as_deref().unwrap_or(UNDECLARED))?),
            ("claimed_deployment", Expression::new_string(traits.deployment.as_deref().unwrap_or(UNDECLARED).into())),
        ];
        Self::new("Agent", id, &agent.compartment, attributes)
    }

    fn new<'a>(
        kind: &str,
        id: &Name,
        compartment: &Name,
        attributes: impl IntoIterator<Item = (&'a str, Expression)>,
    ) -> Result<Self, String> {
        let attributes =
            attributes.into_iter().chain([("compartment", Expression::new_string(compartment.to_string()))]);
        let attributes = attributes.map(|(name, value)| (name.to_owned(), value)).collect();
        let entity = Entity::new(uid(kind, id)?, attributes, HashSet::new()).map_err(|error| error.to_string())?;
        Ok(Self {
            id: id.clone(),
            compartment: compartment.clone(),
            entity,
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
        })
    }
}

/// Built from its parts, so that an id is never read as Cedar.
pub(super) fn uid(kind: &str, id: &str) -> Result<EntityUid, String> {
    let kind = kind.parse().map_err(|error| format!("`{kind}` is not a Cedar type: {error}"))?;
    Ok(EntityUid::from_type_name_and_id(kind, EntityId::new(id)))
}

fn member_of(kind: &str, id: &str) -> Result<Expression, String> {
    uid(kind, id).map(Expression::new_entity_uid)
}

fn strings(texts: &[String]) -> Expression {
    Expression::new_set(texts.iter().cloned().map(Expression::new_string))
}
