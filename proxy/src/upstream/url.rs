//! The URLs that the proxy connects to.

use std::net::{IpAddr, SocketAddr};

use http::Uri;

/// An http or https URL with no credentials in it.
pub fn parse_url(text: &str) -> Option<Uri> {
    let url: Uri = text.parse().ok()?;
    let authority = url.authority()?;
    let port_is_readable = authority.port_u16().is_some() || authority.as_str() == authority.host();
    (matches!(url.scheme_str()?, "http" | "https") && !authority.as_str().contains('@') && port_is_readable)
        .then_some(url)
}

pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

/// Whether a URL plainly leads to this listener of ours.
pub fn leads_to(url: &Uri, listener: SocketAddr) -> bool {
    let is_here = |host: &str| is_loopback(host) || host.trim_matches(['[', ']']).parse() == Ok(listener.ip());
    url.port_u16() == Some(listener.port()) && url.host().is_some_and(is_here)
}

/// A URL's scheme and authority, and the rest. Of any other text, the first is empty.
pub fn split_url(url: &str) -> (&str, &str) {
    let Some((scheme, rest)) = url.split_once("://") else { return ("", url) };
    url.split_at(scheme.len() + "://".len() + rest.find(['/', '?']).unwrap_or(rest.len()))
}
