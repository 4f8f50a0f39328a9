//! An upstream: where it is, how it is verified, and how the proxy signs for it.

use std::sync::Arc;

use http::{HeaderValue, header};

use super::Builder;
use super::identities::Holder;
use crate::config::{self, Problem};
use crate::credential::Signer;
use crate::domain::KeyedHash;
use crate::guard::Reach;
use crate::plugin::Plugin;
use crate::upstream::{ClientTls, MAX_PEM_BYTES, Origin, Pool, Token, Upstream, is_loopback, leads_to, parse_url};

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
        let own = config::UpstreamKey {
            secret_file: table.secret_file.clone(),
            secret_env: table.secret_env.clone(),
            key_id: table.key_id.clone(),
            token_file: table.token_file.clone(),
            token_env: table.token_env.clone(),
        };
        let has_tags = plugin.manifest.envelope.is_some();
        for (peer, key) in [(None, &own)].into_iter().chain(table.peers.iter().map(|(peer, key)| (Some(peer), key))) {
            let keys = [keys, &peer.map(|peer| vec!["peers", peer]).unwrap_or_default()].concat();
            peer.map(|peer| config.lookup(&keys, "peers", &config.settings.peers, peer)).transpose()?;
            let has_token = key.token_file.is_some() || key.token_env.is_some();
            if !has_tags && (key.secret_file.is_some() || key.secret_env.is_some() || key.key_id.is_some()) {
                return Err(config.problem(
                    &keys,
                    format!("`{}` signs nothing; give the upstream's key as `token_file`", plugin.name),
                ));
            }
            if has_tags && has_token {
                return Err(config
                    .problem(&keys, format!("`{}` signs its messages; give `secret_file`, not a token", plugin.name)));
            }
            let signer = (has_tags && !table.unsigned).then(|| self.signer(&keys, key)).transpose()?;
            let token =
                (has_token || (!has_tags && peer.is_some())).then(|| self.token(&keys, key, table)).transpose()?;
            match peer {
                None => (upstream.signer, upstream.token) = (signer, token),
                Some(peer) => {
                    upstream.peer_signers.extend(signer.map(|signer| (peer.clone(), signer)));
                    upstream.peer_tokens.extend(token.map(|token| (peer.clone(), token)));
                }
            }
        }
        if table.token_header.is_some() && upstream.token.is_none() && upstream.peer_tokens.is_empty() {
            return Err(config.problem(&[keys, &["token_header"]].concat(), "`token_header` needs a `token_file`"));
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
        Ok(Upstream {
            websocket: table.websocket,
            stream_silence: table.stream_silence,
            ..Upstream::new(pool, url, table.timeout).ok_or_else(bad_url)?
        })
    }

    pub(super) fn client_tls(&mut self, keys: &[&str], table: &config::Upstream) -> Result<ClientTls, Problem> {
        let read = |path| self.config.file(&[keys, &["ca_file"]].concat(), path, MAX_PEM_BYTES, self.sources);
        let authority = table.ca_file.as_deref().map(read).transpose()?;
        let identity = self.identity(keys, &table.certificate_file, &table.key_file)?;
        ClientTls::new(authority.as_ref(), identity.as_ref().map(|(certificate, key)| (certificate, key)))
    }

    /// As `Authorization: Bearer`, or bare in the header that the table names.
    fn token(&mut self, keys: &[&str], key: &config::UpstreamKey, table: &config::Upstream) -> Result<Token, Problem> {
        let secret = self.secret(keys, "token", (&key.token_file, &key.token_env), Holder::Upstream)?;
        let (name, scheme) =
            table.token_header.as_ref().map_or((Ok(header::AUTHORIZATION), "Bearer "), |name| (name.parse(), ""));
        let name = name.map_err(|_| self.config.problem(keys, "`token_header` is not the name of a header"))?;
        let value = HeaderValue::try_from([scheme, secret.reveal().trim()].concat());
        let mut value = value.map_err(|_| self.config.problem(keys, "the token is not one line of text"))?;
        value.set_sensitive(true);
        Ok((name, value))
    }

    fn signer(&mut self, keys: &[&str], key: &config::UpstreamKey) -> Result<Signer, Problem> {
        let secret = self.secret(keys, "secret", (&key.secret_file, &key.secret_env), Holder::Upstream)?;
        Ok(Signer { hash: KeyedHash::new(&secret), key_id: key.key_id.clone() })
    }
}
