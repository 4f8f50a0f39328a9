//! Trust anchors, the validators that they use, and the places outside that evidence and approvals involve.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;

use super::Builder;
use crate::approval::Webhook;
use crate::config::{self, Problem, Problems};
use crate::domain::Name;
use crate::evidence::Examiner;
use crate::guard::{AllowList, FetchLimits, Fetcher};
use crate::plugin::{Anchor, Validator};
use crate::upstream::MAX_PEM_BYTES;

const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(10);

/// Each of the usual encodings ends in the key itself.
const KEY_TAIL_BYTES: usize = 32;

impl Builder<'_> {
    pub(super) fn validators(&mut self) -> Result<Vec<Arc<Validator>>, Problems> {
        let config = self.config;
        let (mut anchors, mut owners) = (BTreeMap::<_, (_, Vec<_>)>::new(), HashMap::new());
        for (name, issuer) in &config.settings.issuers {
            let key = self.public_key(name, issuer)?;
            let anchor = Anchor::new(name.clone(), issuer.id.clone().unwrap_or_else(|| name.to_string()), &key);
            let anchor = anchor
                .ok_or_else(|| config.problem(&["issuers", name], "this is not an Ed25519, P-256 or RSA public key"))?;
            if let Some(other) = owners.insert(key.split_at(key.len().saturating_sub(KEY_TAIL_BYTES)).1.to_vec(), name)
            {
                return Err(config
                    .problem(
                        &["issuers", name],
                        format!("issuer `{other}` has this key too, so one signer would count as two"),
                    )
                    .into());
            }
            anchors.entry(&issuer.validator).or_insert((name, Vec::new())).1.push(anchor);
        }
        let start = |(validator, (issuer, anchors)): (&Name, (&Name, _))| {
            let keys = ["issuers", issuer, "validator"];
            let table = config.settings.plugins.get(validator).map(|table| table.settings.clone()).unwrap_or_default();
            let at = ["plugins", validator, "settings"];
            let settings = self.settings_document(&at, &table)?;
            let started = self.start_plugin(validator, &keys, |compiled, limits| {
                Validator::start(validator.clone(), compiled, limits, anchors, settings)
            })?;
            self.accept_settings(&at, started.check())?;
            Ok(started)
        };
        anchors.into_iter().map(start).collect()
    }

    pub(super) fn examiner(&mut self, validators: &[Arc<Validator>]) -> Result<Examiner, Problem> {
        let (config, table) = (self.config, &self.config.settings.evidence);
        let mut examiner = Examiner::default();
        for (format, validator) in
            validators.iter().flat_map(|validator| validator.formats.iter().map(move |format| (format, validator)))
        {
            if let Some(other) = examiner.validators.insert(format.clone(), validator.clone()) {
                return Err(config.problem(
                    &["issuers"],
                    format!("`{}` and `{}` both read the format `{format}`", other.name, validator.name),
                ));
            }
        }
        if table.fetch_from != AllowList::default() {
            let tls = self.client_tls(
                &["evidence"],
                &config::Upstream { ca_file: table.ca_file.clone(), ..Default::default() },
            )?;
            let limits = FetchLimits {
                size: table.fetch_size,
                timeout: table.fetch_timeout,
                per_second: table.fetches_per_second,
            };
            examiner.fetcher = Some(Fetcher::new(table.fetch_from.clone(), tls, limits));
        }
        Ok(examiner)
    }

    pub(super) fn webhook(&mut self) -> Result<Option<Webhook>, Problem> {
        let table = &self.config.settings.approvals;
        if table.webhook_url_file.is_none() && table.webhook_url_env.is_none() {
            return Ok(None);
        }
        // Chat services put the credential in the URL, so it is kept like one.
        let url = self.config.secret(
            &["approvals"],
            "webhook_url",
            (&table.webhook_url_file, &table.webhook_url_env),
            self.sources,
        )?;
        let way = config::Upstream {
            url: url.reveal().to_owned(),
            ca_file: table.webhook_ca_file.clone(),
            timeout: WEBHOOK_TIMEOUT,
            ..Default::default()
        };
        Ok(Some(Webhook(Arc::new(self.way(&["approvals"], &way, true)?))))
    }

    /// From PEM, hex, base64 or base64url.
    fn public_key(&mut self, name: &Name, issuer: &config::Issuer) -> Result<Vec<u8>, Problem> {
        let text = match (&issuer.public_key, &issuer.public_key_file) {
            (Some(text), None) => text.clone(),
            (None, Some(path)) => {
                self.config.file(&["issuers", name, "public_key_file"], path, MAX_PEM_BYTES, self.sources)?.content
            }
            _ => {
                return Err(self
                    .config
                    .problem(&["issuers", name], "give exactly one of `public_key` and `public_key_file`"));
            }
        };
        let bare = text.trim().trim_end_matches('=');
        let pem = SubjectPublicKeyInfoDer::from_pem_slice(text.as_bytes()).ok().map(|key| key.to_vec());
        let decoded = pem
            .or_else(|| const_hex::decode(bare).ok())
            .or_else(|| BASE64_STANDARD_NO_PAD.decode(bare).or_else(|_| BASE64_URL_SAFE_NO_PAD.decode(bare)).ok());
        decoded.ok_or_else(|| {
            self.config.problem(&["issuers", name], "expected a PEM public key, or a key in hex or base64")
        })
    }
}
