//! Bodies are read whole, up to a limit.

use std::time::Duration;

use http::{HeaderMap, header};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};

use crate::domain::Refusal;

pub const EVENT_STREAM: &str = "text/event-stream";
pub const FORM: &str = "application/x-www-form-urlencoded";

/// A refused body is read and dropped within these bounds. Closing at once would reset the connection,
/// and a caller still sending would never see the refusal.
const DISCARD_BYTES: usize = 16 << 20;
const DISCARD_TIME: Duration = Duration::from_secs(2);

/// `charge` is asked before each piece is kept.
pub async fn read_body(
    body: &mut Incoming,
    limit: usize,
    mut charge: impl FnMut(usize) -> Result<(), Refusal>,
) -> Result<Vec<u8>, Refusal> {
    if body.size_hint().lower() > limit as u64 {
        return Err(Refusal::BodyTooLarge(limit));
    }
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        if let Some(data) = frame.map_err(|_| Refusal::BodyBroken)?.data_ref() {
            if bytes.len() + data.len() > limit {
                return Err(Refusal::BodyTooLarge(limit));
            }
            charge(data.len())?;
            bytes.extend_from_slice(data);
        }
    }
    Ok(bytes)
}

pub async fn discard_body(mut body: Incoming) {
    let discard = async {
        let mut discarded = 0;
        while let Some(Ok(frame)) = body.frame().await
            && discarded < DISCARD_BYTES
        {
            discarded += frame.data_ref().map_or(0, |data| data.len());
        }
    };
    _ = tokio::time::timeout(DISCARD_TIME, discard).await;
}

/// Whether the headers say, once and plainly, that the body is JSON in UTF-8.
pub fn is_json(headers: &HeaderMap) -> bool {
    has_type(headers, "application/json") && !is_compressed(headers)
}

/// The same, or a type such as `application/a2a+json` (RFC 6839).
pub fn is_any_json(headers: &HeaderMap) -> bool {
    let essence =
        headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next()).map(str::trim);
    let suffixed = essence.filter(|essence| essence.starts_with("application/") && essence.ends_with("+json"));
    has_type(headers, suffixed.unwrap_or("application/json")) && !is_compressed(headers)
}

/// Whether there is one Content-Type, of this kind and with no other encoding than UTF-8.
pub fn has_type(headers: &HeaderMap, wanted: &str) -> bool {
    let mut types = headers.get_all(header::CONTENT_TYPE).iter();
    let (Some(Ok(content_type)), None) = (types.next().map(|value| value.to_str()), types.next()) else { return false };
    let mut parts = content_type.split(';').map(str::trim);
    parts.next().is_some_and(|essence| essence.eq_ignore_ascii_case(wanted))
        && parts.filter_map(|parameter| parameter.split_once('=')).all(|(name, value)| {
            !name.eq_ignore_ascii_case("charset") || value.trim_matches('"').eq_ignore_ascii_case("utf-8")
        })
}

pub fn is_compressed(headers: &HeaderMap) -> bool {
    headers.get_all(header::CONTENT_ENCODING).iter().any(|coding| !coding.as_bytes().eq_ignore_ascii_case(b"identity"))
}
