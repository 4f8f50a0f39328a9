//! TLS towards an upstream, always verified.

use std::sync::{Arc, LazyLock};

use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ConfigBuilder, ConfigSide, RootCertStore, WantsVerifier, WantsVersions};
use sha2::{Digest, Sha256};
use tokio_rustls::TlsConnector;

use crate::config::{Problem, Text};

pub const MAX_PEM_BYTES: usize = 4 << 20;

static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(roots)
});

#[derive(Clone)]
pub struct ClientTls {
    pub connector: TlsConnector,
    /// Of the files that it was made from.
    digest: [u8; 32],
}

impl PartialEq for ClientTls {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl ClientTls {
    /// Trusts `authority` alone if given, and otherwise the system's roots.
    pub fn new(authority: Option<&Text>, identity: Option<(&Text, &Text)>) -> Result<Self, Problem> {
        let roots = authority.map_or_else(|| Ok(SYSTEM_ROOTS.clone()), read_roots)?;
        let builder = every_version(ClientConfig::builder_with_provider).with_root_certificates(roots);
        let mut config = match identity {
            None => builder.with_no_client_auth(),
            Some((certificate, key)) => builder
                .with_client_auth_cert(read_certificates(certificate)?, read_private_key(key)?)
                .map_err(|error| key.problem(None, format!("this key does not go with its certificate: {error}")))?,
        };
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        let files = [authority, identity.map(|(certificate, _)| certificate)];
        let digests = files.map(|text| Sha256::digest(text.map_or("", |text| &text.content)));
        Ok(Self { connector: Arc::new(config).into(), digest: Sha256::digest(digests.concat()).into() })
    }
}

/// Starts either side's configuration, with TLS 1.3 and 1.2.
#[expect(clippy::expect_used, reason = "the provider supports both versions")]
pub fn every_version<Side: ConfigSide>(
    builder: fn(Arc<CryptoProvider>) -> ConfigBuilder<Side, WantsVersions>,
) -> ConfigBuilder<Side, WantsVerifier> {
    builder(Arc::new(aws_lc_rs::default_provider())).with_safe_default_protocol_versions().expect("both versions")
}

pub fn read_certificates(text: &Text) -> Result<Vec<CertificateDer<'static>>, Problem> {
    let certificates = CertificateDer::pem_slice_iter(text.content.as_bytes()).collect::<Result<Vec<_>, _>>();
    let certificates = certificates.ok().filter(|certificates| !certificates.is_empty());
    certificates.ok_or_else(|| text.problem(None, "expected one or more whole PEM certificates"))
}

pub fn read_private_key(text: &Text) -> Result<PrivateKeyDer<'static>, Problem> {
    PrivateKeyDer::from_pem_slice(text.content.as_bytes())
        .map_err(|_| text.problem(None, "expected a whole PEM private key, without a passphrase"))
}

pub fn read_roots(text: &Text) -> Result<Arc<RootCertStore>, Problem> {
    let mut roots = RootCertStore::empty();
    for certificate in read_certificates(text)? {
        roots.add(certificate).map_err(|error| text.problem(None, format!("not a usable CA certificate: {error}")))?;
    }
    Ok(Arc::new(roots))
}
