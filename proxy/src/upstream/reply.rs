//! A reply whose body is still to come. Dropping it before the end closes its connection.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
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

pub(super) fn too_slow(timeout: Duration) -> Refusal {
    Refusal::UpstreamFailed(format!("{timeout:?} passed (upstream.timeout)"))
}

pub(super) fn too_large(limit: usize) -> Refusal {
    Refusal::UpstreamFailed(format!("it is larger than {limit} bytes (limits.reply_size)"))
}
