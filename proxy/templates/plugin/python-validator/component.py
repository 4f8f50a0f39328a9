"""Exports plugin.py as the world `validator`. Only build.sh can import this."""

import io
import json
import sys
from dataclasses import dataclass

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import reader
from wit_world.imports import host, types

import plugin
from sdk.validator import Algorithm, Finding
from sdk.value import Mistake, Value

# An instance ends with its call, and nothing would flush the log.
if isinstance(sys.stdout, io.TextIOWrapper):
    sys.stdout.reconfigure(line_buffering=True)


class Reader(exports.Reader):
    def manifest(self) -> reader.Description:
        manifest = plugin.MANIFEST
        findings = [(name, types.Kind[kind.upper()]) for name, kind in manifest.findings.items()]
        return reader.Description(manifest.name, manifest.version, [manifest.name], findings)

    def check(self, settings: types.Json) -> list[types.Problem]:
        try:
            plugin.read_settings(_read(settings))
        except Mistake as mistake:
            return [types.Problem(mistake.pointer, mistake.message)]
        return []

    def validate(self, context: reader.Context, evidence: types.Json) -> reader.Attestation:
        try:
            settings = plugin.read_settings(_read(context.settings))
            found = plugin.validate(_Proxy(context.now), settings, _read(evidence))
        except Mistake as mistake:
            raise Err(str(mistake)) from None
        advice = found.recommendation
        return reader.Attestation(
            outcome=reader.Outcome[found.outcome.upper()],
            bindings=list(found.bindings.items()),
            issued_at=found.issued_at,
            expires_at=found.expires_at,
            nonce=found.nonce,
            challenge=found.challenge,
            recommendation=reader.Recommendation[advice.upper()] if advice else None,
            findings=[types.Fact(name, _fact(value)) for name, value in found.findings.items()],
        )


@dataclass
class _Proxy:
    now: int

    def digest(self, data: bytes) -> bytes:
        return host.digest(data)

    def canonicalize(self, value: Value, without: str | None = None) -> str:
        try:
            return host.canonicalize(json.dumps(value.data), without)
        except Err as error:
            raise value.mistake(error.value) from None

    def verify(
        self, issuer: str | None, algorithm: Algorithm, message: bytes, signature: bytes
    ) -> bool:
        return host.verify(issuer, host.Algorithm[algorithm.upper()], message, signature)


def _read(document: types.Json) -> Value:
    return Value(json.loads(document.text))


def _fact(value: Finding) -> types.Value:
    match value:
        case bool():
            return types.Value_Boolean(value)
        case int():
            return types.Value_Integer(value)
        case str():
            return types.Value_Text(value)
        case list():
            return types.Value_Texts(value)
