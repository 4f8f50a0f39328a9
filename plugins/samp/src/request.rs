//! Requests (§8.2). A manager's are held to the agent's profile.

use hornwork_plugin_sdk::json::{Kind, Value};
use hornwork_plugin_sdk::{Context, FactValue, Limit, Note, Plan, Refusal, Request, Sender, Test};

use crate::error::{Code, NO_SUCH_ENDPOINT};
use crate::pdu::{Operation, Pdu, fields, optional};
use crate::reply::{Memo, SUBSCRIPTION, subscription_handle};
use crate::{evidence, from_agent, schema};

/// An audit record names this many of a request's fields or parameters, and counts the other fields.
const NOTED_DECLARED: usize = 200;
const NOTED_UNDECLARED: usize = 16;

/// What policy sees in place of an absent filter.
const EVERY: &str = "*";

pub fn describe(context: &Context, request: &Request) -> Result<Plan, Refusal> {
    // Any other path or method could carry a PDU round the checks below, so none is left to policy.
    if !request.target.is_empty() {
        return Err(Refusal::new(NO_SUCH_ENDPOINT, "the SAMP endpoint is the route's path, with nothing after it"));
    }
    if request.method != "POST" {
        return Err(Code::MalformedPdu.because("a PDU is sent by POST"));
    }
    let pdu = Pdu::read(request.body)?;
    let mut plan = Plan::new(pdu.operation.action());
    plan.replay_id = Some(pdu.request_id.clone());
    match read_operation(context, &pdu, &mut plan) {
        Ok(memo) => Ok(Plan { memo: Some(memo.write()), ..plan }),
        Err(refusal) => Err(refusal.during(plan)),
    }
}

fn read_operation<'a>(context: &Context, pdu: &'a Pdu, plan: &mut Plan) -> Result<Memo<'a>, Refusal> {
    match (context.sender, pdu.operation) {
        (Sender::Stranger, Operation::Discover) => {}
        (Sender::Stranger, _) => return Err(Code::AuthFailed.because("only DISCOVER may come without a tag")),
        (sender, operation) if (sender == Sender::Agent) == operation.is_agents() => {}
        _ => return Err(Code::PolicyDenied.because("this PDU type goes the other way between manager and agent")),
    }
    let direction = if pdu.operation == Operation::Push { "notification" } else { "request" };
    if pdu.direction != direction {
        return Err(Code::InvalidValue.because(format!("`direction` must be \"{direction}\"")));
    }
    let mut memo = Memo { operation: pdu.operation, request_id: &pdu.request_id, ttl_seconds: None, subscription: "" };
    let profile = context.document;
    match pdu.operation {
        Operation::Ping => {}
        Operation::Discover => from_agent::discover(context, pdu, plan)?,
        Operation::Push => from_agent::push(context, pdu, plan)?,
        Operation::Query => query(profile, pdu.payload, plan)?,
        Operation::Subscribe => memo.ttl_seconds = subscribe(pdu, plan)?,
        Operation::Unsubscribe => memo.subscription = unsubscribe(pdu, plan)?,
        Operation::Config => config(profile, pdu.payload, plan)?,
        Operation::Exec => exec(profile, pdu.payload, plan)?,
    }
    if matches!(pdu.operation, Operation::Config | Operation::Exec) {
        evidence::gate(context, pdu, plan)?;
    }
    Ok(memo)
}

fn query(profile: Value, payload: Value, plan: &mut Plan) -> Result<(), Refusal> {
    let [names] = fields(payload, ["fields"])?;
    let names = names
        .and_then(strings)
        .filter(|names| !names.is_empty())
        .ok_or_else(|| Code::SchemaMismatch.because("`fields` must be an array of one or more strings"))?;
    describe_fields(profile.get("fields"), names, plan);
    Ok(())
}

fn subscribe(pdu: &Pdu, plan: &mut Plan) -> Result<Option<i64>, Refusal> {
    let [event_types, category, ttl] = fields(pdu.payload, ["event_types", "category", "ttl_seconds"])?;
    let event_types = optional(event_types, "`event_types` must be an array of strings", strings)?;
    // An empty filter means every event (§8.2.6), and an empty set would pass any allow-list.
    let event_types = event_types.filter(|types| !types.is_empty()).unwrap_or_else(|| vec![EVERY.to_owned()]);
    plan.add_fact("event_types", FactValue::Texts(event_types));
    let category = optional(category, "`category` must be a string", Value::as_str)?.filter(|name| !name.is_empty());
    plan.add_fact("category", FactValue::Text(category.unwrap_or(EVERY).to_owned()));
    let ttl = optional(ttl, "`ttl_seconds` must be a positive integer", |ttl| ttl.as_i64().filter(|ttl| *ttl > 0))?;
    if let Some(ttl) = ttl {
        plan.add_fact("ttl_seconds", FactValue::Integer(ttl));
    }
    plan.opens = Some(SUBSCRIPTION.to_owned());
    if let Some(renewed) = pdu.subscription()? {
        require_subscription(renewed, plan);
    }
    Ok(ttl)
}

fn unsubscribe<'a>(pdu: &Pdu<'a>, plan: &mut Plan) -> Result<&'a str, Refusal> {
    let id = pdu.subscription()?.ok_or_else(|| Code::SchemaMismatch.because("`subscription_id` is missing"))?;
    require_subscription(id, plan);
    Ok(id)
}

fn require_subscription(id: &str, plan: &mut Plan) {
    plan.notes.push(Note::chosen("subscription", id));
    plan.require(Test::Owns(subscription_handle(id)));
}

fn config(profile: Value, payload: Value, plan: &mut Plan) -> Result<(), Refusal> {
    let [changes, scope] = fields(payload, ["fields", "scope"])?;
    let changes = changes
        .filter(|changes| changes.members().len() > 0)
        .ok_or_else(|| Code::SchemaMismatch.because("`fields` must be an object with one or more members"))?;
    let policy = profile.get("config");
    let writable = policy.and_then(|policy| policy.get("fields"));
    describe_fields(writable, changes.members().map(|(name, _)| name.to_owned()).collect(), plan);
    let policy = policy.ok_or_else(|| Code::ConfigDisabled.because("CONFIG is not enabled for this agent"))?;
    optional(scope, "`scope` must be \"agent\"", |scope| scope.as_str().filter(|scope| *scope == "agent"))?;
    for (position, (name, value)) in changes.members().enumerate() {
        let rules = writable.and_then(|writable| writable.get(name)).ok_or_else(|| {
            Code::PolicyDenied.because(format!("member {} of `fields` is not in `writable_fields`", position + 1))
        })?;
        if rules.kind() == Kind::Object {
            schema::admit(rules, name, value)?;
        }
    }
    add_limits("config", policy, plan);
    Ok(())
}

fn exec(profile: Value, payload: Value, plan: &mut Plan) -> Result<(), Refusal> {
    let [command, params] = fields(payload, ["command", "params"])?;
    let command =
        command.and_then(Value::as_str).ok_or_else(|| Code::SchemaMismatch.because("`command` must be a string"))?;
    let policy = profile.get("exec");
    let declared = policy.and_then(|policy| policy.get("commands")?.get(command));
    plan.notes.push(note("command", command, declared.is_some()));
    let policy = policy.ok_or_else(|| Code::ExecDisabled.because("EXEC is not enabled for this agent"))?;
    let declared = declared.ok_or_else(|| Code::ExecDisabled.because("the command is not in `allowed_commands`"))?;
    let params = optional(params, "`params` must be an object", |v| (v.kind() == Kind::Object).then_some(v))?;
    for (position, (name, value)) in params.into_iter().flat_map(Value::members).enumerate() {
        let rules = declared.get(name).ok_or_else(|| {
            Code::SchemaMismatch
                .because(format!("member {} of `params` is not a parameter of `{command}`", position + 1))
        })?;
        schema::admit(rules, name, value)?;
        plan.notes.extend((position < NOTED_DECLARED).then(|| Note::declared("param", name)));
    }
    let is_missing = |name| params.and_then(|params| params.get(name)).is_none();
    if let Some((name, _)) = declared.members().find(|(name, rules)| schema::is_required(*rules) && is_missing(name)) {
        return Err(Code::SchemaMismatch.because(format!("`{command}` needs the parameter `{name}`")));
    }
    plan.add_fact("command", FactValue::Text(command.to_owned()));
    add_limits("exec", policy, plan);
    Ok(())
}

fn describe_fields(declared: Option<Value>, mut names: Vec<String>, plan: &mut Plan) {
    names.sort_unstable();
    names.dedup();
    let mut declared: Vec<_> = declared.into_iter().flat_map(Value::members).map(|(name, _)| name).collect();
    declared.sort_unstable();
    // Declared names first, so that made-up ones cannot crowd them out of the record.
    let (known, unknown): (Vec<_>, Vec<_>) =
        names.iter().partition(|name| declared.binary_search(&name.as_str()).is_ok());
    plan.notes.extend(known.into_iter().take(NOTED_DECLARED).map(|name| Note::declared("field", name)));
    plan.notes.extend(unknown.into_iter().take(NOTED_UNDECLARED).map(|name| Note::chosen("field", name)));
    if plan.notes.len() < names.len() {
        plan.notes.push(Note::declared("more_fields", &(names.len() - plan.notes.len()).to_string()));
    }
    let mut categories: Vec<_> = names.iter().filter_map(|name| name.split('.').next()).collect();
    categories.dedup();
    plan.add_fact("categories", FactValue::Texts(categories.into_iter().map(str::to_owned).collect()));
    plan.add_fact("fields", FactValue::Texts(names));
}

fn note(name: &str, text: &str, is_declared: bool) -> Note {
    if is_declared { Note::declared(name, text) } else { Note::chosen(name, text) }
}

fn add_limits(operation: &str, policy: Value, plan: &mut Plan) {
    let positive = |name| policy.get(name).and_then(Value::as_f64).filter(|number| *number > 0.0);
    if let Some(seconds) = positive("cooldown") {
        let window_ms = (seconds * 1000.0).ceil() as u64;
        plan.limits.push(Limit { name: [operation, " cooldown"].concat(), count: 1, window_ms, per_caller: false });
    }
    if let Some(count) = positive("max_per_minute") {
        let name = [operation, " max_per_minute"].concat();
        plan.limits.push(Limit { name, count: count as u32, window_ms: 60_000, per_caller: false });
    }
}

fn strings(array: Value) -> Option<Vec<String>> {
    let items = (array.kind() == Kind::Array).then(|| array.items())?;
    items.map(|item| item.as_str().map(str::to_owned)).collect()
}
