"""The proxy's canonical JSON against the rfc8785 package.

One echo needs four agreements: the proxy verifies the manager's tag, the agent verifies the
proxy's, and the same again on the way back.
"""

import json
import math
import random
import struct
from typing import Any

import pytest
import rfc8785

from harness import STATUS, Deployment
from samp import pdu
from samp.pdu import Encoder
from samp.peer import ECHO

ENCODERS: dict[str, Encoder] = {
    "utf-8": pdu.encode,
    "ascii": lambda value: json.dumps(value, ensure_ascii=True).encode(),
    "pretty": lambda value: json.dumps(value, ensure_ascii=False, indent="\t").encode() + b"\r\n",
    "canonical": rfc8785.dumps,
}

CONTROLS = "".join(map(chr, range(0x20)))
ALPHABET = CONTROLS + 'aZ09 "\\/\x7f\x80\u00e9\u0301\u2028\ud7ff\ue000\ufb33\U00010000\U0001f600'

AWKWARD: dict[str, Any] = {
    # In UTF-16 the astral names sort before U+E000; by code point they sort last.
    "name order": {"\ufb33": 1, "\U0001f600": 2, "\ue000": 3, "\U00010000": 4, "\u20ac": 5, "z": 6},
    "names sort unescaped": {"A": 1, "\n": 2, '"': 3, "\\": 4, "": 5, "10": 6, "9": 7},
    "no normalisation": {"\u00e9": "e\u0301", "e\u0301": "\u00e9"},
    "control characters": {CONTROLS: CONTROLS + "\x7f\x80\u2028\u2029\ufeff/"},
    "notation boundaries": [1e21, 1e20, 999999999999999900000.0, 1e-6, 1e-7, 9.999999999999997e-7],
    "zeros and whole floats": [0, 0.0, -0.0, 1.0, -100.0],
    "extremes": [5e-324, -5e-324, 2.2250738585072014e-308, 1.7976931348623157e308],
    "shortest digits": [0.1 + 0.2, 1e23, 9.999999999999997e22, 1424953923781206.2, 2.0**68],
    "largest exact integers": [2**53 - 1, 1 - 2**53],
    "empty things": [{}, [], "", None, [[]], True, False],
    "only the outer tag is left out": {"auth_tag": "inner", "key_id": "inner"},
}


def assert_echoed(deployment: Deployment, value: Any, label: str) -> None:
    reply = deployment.manager.call("query", {**STATUS, ECHO: value})
    assert reply.status == 200, f"{label}: {value!a}: {reply}"
    # Compared as bytes, because to Python True == 1.
    expected = rfc8785.dumps(value)
    assert rfc8785.dumps(deployment.agent.received[-1].pdu["payload"][ECHO]) == expected, label
    assert rfc8785.dumps(reply.payload[ECHO]) == expected, label


def random_text(rng: random.Random) -> str:
    return "".join(rng.choices(ALPHABET, k=rng.randrange(6)))


def random_value(rng: random.Random, depth: int) -> Any:
    match rng.randrange(9 if depth else 5):
        case 0:
            return rng.choice([None, True, False])
        case 1:
            return rng.choice([-1, 1]) * rng.getrandbits(rng.randint(1, 53))
        case 2:
            [number] = struct.unpack(">d", rng.randbytes(8))
            return number if math.isfinite(number) else 0.0
        case 3:
            # Random bits seldom land where the notation changes.
            return rng.uniform(-10, 10) * 10.0 ** rng.randint(-9, 23)
        case 4:
            return random_text(rng)
        case 5 | 6:
            return [random_value(rng, depth - 1) for _ in range(rng.randrange(6))]
        case _:
            return {random_text(rng): random_value(rng, depth - 1) for _ in range(rng.randrange(8))}


@pytest.mark.parametrize("style", ENCODERS)
def test_awkward_values(starter: Deployment, style: str) -> None:
    starter.manager.encode = starter.agent.encode = ENCODERS[style]
    for label, value in AWKWARD.items():
        assert_echoed(starter, value, label)


@pytest.mark.parametrize("style", ENCODERS)
def test_random_values(starter: Deployment, style: str) -> None:
    starter.manager.encode = starter.agent.encode = ENCODERS[style]
    rng = random.Random(f"8785 {style}")
    for index in range(100):
        assert_echoed(starter, random_value(rng, depth=3), f"value {index}")
