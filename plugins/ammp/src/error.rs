//! The errors of §5 and §6, and ours for what those sections forbid without naming an error.

use hornwork_plugin_sdk::{Cause, Refusal};

use crate::operation::{ESCALATION, QUESTION, REVIEW};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    InvalidArgument,
    UnknownOperation,
    NotFound,
    Expired,
    ArtefactTooLarge,
    UnsupportedArtefactType,
    InvalidReply,
}

impl Code {
    pub const ALL: [Self; 7] = [
        Self::InvalidArgument,
        Self::UnknownOperation,
        Self::NotFound,
        Self::Expired,
        Self::ArtefactTooLarge,
        Self::UnsupportedArtefactType,
        Self::InvalidReply,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::InvalidArgument => "invalid_argument",
            Self::UnknownOperation => "unknown_operation",
            Self::NotFound => "not_found",
            Self::Expired => "expired",
            Self::ArtefactTooLarge => "artefact_too_large",
            Self::UnsupportedArtefactType => "unsupported_artefact_type",
            Self::InvalidReply => "invalid_reply",
        }
    }

    pub fn of(cause: &Cause) -> Option<Self> {
        match cause {
            Cause::Protocol(name) => Self::ALL.into_iter().find(|code| code.name() == name),
            Cause::UnknownHandle(kind) => {
                [REVIEW, QUESTION, ESCALATION].contains(&kind.as_str()).then_some(Self::NotFound)
            }
            _ => None,
        }
    }

    pub fn because(self, detail: impl Into<String>) -> Refusal {
        Refusal::new(self.name(), detail)
    }
}
