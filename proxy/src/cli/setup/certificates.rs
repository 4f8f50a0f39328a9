//! A local CA and a server certificate. The CA's key is not kept, so trusting it vouches for nothing else.

use std::net::IpAddr;

use anyhow::Result;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};

use super::Draft;
use crate::domain::Secret;

pub const AUTHORITY_FILE: &str = "tls/ca.pem";
pub const SERVER_FILE: &str = "tls/server.pem";

/// Apple's systems refuse a server certificate that is valid for more than 825 days.
const VALID_DAYS: i64 = 820;

pub fn add(draft: &mut Draft, listen: IpAddr) -> Result<()> {
    let mut authority = params("Hornwork local CA", Vec::new())?;
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)?;

    let mut names = ["localhost", "127.0.0.1", "::1"].map(str::to_owned).to_vec();
    names.extend(Some(listen.to_string()).filter(|own| !listen.is_unspecified() && !names.contains(own)));
    let mut server = params("localhost", names)?;
    server.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    server.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;

    draft.add_secret("tls/server.key", &Secret::from_text(key.serialize_pem()));
    draft.add_file(SERVER_FILE, &server.signed_by(&key, &authority)?.pem());
    draft.add_file(AUTHORITY_FILE, &authority.pem());
    draft.add_file("tls/.gitignore", "*.key\n");
    Ok(())
}

fn params(common_name: &str, names: Vec<String>) -> Result<CertificateParams> {
    let in_days = |days: i64| {
        let date = TimeZone::UTC.to_datetime(Timestamp::now() + SignedDuration::from_hours(24 * days));
        rcgen::date_time_ymd(date.year().into(), date.month().unsigned_abs(), date.day().unsigned_abs())
    };
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    (params.not_before, params.not_after) = (in_days(-1), in_days(VALID_DAYS));
    Ok(params)
}
