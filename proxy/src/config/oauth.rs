//! The settings of an OAuth issuer.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use super::table::{count, table};
use super::{default_compartment, units};
use crate::domain::Name;

table! {
    #[derive(PartialEq)]
    OAuth {
        discovery_url: String = String::new(),
        ca_file: Option<PathBuf> = None,
        /// With a secret, the proxy introspects tokens that are not JWTs.
        client_id: Option<String> = None,
        client_secret_file: Option<PathBuf> = None,
        client_secret_env: Option<String> = None,
        introspect_jwts: bool = false,
        #[serde(deserialize_with = "units::optional_duration")]
        introspection_cache: Option<Duration> = None,
        /// For tokens that the issuer has not yet called active.
        introspections_per_second: NonZeroU32 = count(200),
        #[serde(deserialize_with = "units::duration")]
        keys_max_age: Duration = Duration::from_secs(300),
        #[serde(deserialize_with = "units::duration")]
        keys_refetch_interval: Duration = Duration::from_secs(2),
        #[serde(deserialize_with = "units::duration")]
        timeout: Duration = Duration::from_secs(5),
        peer_claim: String = "sub".into(),
        roles_claim: Option<String> = None,
        compartment: Name = default_compartment(),
        rules: Vec<ClaimRule> = Vec::new(),
    }
}

table! {
    /// The first rule whose `when` a token meets says who its bearer is.
    #[derive(PartialEq)]
    ClaimRule {
        when: BTreeMap<String, toml::Value> = BTreeMap::new(),
        peer: Option<Name> = None,
        compartment: Option<Name> = None,
        roles: Vec<String> = Vec::new(),
    }
}
