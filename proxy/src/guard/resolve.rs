//! From a host to the addresses that may be connected to.

use std::io;
use std::net::SocketAddr;

use super::Reach;

pub(super) const OUT_OF_REACH: &str = "the host resolves only to addresses that are not allowed for it";

/// Connect to these, not to the name: a second lookup could answer differently.
pub async fn resolve(host: &str, port: u16, reach: &Reach) -> io::Result<Vec<SocketAddr>> {
    let answer = tokio::net::lookup_host((host, port)).await?.collect();
    keep_allowed(answer, reach)
}

fn keep_allowed(mut answer: Vec<SocketAddr>, reach: &Reach) -> io::Result<Vec<SocketAddr>> {
    if answer.is_empty() {
        return Err(io::Error::new(io::ErrorKind::NotFound, "the host has no address"));
    }
    answer.retain(|address| reach.allows(address.ip()));
    if answer.is_empty() { Err(io::Error::new(io::ErrorKind::PermissionDenied, OUT_OF_REACH)) } else { Ok(answer) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_allowed_addresses_are_kept() {
        let addresses =
            |text: &str| -> Vec<SocketAddr> { text.split_whitespace().map(|one| one.parse().unwrap()).collect() };
        let public = Reach::public_and(Vec::new());
        for (reach, answer, want) in [
            (&public, "10.0.0.1:443 8.8.8.8:443 [::1]:443 1.1.1.1:443", Ok("8.8.8.8:443 1.1.1.1:443")),
            (&public, "127.0.0.1:443 [::ffff:10.0.0.1]:443", Err(io::ErrorKind::PermissionDenied)),
            (&public, "", Err(io::ErrorKind::NotFound)),
            (&Reach::loopback(), "8.8.8.8:80 [::1]:80", Ok("[::1]:80")),
            (&Reach::anywhere(), "10.0.0.1:80", Ok("10.0.0.1:80")),
        ] {
            let kept = keep_allowed(addresses(answer), reach).map_err(|error| error.kind());
            assert_eq!(kept, want.map(addresses), "{answer}");
        }
    }
}
