//! Allows a request whose change ticket has enough approvers, while its maintenance window is open.

use std::collections::{BTreeMap, BTreeSet};
use std::num::{NonZeroU32, NonZeroUsize};

use hornwork_plugin_sdk::json::Value;
use hornwork_plugin_sdk::{
    Attestation, FactKind, FactValue, Host, Outcome, Time, Validator, ValidatorDescription, typed,
};
use serde::Deserialize;

const HOUR_MS: i64 = 3_600_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    approvers: NonZeroUsize,
    longest_window_hours: NonZeroU32,
}

#[derive(Deserialize)]
struct Claims {
    issuer: String,
    phase: String,
    policy_outcome: String,
    ticket: Ticket,
    correlation: BTreeMap<String, String>,
    freshness: Freshness,
}

#[derive(Deserialize)]
struct Ticket {
    id: String,
    requested_by: String,
    approved_by: BTreeSet<String>,
    commands: Vec<String>,
    opens: Time,
    closes: Time,
}

#[derive(Deserialize)]
struct Freshness {
    issued_at: Time,
    expires_at: Time,
    nonce: String,
    challenge_ref: Option<String>,
}

pub struct ChangeTicket;
hornwork_plugin_sdk::export_validator!(ChangeTicket);

impl Validator for ChangeTicket {
    type Settings = Settings;

    fn manifest() -> ValidatorDescription {
        ValidatorDescription::new("change-ticket", env!("CARGO_PKG_VERSION"))
            .finding("ticket", FactKind::Text)
            .finding("approved_by", FactKind::Texts)
    }

    fn validate(host: &impl Host, settings: &Settings, evidence: Value) -> Result<Attestation, String> {
        let mut claims: Claims = typed(evidence)?;
        host.verify_object(&claims.issuer, evidence)?;
        claims.ticket.approved_by.remove(&claims.ticket.requested_by);
        let outcome = match objection(&claims, settings, Time(host.now())) {
            Some(why) => {
                println!("{}: {why}", claims.ticket.id);
                Outcome::Deny
            }
            None => Outcome::Allow,
        };
        let Freshness { issued_at, expires_at, nonce, challenge_ref } = claims.freshness;
        Ok(Attestation { challenge: challenge_ref, ..Attestation::new(outcome, &nonce, issued_at.0..expires_at.0) }
            .bound_to(claims.correlation)
            .bound_to([("phase", claims.phase)])
            .finding("ticket", FactValue::Text(claims.ticket.id))
            .finding("approved_by", FactValue::Texts(claims.ticket.approved_by.into_iter().collect())))
    }
}

fn objection(claims: &Claims, settings: &Settings, now: Time) -> Option<&'static str> {
    let Ticket { approved_by, commands, opens, closes, .. } = &claims.ticket;
    // The proxy holds the signed `command` to the request's.
    let is_covered = claims.correlation.get("command").is_some_and(|command| commands.contains(command));
    let longest = i64::from(settings.longest_window_hours.get()) * HOUR_MS;
    let demands = [
        (claims.policy_outcome == "allow", "the board has not allowed it"),
        (approved_by.len() >= settings.approvers.get(), "too few approvers"),
        (is_covered, "it does not cover this command"),
        (closes.0 - opens.0 <= longest, "the window is too long"),
        ((*opens..*closes).contains(&now), "outside the window"),
    ];
    demands.into_iter().find_map(|(is_met, why)| (!is_met).then_some(why))
}

#[cfg(test)]
mod tests;
