//! Whom a route lets in: its kinds of credential, and its OAuth issuers.

use std::collections::HashMap;
use std::sync::Arc;

use super::Builder;
use crate::config::{self, Credential, Problem};
use crate::domain::{Name, SIGNED};
use crate::oauth::Issuer;
use crate::plugin::Plugin;

/// What a route asks of a request whose credential is in a header.
#[derive(Clone, Default)]
pub struct Admission {
    pub issuers: Vec<(Name, Arc<Issuer>)>,
    pub scopes: Vec<String>,
    pub audiences: Vec<String>,
    pub origins: Vec<String>,
}

impl Builder<'_> {
    pub(super) fn oauth_issuers(&mut self) -> Result<HashMap<Name, Arc<Issuer>>, Problem> {
        self.config
            .settings
            .oauth
            .iter()
            .map(|(name, table)| Ok((name.clone(), self.oauth_issuer(name, table)?)))
            .collect()
    }

    pub(super) fn credential_kinds(
        &self,
        keys: &[&str],
        listed: Option<&[Credential]>,
        has_issuers: bool,
        plugin: &Plugin,
    ) -> Result<Vec<Credential>, Problem> {
        let has_tags = plugin.manifest.envelope.is_some();
        let names_senders = plugin.manifest.names_senders;
        let usual = [
            (Credential::Hmac, has_tags),
            (Credential::Bearer, !has_tags),
            (Credential::OAuth, has_issuers),
            (Credential::Signature, names_senders),
        ];
        let usual: Vec<_> = usual.into_iter().filter(|(_, applies)| *applies).map(|(kind, _)| kind).collect();
        let kinds = listed.unwrap_or(&usual);
        let fits = |kind: &Credential| match kind {
            Credential::Certificate => true,
            Credential::Hmac => has_tags,
            Credential::Signature => names_senders,
            Credential::Bearer | Credential::OAuth | Credential::Anonymous => !has_tags,
        };
        let message = match kinds {
            [] => "list at least one kind of credential".to_owned(),
            _ if !kinds.iter().all(fits) || (has_tags && has_issuers) => {
                let possible =
                    if has_tags { "hmac and certificate" } else { "bearer, oauth, certificate and anonymous" };
                format!("`{}` takes only {}{possible}", plugin.name, if names_senders { "signature, " } else { "" })
            }
            _ if kinds.contains(&Credential::OAuth) != has_issuers => {
                "\"oauth\" here and the route's `oauth` issuers go together".to_owned()
            }
            _ => return Ok(kinds.to_vec()),
        };
        Err(self.config.problem(keys, message))
    }

    pub(super) fn admission(&self, name: &Name, table: &config::Route) -> Result<Admission, Problem> {
        let (config, at) = (self.config, |key| ["routes", name, key]);
        let mut issuers = Vec::new();
        for issuer in &table.oauth {
            config.lookup(&at("oauth"), "oauth", &config.settings.oauth, issuer)?;
            issuers.extend(self.oauth.get(issuer).map(|built| (issuer.clone(), built.clone())));
        }
        if issuers.iter().filter(|(_, issuer)| issuer.settings.client_id.is_some()).count() > 1 {
            return Err(config.problem(
                &at("oauth"),
                "only one of a route's issuers may introspect, or one would be shown the other's tokens",
            ));
        }
        // RFC 6749 §3.3. They also stand in a quoted header parameter.
        let is_scope = |scope: &String| {
            !scope.is_empty() && scope.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte))
        };
        if !table.scopes.iter().all(is_scope) {
            return Err(config.problem(&at("scopes"), "a scope is visible ASCII without spaces, quotes or backslashes"));
        }
        Ok(Admission {
            issuers,
            scopes: table.scopes.clone(),
            audiences: table.audiences.clone(),
            origins: table.origins.clone(),
        })
    }

    fn oauth_issuer(&mut self, name: &Name, table: &config::OAuth) -> Result<Arc<Issuer>, Problem> {
        let (config, keys) = (self.config, ["oauth", name]);
        if name.contains(':') || SIGNED.strip_suffix(':') == Some(name) {
            return Err(config.problem(
                &keys,
                "an issuer's name has no `:`, which stands between it and a subject, and is not `signed`",
            ));
        }
        for (position, rule) in table.rules.iter().enumerate() {
            let Some(peer) = &rule.peer else { continue };
            let keys = ["oauth", name, "rules", &position.to_string(), "peer"];
            config.lookup(&keys, "peers", &config.settings.peers, peer)?;
            if rule.compartment.is_some() || !rule.roles.is_empty() {
                return Err(config.problem(&keys, "a configured peer has its own compartment and roles"));
            }
        }
        let source = (&table.client_secret_file, &table.client_secret_env);
        let secret = match &table.client_id {
            Some(_) => Some(config.secret(&keys, "client_secret", source, self.sources)?),
            None if table.introspect_jwts || source != (&None, &None) => {
                return Err(config.problem(&keys, "introspection needs a `client_id`"));
            }
            None => None,
        };
        let url = match table.discovery_url.contains("/.well-known/") {
            true => table.discovery_url.clone(),
            false => format!("{}/.well-known/openid-configuration", table.discovery_url.trim_end_matches('/')),
        };
        let way = config::Upstream {
            url,
            ca_file: table.ca_file.clone(),
            timeout: table.timeout,
            connect_timeout: table.timeout,
            ..Default::default()
        };
        let discovery = self
            .way(&keys, &way, true)
            .map_err(|problem| Problem { message: problem.message.replace("`url`", "`discovery_url`"), ..problem })?;
        let issuer = Issuer::new(table, discovery, self.client_tls(&keys, &way)?, secret.as_ref());
        let earlier =
            self.previous.and_then(|previous| previous.oauth.get(name)).filter(|earlier| earlier.is_same_as(&issuer));
        Ok(earlier.cloned().unwrap_or_else(|| issuer.into()))
    }
}
