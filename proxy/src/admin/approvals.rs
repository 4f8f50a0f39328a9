//! Approvals, for operators.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Failure, Operator};
use crate::approval::{Approval, Decision, Declined, Grant, State};
use crate::config::Role;
use crate::domain::Name;
use crate::pipeline::Proxy;

#[derive(Serialize, Deserialize)]
pub struct ApprovalView {
    pub id: Uuid,
    pub state: State,
    pub peer: Name,
    pub agent: Name,
    pub action: String,
    pub waiting_for: Vec<Name>,
    pub grants: Vec<Grant>,
    pub denied_by: Option<Name>,
    pub created: Timestamp,
    pub expires: Timestamp,
    /// The action as JSON text, with credentials masked. Only for those who could grant it, and not in lists.
    pub payload: Option<String>,
    /// To send back with a grant.
    pub seen: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Granting {
    #[serde(default)]
    pub seen: String,
}

pub fn list(proxy: &Proxy, operator: &Operator) -> Vec<ApprovalView> {
    visible(proxy, operator).map(|approval| view(proxy, approval, false)).collect()
}

pub fn show(proxy: &Proxy, operator: &Operator, id: &str) -> Result<ApprovalView, Failure> {
    let id = id.parse::<Uuid>().ok();
    let approval = visible(proxy, operator)
        .find(|approval| Some(approval.id) == id)
        .ok_or_else(|| Failure::not_found(Declined::Unknown))?;
    let may_grant = operator.settings.role >= Role::Approver && approval.needs.contains(&operator.settings.compartment);
    Ok(view(proxy, approval, may_grant))
}

pub async fn decide(
    proxy: &Proxy,
    operator: &Operator,
    id: &str,
    decision: Decision<'_>,
) -> Result<ApprovalView, Failure> {
    let id = show(proxy, operator, id)?.id;
    operator.must_be(Role::Approver)?;
    let settings = proxy.snapshot.load().settings.approvals.clone();
    match proxy.approvals.decide(id, (&operator.name, &operator.settings), decision, &settings, Timestamp::now()).await
    {
        Ok(approval) => Ok(view(proxy, approval, false)),
        Err(declined @ Declined::Unsaved) => Err(Failure::unavailable(declined)),
        Err(declined @ (Declined::NotYours | Declined::SamePerson)) => Err(Failure::forbidden(declined)),
        Err(declined) => Err(Failure::conflict(declined)),
    }
}

fn visible(proxy: &Proxy, operator: &Operator) -> impl Iterator<Item = Approval> {
    let all = proxy.approvals.all(Timestamp::now()).into_iter();
    all.filter(|approval| approval.needs.iter().any(|compartment| operator.sees(Some(compartment))))
}

fn view(proxy: &Proxy, approval: Approval, with_payload: bool) -> ApprovalView {
    ApprovalView {
        state: proxy.approvals.state(&approval, Timestamp::now()),
        waiting_for: approval.waiting_for().cloned().collect(),
        seen: with_payload.then(|| proxy.approvals.seen_token(&approval)).flatten(),
        payload: approval.preview.as_deref().filter(|_| with_payload).map(str::to_owned),
        id: approval.id,
        peer: approval.peer,
        agent: approval.agent,
        action: approval.action,
        grants: approval.grants,
        denied_by: approval.denied_by,
        created: approval.created,
        expires: approval.expires,
    }
}
