//! AMP over its own endpoints (§3, §6, §10).

use hornwork_plugin_sdk::json::{Kind, Value, is_same_name, quote};
use hornwork_plugin_sdk::{Context, Edit, Halt, Handle, Note, Plan, Privacy, Refusal, Release, Reply, Request, Test};
use percent_encoding::percent_decode_str;

use crate::HUB;
use crate::envelope::{self, JOB, TYPES};
use crate::error::Code;
use crate::manifest::{self, Manifest};

/// The SDKs send here, whatever the manifest says.
pub const MESSAGE_PATH: &str = "/api/amp/message";
const JOBS_PATH: &str = "/api/amp/jobs/";
const DIRECTORIES: [(&str, &str); 2] = [("capabilities", "/api/amp/capabilities"), ("discover", "/api/amp/discover")];
/// No memo of A2A's starts with this.
pub const MEMO_MARK: &str = "amp:";

/// Whether its sender expects AMP's own form back.
pub fn is_native(request: &Request) -> bool {
    let is_rpc = request.body.is_some_and(|body| body.get("jsonrpc").is_some());
    request.target.contains("/api/amp/") || (!is_rpc && request.body.is_some_and(is_envelope))
}

/// Whether an agent might take this for a request of AMP's.
pub fn is_envelope(value: Value) -> bool {
    let has = |wanted| value.members().any(|(name, _)| is_same_name(name, wanted));
    let is_typed = || {
        value
            .members()
            .any(|(name, kind)| is_same_name(name, "type") && kind.as_str().is_some_and(|kind| TYPES.contains(&kind)))
    };
    (has("amp") && (has("intent") || has("from") || has("trust") || is_typed()))
        || (has("intent") && (has("trust") || is_typed() || (has("from") && has("to"))))
}

/// Nothing for a request that may be A2A's.
pub fn describe(context: &Context, request: &Request) -> Option<Result<Plan, Halt>> {
    let own = match Manifest::require(context) {
        Ok(own) => own,
        Err(halt) => return Some(Err(halt)),
    };
    let (path, query) = request.target.split_once('?').unwrap_or((request.target, ""));
    let is_at = |name, usual| path == usual || own.endpoint(context, name) == Some(path);
    let mut plan = Plan::new("Amp::query");
    let read = match (request.method, request.body) {
        ("GET", None) if request.target == manifest::PATH => return Some(manifest::serve(context, own.0?)),
        ("GET", None) if let Some(id) = request.target.strip_prefix(JOBS_PATH) => {
            poll(context, own, request, id, &mut plan)
        }
        ("GET", None) if !path.is_empty() && DIRECTORIES.into_iter().any(|(name, usual)| is_at(name, usual)) => {
            directory(context, query, &mut plan)
        }
        ("POST", Some(body))
            if query.is_empty() && (path == MESSAGE_PATH || (is_envelope(body) && (is_at("message", "")))) =>
        {
            message(context, body, &mut plan)
        }
        // A permit for other paths must not be a way round.
        (_, body) if path.to_lowercase().contains("/api/amp") || body.is_some_and(is_envelope) => {
            return Some(Err(Code::CapabilityMismatch.because("AMP has no such method and path").into()));
        }
        _ => return None,
    };

    Some(match read {
        Ok(()) => Ok(plan),
        Err(halt) => Err(halt.during(plan)),
    })
}

pub fn review(context: &Context, reply: &Reply, id: &str) -> Result<Release, Refusal> {
    let mut release = Release::unchanged();
    let Some(response) = reply.body.filter(|body| reply.status < 400 || body.get("amp").is_some()) else {
        return Ok(release);
    };
    // A hub may send a message on under a new id, and pass back the answer to that.
    let is_relayed = context.setting(HUB).and_then(Value::as_bool) == Some(true)
        && response.get("routed_via").is_some()
        && !id.is_empty();
    release.edits.extend(
        is_relayed.then(|| [Edit::set("/in_reply_to", quote(id)), Edit::remove("/signature")]).into_iter().flatten(),
    );
    envelope::answer(context, response, Some(id).filter(|id| !id.is_empty() && !is_relayed), &mut release)?;
    Ok(release)
}

fn message(context: &Context, body: Value, plan: &mut Plan) -> Result<(), Halt> {
    // One URL may serve both, and must not be able to read this as A2A.
    if body.kind() != Kind::Object
        || body.members().any(|(name, _)| ["jsonrpc", "method", "params"].iter().any(|rpc| is_same_name(rpc, name)))
    {
        return Err(Code::IntentUnclear
            .because("a message is one JSON object, with none of JSON-RPC's members")
            .into());
    }
    plan.edits = envelope::read(context, body, "", "native", plan)?;
    plan.memo = plan.replay_id.as_ref().map(|id| [MEMO_MARK, id].concat());
    Ok(())
}

fn poll(context: &Context, own: Manifest, request: &Request, id: &str, plan: &mut Plan) -> Result<(), Halt> {
    *plan = Plan { memo: Some(MEMO_MARK.to_owned()), ..Plan::new("Amp::job") };
    let id = percent_decode_str(id).decode_utf8().ok().filter(|_| !id.contains(['/', '?']));
    let id = id.ok_or_else(|| Code::CapabilityMismatch.because("there is no such job"))?;
    plan.notes.push(Note::chosen(JOB, &id));
    plan.require(Test::Owns(Handle::new(JOB, &id)));
    envelope::read_proof(context, own, request.headers, ("job_id", &id), plan)
}

fn directory(context: &Context, query: &str, plan: &mut Plan) -> Result<(), Halt> {
    *plan = Plan::new("Amp::directory");
    if context.privacy != Privacy::Off && !query.is_empty() {
        return Err(Code::IntentUnclear
            .because("this route scrubs what it is sent, so send a `discover` message in place of a query string")
            .into());
    }
    Ok(())
}
