"""Exports plugin.py as the world `protocol`. Only build.sh can import this.

Every field of the contract is here. Fill in those that your protocol comes to need.
"""

import io
import json
import sys

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import codec
from wit_world.imports import types

import plugin
from sdk.value import Mistake, Value

# An instance ends with its call, and nothing would flush the log.
if isinstance(sys.stdout, io.TextIOWrapper):
    sys.stdout.reconfigure(line_buffering=True)

# Any other cause is a 400.
_STATUS: dict[type, int] = {
    codec.Cause_Unauthenticated: 401,
    codec.Cause_Stale: 401,
    codec.Cause_Denied: 403,
    codec.Cause_OutOfScope: 403,
    codec.Cause_Misdirected: 403,
    codec.Cause_NotEnrolled: 403,
    codec.Cause_NotFound: 404,
    codec.Cause_UnknownHandle: 404,
    codec.Cause_Replayed: 409,
    codec.Cause_TooLarge: 413,
    codec.Cause_RateLimited: 429,
    codec.Cause_Failed: 502,
    codec.Cause_Unavailable: 503,
}


class Codec(exports.Codec):
    def manifest(self) -> codec.Description:
        manifest = plugin.MANIFEST
        return codec.Description(
            name=manifest.name,
            version=manifest.version,
            schema=manifest.schema,
            baseline="",
            state_changing=manifest.state_changing,
            heartbeats=[],
            refusal_codes=[manifest.refusal_code],
            headers=[],
            reply_headers=[],
            envelope=codec.Envelope(
                **vars(manifest.envelope),
                required=[],
                id="",
                role="",
                reply_roles=[],
                token="",
                thumbprint="",
                public_key="",
            ),
            scrubbing=codec.Scrubbing.NEVER,
            names_senders=False,
            scopes=[],
            on_demand=[],
            well_known=[],
            plain_reply=[],
            requires_tls=False,
        )

    def check(self, settings: types.Json, document: codec.Document | None) -> codec.Checked:
        if document is None:
            try:
                plugin.read_settings(_read(settings))
            except Mistake as mistake:
                raise Err([types.Problem(mistake.pointer, mistake.message)]) from None
        prepared = document.content.text if document and document.content else "{}"
        return codec.Checked(prepared, significant="", autonomy=None, deployment=None, warnings=[])

    def describe(self, context: codec.Context, request: codec.Request) -> codec.Verdict:
        try:
            settings = plugin.read_settings(_read(context.settings))
            plan = plugin.describe(settings, request.method, request.target, _read(request.body))
        except Mistake as mistake:
            code = plugin.MANIFEST.refusal_code
            refusal = codec.Refusal(code, str(mistake), action=None, replay_id=None, notes=[])
            return codec.Verdict_Refuse(refusal)
        if plan is None:
            return codec.Verdict_Unknown()
        facts = [types.Fact(name, _fact(value)) for name, value in plan.facts.items()]
        notes = [codec.Note(name, codec.NoteText_Declared(it)) for name, it in plan.notes.items()]
        return codec.Verdict_Proceed(
            codec.Plan(
                question=codec.Question(plan.action, facts),
                conditions=[],
                edits=[],
                header_edits=[],
                scrubs=[],
                scopes=[],
                query=None,
                claim=None,
                replay_id=plan.replay_id,
                sent=None,
                takes=[],
                limits=[],
                notes=notes,
                intent=None,
                evidence=None,
                announcement=None,
                position=None,
                opens=None,
                notification=plan.notification,
                endless=False,
                answer=None,
                memo=None,
                skips_plain=False,
            )
        )

    def review(self, context: codec.Context, reply: codec.Reply, memo: str) -> codec.ReplyVerdict:
        return codec.ReplyVerdict_Proceed(
            codec.Release(conditions=[], edits=[], scrubs=[], effects=[], evidence=None, notes=[])
        )

    def refuse(self, rejection: codec.Rejection) -> codec.Response:
        given = {
            "error": rejection.detail,
            "decision_id": rejection.decision_id,
            "challenge": rejection.challenge,
            "approval": rejection.approval,
        }
        body = json.dumps({name: text for name, text in given.items() if text is not None})
        return codec.Response(_STATUS.get(type(rejection.cause), 400), body)


def _read(document: types.Json | None) -> Value:
    return Value(json.loads(document.text) if document else {})


def _fact(value: bool | int | str | list[str]) -> types.Value:
    match value:
        case bool():
            return types.Value_Boolean(value)
        case int():
            return types.Value_Integer(value)
        case str():
            return types.Value_Text(value)
        case list():
            return types.Value_Texts(value)
