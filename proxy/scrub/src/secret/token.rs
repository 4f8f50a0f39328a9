//! Keys and tokens that their issuers mark with a prefix or a shape.

use std::ops::Range;

use super::value::{is_jumbled, is_random};
use crate::scan::{Scan, UNLIMITED, alnum, digit};
use crate::{Finds, Kind};

/// No issuer's token is shorter.
const SHORTEST: usize = 16;
const AWS_SECRET_LENGTH: usize = 40;

/// How issuers begin their tokens, and the least that follows.
#[rustfmt::skip]
const PREFIXES: &[(&str, usize)] = &[
    // Model providers.
    ("sk-", 20), ("gsk_", 24), ("hf_", 24), ("xai-", 24), ("pplx-", 24), ("r8_", 24), ("nvapi-", 24), ("lsv2_", 24),
    ("pcsk_", 24), ("tvly-", 20),
    // Code hosts and registries.
    ("ghp_", 16), ("gho_", 16), ("ghs_", 16), ("ghu_", 16), ("ghr_", 16), ("github_pat_", 16), ("glpat-", 16),
    ("gldt-", 16), ("glrt-", 16), ("glptt-", 16), ("glcbt-", 16), ("ATATT", 24), ("ATBB", 24), ("npm_", 24),
    ("pypi-", 32), ("rubygems_", 24), ("dckr_pat_", 16), ("AKCp", 32), ("sqp_", 24), ("squ_", 24), ("CCIPAT_", 24),
    // Clouds.
    ("AIza", 24), ("ya29.", 20), ("GOCSPX-", 16), ("dop_v1_", 24), ("doo_v1_", 24), ("dapi", 32), ("LTAI", 16),
    ("hvs.", 20), ("hvb.", 20), ("tskey-", 16), ("fo1_", 24), ("nfp_", 24), ("sbp_", 24), ("sb_secret_", 16),
    ("pscale_", 24), ("dp.pt.", 24), ("dp.st.", 24), ("pul-", 32), ("HRKU-", 24), ("AGE-SECRET-KEY-1", 32),
    // Payments and shops.
    ("sk_", 20), ("rk_live_", 12), ("rk_test_", 12), ("sk_live_", 12), ("sk_test_", 12), ("pk_live_", 16),
    ("whsec_", 16), ("sq0atp-", 16), ("sq0csp-", 16), ("shpat_", 24), ("shpss_", 24), ("shpca_", 24), ("shppa_", 24),
    // Messaging, monitoring and offices.
    ("xoxb-", 12), ("xoxp-", 12), ("xoxa-", 12), ("xoxr-", 12), ("xoxs-", 12), ("xoxc-", 12), ("xoxe", 16),
    ("xapp-", 16), ("SG.", 32), ("key-", 32), ("xkeysib-", 32), ("re_", 30), ("EAA", 60), ("glsa_", 24), ("glc_", 24),
    ("sntrys_", 24), ("sntryu_", 24), ("NRAK-", 24), ("PMAK-", 24), ("lin_api_", 24), ("ntn_", 32), ("secret_", 40),
    ("figd_", 24), ("pat-na1-", 24), ("pat-eu1-", 24), ("sl.", 100),
];

pub(crate) fn find(text: &[u8], finds: &mut Finds) {
    let mut done = 0;
    while let Some(run) = long_run(text, done, AWS_SECRET_LENGTH, |byte| alnum(byte) || byte == b'/' || byte == b'+') {
        done = run.end;
        finds.extend(Kind::Credential, Some(run).filter(|run| is_aws_secret(text, run)));
    }
    let mut done = 0;
    while let Some(run) = long_run(text, done, SHORTEST, |byte| alnum(byte) || matches!(byte, b'_' | b'-' | b'.')) {
        let (from, run_end) = (run.start, run.end);
        let end = text.run_back(run_end, run_end - from, |byte| byte == b'.');
        let mut starts = (from..end.saturating_sub(SHORTEST - 1)).filter(|at| !alnum(text.back(*at, 1)));
        let token = starts.find(|at| is_token(text.cut(*at, end.min(at + 160)))).map(|at| at..end);
        let token = token.or_else(|| bot_token(text, from..end)).or_else(|| password_hash(text, from));
        done = run_end.max(token.as_ref().map_or(0, |token| token.end)) + 1;
        finds.extend(Kind::Credential, token.map(|token| token.start..text.run(token.end, 2, |byte| byte == b'=')));
    }
}

/// The next run of at least `least` bytes. Looking back from where it would end passes over ordinary words unread.
fn long_run(text: &[u8], mut from: usize, least: usize, test: impl Fn(u8) -> bool) -> Option<Range<usize>> {
    while from + least <= text.len() {
        match text.run_back(from + least, least, &test) {
            start if start > from => from = start,
            _ => return Some(from..text.run(from, UNLIMITED, &test)),
        }
    }
    None
}

/// It has no prefix, but no common hash is this long in base64. The last line of a certificate may be.
fn is_aws_secret(text: &[u8], run: &Range<usize>) -> bool {
    let (secret, after) = (text.cut(run.start, run.end), text.at(run.end));
    let line_end = text.run_back(run.start, 16, |byte| byte.is_ascii_whitespace());
    let continues_block = line_end - text.run_back(line_end, 40, |byte| alnum(byte) || b"+/".contains(&byte)) == 40;
    secret.len() == AWS_SECRET_LENGTH
        && is_jumbled(secret)
        && !continues_block
        && !b"-_.$:?".contains(&text.back(run.start, 1))
        && !b"=-_@".contains(&after)
        && (after != b'.' || !alnum(text.at(run.end + 1)))
}

fn is_token(word: &[u8]) -> bool {
    let has_prefix = |(prefix, least): &(&str, usize)| {
        word.at(0) == prefix.as_bytes().at(0)
            && word.strip_prefix(prefix.as_bytes()).is_some_and(|body| body.len() >= *least && is_generated(body))
    };
    let first = word.cut(0, word.run(0, 40, alnum));
    let is_aws = matches!(first, [b'A', b'K' | b'S', b'I', b'A', rest @ ..] if rest.len() == 16)
        && !first.iter().any(u8::is_ascii_lowercase)
        && !first.holds("XXXX");
    let is_twilio =
        matches!(first, [b'S', b'K', rest @ ..] if rest.len() == 32 && rest.iter().all(u8::is_ascii_hexdigit));
    let is_mailchimp = first.len() == 32 && word.has_at(32, "-us") && digit(word.at(35));
    let is_jwt = word.starts_with(b"eyJ") && word.len() >= 30 && (word.contains(&b'.') || word.len() >= 100);
    let is_discord = || {
        let mut parts = word.split(|byte| *byte == b'.').map(<[u8]>::len);
        matches!((parts.next(), parts.next(), parts.next()), (Some(24..=26), Some(6), Some(27..))) && is_random(word)
    };
    is_aws
        || is_twilio
        || is_mailchimp
        || is_jwt
        || (b"MNO".contains(&word.at(0)) && is_discord())
        || PREFIXES.iter().any(has_prefix)
}

/// Tells `sk-…` from `sk-learn-compatible-estimator` and `ghp_xxxx…`.
fn is_generated(body: &[u8]) -> bool {
    let is_dense = |part: &[u8]| {
        let has_cases = part.count(u8::is_ascii_uppercase) >= 4 && part.count(u8::is_ascii_lowercase) >= 4;
        part.len() >= 12 && (part.count(u8::is_ascii_digit) >= 2 || has_cases || part.len() >= 24)
    };
    let is_filler = body.holds("xxxxxx") || body.has_at(0, "your");
    !is_filler && (is_random(body) || body.split(|byte| !alnum(*byte)).any(is_dense))
}

/// Telegram's: the bot's number, a colon, and 35 characters.
fn bot_token(text: &[u8], word: Range<usize>) -> Option<Range<usize>> {
    let colon = word.start.checked_sub(1).filter(|colon| text.at(*colon) == b':')?;
    let start = text.run_back(colon, 12, digit);
    (colon - start >= 8
        && (34..=36).contains(&word.len())
        && is_random(text.cut(word.start, word.end))
        && text.cut(word.start, word.end).iter().any(u8::is_ascii_uppercase))
    .then_some(start..word.end)
}

/// A line of a password file, in the modular crypt format: it can be cracked at leisure.
fn password_hash(text: &[u8], inside: usize) -> Option<Range<usize>> {
    let in_hash = |byte| alnum(byte) || b"$./+=,".contains(&byte);
    let lead = text.run_back(inside, 64, in_hash);
    let start = lead + memchr::memchr(b'$', text.cut(lead, inside))?;
    let is_hash =
        ["$2a$", "$2b$", "$2y$", "$5$", "$6$", "$y$", "$apr1$", "$argon2"].iter().any(|id| text.has_at(start, id));
    (is_hash && is_random(text.cut(inside, text.run(inside, 64, in_hash))))
        .then(|| start..text.run(inside, UNLIMITED, in_hash))
}
