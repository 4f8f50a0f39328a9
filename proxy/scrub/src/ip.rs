//! IP addresses. Loopback, unspecified and multicast addresses and netmasks are the same on every machine, so they
//! identify nobody and stay. Private addresses describe somebody's network, and go.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;

use crate::scan::{Scan, UNLIMITED, alnum, digit, letter, word};
use crate::{Finds, Kind};

#[rustfmt::skip]
const VERSION_WORDS: &[&str] = &[
    "version", "versions", "ver", "v", "release", "released", "build", "rev", "revision", "firmware", "kernel",
    "driver", "sdk", "section", "sections", "clause", "chapter", "paragraph", "oid", "tag", "patch", "chrome",
    "assemblyversion", "fileversion",
];
const UPGRADE_WORDS: [&str; 6] = ["upgrad", "downgrad", "bump", "version", "releas", "pinned"];
#[rustfmt::skip]
const NETWORK_WORDS: &[&str] = &[
    "ip", "ips", "ipv", "addr", "address", "host", "server", "dns", "nameserver", "resolver", "gateway", "ping", "ssh",
    "client", "peer", "connect", "connection", "connecting", "route", "resolves", "http", "https", "inet", "proxy",
    "requests", "traffic", "block", "blocked", "forwarded",
];

pub(crate) fn find(text: &[u8], finds: &mut Finds) {
    let (mut dots_done, mut colons_done) = (0, 0);
    for at in memchr::memchr2_iter(b'.', b':', text) {
        if text.at(at) == b'.' && at >= dots_done && digit(text.back(at, 1)) && digit(text.at(at + 1)) {
            let start = text.run_back(at, 4, digit);
            dots_done = text.run(at, UNLIMITED, |byte| digit(byte) || byte == b'.');
            finds.extend(Kind::IpAddress, v4(text, start..text.run_back(dots_done, 3, |byte| byte == b'.')));
        } else if text.at(at) == b':' && at >= colons_done {
            // In `addr:2001:db8::1` the first colon is the label's.
            let first = text.run_back(at, 5, word);
            let is_label = at - first > 4 || !text.cut(first, at).iter().all(u8::is_ascii_hexdigit);
            let start = if is_label || (first == at && text.at(at + 1) != b':') { at + 1 } else { first };
            colons_done = text.run(at, UNLIMITED, |byte| byte.is_ascii_hexdigit() || b":.".contains(&byte));
            finds.extend(Kind::IpAddress, v6(text, start..colons_done));
        }
    }
}

fn v4(text: &[u8], span: Range<usize>) -> Option<Range<usize>> {
    let mut parts = text.cut(span.start, span.end).split(|byte| *byte == b'.');
    let mut octet = || str::from_utf8(parts.next().filter(|part| part.len() <= 3)?).ok()?.parse::<u8>().ok();
    let octets @ [first, second, third, _] = [octet()?, octet()?, octet()?, octet()?];
    // tcpdump and BSD's netstat write the port as a fifth part.
    let port = match (parts.next(), parts.next()) {
        (None, _) => 0,
        (Some(port), None) if first >= 10 && port.len() >= 2 && port.len() <= 5 => port.len() + 1,
        _ => return None,
    };
    let (before, after) = (text.back(span.start, 1), text.at(span.end));
    if alnum(before) || alnum(after) || (before == b'.' && alnum(text.back(span.start, 2)) && first < 10) {
        return None;
    }
    (identifies(Ipv4Addr::from(octets)) && !is_version(text, &span, [first, second, third], octets))
        .then_some(span.start..span.end - port)
}

fn identifies(address: Ipv4Addr) -> bool {
    let is_metadata_service = address == Ipv4Addr::new(169, 254, 169, 254);
    !matches!(address.octets(), [0 | 127, ..] | [224, 0, 0, _] | [255, 0 | 255, ..]) && !is_metadata_service
}

fn is_version(text: &[u8], span: &Range<usize>, [first, second, third]: [u8; 3], octets: [u8; 4]) -> bool {
    let lead = text.cut(span.start.saturating_sub(40), span.start);
    let is_private = Ipv4Addr::from(octets).is_private();
    let is_product = lead.ends_with(b"/") && letter(text.back(span.start, 2)) && third == 0 && !is_private;
    let is_requirement = [b"==", b">=", b"<=", b"~="].iter().any(|operator| lead.ends_with(*operator));
    if is_product
        || is_requirement
        || lead.ends_with("§".as_bytes())
        || text.word_before(span.start).is_in(VERSION_WORDS)
    {
        return true;
    }
    let has_port = text.at(span.end) == b':' && digit(text.at(span.end + 1));
    if has_port || lead.split(|byte| !letter(*byte)).any(|word| word.is_in(NETWORK_WORDS)) {
        return false;
    }
    let is_suffixed = text.at(span.end) == b'-' && letter(text.at(span.end + 1));
    let is_resolver = matches!(octets, [8, 8, 8, 8] | [8, 8, 4, 4] | [1, 1, 1, 1] | [9, 9, 9, 9]);
    let is_small = first < 10 && second < 20 && third < 20 && !is_resolver;
    // "Oracle 19.3.0.0".
    let follows_name = text.word_before(span.start).at(0).is_ascii_uppercase() && text.back(span.start, 1) == b' ';
    let is_named = follows_name && third == 0 && !is_private;
    is_small
        || (first < 32 && second < 32 && (is_suffixed || is_named || UPGRADE_WORDS.iter().any(|word| lead.holds(word))))
}

fn v6(text: &[u8], run: Range<usize>) -> Option<Range<usize>> {
    let candidate = text.cut(run.start, run.end);
    if !(6..=52).contains(&candidate.len()) || candidate.count(|byte| *byte == b':') < 2 {
        return None;
    }
    // The run may have taken in a full stop, a colon or a port.
    let trimmed = text.run_back(run.end, 3, |byte| byte == b'.');
    let without_port = text.run_back(trimmed, 5, digit).saturating_sub(1);
    let parse = |end| Some((end, str::from_utf8(text.cut(run.start, end)).ok()?.parse::<Ipv6Addr>().ok()?));
    let (end, address) = parse(trimmed).or_else(|| parse(without_port))?;
    // `f64::E` and `dead::beef` are paths in code, `[1::2]` a slice, and eight pairs a fingerprint.
    let written = text.cut(run.start, end);
    let groups = || written.split(|byte| *byte == b':').filter(|group| !group.is_empty());
    let is_plausible = groups().any(|group| group.len() >= 3)
        && written.iter().any(u8::is_ascii_digit)
        && (groups().count() >= 3 || (groups().count() == 2 && matches!(address.segments(), [0x2000..=0xFFFF, ..])));
    let is_anyones = address.to_ipv4_mapped().map_or(!address.is_loopback(), identifies)
        && !(address.is_multicast() && groups().count() <= 3);
    ((is_plausible || address.to_ipv4_mapped().is_some()) && is_anyones && !word(text.at(end)))
        .then_some(run.start..end)
}
