//! Durations, sizes and times as the configuration writes them.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo, Timestamp};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

const LONGEST: Duration = Duration::from_secs(100 * 366 * 24 * 3600);

/// A positive duration such as `"250ms"`, `"10s"` or `"30d"`.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let span = text.to_lowercase().parse::<Span>().ok();
    span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok())
        .filter(|duration| (Duration::from_millis(1)..=LONGEST).contains(duration))
        .ok_or(r#"expected a positive duration with its unit, such as "250ms", "10s" or "30d""#)
}

pub fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    parse_duration(toml::Value::deserialize(input)?.as_str().unwrap_or_default()).map_err(D::Error::custom)
}

pub fn optional_duration<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    duration(input).map(Some)
}

/// A positive size: a number of bytes, or text such as `"32KiB"`.
pub fn size<'de, D: Deserializer<'de>>(input: D) -> Result<usize, D::Error> {
    let bytes = match toml::Value::deserialize(input)? {
        toml::Value::Integer(bytes) => bytes.try_into().ok(),
        toml::Value::String(text) => text.parse().ok().and_then(|size: bytesize::ByteSize| size.0.try_into().ok()),
        _ => None,
    };
    bytes
        .filter(|bytes| (1..usize::MAX / 4).contains(bytes))
        .ok_or_else(|| D::Error::custom(r#"expected a positive size, such as 4096, "32KiB" or "1MiB""#))
}

pub fn optional_size<'de, D: Deserializer<'de>>(input: D) -> Result<Option<usize>, D::Error> {
    size(input).map(Some)
}

/// A time with its offset, as a TOML date-time or a string.
pub fn optional_time<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Timestamp>, D::Error> {
    let time = super::toml_to_json(&toml::Value::deserialize(input)?).as_str().and_then(|text| text.parse().ok());
    time.map(Some).ok_or_else(|| D::Error::custom("expected a time with its offset, such as 2030-01-31T12:00:00Z"))
}

/// An address or a range of them.
pub fn networks<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<ipnet::IpNet>, D::Error> {
    let parse = |text: &String| text.parse().ok().or_else(|| text.parse().ok().map(|one: std::net::IpAddr| one.into()));
    let networks: Option<_> = Vec::<String>::deserialize(input)?.iter().map(parse).collect();
    networks.ok_or_else(|| D::Error::custom(r#"expected addresses or ranges, such as "192.0.2.7" or "192.0.2.0/24""#))
}
