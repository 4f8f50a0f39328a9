//! An upstream: where it is, how it is verified, and how the proxy signs for it.

use std::sync::Arc;

use super::Builder;
use super::identities::Holder;
use crate::config::{self, Problem};
use crate::credential::Signer;
use crate::domain::KeyedHash;
use crate::guard::Reach;
use crate::plugin::Plugin;
use crate::upstream::{ClientTls, MAX_PEM_BYTES, Origin, Pool, Upstream, is_loopback, leads_to, parse_url};

impl Builder<'_> {
    /// A route's upstream, with its keys.
    pub(super) fn upstream(
        &mut self,
        keys: &[&str],
        table: &config::Upstream,
        plugin: &Plugin,
    ) -> Result<Upstream, Problem> {
        let config = self.config;
        let mut upstream = self.way(keys, table, plugin.manifest.requires_tls)?;
        let (secret_file, secret_env, key_id) =
            (table.secret_file.clone(), table.secret_env.clone(), table.key_id.clone());
        upstream.signer = (!table.unsigned)
            .then(|| self.signer(keys, &config::UpstreamKey { secret_file, secret_env, key_id }))
            .transpose()?;
        for (peer, key) in &table.peers {
            let keys = [keys, &["peers", peer]].concat();
            config.lookup(&keys, "peers", &config.settings.peers, peer)?;
            upstream.peer_signers.insert(peer.clone(), self.signer(&keys, key)?);
        }
        Ok(upstream)
    }

    /// The connections to what the table at `keys` names.
    pub(super) fn way(
        &mut self,
        keys: &[&str],
        table: &config::Upstream,
        requires_tls: bool,
    ) -> Result<Upstream, Problem> {
        let config = self.config;
        let at = |key| [keys, &[key]].concat();
        let bad_url = || config.problem(&at("url"), "`url` must be an http or https URL with no user name");
        let url = parse_url(&table.url).ok_or_else(bad_url)?;
        if leads_to(&url, config.settings.admin.address) {
            return Err(config.problem(&at("url"), "this is the admin listener, which no route may lead to"));
        }
        let tls = (url.scheme_str() == Some("https")).then(|| self.client_tls(keys, table)).transpose()?;
        if tls.is_none() && (table.ca_file.is_some() || table.certificate_file.is_some()) {
            return Err(config.problem(&at("url"), "certificates are given, but `url` is not https"));
        }
        let loopback_only = table.unsigned || (tls.is_none() && (requires_tls || !table.allow_plain_http));
        if loopback_only && !url.host().is_some_and(is_loopback) {
            return Err(match table.unsigned {
                true => config
                    .problem(&at("unsigned"), "an unsigned upstream must be on loopback")
                    .help("run the proxy beside it"),
                false => config
                    .problem(&at("url"), "plain HTTP is for loopback only")
                    .help("use https, with `ca_file` for a private CA"),
            });
        }
        if table.unsigned && (table.has_secret() || table.key_id.is_some() || !table.peers.is_empty()) {
            return Err(config.problem(&at("unsigned"), "an unsigned upstream has no secret, `key_id` or `peers`"));
        }
        let origin = Origin::new(&url, tls, if loopback_only { Reach::loopback() } else { Reach::anywhere() }, table)
            .ok_or_else(bad_url)?;
        let place = keys.join("\n");
        let earlier =
            self.previous.and_then(|previous| previous.pools.get(&place)).filter(|pool| pool.origin == origin);
        let pool = earlier.cloned().unwrap_or_else(|| Arc::new(Pool::new(origin)));
        self.pools.insert(place, pool.clone());
        Ok(Upstream { websocket: table.websocket, ..Upstream::new(pool, url, table.timeout).ok_or_else(bad_url)? })
    }

    pub(super) fn client_tls(&mut self, keys: &[&str], table: &config::Upstream) -> Result<ClientTls, Problem> {
        let read = |path| self.config.file(&[keys, &["ca_file"]].concat(), path, MAX_PEM_BYTES, self.sources);
        let authority = table.ca_file.as_deref().map(read).transpose()?;
        let identity = self.identity(keys, &table.certificate_file, &table.key_file)?;
        ClientTls::new(authority.as_ref(), identity.as_ref().map(|(certificate, key)| (certificate, key)))
    }

    fn signer(&mut self, keys: &[&str], key: &config::UpstreamKey) -> Result<Signer, Problem> {
        let secret = self.secret(keys, "secret", (&key.secret_file, &key.secret_env), Holder::Upstream)?;
        Ok(Signer { hash: KeyedHash::new(&secret), key_id: key.key_id.clone() })
    }
}
