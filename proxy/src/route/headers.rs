//! Which headers cross the proxy, and whose address a request has.

use std::net::{IpAddr, SocketAddr};

use http::{HeaderMap, HeaderName, HeaderValue, header};
use ipnet::IpNet;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

pub const PEER_HEADER: HeaderName = HeaderName::from_static("hornwork-peer");
pub const TIER_HEADER: HeaderName = HeaderName::from_static("hornwork-tier");
pub const IDENTITY_HEADER: HeaderName = HeaderName::from_static("hornwork-identity");
pub const DECISION_HEADER: HeaderName = HeaderName::from_static("hornwork-decision-id");

const ESCAPED: &AsciiSet = &CONTROLS.add(b'%').add(b' ').add(b',');

/// Hop-by-hop headers, framing, credentials, and claims of identity or of another method or path.
const RESERVED: [&str; 16] = [
    "authorization",
    "connection",
    "cookie",
    "expect",
    "forwarded",
    "host",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "accept-encoding",
    "x-real-ip",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];
const RESERVED_PREFIXES: [&str; 5] = ["content-", "hornwork-", "proxy-", "x-forwarded-", "x-http-method"];

/// Whether a header can never be forwarded. CGI-style servers read `_` as `-`.
fn is_reserved(name: &HeaderName) -> bool {
    let name = name.as_str().replace('_', "-");
    RESERVED.contains(&name.as_str()) || RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The headers that may cross in one direction.
#[derive(Clone, Default)]
pub struct HeaderSet {
    names: Vec<HeaderName>,
    prefixes: Vec<HeaderName>,
}

impl HeaderSet {
    /// Takes a name, or the start of one and a `*`, unless that can never be forwarded.
    pub fn add(&mut self, pattern: &str) -> Option<()> {
        let (list, name) = match pattern.strip_suffix('*') {
            Some(prefix) => (&mut self.prefixes, prefix),
            None => (&mut self.names, pattern),
        };
        name.parse().ok().filter(|name| !is_reserved(name)).map(|name| list.push(name))
    }

    pub fn contains(&self, name: &HeaderName) -> bool {
        self.names.contains(name)
            || (self.prefixes.iter().any(|prefix| name.as_str().starts_with(prefix.as_str())) && !is_reserved(name))
    }

    /// Those of `headers` that are in the set, less any that `Connection` makes hop-by-hop (RFC 9110 §7.6.1).
    pub fn select(&self, headers: &HeaderMap) -> HeaderMap {
        let is_hop_by_hop =
            |name: &HeaderName| list(headers, &header::CONNECTION).any(|item| item.eq_ignore_ascii_case(name.as_str()));
        let mut selected = HeaderMap::new();
        for (name, value) in
            headers.iter().filter(|(name, value)| self.contains(name) && !is_hop_by_hop(name) && value.to_str().is_ok())
        {
            selected.append(name, value.clone());
        }
        selected
    }
}

/// Any text as a header value, percent-encoded where it must be.
pub fn header_text(text: &str) -> HeaderValue {
    HeaderValue::try_from(utf8_percent_encode(text, ESCAPED).to_string()).unwrap_or(HeaderValue::from_static(""))
}

/// The nearest address that is not a trusted proxy's. Whatever stands before it, that sender could have made up.
pub fn source_address(peer: IpAddr, headers: &HeaderMap, trusted: &[IpNet]) -> IpAddr {
    let name = HeaderName::from_static("x-forwarded-for");
    let mut hops = list(headers, &name).rev();
    let mut source = peer.to_canonical();
    while trusted.iter().any(|network| network.contains(&source))
        && let Some(hop) = hops.next()
    {
        let address = hop.parse().or_else(|_| hop.parse().map(|with_port: SocketAddr| with_port.ip()));
        // An unreadable hop must not pass for the trusted proxy that reported it.
        let Ok(address) = address else { return IpAddr::from([0; 4]) };
        source = address.to_canonical();
    }
    source
}

fn list<'a>(headers: &'a HeaderMap, name: &HeaderName) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
    let items = headers.get_all(name).into_iter().flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
    items.map(|item| str::from_utf8(item).unwrap_or_default().trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forwarding_headers_count_only_from_trusted_proxies() {
        let trusted = ["192.0.2.0/24".parse().unwrap()];
        for (peer, header, want) in [
            ("198.51.100.1", "203.0.113.9", "198.51.100.1"),
            ("192.0.2.1", "203.0.113.9", "203.0.113.9"),
            ("::ffff:192.0.2.1", "203.0.113.9:4711", "203.0.113.9"),
            ("192.0.2.1", "127.0.0.1, 203.0.113.9, 192.0.2.2", "203.0.113.9"),
            ("192.0.2.1", "203.0.113.9, unknown", "0.0.0.0"),
        ] {
            let headers = HeaderMap::from_iter([("x-forwarded-for".parse().unwrap(), header.parse().unwrap())]);
            assert_eq!(source_address(peer.parse().unwrap(), &headers, &trusted).to_string(), want, "{header}");
        }
    }
}
