//! One entry of an allow-list.

use std::net::IpAddr;

use ipnet::IpNet;

use super::reach::LOOPBACK;
use super::url::{Blocked, Host, Pieces, Scheme, Url, inside_brackets};

pub(super) enum Entry {
    Urls(Pattern),
    /// Admits no URL, but listed names may resolve into these.
    Ranges(Vec<IpNet>),
}

#[derive(Clone, PartialEq)]
pub(super) struct Pattern {
    scheme: Scheme,
    hosts: Hosts,
    /// Absent for any port.
    port: Option<u16>,
    /// Without a closing slash.
    prefix: String,
}

#[derive(Clone, PartialEq)]
enum Hosts {
    Name(String),
    /// With its leading dot. That alone is `*`: any name that has a dot in it.
    Suffix(String),
    Range(IpNet),
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum BadEntry {
    #[error("expected `https://host[:port][/path]`, an address, or a range such as `10.0.0.0/8`")]
    Form,
    #[error("a range has no bits set past its prefix length; write `{0}`")]
    HostBits(IpNet),
    #[error("a range in a URL goes in brackets, as in `https://[10.0.0.0/8]`; if this is a path, write the port")]
    RangeOrPath,
    #[error(
        "`*` stands only for a port, a whole host or leading labels, as in `https://*.example.com:*`; a path is a prefix"
    )]
    Wildcard,
    #[error("an entry has no query; it admits its URLs with any")]
    Query,
    #[error(transparent)]
    Url(#[from] Blocked),
}

impl Entry {
    pub fn parse(text: &str) -> Result<Self, BadEntry> {
        if text.contains("://") {
            Pattern::parse(text).map(Self::Urls)
        } else if text.eq_ignore_ascii_case("localhost") {
            Ok(Self::Ranges(LOOPBACK.to_vec()))
        } else {
            Ok(Self::Ranges(vec![parse_range(text)?]))
        }
    }
}

impl Pattern {
    pub fn covers(&self, url: &Url<'_>) -> bool {
        self.scheme == url.scheme
            && self.hosts.include(&url.host)
            && self.port.is_none_or(|port| port == url.port)
            && url.path.strip_prefix(self.prefix.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// The addresses that the entry's own host lists.
    pub fn ranges(&self) -> Vec<IpNet> {
        match &self.hosts {
            Hosts::Range(range) => vec![*range],
            Hosts::Name(name) if name == "localhost" => LOOPBACK.to_vec(),
            Hosts::Name(_) | Hosts::Suffix(_) => Vec::new(),
        }
    }

    fn parse(text: &str) -> Result<Self, BadEntry> {
        let Pieces { scheme, host, port, path, query } = Pieces::cut(text)?;
        if query.is_some() {
            return Err(BadEntry::Query);
        }
        if path.contains('*') {
            return Err(BadEntry::Wildcard);
        }
        let hosts = Hosts::parse(host)?;
        let is_one_address = matches!(hosts, Hosts::Range(_)) && !host.contains('/');
        let reads_as_length = path.split('/').nth(1).is_some_and(|segment| segment.parse::<u8>().is_ok());
        if is_one_address && port.is_none() && reads_as_length {
            return Err(BadEntry::RangeOrPath);
        }
        if scheme == Scheme::Http && !hosts.are_loopback() {
            return Err(BadEntry::Url(Blocked::NotHttps));
        }
        let port = if port == Some("*") { None } else { Some(scheme.port(port)?) };
        Ok(Self { scheme, hosts, port, prefix: path.trim_end_matches('/').to_owned() })
    }
}

impl Hosts {
    fn parse(text: &str) -> Result<Self, BadEntry> {
        if let Some(range) = inside_brackets(text).filter(|inside| inside.contains('/')) {
            return parse_range(range).map(Self::Range);
        }
        if text == "*" {
            return Ok(Self::Suffix(".".to_owned()));
        }
        let suffix = text.strip_prefix("*.");
        let host = suffix.unwrap_or(text);
        if host.contains('*') {
            return Err(BadEntry::Wildcard);
        }
        match (Host::parse(host)?, suffix) {
            (Host::Name(name), None) => Ok(Self::Name(name)),
            (Host::Name(name), Some(_)) => Ok(Self::Suffix(format!(".{name}"))),
            (Host::Address(address), None) => Ok(Self::Range(IpNet::from(address))),
            (Host::Address(_), Some(_)) => Err(BadEntry::Wildcard),
        }
    }

    fn include(&self, host: &Host) -> bool {
        match (self, host) {
            (Self::Name(listed), Host::Name(name)) => listed == name,
            (Self::Suffix(any), Host::Name(name)) if any == "." => name.contains('.'),
            (Self::Suffix(suffix), Host::Name(name)) => name.ends_with(suffix.as_str()),
            (Self::Range(range), Host::Address(address)) => range.contains(address),
            (Self::Name(_) | Self::Suffix(_), Host::Address(_)) | (Self::Range(_), Host::Name(_)) => false,
        }
    }

    fn are_loopback(&self) -> bool {
        match self {
            Self::Name(name) => name == "localhost",
            Self::Suffix(_) => false,
            Self::Range(range) => LOOPBACK.iter().any(|loopback| loopback.contains(range)),
        }
    }
}

fn parse_range(text: &str) -> Result<IpNet, BadEntry> {
    let read = |address: &str| address.parse::<IpAddr>().map_err(|_| BadEntry::Form);
    let Some((address, length)) = text.split_once('/') else { return Ok(IpNet::from(read(text)?.to_canonical())) };
    let length: u8 = length.parse().map_err(|_| BadEntry::Form)?;
    let range = IpNet::new(read(address)?, length).map_err(|_| BadEntry::Form)?;
    // `10.1.2.3/8` may mean one host, and would open sixteen million.
    if range == range.trunc() { Ok(range) } else { Err(BadEntry::HostBits(range.trunc())) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubtful_entries_are_refused() {
        for (text, want) in [
            ("a.example", BadEntry::Form),
            ("10.0.0.0/33", BadEntry::Form),
            ("10.1.2.3/8", BadEntry::HostBits("10.0.0.0/8".parse().unwrap())),
            ("https://10.0.0.0/8", BadEntry::RangeOrPath),
            ("https://a*.example", BadEntry::Wildcard),
            ("https://*.10.0.0.1", BadEntry::Wildcard),
            ("https://a.example/*", BadEntry::Wildcard),
            ("https://a.example/?q", BadEntry::Query),
            ("http://a.example", BadEntry::Url(Blocked::NotHttps)),
            ("http://*.localhost", BadEntry::Url(Blocked::NotHttps)),
            ("http://[0.0.0.0/0]", BadEntry::Url(Blocked::NotHttps)),
            ("https://u@a.example", BadEntry::Url(Blocked::Credentials)),
            ("https://127.1", BadEntry::Url(Blocked::AmbiguousHost)),
            ("https://a.example:0", BadEntry::Url(Blocked::Malformed)),
        ] {
            assert_eq!(Entry::parse(text).err(), Some(want), "{text}");
        }
    }
}
