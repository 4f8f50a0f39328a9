//! The names that the proxy goes by.

use std::net::{IpAddr, SocketAddr};

use http::request::Parts;
use http::uri::Authority;
use http::{Uri, header};

use super::host_of;
use crate::config::Listen;
use crate::domain::Refusal;
use crate::upstream::is_loopback;

/// The listener's settings, with the address that it really has.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub listen: &'a Listen,
    pub address: SocketAddr,
}

impl Site<'_> {
    /// What stands before a route's path in its URL. It goes into audiences, so a request can choose only
    /// among the names of loopback.
    pub fn base_url(self, route_host: Option<&str>, asked: Option<&Authority>) -> String {
        if let Some(public) = &self.listen.public_url {
            let own = route_host.zip(self.public_host());
            let public = public.trim_end_matches('/');
            return own.map_or_else(
                || public.to_owned(),
                |(route, usual)| public.replacen(&format!("//{usual}"), &format!("//{route}"), 1),
            );
        }
        let (scheme, usual_port) = if self.listen.certificate_file.is_some() { ("https", 443) } else { ("http", 80) };
        let port = Some(self.address.port())
            .filter(|port| *port != usual_port)
            .map(|port| format!(":{port}"))
            .unwrap_or_default();
        match (route_host.or(asked.map(Authority::host).filter(|host| is_loopback(host))), self.address.ip()) {
            (Some(host), _) => [scheme, "://", host, &port].concat(),
            (None, any) if any.is_unspecified() => format!("{scheme}://localhost{port}"),
            (None, IpAddr::V4(own)) => format!("{scheme}://{own}{port}"),
            (None, IpAddr::V6(own)) => format!("{scheme}://[{own}]{port}"),
        }
    }

    /// Keeps out a web page whose own name has been pointed at the proxy, or that calls it from elsewhere.
    pub fn check(self, head: &Parts, route_host: Option<&str>, origins: &[String]) -> Result<(), Refusal> {
        let asked = host_of(head)?;
        let name = asked.host().trim_end_matches('.');
        let is_ours = route_host.is_some()
            || name.eq_ignore_ascii_case("localhost")
            || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || self.listen.other_hosts.iter().chain(&self.public_host()).any(|known| known.eq_ignore_ascii_case(name));
        if !is_ours {
            return Err(Refusal::ForeignHost);
        }
        let is_allowed = |origin: &str| {
            origins.iter().any(|listed| listed.trim_end_matches('/').eq_ignore_ascii_case(origin))
                || origin.split_once("://").is_some_and(|(_, authority)| asked == *authority)
        };
        let all_allowed =
            head.headers.get_all(header::ORIGIN).iter().all(|origin| origin.to_str().is_ok_and(is_allowed));
        all_allowed.then_some(()).ok_or(Refusal::ForeignOrigin)
    }

    fn public_host(self) -> Option<String> {
        Some(self.listen.public_url.as_ref()?.parse::<Uri>().ok()?.host()?.to_owned())
    }
}
