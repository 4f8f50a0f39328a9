//! The listeners' certificate, and where plain HTTP is allowed.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::CertificateRevocationListDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use tokio_rustls::TlsAcceptor;

use super::Builder;
use crate::config::{Problem, Text};
use crate::upstream::{MAX_PEM_BYTES, every_version, parse_url, read_certificates, read_private_key, read_roots};

impl Builder<'_> {
    pub(super) fn listener_tls(
        &mut self,
        clients: Option<Arc<dyn ClientCertVerifier>>,
    ) -> Result<Option<TlsAcceptor>, Problem> {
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
            .with_client_cert_verifier(clients.unwrap_or_else(WebPkiClientVerifier::no_client_auth))
            .with_single_cert(read_certificates(&certificate)?, read_private_key(&key)?)
            .map_err(|error| {
                key.problem(None, format!("this key does not go with {}: {error}", certificate.path.display()))
            })?;
        server.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Some(Arc::new(server).into()))
    }

    /// A certificate is asked for but not demanded: each route says which credentials it takes.
    pub(super) fn client_verifier(&mut self) -> Result<Option<Arc<dyn ClientCertVerifier>>, Problem> {
        let (config, listen) = (self.config, &self.config.settings.listen);
        let mut read = |key, path: &Option<PathBuf>| {
            path.as_ref().map(|path| config.file(&["listen", key], path, MAX_PEM_BYTES, self.sources)).transpose()
        };
        let (authority, revoked) =
            (read("client_ca_file", &listen.client_ca_file)?, read("client_crl_file", &listen.client_crl_file)?);
        let Some(authority) = authority else {
            return revoked.map_or(Ok(None), |_| {
                Err(config.problem(&["listen", "client_crl_file"], "this needs `client_ca_file`"))
            });
        };
        let mut verifier =
            WebPkiClientVerifier::builder_with_provider(read_roots(&authority)?, default_provider().into());
        if let Some(text) = &revoked {
            let lists = CertificateRevocationListDer::pem_slice_iter(text.content.as_bytes())
                .collect::<Result<Vec<_>, _>>()
                .ok();
            let lists = lists
                .filter(|lists| !lists.is_empty())
                .ok_or_else(|| text.problem(None, "expected one or more whole PEM revocation lists"))?;
            verifier = verifier.with_crls(lists).only_check_end_entity_revocation();
        }
        let built = verifier.allow_unauthenticated().build();
        built.map(Some).map_err(|error| revoked.unwrap_or(authority).problem(None, error.to_string()))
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
