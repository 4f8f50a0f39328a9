//! The envelope that every PDU shares (§8.1).

use hornwork_plugin_sdk::json::{Kind, ObjectWriter, Value};
use hornwork_plugin_sdk::{Misspelt, Refusal};

use crate::error::Code;

pub const VERSION: &str = "0.1";
pub const TAG: &str = "auth_tag";
pub const KEY_ID: &str = "key_id";
pub const TIMESTAMP: &str = "timestamp";
pub const AGENT_ID: &str = "agent_id";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Ping,
    Discover,
    Push,
    Query,
    Subscribe,
    Unsubscribe,
    Config,
    Exec,
}

impl Operation {
    const ALL: [Self; 8] = [
        Self::Query,
        Self::Ping,
        Self::Push,
        Self::Exec,
        Self::Config,
        Self::Subscribe,
        Self::Unsubscribe,
        Self::Discover,
    ];

    /// Its name in policy.
    pub fn action(self) -> String {
        ["Samp::", self.name()].concat()
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|operation| operation.name() == name)
    }

    /// §7.2: whether the agent is the one to send it.
    pub fn is_agents(self) -> bool {
        matches!(self, Self::Ping | Self::Discover | Self::Push)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Ping => "ping",
            Self::Discover => "discover",
            Self::Push => "push",
            Self::Query => "query",
            Self::Subscribe => "subscribe",
            Self::Unsubscribe => "unsubscribe",
            Self::Config => "config",
            Self::Exec => "exec",
        }
    }
}

/// A PDU to send, not yet signed.
pub struct Draft<'a> {
    pub operation: Operation,
    pub direction: &'a str,
    pub agent_id: &'a str,
    pub request_id: &'a str,
    /// Milliseconds since the Unix epoch.
    pub now: i64,
    /// JSON.
    pub payload: &'a str,
}

impl Draft<'_> {
    pub fn write(&self) -> String {
        ObjectWriter::new()
            .string("version", VERSION)
            .string("type", self.operation.name())
            .string("direction", self.direction)
            .string(AGENT_ID, self.agent_id)
            .string(TIMESTAMP, &timestamp(self.now))
            .string("request_id", self.request_id)
            .raw("payload", self.payload)
            .finish()
    }
}

pub(crate) fn timestamp(milliseconds: i64) -> String {
    jiff::Timestamp::from_second(milliseconds / 1000).unwrap_or_default().to_string()
}

/// A received PDU whose envelope meets §8.1.1. The host has checked its tag, timestamp and agent.
pub(crate) struct Pdu<'a> {
    pub operation: Operation,
    pub direction: &'a str,
    /// In lower case: RFC 9562 §4 makes both cases the same UUID.
    pub request_id: String,
    pub subscription_id: Option<&'a str>,
    pub sequence: Option<i64>,
    pub payload: Value<'a>,
}

impl<'a> Pdu<'a> {
    pub fn read(body: Option<Value<'a>>) -> Result<Self, Refusal> {
        let body = body.ok_or_else(|| Code::MalformedPdu.because("the body is empty"))?;
        let names = [
            "version",
            "type",
            "direction",
            "request_id",
            "payload",
            "subscription_id",
            "sequence",
            AGENT_ID,
            TIMESTAMP,
            TAG,
            KEY_ID,
        ];
        let [version, operation, direction, request_id, payload, subscription_id, sequence, ..] = fields(body, names)?;
        let text = |value: Option<Value<'a>>, name: &str| {
            value
                .and_then(Value::as_str)
                .ok_or_else(|| Code::MalformedPdu.because(format!("`{name}` must be a string")))
        };
        if text(version, "version")? != VERSION {
            return Err(Code::VersionUnsupported.because("only version \"0.1\" is supported"));
        }
        let operation = Operation::named(text(operation, "type")?)
            .ok_or_else(|| Code::UnknownType.because("`type` is not a SAMP 0.1 PDU type, in lower case"))?;
        let request_id = text(request_id, "request_id")?;
        if !is_uuid(request_id) {
            return Err(Code::InvalidValue.because("`request_id` must be a UUID in its 8-4-4-4-12 form"));
        }
        let sequence = optional(sequence, "`sequence` must be an integer", Value::as_i64)?;
        Ok(Self {
            operation,
            sequence,
            direction: text(direction, "direction")?,
            request_id: request_id.to_ascii_lowercase(),
            subscription_id: optional(subscription_id, "`subscription_id` must be a string", Value::as_str)?,
            payload: payload
                .filter(|payload| payload.kind() == Kind::Object)
                .ok_or_else(|| Code::MalformedPdu.because("`payload` must be an object"))?,
        })
    }

    /// The subscription named in the envelope or the payload, which must not differ.
    pub fn subscription(&self) -> Result<Option<&'a str>, Refusal> {
        let [inner] = fields(self.payload, ["subscription_id"])?;
        match (optional(inner, "`subscription_id` must be a string", Value::as_str)?, self.subscription_id) {
            (Some(inner), Some(outer)) if inner != outer => {
                Err(Code::InvalidValue.because("the envelope and the payload name different subscriptions"))
            }
            (inner, outer) => Ok(inner.or(outer)),
        }
    }
}

pub(crate) fn fields<'a, const N: usize>(
    object: Value<'a>,
    names: [&'static str; N],
) -> Result<[Option<Value<'a>>; N], Refusal> {
    hornwork_plugin_sdk::fields(object, names)
        .map_err(|Misspelt(name)| Code::MalformedPdu.because(format!("a member is another spelling of `{name}`")))
}

/// Reads a member that may be absent. Serialisers commonly write an absent one as `null`.
pub(crate) fn optional<'a, T>(
    value: Option<Value<'a>>,
    rule: &str,
    read: impl FnOnce(Value<'a>) -> Option<T>,
) -> Result<Option<T>, Refusal> {
    value
        .filter(|value| value.kind() != Kind::Null)
        .map(|value| read(value).ok_or_else(|| Code::InvalidValue.because(rule)))
        .transpose()
}

pub(crate) fn is_uuid(text: &str) -> bool {
    text.len() == 36
        && text.bytes().enumerate().all(|(at, byte)| match at {
            8 | 13 | 18 | 23 => byte == b'-',
            _ => byte.is_ascii_hexdigit(),
        })
}
