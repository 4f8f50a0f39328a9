use hornwork_plugin_sdk::json::Document;
use hornwork_plugin_sdk::{AgentDocument, Checked, Context, Plan, Problem, Protocol, Request, Sender};
use serde_json::{Value as Json, json};

use crate::pdu::{Draft, Operation};
use crate::{Samp, mask};

fn document(json: &Json) -> Document {
    Document::parse(json.to_string()).unwrap()
}

fn profile() -> Json {
    json!({
        "agent_id": "a", "name": "A", "agent_version": "1", "profile_version": "0.1", "agent_type": "custom",
        "autonomy_class": "operational-write",
        "system": {"status": "ok", "uptime": {"type": "int"}, "version": "1", "last_seen": "2026-08-14T09:00:00Z"},
        "config_policy": {
            "enabled": true, "audit": true, "writable_fields": ["system.log_level", "model.fallback"],
            "field_schemas": {"system.log_level": "levels"},
        },
        "exec_policy": {
            "enabled": true, "audit": true, "allowed_commands": ["scale", "flush", "drain"], "cooldown": 1.5,
            "commands": {"scale": {"params": {
                "count": {"type": "int", "required": true, "min": 1, "max": 9},
                "zone": {"type": "string", "pattern": "eu|us-[0-9]"},
                "label": {"type": "string", "max": 2},
                "at": {"type": "timestamp"},
    "extra": {"type": "object"},
            }}},
        },
        "deployment": {"endpoint_model": "sidecar", "shared_host": true},
    })
}

fn settings() -> Document {
    document(&json!({
        "schemas": {"levels": {"type": "string", "enum": ["info", "debug"]}},
        "commands": {"drain": {"params": {"force": {"type": "boolean"}}}},
    }))
}

fn check(profile: &Json) -> Result<Checked, Vec<Problem>> {
    Samp::check_document(
        settings().root(),
        &AgentDocument { agent: "a", content: Some(document(profile).root()), announced: false },
    )
}

fn describe(operation: Operation, payload: &Json) -> Result<Plan, String> {
    let settings = settings();
    let checked = check(&profile()).unwrap();
    let prepared = Document::parse(checked.prepared).unwrap();
    let request_id = "24f8587c-4c4b-4e41-9f47-222c0f5f8b8b";
    let draft =
        Draft { operation, direction: "request", agent_id: "a", request_id, now: 0, payload: &payload.to_string() };
    let body = Document::parse(draft.write()).unwrap();
    let context = Context {
        url: "",
        upstream: "",
        caller: None,
        privacy: hornwork_plugin_sdk::Privacy::Off,
        wanted: &[],
        found: &[],
        now: 0,
        agent: "a",
        settings: Some(settings.root()),
        document: prepared.root(),
        sender: Sender::Peer,
    };
    let request = Request { method: "POST", target: "", headers: &[], body: Some(body.root()) };
    crate::request::describe(&context, &request).map_err(|refusal| refusal.code)
}

#[test]
fn exec_parameters_meet_their_schemas() {
    for (command, params, want) in [
        ("scale", json!({"count": 9, "zone": "us-1", "label": "éé", "at": "2026-01-01T00:00:00+01:00"}), None),
        ("scale", json!({"count": 1, "extra": {"any": [{"thing": null}]}}), None),
        ("scale", json!({}), Some("schema_mismatch")),
        ("scale", json!({"count": 1, "Count": 99}), Some("schema_mismatch")),
        ("scale", json!({"count": 0}), Some("invalid_value")),
        ("scale", json!({"count": 10}), Some("invalid_value")),
        ("scale", json!({"count": 1.5}), Some("invalid_value")),
        ("scale", json!({"count": "1"}), Some("invalid_value")),
        ("scale", json!({"count": null}), Some("invalid_value")),
        ("scale", json!({"count": 1, "zone": "eu; rm"}), Some("invalid_value")),
        ("scale", json!({"count": 1, "zone": "us-1\n"}), Some("invalid_value")),
        ("scale", json!({"count": 1, "label": "abc"}), Some("invalid_value")),
        ("scale", json!({"count": 1, "at": "tomorrow"}), Some("invalid_value")),
        ("scale", json!([1]), Some("invalid_value")),
        ("flush", json!({}), None),
        ("flush", json!({"all": true}), Some("schema_mismatch")),
        ("drain", json!({"force": true}), None),
        ("Flush", json!({}), Some("exec_disabled")),
    ] {
        let got = describe(Operation::Exec, &json!({"command": command, "params": params}));
        assert_eq!(got.err().as_deref(), want, "{command} {params}");
    }
}

#[test]
fn one_bad_field_refuses_a_whole_config() {
    for (payload, want) in [
        (json!({"fields": {"system.log_level": "debug", "model.fallback": 3}, "scope": "agent"}), None),
        (json!({"fields": {"system.log_level": "loud", "model.fallback": 3}}), Some("invalid_value")),
        (json!({"fields": {"model.fallback": 3, "model.primary": "x"}}), Some("policy_denied")),
        (json!({"fields": {"model": {"fallback": 3}}}), Some("policy_denied")),
        (json!({"fields": {"model.fallback": 3}, "scope": "session"}), Some("invalid_value")),
        (json!({"fields": {"model.fallback": 3}, "Scope": "session"}), Some("malformed_pdu")),
        (json!({"fields": {}}), Some("schema_mismatch")),
    ] {
        assert_eq!(describe(Operation::Config, &payload).err().as_deref(), want, "{payload}");
    }
}

#[test]
fn a_cooldown_becomes_a_limit_of_one() {
    let limits = describe(Operation::Exec, &json!({"command": "flush"})).unwrap().limits;
    assert_eq!(limits.iter().map(|limit| (limit.count, limit.window_ms)).collect::<Vec<_>>(), [(1, 1500)]);
}

#[test]
fn invalid_profiles_are_refused_at_the_faulty_place() {
    for (pointer, value) in [
        ("/agent_id", json!("b")),
        ("/name", json!(null)),
        ("/agent_version", json!(null)),
        ("/profile_version", json!(1)),
        ("/agent_type", json!("")),
        ("/system/version", json!(null)),
        ("/autonomy_class", json!("Advisory")),
        ("/system/status", json!(1)),
        ("/system/uptime", json!({"type": "integer"})),
        ("/system/last_seen", json!("yesterday")),
        ("/config_policy/enabled", json!("true")),
        ("/config_policy/writable_fields", json!("system.log_level")),
        ("/config_policy/field_schemas/system.log_level", json!("https://example.com/schema")),
        ("/exec_policy/cooldown", json!(-1)),
        ("/exec_policy/allowed_commands", json!(["scale", "flush"])),
        ("/exec_policy/commands/scale/params/count", json!({"min": 1})),
        ("/exec_policy/commands/scale/params/count/min", json!(10)),
        ("/exec_policy/commands/scale/params/zone/pattern", json!("a)|(b")),
        ("/deployment/endpoint_model", json!("cloud")),
    ] {
        let mut profile = profile();
        *profile.pointer_mut(pointer).unwrap() = value;
        let problems = check(&profile).unwrap_err();
        assert!(problems.iter().any(|problem| problem.pointer == pointer), "{pointer}: {problems:?}");
    }
}

#[test]
fn advertising_exec_needs_a_policy_and_unknown_fields_only_warn() {
    let mut profile = profile();
    profile.as_object_mut().unwrap().remove("exec_policy");
    profile["colour"] = json!("green");
    assert_eq!(check(&profile).unwrap().warnings[0].pointer, "/colour");
    profile["capabilities"] = json!(["query", "exec"]);
    assert_eq!(check(&profile).unwrap_err()[0].pointer, "/capabilities");
}

#[test]
fn credentials_are_masked_and_ordinary_values_are_not() {
    let key = |prefix: &str| format!("{prefix}{}", "a1B2".repeat(9));
    for (name, value, masked) in [
        ("model.api_key", json!("x"), true),
        ("db.Password", json!(1234), true),
        ("github.accessToken", json!("x"), true),
        ("secrets.openai", json!("x"), true),
        ("env", json!({"AWS_SECRET_ACCESS_KEY": "x"}), true),
        ("model.note", json!(format!("uses {} now", key("sk-"))), true),
        ("tools.headers", json!([format!("Bearer {}", key(""))]), true),
        ("memory.url", json!("postgres://app:hunter2@db/app"), true),
        ("hook.url", json!("https://example.com/in?a=1&token=abc"), true),
        ("memory.dsn", json!("Server=db;Password=hunter2"), true),
        ("raw", json!(r#"{"api_key": "abc"}"#), true),
        ("tls.pem", json!("-----BEGIN EC PRIVATE KEY-----"), true),
        ("model.max_tokens", json!(4096), false),
        ("model.tokenizer", json!("bpe"), false),
        ("model.args", json!("max_tokens=4096 temperature=1"), false),
        ("model.api_key", json!(""), false),
        ("auth.has_token", json!(true), false),
        ("memory.url", json!("https://example.com:8443/a@b"), false),
        ("system.version", json!("2026.5.20 risk-assessment-service-build"), false),
        ("system.last_seen", json!("2026-08-14T09:00:00Z"), false),
    ] {
        let edits = mask::member(name, document(&value).root(), "", mask::Extent::Whole);
        assert_eq!(!edits.is_empty(), masked, "{name}: {value}");
    }
}

#[test]
fn an_approver_sees_all_of_a_value_but_its_credentials() {
    for (value, want) in [
        ("rm -rf / token=abc", "rm -rf / token=[masked]"),
        ("drop at postgres://app:pw@db/x", "drop at postgres://app:[masked]@db/x"),
    ] {
        let edits = mask::member("script", document(&json!(value)).root(), "", mask::Extent::Words);
        assert_eq!(edits[0].value, Some(json!(want).to_string()));
    }
}

#[test]
fn the_system_category_and_an_advertised_config_policy_must_be_there() {
    for (parent, member, at) in [
        ("/system", "status", "/system/status"),
        ("/system", "uptime", "/system/uptime"),
        ("/system", "version", "/system/version"),
        ("/system", "last_seen", "/system/last_seen"),
        ("", "system", "/system/status"),
        ("", "config_policy", "/capabilities"),
    ] {
        let mut profile = profile();
        profile["capabilities"] = json!(["config"]);
        profile.pointer_mut(parent).unwrap().as_object_mut().unwrap().remove(member);
        assert_eq!(check(&profile).unwrap_err()[0].pointer, at, "{member}");
    }
}
