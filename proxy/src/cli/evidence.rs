//! `hornwork evidence`: an issuer's key, and evidence in the `ed25519-jcs` format.

use std::io::{Read, stdin};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hornwork_json::Document;
use hornwork_samp::evidence::{MEMBER, action, params};
use hornwork_samp::pdu::Draft;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use uuid::Uuid;

use super::Output;
use super::admin::read_secret;
use super::samp::{assignments, read_request};
use crate::config::{Sources, Text};
use crate::domain::Secret;
use crate::evidence::digest;

pub const FORMAT: &str = "ed25519-jcs";
pub const MAX_INPUT_BYTES: usize = 16 << 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make an issuer's key, and print the table that trusts it
    Key {
        /// Where to write the private key
        file: PathBuf,
        #[arg(long, default_value = "verifier", value_name = "NAME")]
        issuer: String,
    },
    /// Sign a verdict on a SAMP request, and print it as `runtime_evidence`
    Mint {
        /// The request PDU, as from `samp send --dry-run`; - for standard input
        request: PathBuf,
        /// Print the whole request with the evidence in it, under a new `request_id` if it has none
        #[arg(long)]
        attach: bool,
        #[command(flatten)]
        claims: Box<Claims>,
    },
}

#[derive(clap::Parser)]
pub struct Claims {
    /// The private key from `evidence key`
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    #[arg(long, default_value = "verifier", value_name = "NAME")]
    issuer: String,
    #[arg(long, default_value = "allow", value_parser = ["allow", "deny", "indeterminate"])]
    outcome: String,
    /// The `challenge_ref` of the refusal
    #[arg(long, value_name = "UUID")]
    challenge: Option<Uuid>,
    #[arg(long, default_value = "pre_admission", value_parser = ["pre_admission", "post_execution", "state_observation"])]
    phase: String,
    #[arg(long, value_parser = ["quarantine", "revoke"])]
    recommend: Option<String>,
    /// For policy's `context.findings.labels`; may be repeated
    #[arg(long, value_name = "TEXT")]
    label: Vec<String>,
    /// For a validator of your own that reads these claims
    #[arg(long, default_value = FORMAT, value_name = "NAME")]
    format: String,
    /// A further claim to sign; the value is JSON if it reads as JSON, and otherwise text. May be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    claim: Vec<String>,
    /// When it is issued, as for `plugin run --at` [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<Timestamp>,
    #[arg(long, default_value_t = 300, value_name = "SECONDS")]
    ttl: u32,
}

pub fn run(command: Command, output: Output) -> Result<()> {
    match command {
        Command::Key { file, issuer } => {
            let public_key = make_key(&file)?;
            let table = issuer_table(&issuer, &public_key);
            let lines = [format!("# The private key is in {}. Add this to hornwork.toml:", file.display())];
            output.report(
                &json!({"key_file": file, "public_key": public_key}),
                lines.into_iter().chain(table.lines().map(str::to_owned)),
            );
        }
        Command::Mint { request, attach, claims } => {
            let request = Document::parse(read_input(&request)?.content).context("the request is not JSON")?;
            let printed = if attach { attached(&request, &claims)? } else { mint(&request, &claims)? };
            output.report(&printed, [printed.to_string()]);
        }
    }
    Ok(())
}

/// Returns the public key, in hex.
pub fn make_key(file: &Path) -> Result<String> {
    ensure!(!file.exists(), "{} exists; choose another name", file.display());
    Secret::generate()?.save(&std::path::absolute(file)?)?;
    Ok(const_hex::encode(read_key(file)?.public_key()))
}

pub fn issuer_table(name: &str, public_key: &str) -> String {
    format!("[issuers.{}]\nvalidator = \"{FORMAT}\"\npublic_key = \"{public_key}\"\n", super::setup::key(name))
}

fn attached(request: &Document, claims: &Claims) -> Result<Value> {
    let (operation, payload, id) = read_request(request)?;
    let agent_id =
        request.root().get("agent_id").and_then(|id| id.as_str()).context("the request has no `agent_id`")?;
    let (request_id, now) = (&id.unwrap_or_else(Uuid::new_v4).to_string(), Timestamp::now().as_millisecond());
    let whole = |payload: &Value| {
        Draft { operation, direction: "request", agent_id, request_id, now, payload: &payload.to_string() }.write()
    };
    let evidence = mint(&Document::parse(whole(&payload))?, claims)?;
    let mut members = payload.as_object().cloned().unwrap_or_default();
    members.insert(MEMBER.to_owned(), evidence);
    Ok(whole(&members.into()).parse()?)
}

pub fn mint(request: &Document, claims: &Claims) -> Result<Value> {
    let text = |name| {
        request
            .root()
            .get(name)
            .and_then(|value| value.as_str())
            .with_context(|| format!("the request has no `{name}`"))
    };
    let payload = request.root().get("payload").context("the request has no `payload`")?;
    let (agent_id, operation, now) = (text("agent_id")?, text("type")?, claims.at.unwrap_or_else(Timestamp::now));
    let digest = |json: &str| digest(json).context("the request has a number that cannot be canonicalised");
    let command = payload.get("command").and_then(|command| command.as_str()).filter(|_| operation == "exec");
    let mut signed = without_nulls(json!({
        "issuer": claims.issuer,
        "phase": claims.phase,
        "policy_outcome": claims.outcome,
        "correlation": without_nulls(json!({
            "request_id": text("request_id")?,
            "agent_id": agent_id,
            "operation": operation,
            "command": command,
            "params_digest": command.map(|_| digest(params(payload))).transpose()?,
            "action_digest": digest(&action(agent_id, operation, payload))?,
        })),
        "freshness": without_nulls(json!({
            "issued_at": now,
            "expires_at": now.checked_add(SignedDuration::from_secs(claims.ttl.into()))?,
            "nonce": Uuid::new_v4(),
            "challenge_ref": claims.challenge,
        })),
        "recommended_action": claims.recommend,
        "labels": Some(&claims.label).filter(|labels| !labels.is_empty()),
    }));
    signed.extend(assignments(&claims.claim)?);
    // The wrapper repeats the claims for receivers that read it; the proxy reads only what is signed.
    let mut wrapper = signed.clone();
    let signature = read_key(&claims.key)?
        .sign(Document::parse(Value::from(signed.clone()).to_string())?.root().canonical()?.as_bytes());
    signed.insert("signature".to_owned(), BASE64_URL_SAFE_NO_PAD.encode(signature).into());
    wrapper
        .extend([("evidence_format".to_owned(), claims.format.clone().into()), ("evidence".to_owned(), signed.into())]);
    Ok(wrapper.into())
}

pub fn read_input(path: &Path) -> Result<Text> {
    if path != Path::new("-") {
        return Ok(Sources::default().text(path, MAX_INPUT_BYTES)?);
    }
    let mut bytes = Vec::new();
    stdin().take(MAX_INPUT_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(Text::decode("standard input".into(), bytes)?)
}

pub fn read_key(file: &Path) -> Result<Ed25519KeyPair> {
    key_of(&read_secret(file)?)
        .ok_or_else(|| anyhow!("{} is not 64 hex digits; make a key with `hornwork evidence key`", file.display()))
}

pub fn key_of(secret: &Secret) -> Option<Ed25519KeyPair> {
    Ed25519KeyPair::from_seed_unchecked(&const_hex::decode_to_array::<_, 32>(secret.reveal()).ok()?).ok()
}

fn without_nulls(object: Value) -> serde_json::Map<String, Value> {
    object
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null())
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}
