//! The listeners' certificate, and where plain HTTP is allowed.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::ServerConfig;
use tokio_rustls::TlsAcceptor;

use super::Builder;
use crate::config::{Problem, Text};
use crate::upstream::{MAX_PEM_BYTES, every_version, parse_url, read_certificates, read_private_key};

impl Builder<'_> {
    pub(super) fn listener_tls(&mut self) -> Result<Option<TlsAcceptor>, Problem> {
        let (config, listen) = (self.config, &self.config.settings.listen);
        if listen.public_url.as_ref().is_some_and(|url| parse_url(url).is_none()) {
            return Err(config.problem(&["listen", "public_url"], "expected an http or https URL with no user name"));
        }
        let Some((certificate, key)) = self.identity(&["listen"], &listen.certificate_file, &listen.key_file)? else {
            let help = "give `certificate_file` and `key_file` under [listen]";
            if !listen.address.ip().is_loopback() && !listen.allow_plain_http {
                return Err(config.problem(&["listen", "address"], "plain HTTP is for loopback only").help(help));
            }
            if !config.settings.admin.address.ip().is_loopback() {
                return Err(config
                    .problem(&["admin", "address"], "off loopback the admin listener needs TLS")
                    .help(help));
            }
            return Ok(None);
        };
        let mut server = every_version(ServerConfig::builder_with_provider)
            .with_no_client_auth()
            .with_single_cert(read_certificates(&certificate)?, read_private_key(&key)?)
            .map_err(|error| {
                key.problem(None, format!("this key does not go with {}: {error}", certificate.path.display()))
            })?;
        server.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Some(Arc::new(server).into()))
    }

    /// The certificate and key that the table at `keys` names.
    pub(super) fn identity(
        &mut self,
        keys: &[&str],
        certificate: &Option<PathBuf>,
        key: &Option<PathBuf>,
    ) -> Result<Option<(Text, Text)>, Problem> {
        let mut read = |key, path| self.config.file(&[keys, &[key]].concat(), path, MAX_PEM_BYTES, self.sources);
        match (certificate, key) {
            (Some(certificate), Some(key)) => {
                Ok(Some((read("certificate_file", certificate)?, read("key_file", key)?)))
            }
            (None, None) => Ok(None),
            _ => Err(self.config.problem(keys, "give both `certificate_file` and `key_file`, or neither")),
        }
    }
}
