//! Every setting, with its default.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use ipnet::IpNet;
use jiff::Timestamp;
use serde::Deserialize;

use super::table::{count, table};
use super::{Arg, Compartment, OAuth, Scrub, units};
use crate::domain::{Name, Period, Tier, Trust};
use crate::guard::AllowList;

pub const DEFAULT_STATE_DIR: &str = "state";
pub const DEFAULT_COMPARTMENT: &str = "default";
pub const DEFAULT_LISTEN: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 8443);
pub const DEFAULT_ADMIN: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 9443);

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const GIB: usize = 1 << 30;

pub(super) fn default_compartment() -> Name {
    Name::literal(DEFAULT_COMPARTMENT)
}

fn default_max_age() -> Duration {
    Duration::from_secs(3600)
}

table! {
    Settings {
        state_dir: PathBuf = DEFAULT_STATE_DIR.into(),
        policy_dir: PathBuf = "policies".into(),
        listen: Listen = Listen::default(),
        admin: Admin = Admin::default(),
        limits: Limits = Limits::default(),
        replay: Replay = Replay::default(),
        audit: Audit = Audit::default(),
        reload: Reload = Reload::default(),
        plugin_signers: BTreeMap<Name, String> = BTreeMap::new(),
        operators: BTreeMap<Name, Operator> = BTreeMap::new(),
        peers: BTreeMap<Name, Peer> = BTreeMap::new(),
        agents: BTreeMap<Name, Agent> = BTreeMap::new(),
        keys: BTreeMap<Name, Key> = BTreeMap::new(),
        routes: BTreeMap<Name, Route> = BTreeMap::new(),
        fleets: BTreeMap<Name, Fleet> = BTreeMap::new(),
        certificates: BTreeMap<Name, Certificate> = BTreeMap::new(),
        issuers: BTreeMap<Name, Issuer> = BTreeMap::new(),
        oauth: BTreeMap<Name, OAuth> = BTreeMap::new(),
        compartments: BTreeMap<Name, Compartment> = BTreeMap::new(),
        evidence: Evidence = Evidence::default(),
        manifests: Manifests = Manifests::default(),
        approvals: Approvals = Approvals::default(),
        grants: Vec<Grant> = Vec::new(),
        plugins: BTreeMap<Name, Plugin> = BTreeMap::new(),
    }
}

table! {
    Listen {
        address: SocketAddr = DEFAULT_LISTEN,
        certificate_file: Option<PathBuf> = None,
        key_file: Option<PathBuf> = None,
        client_ca_file: Option<PathBuf> = None,
        client_crl_file: Option<PathBuf> = None,
        public_url: Option<String> = None,
        other_hosts: Vec<String> = Vec::new(),
        allow_plain_http: bool = false,
        #[serde(deserialize_with = "units::networks")]
        trusted_proxies: Vec<IpNet> = Vec::new(),
    }
}

table! {
    Admin {
        address: SocketAddr = DEFAULT_ADMIN,
    }
}

table! {
    Limits {
        #[serde(deserialize_with = "units::duration")]
        handshake_timeout: Duration = Duration::from_secs(10),
        #[serde(deserialize_with = "units::duration")]
        header_timeout: Duration = Duration::from_secs(10),
        #[serde(deserialize_with = "units::duration")]
        body_timeout: Duration = Duration::from_secs(30),
        #[serde(deserialize_with = "units::duration")]
        idle_timeout: Duration = Duration::from_secs(60),
        #[serde(deserialize_with = "units::duration")]
        drain_timeout: Duration = Duration::from_secs(40),
        #[serde(deserialize_with = "units::size")]
        header_size: usize = 32 * KIB,
        #[serde(deserialize_with = "units::size")]
        body_size: usize = MIB,
        #[serde(deserialize_with = "units::size")]
        reply_size: usize = 16 * MIB,
        #[serde(deserialize_with = "units::size")]
        arriving_size: usize = 512 * MIB,
        #[serde(deserialize_with = "units::size")]
        profile_size: usize = 256 * KIB,
        streams: NonZeroU32 = count(100),
        connections: NonZeroU32 = count(16_384),
        websockets: NonZeroU32 = count(16_384),
        open_streams: NonZeroU32 = count(16_384),
        streams_per_peer: NonZeroU32 = count(4096),
        anonymous_per_second: NonZeroU32 = count(200),
        requests: NonZeroU32 = count(1024),
        rate_per_second: NonZeroU32 = count(1000),
    }
}

table! {
    Replay {
        #[serde(deserialize_with = "units::duration")]
        window: Duration = Duration::from_secs(300),
        #[serde(deserialize_with = "units::duration")]
        durable_for: Duration = Duration::from_secs(24 * 3600),
        max_ids: NonZeroU32 = count(4_000_000),
        max_durable_records: NonZeroU32 = count(4_000_000),
        #[serde(deserialize_with = "units::size")]
        reply_cache_size: usize = 32 * MIB,
    }
}

table! {
    Audit {
        dir: PathBuf = "audit".into(),
        #[serde(deserialize_with = "units::size")]
        max_size: usize = 64 * GIB,
        #[serde(deserialize_with = "units::size")]
        file_size: usize = 64 * MIB,
        #[serde(deserialize_with = "units::duration")]
        retention: Duration = Duration::from_secs(90 * 24 * 3600),
        when_full: WhenFull = WhenFull::Refuse,
        #[serde(deserialize_with = "units::duration")]
        checkpoint_interval: Duration = Duration::from_secs(5),
        refusal_budget: NonZeroU32 = count(100),
        heartbeat_budget: NonZeroU32 = count(20),
        plain: Vec<String> = Vec::new(),
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WhenFull {
    Refuse,
    DeleteOldest,
}

table! {
    Reload {
        watch: bool = true,
        hold_fewer_forbids: bool = true,
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Operator {
    pub role: Role,
    #[serde(default = "default_compartment")]
    pub compartment: Name,
    /// Peers that are this same person, whose requests it cannot approve.
    #[serde(default)]
    pub acts_as: Vec<Name>,
    pub token_file: Option<PathBuf>,
    pub token_env: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Peer {
    pub trust: Trust,
    #[serde(default = "default_compartment")]
    pub compartment: Name,
    #[serde(default)]
    pub roles: Vec<String>,
    pub rate_per_second: Option<NonZeroU32>,
    #[serde(default)]
    pub tier: Tier,
    /// The ids that its messages may give as their sender.
    #[serde(default)]
    pub identities: Vec<Name>,
    /// Its manifest, in place of a fetched one.
    pub manifest_file: Option<PathBuf>,
    /// URLs that it may have an agent call.
    #[serde(default)]
    pub callbacks: AllowList,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    pub trust: Trust,
    #[serde(default = "default_compartment")]
    pub compartment: Name,
    #[serde(default)]
    pub labels: Vec<String>,
    pub profile_file: Option<PathBuf>,
    pub fleet: Option<Name>,
    pub endpoint: Option<String>,
    #[serde(default)]
    pub heartbeats: bool,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Key {
    pub peer: Name,
    #[serde(default)]
    pub agents: Vec<Name>,
    #[serde(default)]
    pub fleets: Vec<Name>,
    pub secret_file: Option<PathBuf>,
    pub secret_env: Option<String>,
    /// In place of a secret: the SHA-256, in hex, of a bearer token.
    pub token_sha256: Option<String>,
    #[serde(default, deserialize_with = "units::optional_time")]
    pub not_before: Option<Timestamp>,
    #[serde(default, deserialize_with = "units::optional_time")]
    pub not_after: Option<Timestamp>,
}

impl Key {
    pub fn validity(&self) -> Period {
        Period { start: self.not_before, end: self.not_after }
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    pub protocol: Name,
    pub path: String,
    pub host: Option<String>,
    pub agent: Name,
    pub upstream: Upstream,
    pub credentials: Option<Vec<Credential>>,
    /// Issuers under `[oauth]`.
    #[serde(default)]
    pub oauth: Vec<Name>,
    /// Every OAuth token needs these.
    #[serde(default)]
    pub scopes: Vec<String>,
    /// Accepted beside the route's own URL.
    #[serde(default)]
    pub audiences: Vec<String>,
    #[serde(default)]
    pub origins: Vec<String>,
    #[serde(default)]
    pub args: BTreeMap<Name, Arg>,
    pub scrub: Option<Scrub>,
    pub card_key_file: Option<PathBuf>,
    /// URLs that any caller may have the agent call.
    #[serde(default)]
    pub callbacks: AllowList,
    #[serde(default, deserialize_with = "units::optional_size")]
    pub body_size: Option<usize>,
    #[serde(default)]
    pub forward_headers: Vec<String>,
    #[serde(default)]
    pub settings: toml::Table,
}

table! {
    Upstream {
        url: String = String::new(),
        secret_file: Option<PathBuf> = None,
        secret_env: Option<String> = None,
        key_id: Option<Name> = None,
        unsigned: bool = false,
        token_file: Option<PathBuf> = None,
        token_env: Option<String> = None,
        token_header: Option<String> = None,
        peers: BTreeMap<Name, UpstreamKey> = BTreeMap::new(),
        ca_file: Option<PathBuf> = None,
        certificate_file: Option<PathBuf> = None,
        key_file: Option<PathBuf> = None,
        allow_plain_http: bool = false,
        #[serde(deserialize_with = "units::duration")]
        connect_timeout: Duration = Duration::from_secs(5),
        #[serde(deserialize_with = "units::duration")]
        timeout: Duration = Duration::from_secs(30),
        // Under the five seconds after which common servers close, so that no request races the close.
        #[serde(deserialize_with = "units::duration")]
        idle_timeout: Duration = Duration::from_secs(4),
        #[serde(deserialize_with = "units::duration")]
        stream_silence: Duration = Duration::from_secs(24 * 3600),
        requests: NonZeroU32 = count(256),
        websocket: bool = true,
    }
}

impl Upstream {
    pub fn has_secret(&self) -> bool {
        self.secret_file.is_some() || self.secret_env.is_some()
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UpstreamKey {
    pub secret_file: Option<PathBuf>,
    pub secret_env: Option<String>,
    pub key_id: Option<Name>,
    pub token_file: Option<PathBuf>,
    pub token_env: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub from: Name,
    pub to: Name,
    pub actions: Vec<String>,
    #[serde(default, deserialize_with = "units::optional_time")]
    pub expires: Option<Timestamp>,
}

table! {
    Plugin {
        file: Option<PathBuf> = None,
        sha256: Option<String> = None,
        signed_by: Option<Name> = None,
        settings: toml::Table = toml::Table::new(),
        #[serde(deserialize_with = "units::size")]
        memory: usize = 64 * MIB,
        #[serde(deserialize_with = "units::duration")]
        time: Duration = Duration::from_secs(1),
        #[serde(deserialize_with = "units::size")]
        output: usize = 16 * MIB,
        calls_at_once: NonZeroU32 = count(8),
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Viewer,
    Approver,
    Admin,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Credential {
    Hmac,
    Certificate,
    Bearer,
    OAuth,
    Signature,
    Anonymous,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Certificate {
    pub peer: Name,
    /// A DNS name or URI among the certificate's subject alternative names.
    pub name: String,
    #[serde(default)]
    pub agents: Vec<Name>,
    #[serde(default)]
    pub fleets: Vec<Name>,
}

table! {
    Fleet {
        protocol: Name = Name::literal("samp"),
        manager: Name = Name::literal("manager"),
        path: String = String::new(),
        agents_path: Option<String> = None,
        host: Option<String> = None,
        upstream: Upstream = Upstream::default(),
        agent_upstream: Upstream = Upstream::default(),
        endpoints: AllowList = AllowList::default(),
        secrets_dir: Option<PathBuf> = None,
        compartment: Name = default_compartment(),
        labels: Vec<String> = Vec::new(),
        registrations: BTreeMap<Name, Registration> = BTreeMap::new(),
        manual_approval: bool = false,
        accept_unauthenticated: bool = false,
        unauthenticated_per_second: NonZeroU32 = count(10),
        max_agents: NonZeroU32 = count(50_000),
        max_pending: NonZeroU32 = count(1000),
        #[serde(deserialize_with = "units::duration")]
        offline_after: Duration = Duration::from_secs(180),
        #[serde(deserialize_with = "units::duration")]
        stale_after: Duration = Duration::from_secs(24 * 3600),
        credentials: Option<Vec<Credential>> = None,
        #[serde(deserialize_with = "units::optional_size")]
        body_size: Option<usize> = None,
        forward_headers: Vec<String> = Vec::new(),
        settings: toml::Table = toml::Table::new(),
    }
}

impl Fleet {
    pub fn agents_path(&self) -> String {
        self.agents_path.clone().unwrap_or_else(|| format!("{}/agents", self.path.trim_end_matches('/')))
    }
}

table! {
    Registration {
        token_file: Option<PathBuf> = None,
        token_env: Option<String> = None,
        thumbprint: Option<String> = None,
        secret_file: Option<PathBuf> = None,
        secret_env: Option<String> = None,
        key_id: Option<Name> = None,
        agent_id: Option<Name> = None,
        compartment: Option<Name> = None,
        labels: Vec<String> = Vec::new(),
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Issuer {
    pub validator: Name,
    /// What its evidence calls it, if not its name here.
    pub id: Option<String>,
    pub public_key: Option<String>,
    pub public_key_file: Option<PathBuf>,
    #[serde(default)]
    pub independent: bool,
    /// The compartments whose agents it may speak of, if not all.
    pub compartments: Option<Vec<Name>>,
    #[serde(default = "default_max_age", deserialize_with = "units::duration")]
    pub max_age: Duration,
}

table! {
    Evidence {
        #[serde(deserialize_with = "units::duration")]
        challenge_for: Duration = Duration::from_secs(300),
        #[serde(deserialize_with = "units::duration")]
        clock_skew: Duration = Duration::from_secs(30),
        fetch_from: AllowList = AllowList::default(),
        ca_file: Option<PathBuf> = None,
        #[serde(deserialize_with = "units::size")]
        fetch_size: usize = 256 * KIB,
        #[serde(deserialize_with = "units::duration")]
        fetch_timeout: Duration = Duration::from_secs(5),
        fetches_per_second: NonZeroU32 = count(50),
    }
}

table! {
    Approvals {
        #[serde(deserialize_with = "units::duration")]
        pending_for: Duration = Duration::from_secs(24 * 3600),
        #[serde(deserialize_with = "units::duration")]
        valid_for: Duration = Duration::from_secs(3600),
        per_peer: NonZeroU32 = count(50),
        webhook_url_file: Option<PathBuf> = None,
        webhook_url_env: Option<String> = None,
        webhook_ca_file: Option<PathBuf> = None,
    }
}

table! {
    #[derive(PartialEq)]
    Manifests {
        fetch_from: AllowList = AllowList::default(),
        ca_file: Option<PathBuf> = None,
        /// Addresses to use in place of DNS: by host name, or under `*` for all others.
        resolve: BTreeMap<String, SocketAddr> = BTreeMap::new(),
        #[serde(deserialize_with = "units::size")]
        fetch_size: usize = 64 * KIB,
        #[serde(deserialize_with = "units::duration")]
        fetch_timeout: Duration = Duration::from_secs(3),
        fetches_per_second: NonZeroU32 = count(10),
        #[serde(deserialize_with = "units::duration")]
        keep_for: Duration = Duration::from_secs(300),
    }
}
