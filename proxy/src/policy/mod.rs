//! Cedar: the only thing that permits a message.

pub mod args;
mod entities;
mod facts;
mod grants;
mod index;
mod residual;
mod rules;
mod ruling;
mod schema;
mod support;

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::sync::Arc;

use cedar_policy::{Authorizer, Entities, Request};
use jiff::Timestamp;
use moka::sync::Cache;

pub use entities::{AUTONOMY_CLASSES, Party, Standing, Traits};
pub use index::Action;
pub use support::{Particulars, Summary, Support};

use self::facts::Inputs;
use self::grants::Grants;
use self::ruling::{Ruling, Tally, rule_id};
use crate::config::{ConfigFile, Problem, Problems, Sources};
use crate::domain::{Refusal, RuleId, Rules};
use crate::plugin::contract::{Fact, Question};
use crate::plugin::{Plugin, Validator};

/// The stack of any thread that parses or evaluates policies, which Cedar does by recursion.
pub const STACK_BYTES: usize = 8 << 20;

const MAX_RULINGS: u64 = 131_072;

/// Stands where a plugin's name would, for the host's own actions. No name is empty.
const HOST: &str = "";

pub const HTTP_REQUEST: &str = "Http::request";
pub struct Policies {
    /// By plugin, then by action name.
    actions: HashMap<String, HashMap<String, Action>>,
    grants: Grants,
    swayed_by_support: HashSet<RuleId>,
    words: HashSet<String>,
    /// By plugin: those of its `on-demand` members that some rule reads.
    wanted: HashMap<String, Arc<[String]>>,
    authorizer: Authorizer,
    /// Cedar is a pure function, so the same inputs need not be evaluated twice under one snapshot.
    rulings: Cache<Vec<u8>, Ruling>,
    /// The operator's own rules.
    pub permits: usize,
    pub forbids: usize,
}

/// Who calls whom, from where and when.
pub struct Call<'a> {
    pub peer: &'a Party,
    pub agent: &'a Party,
    pub source: IpAddr,
    pub now: Timestamp,
    pub protocol: &'a str,
    pub support: &'a Support,
    pub particulars: &'a Particulars,
    /// The route takes callers from outside its compartment, which counts as a grant.
    pub invited: bool,
}

/// What policies may speak of, beyond the configuration.
pub struct Vocabulary<'a> {
    pub plugins: &'a [Arc<Plugin>],
    pub validators: &'a [Arc<Validator>],
    pub may_enrol: &'a dyn Fn(&str) -> bool,
}

/// Proof that Cedar allowed a request, with the rules that did.
pub struct Permit(Rules);

impl Permit {
    pub fn rules(&self) -> Rules {
        self.0.clone()
    }
}

impl Policies {
    pub fn load(
        config: &ConfigFile,
        vocabulary: &Vocabulary,
        sources: &mut Sources,
        warnings: &mut Vec<Problem>,
    ) -> Result<Self, Problems> {
        let (schema, namespaces) = schema::merge(config, vocabulary.plugins, vocabulary.validators)?;
        let rules = rules::load(config, vocabulary.plugins, &schema, sources, warnings)?;
        rules.check_names(&config.settings, vocabulary.may_enrol, warnings)?;
        let owners = vocabulary.plugins.iter().map(|plugin| (&*plugin.name, plugin.manifest.state_changing.as_slice()));
        let mut actions = HashMap::new();
        for ((owner, state_changing), namespaces) in [(HOST, &[][..])].into_iter().chain(owners).zip(&namespaces) {
            let indexed = index::by_action(&schema, namespaces, &rules, state_changing)
                .map_err(|why| config.problem(&["plugins", owner], format!("plugin `{owner}` {why}")))?;
            actions.insert(owner.to_owned(), indexed);
        }
        let swayed =
            rules.all.policies().filter(|rule| support::MEMBERS.iter().any(|member| rules.mentions(rule.id(), member)));
        let wanted = vocabulary.plugins.iter().map(|plugin| {
            let own = actions.get(&*plugin.name).into_iter().flat_map(HashMap::values);
            let read = plugin.manifest.on_demand.iter().filter(|member| own.clone().any(|action| action.reads(member)));
            (plugin.name.to_string(), read.cloned().collect())
        });
        Ok(Self {
            words: rules.words().cloned().collect(),
            wanted: wanted.collect(),
            grants: Grants::load(config, actions.values().flat_map(HashMap::values))?,
            actions,
            swayed_by_support: swayed.map(|rule| rule_id(rule.id())).collect(),
            authorizer: Authorizer::new(),
            rulings: Cache::new(MAX_RULINGS),
            permits: rules.permits,
            forbids: rules.forbids,
        })
    }

    pub fn action(&self, plugin: &Plugin, name: &str) -> Result<&Action, Refusal> {
        let action = self
            .actions
            .get(if name == HTTP_REQUEST { HOST } else { &plugin.name })
            .and_then(|actions| actions.get(name));
        action.ok_or_else(|| plugin.malformed("an action that its schema does not declare"))
    }

    pub fn wanted(&self, plugin: &Plugin) -> Arc<[String]> {
        self.wanted.get(&*plugin.name).cloned().unwrap_or_default()
    }

    /// Whether this very string stands in a rule.
    pub fn names(&self, text: &str) -> bool {
        self.words.contains(text)
    }

    pub fn decide(&self, plugin: &Plugin, call: &Call, question: &Question) -> Result<Permit, Refusal> {
        self.answer(plugin, call, question, false).map(Permit)
    }

    /// Refuses only what no request of this caller's could be permitted.
    pub fn rule_out(&self, plugin: &Plugin, call: &Call, question: &Question) -> Result<(), Refusal> {
        self.answer(plugin, call, question, true).map(drop)
    }

    /// May evidence bring about this change of trust, an action of the `Evidence` namespace?
    pub fn decide_restriction(&self, name: &str, call: &Call) -> Result<Permit, Refusal> {
        let action = self.actions.get(HOST).and_then(|actions| actions.get(&format!("Evidence::{name}")));
        self.rule_on(action.ok_or(Refusal::NoPermit)?, call, &[], false).map(Permit)
    }

    /// Whether a refusal stands whatever evidence or approvals were added.
    pub fn is_final(&self, refusal: &Refusal) -> bool {
        match refusal {
            Refusal::NoPermit => false,
            Refusal::Forbidden(rules) => rules.iter().any(|rule| !self.swayed_by_support.contains(rule)),
            _ => true,
        }
    }

    fn answer(&self, plugin: &Plugin, call: &Call, question: &Question, open: bool) -> Result<Rules, Refusal> {
        let action = self.action(plugin, &question.action)?;
        if !facts::fit(action, &question.facts, &plugin.manifest.on_demand, open) {
            return Err(plugin.malformed("facts that do not fit its schema"));
        }
        self.rule_on(action, call, &question.facts, open)
    }

    fn rule_on(&self, action: &Action, call: &Call, facts: &[Fact], open: bool) -> Result<Rules, Refusal> {
        let granted =
            call.invited || self.grants.cover(&call.peer.compartment, &call.agent.compartment, &action.label, call.now);
        let inputs = Inputs { action, call, granted, facts, open };
        let ruling = match inputs.key() {
            Some(key) => self.rulings.get(&key).unwrap_or_else(|| {
                let ruling = self.evaluate(action, call, inputs);
                self.rulings.insert(key, ruling.clone());
                ruling
            }),
            None => self.evaluate(action, call, inputs),
        };
        match ruling {
            Ruling::Permitted(rules) => Ok(rules),
            Ruling::NoPermit => Err(Refusal::NoPermit),
            Ruling::Forbidden(rules) => Err(Refusal::Forbidden(rules)),
            Ruling::Failed(rules) => Err(Refusal::RuleFailed(rules)),
        }
    }

    fn evaluate(&self, action: &Action, call: &Call, inputs: Inputs) -> Ruling {
        let (peer, agent) = (&call.peer.entity, &call.agent.entity);
        let request = inputs
            .context()
            .and_then(|context| Request::new(peer.uid(), action.entity.uid(), agent.uid(), context, None).ok());
        let entities = Entities::from_entities([peer, agent, &action.entity].map(Clone::clone), None).ok();
        let Some((request, entities)) = request.zip(entities) else { return Ruling::Failed(Arc::default()) };

        let mut tally = Tally::default();
        for rules in action.rules_for(&call.peer.id, &call.agent.id) {
            let count = if inputs.open { Tally::count_possible } else { Tally::count };
            count(&mut tally, &self.authorizer, &request, rules, &entities);
        }
        tally.ruling()
    }
}
