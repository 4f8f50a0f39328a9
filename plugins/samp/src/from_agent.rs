//! What an agent sends its manager: DISCOVER (§8.2.2) and PUSH (§8.2.4).

use hornwork_plugin_sdk::json::{Kind, ObjectWriter, Value};
use hornwork_plugin_sdk::{
    Announcement, Context, Effect, FactValue, Note, Plan, Position, Refusal, Response, Ruling, Sender, Test,
};

use crate::error::Code;
use crate::pdu::{Draft, Pdu, VERSION, fields, optional};
use crate::reply::subscription_handle;
use crate::{evidence, profile};

const STATES: [&str; 8] =
    ["discovered", "pending", "trusted", "quarantined", "rejected", "offline", "stale", "revoked"];

pub fn discover(context: &Context, pdu: &Pdu, plan: &mut Plan) -> Result<(), Refusal> {
    let names = ["profile", "endpoint", "capabilities", "enrollment_token", "public_key_thumbprint", "public_key"];
    let [profile, endpoint, capabilities, ..] = fields(pdu.payload, names)?;
    // §5.4: a profile comes inline, and a URL in its place is never fetched.
    let profile = profile.filter(|profile| profile.kind() == Kind::Object);
    let profile =
        profile.ok_or_else(|| Code::ProfileInvalid.because("`profile` must be the profile itself, as an object"))?;
    optional(endpoint, "`endpoint` must be a string", Value::as_str)?;
    let advertised =
        optional(capabilities, "`capabilities` must be an array", |list| (list.kind() == Kind::Array).then_some(list))?;
    for operation in advertised.into_iter().flat_map(Value::items).filter_map(Value::as_str) {
        if matches!(operation, "config" | "exec") && profile.get(&[operation, "_policy"].concat()).is_none() {
            return Err(Code::ProfileInvalid
                .because(format!("`{operation}` is advertised, so `{operation}_policy` is required")));
        }
    }
    plan.announcement = Some(Announcement {
        document: profile.raw().to_owned(),
        masks: profile::masks(profile),
        endpoint_pointer: "/payload/endpoint".to_owned(),
    });
    if context.sender == Sender::Stranger {
        // The same answer whatever the registry holds, so that it tells a stranger nothing.
        let payload = &ObjectWriter::new().string("state", "pending").string("manager_version", VERSION).finish();
        let (operation, request_id) = (pdu.operation, pdu.request_id.as_str());
        let draft =
            Draft { operation, direction: "response", agent_id: context.agent, request_id, now: context.now, payload };
        plan.answer = Some(Response { status: 200, body: draft.write() });
    }
    Ok(())
}

/// The manager's answer to a DISCOVER.
pub fn ruling(payload: Value) -> Result<Effect, Refusal> {
    let [state, assigned_id] = fields(payload, ["state", "assigned_id"])?;
    let state = state.and_then(Value::as_str).filter(|state| STATES.contains(state));
    Ok(Effect::Rule(Ruling {
        state: state.ok_or_else(|| Code::SchemaMismatch.because("its `state` is not a trust state"))?.to_owned(),
        assigned_id: optional(assigned_id, "`assigned_id` must be a string", Value::as_str)?.map(str::to_owned),
        state_pointer: "/payload/state".to_owned(),
    }))
}

pub fn push(context: &Context, pdu: &Pdu, plan: &mut Plan) -> Result<(), Refusal> {
    let [event, data, category, severity] = fields(pdu.payload, ["event", "data", "category", "severity"])?;
    let event =
        event.and_then(Value::as_str).ok_or_else(|| Code::SchemaMismatch.because("`event` must be a string"))?;
    let data = optional(data, "`data` must be an object", |data| (data.kind() == Kind::Object).then_some(data))?;
    plan.notification = true;
    plan.add_fact("event", FactValue::Text(event.to_owned()));
    for (name, value) in [("category", category), ("severity", severity)] {
        let text = optional(value, "`category` and `severity` must be strings", Value::as_str)?;
        plan.add_fact(name, FactValue::Text(text.unwrap_or_default().to_owned()));
    }
    if event == evidence::MEMBER {
        let data = data.ok_or_else(|| Code::SchemaMismatch.because("`data` must hold the evidence"))?;
        plan.evidence = Some(evidence::in_push(context, data)?);
        plan.notes.push(Note::declared("event", event));
    } else {
        plan.notes.push(Note::chosen("event", event));
    }
    if let Some(id) = pdu.subscription()? {
        plan.notes.push(Note::chosen("subscription", id));
        plan.position = pdu.sequence.map(|number| Position { handle: subscription_handle(id), number });
        if context.settings.and_then(|settings| settings.get("check_subscriptions")?.as_bool()) != Some(false) {
            plan.require(Test::Exists(subscription_handle(id)));
        }
    }
    Ok(())
}
