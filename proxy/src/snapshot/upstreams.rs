//! A route's upstream: where it is, how it is verified, and how the proxy signs for it.

use std::collections::HashMap;
use std::sync::Arc;

use super::Builder;
use super::identities::Holder;
use crate::config::{self, Problem};
use crate::credential::Signer;
use crate::domain::{KeyedHash, Name};
use crate::plugin::Plugin;
use crate::upstream::{ClientTls, MAX_PEM_BYTES, Origin, Pool, Upstream, is_loopback, parse_url};

impl Builder<'_> {
    pub(super) fn upstream(
        &mut self,
        route: &Name,
        table: &config::Upstream,
        plugin: &Plugin,
    ) -> Result<Upstream, Problem> {
        let config = self.config;
        let keys = ["routes", route, "upstream"];
        let at = |key| [&keys[..], &[key]].concat();
        let bad_url = || config.problem(&at("url"), "`url` must be an http or https URL with no user name");
        let url = parse_url(&table.url).ok_or_else(bad_url)?;
        let host = url.host().unwrap_or_default();
        let tls = self.upstream_tls(&keys, table, url.scheme_str() == Some("https"))?;
        let plain_is_allowed = table.allow_plain_http && !plugin.manifest.requires_tls;
        let loopback_only = table.unsigned || (tls.is_none() && !plain_is_allowed);
        if loopback_only && !is_loopback(host) {
            return Err(match table.unsigned {
                true => config
                    .problem(&at("unsigned"), "an unsigned upstream must be on loopback")
                    .help("run the proxy beside it"),
                false => config
                    .problem(&at("url"), "plain HTTP is for loopback only")
                    .help("use https, with `ca_file` for a private CA"),
            });
        }
        let origin = Origin::new(&url, tls, loopback_only, table).ok_or_else(bad_url)?;
        let earlier = self.previous.and_then(|previous| previous.pools.get(route)).filter(|pool| pool.origin == origin);
        let pool = earlier.cloned().unwrap_or_else(|| Arc::new(Pool::new(origin)));

        let has_secret = table.secret_file.is_some() || table.secret_env.is_some();
        if table.unsigned && (has_secret || table.key_id.is_some() || !table.peers.is_empty()) {
            return Err(config.problem(&at("unsigned"), "an unsigned upstream has no secret, `key_id` or `peers`"));
        }
        let own = config::UpstreamKey {
            secret_file: table.secret_file.clone(),
            secret_env: table.secret_env.clone(),
            key_id: table.key_id.clone(),
        };
        let signer = (!table.unsigned).then(|| self.signer(&keys, &own)).transpose()?;
        let mut peer_signers = HashMap::new();
        for (peer, key) in &table.peers {
            let keys = [&keys[..], &["peers", peer]].concat();
            config.lookup(&keys, "peers", &config.settings.peers, peer)?;
            peer_signers.insert(peer.clone(), self.signer(&keys, key)?);
        }
        Ok(Upstream { signer, peer_signers, ..Upstream::new(pool, url, table.timeout).ok_or_else(bad_url)? })
    }

    fn signer(&mut self, keys: &[&str], key: &config::UpstreamKey) -> Result<Signer, Problem> {
        let secret = self.secret(keys, "secret", (&key.secret_file, &key.secret_env), Holder::Upstream)?;
        Ok(Signer { hash: KeyedHash::new(&secret), key_id: key.key_id.clone() })
    }

    fn upstream_tls(
        &mut self,
        keys: &[&str],
        table: &config::Upstream,
        https: bool,
    ) -> Result<Option<ClientTls>, Problem> {
        let read = |path| self.config.file(&[keys, &["ca_file"]].concat(), path, MAX_PEM_BYTES, self.sources);
        let authority = table.ca_file.as_deref().map(read).transpose()?;
        let identity = self.identity(keys, &table.certificate_file, &table.key_file)?;
        match (https, authority.is_some() || identity.is_some()) {
            (true, _) => {
                ClientTls::new(authority.as_ref(), identity.as_ref().map(|(certificate, key)| (certificate, key)))
                    .map(Some)
            }
            (false, true) => {
                Err(self.config.problem(&[keys, &["url"]].concat(), "certificates are given, but `url` is not https"))
            }
            (false, false) => Ok(None),
        }
    }
}
