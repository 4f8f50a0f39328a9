//! The operator's list of URLs, and the proof that a URL is on it.

use http::Uri;
use ipnet::IpNet;
use serde::Deserialize;

use super::Reach;
use super::entry::{Entry, Pattern};
use super::url::{Blocked, Host, Scheme, Url};

/// Empty, it admits nothing.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct AllowList {
    patterns: Vec<Pattern>,
    ranges: Vec<IpNet>,
}

pub struct Admitted {
    /// With the host in its normal form, a path, and no default port.
    pub url: Uri,
    pub reach: Reach,
    _proof: Proof,
}

struct Proof;

/// Names that lead only inside a site (RFC 6761, RFC 6762, RFC 8375, and ICANN's `.internal`).
const LOCAL_SUFFIXES: [&str; 4] = [".localhost", ".local", ".home.arpa", ".internal"];

impl AllowList {
    /// For a URL that someone else will fetch, so that the address cannot be checked: https, to a name that may be public.
    pub fn admit_public(url: &str) -> Result<(), Blocked> {
        let url = Url::parse(url.split('#').next().unwrap_or_default())?;
        match url.host {
            _ if url.scheme != Scheme::Https => Err(Blocked::NotHttps),
            Host::Name(name) if name.contains('.') && !LOCAL_SUFFIXES.iter().any(|local| name.ends_with(local)) => {
                Ok(())
            }
            _ => Err(Blocked::NotListed),
        }
    }

    pub fn admit(&self, url: &str) -> Result<Admitted, Blocked> {
        if self.patterns.is_empty() {
            return Err(Blocked::NotListed);
        }
        let url = Url::parse(url)?;
        let pattern = self.patterns.iter().find(|pattern| pattern.covers(&url)).ok_or(Blocked::NotListed)?;
        let reach = match url.scheme {
            Scheme::Http => Reach::loopback(),
            // Other URL entries add nothing: listing one local port must not let every listed name lead there.
            Scheme::Https => Reach::public_and([pattern.ranges(), self.ranges.clone()].concat()),
        };
        Ok(Admitted { url: url.to_uri()?, reach, _proof: Proof })
    }
}

impl TryFrom<Vec<String>> for AllowList {
    type Error = String;

    fn try_from(entries: Vec<String>) -> Result<Self, String> {
        let mut list = Self::default();
        for (index, text) in entries.iter().enumerate() {
            // By position, because a mistaken entry may hold a password.
            match Entry::parse(text).map_err(|why| format!("entry {} of the allow-list: {why}", index + 1))? {
                Entry::Urls(pattern) => list.patterns.push(pattern),
                Entry::Ranges(ranges) => list.ranges.extend(ranges),
            }
        }
        Ok(list)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guard::url::MAX_URL_BYTES;

    fn list() -> AllowList {
        serde_json::from_value(serde_json::json!([
            "https://a.example",
            "https://files.example/pub/",
            "https://*.cdn.example:*",
            "https://[10.0.0.0/8]:8443/x",
            "https://[fd00::1]",
            "https://localhost:9000",
            "http://localhost:*",
            "http://127.0.0.1:8080",
            "192.168.0.0/16",
        ]))
        .unwrap()
    }

    #[test]
    fn listed_urls_are_admitted_in_normal_form() {
        for (url, want) in [
            ("https://a.example", "https://a.example/"),
            ("HTTPS://A.Example.:443?q=/../@", "https://a.example/?q=/../@"),
            ("https://files.example/pub", "https://files.example/pub"),
            ("https://files.example/pub/a%20b", "https://files.example/pub/a%20b"),
            ("https://x.y.cdn.example:1/z", "https://x.y.cdn.example:1/z"),
            ("https://10.9.9.9:8443/x/y", "https://10.9.9.9:8443/x/y"),
            ("https://[::ffff:10.9.9.9]:8443/x", "https://10.9.9.9:8443/x"),
            ("https://[FD00:0::1]/", "https://[fd00::1]/"),
            ("http://localhost:1234/", "http://localhost:1234/"),
            ("http://127.0.0.1:8080/", "http://127.0.0.1:8080/"),
        ] {
            assert_eq!(list().admit(url).map(|admitted| admitted.url.to_string()), Ok(want.to_owned()), "{url}");
        }
    }

    #[test]
    fn other_urls_are_blocked() {
        for (url, want) in [
            ("https://b.example/", Blocked::NotListed),
            ("https://x.a.example/", Blocked::NotListed),
            ("https://a.example.b.example/", Blocked::NotListed),
            ("https://a.example:8443/", Blocked::NotListed),
            ("https://cdn.example/", Blocked::NotListed),
            ("https://xcdn.example/", Blocked::NotListed),
            ("https://files.example/public", Blocked::NotListed),
            ("https://192.168.0.1/", Blocked::NotListed),
            ("http://127.0.0.1:8081/", Blocked::NotListed),
            ("http://a.example/", Blocked::NotHttps),
            ("ftp://a.example/", Blocked::NotHttps),
            ("https://u:p@a.example/", Blocked::Credentials),
            ("https://a.example\\@b.example/", Blocked::Credentials),
            ("https://a.example/#", Blocked::Fragment),
            ("https://files.example/pub/../key", Blocked::AmbiguousPath),
            ("https://files.example/pub/%2e%2e/key", Blocked::AmbiguousPath),
            ("http://0x7f.1:8080/", Blocked::AmbiguousHost),
            ("http://0x7f000001:8080/", Blocked::AmbiguousHost),
            ("http://2130706433:8080/", Blocked::AmbiguousHost),
            ("http://127.1:8080/", Blocked::AmbiguousHost),
            ("http://0177.0.0.1:8080/", Blocked::AmbiguousHost),
            ("https://b.example\\.cdn.example/", Blocked::AmbiguousHost),
            ("https://.cdn.example/", Blocked::AmbiguousHost),
            ("https://[fd00::1%25eth0]/", Blocked::AmbiguousHost),
            ("https://[10.0.0.0/8]:8443/x", Blocked::AmbiguousHost),
            ("https:///a.example", Blocked::AmbiguousHost),
            ("https://a.example:/", Blocked::Malformed),
            ("https://a.example:+443/", Blocked::Malformed),
            ("https://a.example:65979/", Blocked::Malformed),
            ("https://a.example/\r\n", Blocked::Malformed),
            ("https://\u{430}.example/", Blocked::Malformed),
            ("//a.example/", Blocked::Malformed),
        ] {
            assert_eq!(list().admit(url).err(), Some(want), "{url}");
        }
        assert_eq!(AllowList::default().admit("https://a.example/").err(), Some(Blocked::NotListed));
    }

    #[test]
    fn a_url_may_be_as_long_as_the_limit() {
        let longest = format!("{:a<MAX_URL_BYTES$}", "https://a.example/");
        assert!(list().admit(&longest).is_ok());
        assert_eq!(list().admit(&format!("{longest}a")).err(), Some(Blocked::TooLong));
    }

    #[test]
    fn a_url_reaches_public_addresses_its_own_entry_and_bare_ranges() {
        for (url, address, want) in [
            ("https://a.example/", "8.8.8.8", true),
            ("https://a.example/", "192.168.3.4", true),
            ("https://a.example/", "10.0.0.1", false),
            ("https://a.example/", "127.0.0.1", false),
            ("https://10.0.0.1:8443/x", "10.0.0.1", true),
            ("https://localhost:9000/", "::1", true),
            ("http://localhost/", "127.0.0.1", true),
            ("http://localhost/", "8.8.8.8", false),
            ("http://localhost/", "192.168.3.4", false),
        ] {
            assert_eq!(list().admit(url).unwrap().reach.allows(address.parse().unwrap()), want, "{url} {address}");
        }
    }
}
