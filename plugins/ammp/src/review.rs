//! The review track (§6): a request against its kind, and what the proxy remembers of a review.

use hornwork_plugin_sdk::json::Value;
use hornwork_plugin_sdk::{Context, Effect, FactValue, Grant, Halt, Handle, Note, Plan, Refusal, Release, Source};

use crate::call::{Arguments, Binding};
use crate::error::Code;
use crate::form::whole_number;
use crate::operation::{RETENTION_POLICIES, REVIEW, REVIEW_KIND};
use crate::settings;

const KINDS: &str = "review kinds";
const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
/// By policy. The last has no end.
const RETAINED_DAYS: [i64; 3] = [0, 30, 90];
/// After this long a review's id is forgotten, and `expired` becomes `not_found`.
const REMEMBERED_SECONDS: u32 = 400 * DAY as u32;
/// The server's clock may be ahead by this many seconds.
const CLOCK_SKEW: i64 = 60;

/// It fits into a handle's label, and leaves bits 4 to 7 free.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Record {
    /// When its retention ends, in Unix seconds; 0 until the review has.
    ends: u32,
    /// When it was promised, in Unix hours.
    due: u32,
    /// A position in `RETENTION_POLICIES`.
    policy: u8,
    needs_signature: bool,
    reached_a_person: bool,
}

impl Record {
    pub fn label(self) -> u64 {
        u64::from(self.ends) << 32
            | u64::from(self.due.min(0xff_ffff)) << 8
            | u64::from(self.policy) << 2
            | u64::from(self.needs_signature) << 1
            | u64::from(self.reached_a_person)
    }

    pub fn from_label(label: u64) -> Self {
        Self {
            ends: (label >> 32) as u32,
            due: (label as u32) >> 8,
            policy: (label as u8) >> 2 & 3,
            needs_signature: label & 2 != 0,
            reached_a_person: label & 1 != 0,
        }
    }

    fn retained_for(self) -> Option<i64> {
        RETAINED_DAYS.get(usize::from(self.policy)).map(|days| days * DAY)
    }

    fn keep(self, handle: Handle, release: &mut Release) {
        let ttl_seconds = if self.retained_for().is_some() { REMEMBERED_SECONDS } else { u32::MAX };
        release.effects.push(Effect::OpenHandle(Grant { handle, ttl_seconds, label: self.label() }));
    }
}

/// Holds a RequestReview to the server's own entry for its kind.
pub fn request<B: Binding>(
    context: &Context,
    binding: &B,
    arguments: Arguments,
    plan: &mut Plan,
) -> Result<Record, Halt> {
    let [id, artefact_type, title, content] = ["reviewKindId", "artefactType", "artefactTitle", "artefactContent"]
        .map(|name| arguments.text(name).unwrap_or_default());
    plan.notes.push(Note::chosen("artefactTitle", title));
    let confidentiality = arguments.text("confidentialityLevel").unwrap_or("client-confidential");
    plan.question = plan
        .question
        .clone()
        .with("kind", id)
        .with("artefact_type", artefact_type)
        .with("confidentiality", confidentiality);
    plan.add_fact("artefact_bytes", FactValue::Integer(content.len() as i64));
    let found = context.find(KINDS).ok_or_else(|| plan.need(KINDS, Source::Upstream(binding.review_kinds(context))))?;
    Ok(binding.with_review_kinds(found.status, found.content, |kinds| {
        let mut named = kinds.items().filter(|kind| kind.get("id").and_then(Value::as_str) == Some(id));
        let (Some(kind), None) = (named.next(), named.next()) else {
            return Err(Code::InvalidArgument.because("`reviewKindId` is not one of the server's review kinds"));
        };
        plan.notes.push(Note::declared("reviewKindId", id));
        REVIEW_KIND
            .check("the kind", kind)
            .map_err(|why| Code::InvalidReply.because(format!("in the server's entry for this kind, {why}")))?;
        if !kind
            .get("acceptedArtefactTypes")
            .into_iter()
            .flat_map(Value::items)
            .any(|accepted| accepted.as_str() == Some(artefact_type))
        {
            return Err(Code::UnsupportedArtefactType.because("this kind does not accept that `artefactType`"));
        }
        let most = kind.get("maxArtefactBytes").and_then(whole_number).unwrap_or(0);
        if content.len() as i64 > most {
            return Err(Code::ArtefactTooLarge.because(format!("this kind accepts at most {most} bytes")));
        }
        let [retention, depth, band] = ["retentionPolicy", "depth", "humanReviewBand"]
            .map(|name| kind.get(name).and_then(Value::as_str).unwrap_or_default());
        plan.question = plan
            .question
            .clone()
            .with("kind_retention", retention)
            .with("depth", depth)
            .with("human_review_band", band);
        let policy = RETENTION_POLICIES.iter().position(|known| *known == retention).unwrap_or(0) as u8;
        Ok(Record {
            policy,
            needs_signature: matches!(band, "agent-plus-mandatory-human" | "human-led"),
            ..Record::default()
        })
    })?)
}

/// What is remembered of a review that the caller owns, unless its retention has ended.
pub fn recall(context: &Context, handle: Handle, plan: &Plan) -> Result<Record, Halt> {
    let record =
        Record::from_label(context.find(REVIEW).ok_or_else(|| plan.need(REVIEW, Source::Handle(handle)))?.label);
    if record.ends != 0 && i64::from(record.ends) * 1000 <= context.now {
        return Err(Code::Expired.because("this review's retention period has ended").into());
    }
    Ok(record)
}

pub fn accepted(record: Record, handle: Handle, outcome: Value, release: &mut Release) {
    let due = outcome.get("estimatedAvailableAt").and_then(Value::as_timestamp).unwrap_or(0) / 1000 / HOUR + 1;
    Record { due: due.try_into().unwrap_or(0), ..record }.keep(handle, release);
}

/// Retention counts from when the proxy first sees the review end.
pub fn fetched(
    context: &Context,
    record: Record,
    handle: Handle,
    outcome: Value,
    release: &mut Release,
) -> Result<(), Refusal> {
    let status = outcome.get("status").and_then(Value::as_str).unwrap_or_default();
    let review = outcome.get("review").filter(|review| review.members().len() > 0);
    if status == "completed" {
        let review = review.ok_or_else(|| Code::InvalidReply.because("it is completed, and `review` is missing"))?;
        delivered(context, record, handle, Some(review), release);
        return Ok(());
    }
    let after = match status {
        "in-human-review" => Record { reached_a_person: true, ..record },
        "withdrawn" => ended(context, record),
        "expired" => Record { ends: seconds(context, 0), ..record },
        _ => record,
    };
    if after != record {
        after.keep(handle, release);
    }
    Ok(())
}

/// The review itself, as a document with no status round it.
pub fn delivered(context: &Context, record: Record, handle: Handle, review: Option<Value>, release: &mut Release) {
    let is_unsigned = review.is_some_and(|review| {
        review.get("humanReviewerSignature").is_none_or(|signature| signature.members().len() == 0)
    });
    release
        .notes
        .extend((record.needs_signature && is_unsigned).then(|| Note::declared("flag", "human_signature_missing")));
    ended(context, record).keep(handle, release);
}

/// §6.4: within 24 hours, unless a person has begun, and then when the retention policy says.
pub fn withdrawn(context: &Context, record: Record, handle: Handle, outcome: Value, release: &mut Release) {
    let soon = context.now / 1000 + DAY + CLOCK_SKEW;
    let scheduled = record.retained_for().map_or(i64::MAX, |retained| i64::from(record.due) * HOUR + retained);
    let latest = if record.reached_a_person { soon.max(scheduled) } else { soon };
    let purged = outcome.get("artefactPurgedAt").and_then(Value::as_timestamp).unwrap_or(0) / 1000;
    release.notes.extend((purged > latest).then(|| Note::declared("flag", "purge_late")));
    ended(context, record).keep(handle, release);
}

fn ended(context: &Context, record: Record) -> Record {
    let retained = record.retained_for().filter(|_| record.ends == 0);
    retained.map_or(record, |retained| Record {
        ends: seconds(context, retained.max(settings::delivery_grace(context).into())),
        ..record
    })
}

fn seconds(context: &Context, from_now: i64) -> u32 {
    (context.now / 1000 + from_now).try_into().unwrap_or(u32::MAX)
}
