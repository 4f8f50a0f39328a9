//! Server-sent events: read in any legal framing, and written again in one.

use std::borrow::Cow;
use std::num::NonZeroUsize;
use std::sync::Arc;

use bytes::Bytes;
use sse_core::{SseDecoder, SseEvent};
use tokio::time::Instant;

use super::Reply;
use super::reply::too_large;
use crate::domain::Refusal;

/// An id comes back in a header.
const MAX_ID_BYTES: usize = 2048;

pub struct Events {
    reply: Reply,
    decoder: SseDecoder,
    limit: usize,
    unread: Bytes,
    last_id: Option<Arc<str>>,
    retry: Option<u32>,
    /// When bytes last came, comments included.
    pub heard: Instant,
}

#[derive(Default)]
pub struct Event {
    /// Absent for the usual name, `message`.
    pub name: Option<String>,
    pub id: Option<String>,
    pub retry: Option<u32>,
    pub data: Option<String>,
}

impl Events {
    /// `limit` bounds each event.
    pub fn new(mut reply: Reply, limit: usize) -> Self {
        // They share the buffer that they were read into.
        reply.headers = Default::default();
        let decoder = SseDecoder::with_limit(NonZeroUsize::new(limit).unwrap_or(NonZeroUsize::MIN));
        Self { reply, decoder, limit, unread: Bytes::new(), last_id: None, retry: None, heard: Instant::now() }
    }

    /// Nothing at the end. No event is lost if this is dropped while it waits.
    pub async fn next(&mut self) -> Result<Option<Event>, Refusal> {
        loop {
            match self.decoder.next(&mut self.unread).transpose().map_err(|_| too_large(self.limit))? {
                Some(SseEvent::Retry(milliseconds)) => self.retry = Some(milliseconds),
                Some(SseEvent::Message(message)) => {
                    let name = Some(message.event).filter(|name| name != "message").map(Cow::into_owned);
                    return Ok(Some(Event { name, data: Some(message.data), ..self.news()? }));
                }
                None if self.retry.is_some() || self.decoder.last_event_id() != self.last_id.as_ref() => {
                    return self.news().map(Some);
                }
                None => {
                    let Some(piece) = self.reply.piece().await? else { return Ok(None) };
                    (self.unread, self.heard) = (piece, Instant::now());
                }
            }
        }
    }

    /// The id and the retry time, as far as they have changed.
    fn news(&mut self) -> Result<Event, Refusal> {
        let now = self.decoder.last_event_id().cloned();
        if now.as_ref().is_some_and(|id| id.len() > MAX_ID_BYTES) {
            return Err(Refusal::UpstreamFailed(format!("an event's id is longer than {MAX_ID_BYTES} bytes")));
        }
        let id = (now != self.last_id).then(|| now.as_deref().unwrap_or_default().to_owned());
        self.last_id = now;
        Ok(Event { id, retry: self.retry.take(), ..Event::default() })
    }
}

impl Event {
    pub fn write(&self) -> Bytes {
        let mut out = String::with_capacity(self.data.as_ref().map_or(0, String::len) + 96);
        let name = self.data.as_ref().map(|_| self.name.as_deref().unwrap_or("message"));
        let retry = self.retry.map(|milliseconds| milliseconds.to_string());
        for (field, value) in [
            ("event: ", name),
            ("id: ", self.id.as_deref()),
            ("retry: ", retry.as_deref()),
            ("data: ", self.data.as_deref()),
        ] {
            // A plugin's JSON may have either kind of line end between its tokens.
            value
                .into_iter()
                .flat_map(|value| value.split(['\n', '\r']))
                .for_each(|line| out.extend([field, line, "\n"]));
        }
        out.push('\n');
        out.into()
    }
}
