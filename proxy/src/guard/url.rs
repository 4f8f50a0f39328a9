//! Reading a URL so strictly that every other parser finds the same host and path in it.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use http::Uri;

use crate::route::is_unambiguous;

pub(super) const MAX_URL_BYTES: usize = 2048;
const MAX_NAME_BYTES: usize = 253;
const MAX_LABEL_BYTES: usize = 63;

/// No message quotes the URL, which a caller chose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Blocked {
    #[error("the URL is not on the allow-list")]
    NotListed,
    #[error("the URL is longer than {MAX_URL_BYTES} bytes")]
    TooLong,
    #[error("the URL is not absolute, or has a bad port or a character that must be escaped")]
    Malformed,
    #[error("the URL must use https; http is only for loopback hosts")]
    NotHttps,
    #[error("the URL has credentials in it")]
    Credentials,
    #[error("the URL has a fragment")]
    Fragment,
    #[error("the URL's host is neither an ASCII name nor an IP address in its usual form")]
    AmbiguousHost,
    #[error("the URL's path has a dot segment, an empty segment, `;`, `\\` or a needless escape")]
    AmbiguousPath,
}

pub(super) struct Url<'a> {
    pub scheme: Scheme,
    pub host: Host,
    pub port: u16,
    pub path: &'a str,
    query: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scheme {
    Http,
    Https,
}

#[derive(Clone, PartialEq)]
pub(super) enum Host {
    /// In lower case, without a closing dot.
    Name(String),
    Address(IpAddr),
}

/// A URL or an allow-list entry, cut up but not yet read.
pub(super) struct Pieces<'a> {
    pub scheme: Scheme,
    pub host: &'a str,
    pub port: Option<&'a str>,
    pub path: &'a str,
    pub query: Option<&'a str>,
}

impl<'a> Url<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Blocked> {
        let Pieces { scheme, host, port, path, query } = Pieces::cut(text)?;
        let host = Host::parse(host)?;
        if scheme == Scheme::Http && !host.is_loopback() {
            return Err(Blocked::NotHttps);
        }
        Ok(Self { scheme, host, port: scheme.port(port)?, path, query })
    }

    /// Built from the judged parts, so that nothing unjudged is used.
    pub fn to_uri(&self) -> Result<Uri, Blocked> {
        let scheme = match self.scheme {
            Scheme::Http => "http",
            Scheme::Https => "https",
        };
        let port = if self.port == self.scheme.default_port() { String::new() } else { format!(":{}", self.port) };
        let query = self.query.map(|query| format!("?{query}")).unwrap_or_default();
        format!("{scheme}://{}{port}{}{query}", self.host, self.path).parse().map_err(|_| Blocked::Malformed)
    }
}

impl<'a> Pieces<'a> {
    pub fn cut(text: &'a str) -> Result<Self, Blocked> {
        if text.len() > MAX_URL_BYTES {
            return Err(Blocked::TooLong);
        }
        if !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Blocked::Malformed);
        }
        if text.contains('#') {
            return Err(Blocked::Fragment);
        }
        let (scheme, rest) = text.split_once("://").ok_or(Blocked::Malformed)?;
        let scheme = match scheme.to_ascii_lowercase().as_str() {
            "https" => Scheme::Https,
            "http" => Scheme::Http,
            _ => return Err(Blocked::NotHttps),
        };
        let (rest, query) = rest.split_once('?').map_or((rest, None), |(rest, query)| (rest, Some(query)));
        // Between brackets, `:` and `/` belong to the host.
        let bracketed = if rest.starts_with('[') { rest.find(']').ok_or(Blocked::Malformed)? } else { 0 };
        let first = |marks: &[char]| {
            rest.match_indices(marks).map(|(at, _)| at).find(|at| *at >= bracketed).unwrap_or(rest.len())
        };
        let (authority, path) = rest.split_at(first(&['/']));
        if authority.contains('@') {
            return Err(Blocked::Credentials);
        }
        let (host, port) = authority.split_at(first(&['/', ':']));
        let path = if path.is_empty() { "/" } else { path };
        if !is_unambiguous(path) {
            return Err(Blocked::AmbiguousPath);
        }
        Ok(Self { scheme, host, port: port.strip_prefix(':'), path, query })
    }
}

impl Scheme {
    pub fn port(self, written: Option<&str>) -> Result<u16, Blocked> {
        match written {
            None => Ok(self.default_port()),
            Some(text) if text.starts_with(['0', '+']) => Err(Blocked::Malformed),
            Some(text) => text.parse().map_err(|_| Blocked::Malformed),
        }
    }

    fn default_port(self) -> u16 {
        match self {
            Self::Http => 80,
            Self::Https => 443,
        }
    }
}

impl Host {
    pub fn parse(text: &str) -> Result<Self, Blocked> {
        if let Some(inside) = inside_brackets(text) {
            let address: Ipv6Addr = inside.parse().map_err(|_| Blocked::AmbiguousHost)?;
            return Ok(Self::Address(address.to_canonical()));
        }
        if let Ok(address) = text.parse::<Ipv4Addr>() {
            return Ok(Self::Address(IpAddr::V4(address)));
        }
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        let is_label = |label: &str| {
            (1..=MAX_LABEL_BYTES).contains(&label.len())
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        // Resolvers and browsers read a host that ends in a number as an address: 127.1 is 127.0.0.1.
        let last = name.rsplit('.').next().unwrap_or_default();
        let is_number = match last.strip_prefix("0x") {
            Some(hex) => hex.bytes().all(|byte| byte.is_ascii_hexdigit()),
            None => last.bytes().all(|byte| byte.is_ascii_digit()),
        };
        if is_number || name.len() > MAX_NAME_BYTES || !name.split('.').all(is_label) {
            return Err(Blocked::AmbiguousHost);
        }
        Ok(Self::Name(name))
    }

    fn is_loopback(&self) -> bool {
        match self {
            Self::Name(name) => name == "localhost",
            Self::Address(address) => address.is_loopback(),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Address(IpAddr::V4(address)) => write!(f, "{address}"),
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }
    }
}

pub(super) fn inside_brackets(text: &str) -> Option<&str> {
    text.strip_prefix('[')?.strip_suffix(']')
}
