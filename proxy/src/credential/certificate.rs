//! A connection's client certificate. A connection outlives snapshots, so its chain is checked again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::danger::ClientCertVerifier;

/// How long a check holds under one snapshot; a certificate may be used this long past its end.
const CHECK_HOLDS: Duration = Duration::from_secs(1);

pub struct ClientCertificate {
    chain: Vec<CertificateDer<'static>>,
    /// Its subject alternative names: DNS names in lower case, and URIs.
    names: Vec<String>,
    checked: Mutex<Option<(Arc<dyn ClientCertVerifier>, Instant)>>,
}

impl ClientCertificate {
    pub fn new(chain: &[CertificateDer<'static>]) -> Option<Self> {
        let own = webpki::EndEntityCert::try_from(chain.first()?).ok()?;
        let names =
            own.valid_dns_names().map(str::to_lowercase).chain(own.valid_uri_names().map(str::to_owned)).collect();
        Some(Self { chain: chain.to_vec(), names, checked: Mutex::new(None) })
    }

    /// Its names, if `verifier` accepts it now.
    pub fn names(&self, verifier: &Arc<dyn ClientCertVerifier>) -> &[String] {
        let mut checked = self.checked.lock();
        if !checked.as_ref().is_some_and(|(by, at)| Arc::ptr_eq(by, verifier) && at.elapsed() < CHECK_HOLDS) {
            let accepts = |(own, rest)| verifier.verify_client_cert(own, rest, UnixTime::now()).is_ok();
            *checked = self.chain.split_first().is_some_and(accepts).then(|| (verifier.clone(), Instant::now()));
        }
        if checked.is_some() { &self.names } else { &[] }
    }
}
