//! A route's settings: chiefly schemas that the operator supplies for agents that give none.

use hornwork_plugin_sdk::Problem;
use hornwork_plugin_sdk::json::{Value, pointer_to};

use crate::profile::Findings;
use crate::schema;

pub fn check(settings: Value) -> Vec<Problem> {
    let mut findings = Findings::default();
    for (key, table) in settings.members() {
        let at = pointer_to("", key);
        match key {
            "check_subscriptions" if table.as_bool().is_some() => {}
            "check_subscriptions" => findings.error(&at, "this must be true or false"),
            "commands" => check_commands(table, &at, &mut findings),
            "schemas" | "field_schemas" => check_schemas(table, &at, &mut findings),
            _ => findings.error(
                &at,
                format!("unknown setting `{key}`; SAMP has check_subscriptions, commands, field_schemas and schemas"),
            ),
        }
    }
    findings.errors
}

/// Validates `<name>.params.<param>`, which has the same form here and in a profile's `exec_policy.commands`.
pub fn check_commands(commands: Value, at: &str, findings: &mut Findings) {
    for (name, command) in findings.table(commands, at) {
        let at = pointer_to(at, name);
        for (key, params) in findings.table(command, &at) {
            match key {
                "params" => check_schemas(params, &pointer_to(&at, key), findings),
                "description" => {}
                _ => findings.error(&pointer_to(&at, key), format!("unknown key `{key}`; a command has `params`")),
            }
        }
    }
}

fn check_schemas(schemas: Value, at: &str, findings: &mut Findings) {
    for (name, rules) in findings.table(schemas, at) {
        schema::check(rules, &pointer_to(at, name), findings);
    }
}
