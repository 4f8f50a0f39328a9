//! The addresses that a connection may go to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

pub(super) const LOOPBACK: [IpNet; 2] =
    [IpNet::V4(v4([127, 0, 0, 0], 8)), IpNet::V6(Ipv6Net::new_assert(Ipv6Addr::LOCALHOST, 128))];

const SPECIAL_V4: &[Ipv4Net] = &[
    v4([0, 0, 0, 0], 8),        // "this network", which Linux delivers locally
    v4([10, 0, 0, 0], 8),       // private
    v4([100, 64, 0, 0], 10),    // CGNAT, with Alibaba's metadata service
    v4([127, 0, 0, 0], 8),      // loopback
    v4([168, 63, 129, 16], 32), // Azure's host agent, inside a public range
    v4([169, 254, 0, 0], 16),   // link-local, with most metadata services
    v4([172, 16, 0, 0], 12),    // private
    v4([192, 0, 0, 0], 24),     // protocol assignments, with Oracle's metadata service
    v4([192, 0, 2, 0], 24),     // documentation
    v4([192, 88, 99, 0], 24),   // 6to4 relays
    v4([192, 168, 0, 0], 16),   // private
    v4([198, 18, 0, 0], 15),    // benchmarks
    v4([198, 51, 100, 0], 24),  // documentation
    v4([203, 0, 113, 0], 24),   // documentation
    v4([224, 0, 0, 0], 3),      // multicast, reserved and broadcast
];

/// Loopback, link-local, unique-local and multicast addresses all lie outside it.
const GLOBAL_V6: Ipv6Net = v6(0x2000, 0, 3);

const SPECIAL_V6: &[Ipv6Net] = &[
    v6(0x2001, 0, 23),     // protocol assignments, with Teredo
    v6(0x2001, 0xdb8, 32), // documentation
    v6(0x3fff, 0, 20),     // documentation
];

#[derive(Clone, PartialEq)]
pub struct Reach(Scope);

#[derive(Clone, PartialEq)]
enum Scope {
    Anywhere,
    Loopback,
    PublicAnd(Vec<IpNet>),
}

impl Reach {
    /// For a URL that the operator wrote.
    pub fn anywhere() -> Self {
        Self(Scope::Anywhere)
    }

    pub fn loopback() -> Self {
        Self(Scope::Loopback)
    }

    pub fn allows(&self, address: IpAddr) -> bool {
        // Only the mapped form is the same destination. NAT64 and 6to4 go through a gateway, whose
        // 10.0.0.1 is not ours, so listing an IPv4 range does not list those forms.
        let address = address.to_canonical();
        match &self.0 {
            Scope::Anywhere => true,
            Scope::Loopback => address.is_loopback(),
            Scope::PublicAnd(listed) => is_public(address) || listed.iter().any(|range| range.contains(&address)),
        }
    }

    pub(super) fn public_and(listed: Vec<IpNet>) -> Self {
        Self(Scope::PublicAnd(listed))
    }
}

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => !SPECIAL_V4.iter().any(|range| range.contains(&address)),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 (RFC 6052) and 6to4 (RFC 3056) deliver to the IPv4 address that they hold.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(IpAddr::V4(Ipv4Addr::from_bits((u32::from(high) << 16) | u32::from(low))))
            }
            _ => GLOBAL_V6.contains(&address) && !SPECIAL_V6.iter().any(|range| range.contains(&address)),
        },
    }
}

const fn v4([a, b, c, d]: [u8; 4], prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, d), prefix)
}

const fn v6(first: u16, second: u16, prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(first, second, 0, 0, 0, 0, 0, 0), prefix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_addresses_need_no_listing() {
        let reach = Reach::public_and(Vec::new());
        for (case, addresses, want) in [
            ("public", "8.8.8.8 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::8.8.8.8 2002:808:808::1", true),
            ("next to a range", "11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0", true),
            ("loopback", "127.0.0.1 127.255.255.255 ::1", false),
            ("private", "10.0.0.1 172.16.0.0 172.31.255.255 192.168.1.1 fc00::1 fec0::1", false),
            ("CGNAT", "100.64.0.0 100.127.255.255", false),
            ("link-local", "169.254.0.1 fe80::1", false),
            ("multicast", "224.0.0.1 ff02::1", false),
            ("unspecified", "0.0.0.0 0.1.2.3 ::", false),
            ("reserved", "240.0.0.1 255.255.255.255 198.19.0.1 192.0.2.1 2001:db8::1 3fff::1", false),
            ("metadata", "169.254.169.254 100.100.100.200 168.63.129.16 192.0.0.192 fd00:ec2::254", false),
            ("mapped or compatible", "::ffff:127.0.0.1 ::ffff:169.254.169.254 ::10.0.0.1", false),
            ("NAT64", "64:ff9b::10.0.0.1 64:ff9b::169.254.169.254 64:ff9b:1::8.8.8.8", false),
            ("6to4 and Teredo", "2002:7f00:1:: 2002:a9fe:a9fe::1 2001::1", false),
        ] {
            for address in addresses.split(' ') {
                assert_eq!(reach.allows(address.parse().unwrap()), want, "{case}: {address}");
            }
        }
    }

    #[test]
    fn each_reach_allows_its_own_addresses() {
        let listed = Reach::public_and(vec!["10.1.0.0/16".parse().unwrap()]);
        for (address, want) in [
            ("8.8.8.8", [true, false, true]),
            ("10.1.2.3", [true, false, true]),
            ("::ffff:10.1.2.3", [true, false, true]),
            ("64:ff9b::10.1.2.3", [false, false, true]),
            ("10.2.0.0", [false, false, true]),
            ("::1", [false, true, true]),
            ("::ffff:127.0.0.2", [false, true, true]),
            ("2002:7f00:1::", [false, false, true]),
        ] {
            let reaches = [listed.clone(), Reach::loopback(), Reach::anywhere()];
            assert_eq!(reaches.map(|reach| reach.allows(address.parse().unwrap())), want, "{address}");
        }
    }
}
