//! The nine operations of §5 and §6 under the draft's names, and the reference server's tools.

use hornwork_plugin_sdk::Refusal;
use hornwork_plugin_sdk::json::is_same_name;

use crate::error::Code;
use crate::form::Form::{self, Handle, Hint, Id, Integer, List, Number, Object, OneOf, Text, Time};
use crate::form::{ANY_TEXT, Field, TEXTS, optional, required};

#[derive(Clone, Copy, PartialEq)]
pub enum Track {
    Mentoring,
    Review,
}

pub struct Operation {
    /// In policy and in settings.
    pub name: &'static str,
    pub track: Track,
    pub scope: &'static str,
    /// §8.2's default: so many in so many seconds.
    pub rate: (u32, u32),
    /// Its reply holds a mentor's own words, or says who the mentor's people are.
    pub speaks: bool,
}

/// One way to call an operation.
pub struct Tool {
    pub name: &'static str,
    pub operation: &'static Operation,
    pub arguments: &'static [Field],
    /// Any of these. The reference server's replies follow no specification, and have none.
    pub replies: &'static [Form],
}

pub const REVIEW: &str = "review";
pub const QUESTION: &str = "question";
pub const ESCALATION: &str = "escalation";

pub const SCOPES: [&str; 3] = [READ, ASK, "ammp:review"];
const READ: &str = "ammp:read";
const ASK: &str = "ammp:ask";
const OFTEN: (u32, u32) = (60, 60);
const SELDOM: (u32, u32) = (30, 3600);
/// For AskMentor on a server that answers asynchronously.
pub const DAILY_QUESTIONS: (u32, u32) = (60, 24 * 3600);

const fn reading(name: &'static str) -> Operation {
    Operation { name, track: Track::Mentoring, scope: READ, rate: OFTEN, speaks: false }
}

const fn asking(name: &'static str, rate: (u32, u32)) -> Operation {
    Operation { name, track: Track::Mentoring, scope: ASK, rate, speaks: true }
}

const fn reviewing(name: &'static str, rate: (u32, u32)) -> Operation {
    Operation { name, track: Track::Review, scope: "ammp:review", rate, speaks: false }
}

pub const LIST_PLAYBOOKS: Operation = reading("list_playbooks");
pub const GET_PLAYBOOK: Operation = reading("get_playbook");
pub const SEARCH_PLAYBOOKS: Operation = Operation { speaks: false, ..asking("search_playbooks", (30, 60)) };
pub const ASK_MENTOR: Operation = asking("ask_mentor", (10, 3600));
pub const ESCALATE_TO_HUMAN: Operation = asking("escalate_to_human", SELDOM);
pub const LIST_REVIEW_KINDS: Operation = Operation { scope: READ, ..reviewing("list_review_kinds", OFTEN) };
pub const REQUEST_REVIEW: Operation = reviewing("request_review", (5, 3600));
pub const GET_REVIEW: Operation = reviewing("get_review", OFTEN);
pub const WITHDRAW_REVIEW: Operation = reviewing("withdraw_review", SELDOM);
pub const ESCALATE_TO_HUMAN_MENTOR: Operation = asking("escalate_to_human_mentor", SELDOM);
const GET_ESCALATION: Operation = asking("get_escalation", OFTEN);
const GET_SKILL: Operation = reading("get_skill");
const LIST_MENTORS: Operation = Operation { speaks: true, ..reading("list_mentors") };
const GET_PLUGIN_ARCHIVE: Operation = reading("get_plugin_archive");
const GET_SYSTEM_INFO: Operation = reading("get_system_info");

pub const OPERATIONS: [&Operation; 15] = [
    &LIST_PLAYBOOKS,
    &GET_PLAYBOOK,
    &SEARCH_PLAYBOOKS,
    &ASK_MENTOR,
    &ESCALATE_TO_HUMAN,
    &LIST_REVIEW_KINDS,
    &REQUEST_REVIEW,
    &GET_REVIEW,
    &WITHDRAW_REVIEW,
    &ESCALATE_TO_HUMAN_MENTOR,
    &GET_ESCALATION,
    &GET_SKILL,
    &LIST_MENTORS,
    &GET_PLUGIN_ARCHIVE,
    &GET_SYSTEM_INFO,
];

pub const RETENTION_POLICIES: [&str; 4] =
    ["request-duration", "request-duration-plus-30d", "request-duration-plus-90d", "perpetual-with-consent"];
const LONG_TEXT: Form = Text(0, 4000);
const URGENCY: Field = optional("urgency", OneOf(&["low", "normal", "high"]));
const CONFIDENCE: Form = OneOf(&["low", "medium", "high"]);
const AUTHOR: Field = required("authorClass", OneOf(&["reviewer-agent", "guild-member", "guild-member-co-signed"]));
const MENTOR: Field = optional("mentor", Id);
const WAIT: Field = optional("wait_seconds", Number);
const REVIEW_ID: Field = required("reviewId", Handle(REVIEW));

const PLAYBOOKS: Form = List(
    &Object(&[
        required("id", ANY_TEXT),
        required("title", ANY_TEXT),
        required("summary", Text(0, 500)),
        optional("tags", TEXTS),
        required("version", ANY_TEXT),
        required("updatedAt", Time),
    ]),
    usize::MAX,
);

pub const REVIEW_KIND: Form = Object(&[
    required("id", ANY_TEXT),
    required("title", ANY_TEXT),
    required("description", ANY_TEXT),
    required("acceptedArtefactTypes", TEXTS),
    required("depth", OneOf(&["light", "standard", "deep"])),
    required(
        "humanReviewBand",
        OneOf(&["agent-only", "agent-with-human-spotcheck", "agent-plus-mandatory-human", "human-led"]),
    ),
    required("typicalSlaHours", Number),
    required("maxArtefactBytes", Integer(0, i64::MAX)),
    required("retentionPolicy", OneOf(&RETENTION_POLICIES)),
    optional("pricingHint", ANY_TEXT),
]);

const CLIENT_CONTEXT: Form = Object(&[
    optional(
        "organisationCategory",
        OneOf(&["individual", "small-team", "midmarket", "enterprise", "regulated", "open-source"]),
    ),
    optional("primaryDomain", ANY_TEXT),
    optional("complianceContext", TEXTS),
]);

const FINDING: Form = Object(&[
    required("id", ANY_TEXT),
    required("severity", OneOf(&["blocker", "major", "minor", "nit", "praise"])),
    required("scope", ANY_TEXT),
    required("statement", ANY_TEXT),
    optional("recommendation", ANY_TEXT),
    required("confidence", CONFIDENCE),
    AUTHOR,
]);

const STRUCTURED_REVIEW: Form = Object(&[
    required("summary", Text(0, 1000)),
    required("findings", List(&FINDING, usize::MAX)),
    optional(
        "specificQuestionAnswers",
        List(&Object(&[required("question", ANY_TEXT), required("answer", ANY_TEXT)]), usize::MAX),
    ),
    optional("recommendedNext", ANY_TEXT),
    optional(
        "humanReviewerSignature",
        Object(&[required("guildMemberOpaqueId", ANY_TEXT), required("reviewedAt", Time)]),
    ),
]);

const fn tool(
    name: &'static str,
    operation: &'static Operation,
    arguments: &'static [Field],
    replies: &'static [Form],
) -> Tool {
    Tool { name, operation, arguments, replies }
}

static TOOLS: [Tool; 20] = [
    tool("ammp_list_playbooks", &LIST_PLAYBOOKS, &[], &[PLAYBOOKS]),
    tool(
        "ammp_get_playbook",
        &GET_PLAYBOOK,
        &[required("id", Id), optional("format", OneOf(&["markdown", "text", "html"]))],
        &[Object(&[
            required("id", ANY_TEXT),
            required("title", ANY_TEXT),
            required("version", ANY_TEXT),
            required("format", ANY_TEXT),
            required("content", ANY_TEXT),
        ])],
    ),
    tool(
        "ammp_search_playbooks",
        &SEARCH_PLAYBOOKS,
        &[required("query", Text(0, 500)), optional("maxResults", Integer(1, 50))],
        &[PLAYBOOKS],
    ),
    tool(
        "ammp_ask_mentor",
        &ASK_MENTOR,
        &[required("question", LONG_TEXT), URGENCY, optional("contextHint", Hint)],
        &[
            Object(&[
                required("answer", ANY_TEXT),
                optional("playbookRefs", TEXTS),
                optional("confidence", CONFIDENCE),
            ]),
            Object(&[required("questionId", Id), required("estimatedAvailableAt", Time)]),
        ],
    ),
    tool(
        "ammp_escalate_to_human",
        &ESCALATE_TO_HUMAN,
        &[required("topic", Hint), URGENCY],
        &[Object(&[required("escalationGuidance", ANY_TEXT), optional("suggestedPlaybookRefs", TEXTS)])],
    ),
    tool("ammp_list_review_kinds", &LIST_REVIEW_KINDS, &[], &[List(&REVIEW_KIND, usize::MAX)]),
    tool(
        "ammp_request_review",
        &REQUEST_REVIEW,
        &[
            required("reviewKindId", Id),
            required("artefactType", Id),
            required("artefactTitle", Text(0, 200)),
            required("artefactSummary", Text(100, 500)),
            required("artefactContent", ANY_TEXT),
            optional("artefactFormat", Id),
            optional("clientContext", CLIENT_CONTEXT),
            optional("specificQuestions", List(&Text(0, 500), 10)),
            optional(
                "confidentialityLevel",
                OneOf(&["public", "client-confidential", "client-confidential-need-to-know"]),
            ),
            optional("requestedSlaHours", Number),
        ],
        &[Object(&[
            required("reviewId", Id),
            required("acceptedSlaHours", Number),
            required("estimatedAvailableAt", Time),
            required(
                "routingDecision",
                OneOf(&["agent-only", "agent-with-human-spotcheck-pending", "human-assignment-pending"]),
            ),
        ])],
    ),
    tool(
        "ammp_get_review",
        &GET_REVIEW,
        &[REVIEW_ID],
        &[Object(&[
            required("reviewId", Id),
            required("status", OneOf(&["queued", "in-triage", "in-human-review", "completed", "withdrawn", "expired"])),
            optional("review", STRUCTURED_REVIEW),
        ])],
    ),
    tool(
        "ammp_withdraw_review",
        &WITHDRAW_REVIEW,
        &[REVIEW_ID, optional("reason", Text(0, 500))],
        &[Object(&[required("status", OneOf(&["withdrawn"])), required("artefactPurgedAt", Time)])],
    ),
    tool("ListPlaybooks", &LIST_PLAYBOOKS, &[MENTOR], &[]),
    tool("GetPlaybook", &GET_PLAYBOOK, &[required("id", Id), MENTOR], &[]),
    tool(
        "SearchPlaybooks",
        &SEARCH_PLAYBOOKS,
        &[required("query", Text(0, 500)), MENTOR, optional("limit", Integer(1, 50))],
        &[],
    ),
    tool("AskMentor", &ASK_MENTOR, &[required("question", LONG_TEXT), MENTOR, optional("context", LONG_TEXT)], &[]),
    tool(
        "EscalateToHuman",
        &ESCALATE_TO_HUMAN,
        &[required("situation", LONG_TEXT), MENTOR, optional("why_stuck", LONG_TEXT)],
        &[],
    ),
    tool(
        "EscalateToHumanMentor",
        &ESCALATE_TO_HUMAN_MENTOR,
        &[required("question", LONG_TEXT), MENTOR, optional("context", LONG_TEXT), WAIT],
        &[],
    ),
    tool("GetEscalation", &GET_ESCALATION, &[required("escalation_id", Handle(ESCALATION)), WAIT], &[]),
    tool("GetSkill", &GET_SKILL, &[required("playbook_id", Id), required("id", Id), MENTOR], &[]),
    tool("ListMentors", &LIST_MENTORS, &[], &[]),
    tool("GetPluginArchive", &GET_PLUGIN_ARCHIVE, &[required("plugin", Id)], &[]),
    tool("GetSystemInfo", &GET_SYSTEM_INFO, &[], &[]),
];

impl Operation {
    pub fn action(&self) -> String {
        ["Ammp::", self.name].concat()
    }

    pub fn is(&self, other: &Self) -> bool {
        self.name == other.name
    }

    /// Whether it leaves nothing behind and reaches nobody (§8.3).
    pub fn is_read_only(&self) -> bool {
        ![REQUEST_REVIEW, WITHDRAW_REVIEW, ESCALATE_TO_HUMAN_MENTOR].iter().any(|other| self.is(other))
    }

    /// Under the draft's name.
    pub fn tool(&self) -> Option<&'static Tool> {
        TOOLS.iter().find(|tool| tool.operation.is(self))
    }
}

impl Tool {
    /// Nothing for a tool that is not AMMP's. A name that only looks like one of AMMP's is refused (§8.1).
    pub fn named(name: &str) -> Result<Option<&'static Self>, Refusal> {
        if let Some(tool) = TOOLS.iter().find(|tool| tool.name == name) {
            return Ok(Some(tool));
        }
        let has_prefix = name
            .trim()
            .get(..5)
            .is_some_and(|start| start.eq_ignore_ascii_case("ammp_") || start.eq_ignore_ascii_case("ammp."));
        match has_prefix || TOOLS.iter().any(|tool| is_same_name(tool.name, name.trim())) {
            true => Err(Code::UnknownOperation.because("AMMP has no operation of exactly this name")),
            false => Ok(None),
        }
    }
}
