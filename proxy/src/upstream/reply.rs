//! A reply whose body is still to come. Dropping it before the end closes its connection.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hornwork_json::{Document, ParseError};
use http::{HeaderMap, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::time::{Instant, timeout_at};

use super::Upstream;
use super::pool::{Connection, Pool, describe};
use crate::domain::Refusal;
use crate::route::read_body;

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    body: Incoming,
    connection: Option<Connection>,
    pool: Arc<Pool>,
    deadline: Instant,
    timeout: Duration,
}

impl Reply {
    pub(super) fn new(
        response: Response<Incoming>,
        connection: Connection,
        from: &Upstream,
        deadline: Instant,
    ) -> Self {
        let (head, body) = response.into_parts();
        Self {
            status: head.status,
            headers: head.headers,
            body,
            connection: Some(connection),
            pool: from.pool.clone(),
            deadline,
            timeout: from.timeout,
        }
    }

    /// Reads the body within `limit` and the upstream's timeout.
    pub async fn whole(&mut self, limit: usize) -> Result<Vec<u8>, Refusal> {
        let read = timeout_at(self.deadline, read_body(&mut self.body, limit, |_| Ok(())))
            .await
            .map_err(|_| too_slow(self.timeout))?;
        let body = read.map_err(|refusal| match refusal {
            Refusal::BodyTooLarge(_) => too_large(limit),
            other => Refusal::UpstreamFailed(other.to_string()),
        })?;
        self.finish();
        Ok(body)
    }

    /// The next bytes of the body, however long they take.
    pub(super) async fn piece(&mut self) -> Result<Option<Bytes>, Refusal> {
        let Some(frame) = self.body.frame().await else {
            self.finish();
            return Ok(None);
        };
        Ok(Some(frame.map_err(|error| Refusal::UpstreamFailed(describe(&error)))?.into_data().unwrap_or_default()))
    }

    fn finish(&mut self) {
        self.connection.take().into_iter().for_each(|connection| self.pool.put_back(connection));
    }
}

/// JavaScript and Python write half of a surrogate pair where a string was cut. That half becomes U+FFFD, as it
/// would on its way to UTF-8; a result must not be lost over it.
pub fn parse_reply(json: impl Into<Vec<u8>>) -> Result<Document, ParseError> {
    let (mut json, mut at) = (json.into(), 0);
    let unit = |json: &[u8], at: usize| {
        u16::from_str_radix(str::from_utf8(json.get(at..at + 6)?.strip_prefix(b"\\u")?).ok()?, 16).ok()
    };
    while let Some(escape) = json.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)).map(|offset| at + offset) {
        at = escape + 2;
        match (unit(&json, escape), unit(&json, escape + 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => at = escape + 12,
            (Some(0xd800..0xe000), _) => {
                json.get_mut(at..at + 4).into_iter().for_each(|digits| digits.copy_from_slice(b"fffd"))
            }
            _ => {}
        }
    }
    Document::parse(json)
}

pub(super) fn too_slow(timeout: Duration) -> Refusal {
    Refusal::UpstreamFailed(format!("{timeout:?} passed (upstream.timeout)"))
}

pub(super) fn too_large(limit: usize) -> Refusal {
    Refusal::UpstreamFailed(format!("it is larger than {limit} bytes (limits.reply_size)"))
}
