//! Evidence: who may issue it, which validator reads it, and whether it is about this request.

mod gate;

use std::collections::HashMap;
use std::sync::Arc;

use hornwork_json::Document;

pub use gate::{Expectations, Vouched, digest, summarise};

use crate::config;
use crate::domain::{EvidenceFault, Name, Refusal, clock};
use crate::guard::{Fetcher, Unfetched};
use crate::plugin::contract::{Content, Piece};
use crate::plugin::{Reading, Validator};

/// In one message.
pub const MAX_PIECES: usize = 8;

#[derive(Default)]
pub struct Examiner {
    /// By format.
    pub validators: HashMap<String, Arc<Validator>>,
    pub fetcher: Option<Fetcher>,
}

/// Whom evidence is about.
pub struct Subject<'a> {
    pub compartment: &'a Name,
    pub expectations: &'a Expectations,
}

impl Examiner {
    /// Authenticates one piece, and holds it to the subject and the clock. Whether it was used before is left open.
    pub async fn examine(
        &self,
        piece: &Piece,
        subject: &Subject<'_>,
        settings: &config::Settings,
    ) -> Result<Vouched, Refusal> {
        let validator = self.validators.get(&piece.format).ok_or(EvidenceFault::Unsupported)?;
        let content = match &piece.content {
            Content::Inline(json) => Document::parse(json.as_str()).ok(),
            Content::Reference(reference) => self.fetch(&reference.url, &reference.sha256).await?,
        };
        let content = content.ok_or_else(|| EvidenceFault::Unverified("it is not JSON or text".to_owned()))?;
        let (name, attestation) = match validator.validate(Arc::new(content)).await? {
            Reading::Attested { issuer, attestation } => (issuer, attestation),
            Reading::UnknownIssuer => return Err(EvidenceFault::UnknownIssuer.into()),
            Reading::Unverified(why) => return Err(EvidenceFault::Unverified(why).into()),
        };
        let may_speak = |issuer: &&config::Issuer| {
            issuer.compartments.as_ref().is_none_or(|named| named.contains(subject.compartment))
        };
        let issuer = settings.issuers.get(&name).filter(may_speak).ok_or(EvidenceFault::UnknownIssuer)?;
        Ok(gate::admit(name, issuer, attestation, subject.expectations, settings.evidence.clock_skew, clock::now())?)
    }

    async fn fetch(&self, url: &str, sha256: &str) -> Result<Option<Document>, Refusal> {
        let not_fetched = |why: &dyn ToString| EvidenceFault::NotFetched(why.to_string());
        let fetcher =
            self.fetcher.as_ref().ok_or_else(|| not_fetched(&"no location is approved (evidence.fetch_from)"))?;
        let digest = const_hex::decode_to_array(sha256).map_err(|_| EvidenceFault::WrongDigest)?;
        let bytes = fetcher.fetch(url, digest).await.map_err(|unfetched| match unfetched {
            Unfetched::Blocked(blocked) => not_fetched(&blocked),
            Unfetched::WrongDigest => EvidenceFault::WrongDigest,
            Unfetched::Busy | Unfetched::Failed(_) => EvidenceFault::Unreachable(unfetched.to_string()),
        })?;
        // A compact token is published as bare text.
        let as_text = || Document::parse(hornwork_json::quote(str::from_utf8(&bytes).ok()?.trim())).ok();
        Ok(Document::parse(&*bytes).ok().or_else(as_text))
    }
}
