//! Tells people that an approval waits. The payload stays behind.

use std::sync::Arc;

use http::{HeaderMap, HeaderValue, Method, header};
use serde_json::json;

use super::Approval;
use crate::domain::Refusal;
use crate::upstream::{Outgoing, SendError, Upstream};

const MAX_REPLY_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct Webhook(pub Arc<Upstream>);

impl Webhook {
    /// One try, in the background: the approval is listed whether or not this arrives.
    pub fn announce(&self, approval: &Approval) {
        let Approval { id, peer, agent, action, needs, expires, .. } = approval;
        // Chat services show `text`, and may read markup in it, so it holds no name that an agent chose.
        let text = format!("A request waits for approval: hornwork approval show {id}");
        let body = json!({"approval": id, "peer": peer, "agent": agent, "action": action, "needs": needs, "expires": expires, "text": text});
        let (webhook, id) = (self.clone(), *id);
        tokio::spawn(async move {
            if let Err(why) = webhook.post(body.to_string()).await {
                tracing::warn!(approval = %id, "the webhook failed: {why}");
            }
        });
    }

    async fn post(&self, body: String) -> Result<(), Refusal> {
        let _place = self.0.reserve()?;
        let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        let outgoing = Outgoing { method: Method::POST, target: self.0.target("")?, headers, body: body.into() };
        let status = self.0.send(outgoing, MAX_REPLY_BYTES).await.map_err(SendError::into_refusal)?.status;
        status.is_success().then_some(()).ok_or_else(|| Refusal::UpstreamFailed(format!("it answered {status}")))
    }
}
