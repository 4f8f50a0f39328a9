"""The scrubber's recall and false alarms, on text that it was not tuned to.

`pytest -s test_scrubber.py` prints the figures in docs/scrubbing.md. `python test_scrubber.py`
prints those of the tuning half, with its misses.
"""

import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import pytest

from scrub_samples import ROOT, Half, Sample, documentation, samples

RECALL = 0.95
# Many of these are plain digits, which nothing tells from an order number. The floors guard
# what is reached.
UNDECIDABLE = {"phone, no cue": 0.88, "national id, no cue": 0.70}
SECRETS = ["credential", "url_secret"]
PLACEHOLDER = re.compile(r"\[[A-Z_]+_\d+\]")


@dataclass(frozen=True)
class Scrubbed:
    text: str
    kinds: frozenset[str]


@cache
def program() -> str:
    command = ["cargo", "build", "-p", "hornwork-scrub", "--example=scrub", "--message-format=json"]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines())
    return next(str(message["executable"]) for message in messages if message.get("executable"))


def scrub(texts: Sequence[str], kinds: list[str] | None = None) -> list[Scrubbed]:
    lines = "".join(json.dumps({"text": text, "kinds": kinds}) + "\n" for text in texts)
    output = subprocess.check_output([program()], input=lines.encode(), timeout=300)
    answers = map(json.loads, output.splitlines())
    return [Scrubbed(answer["text"], frozenset(answer["found"])) for answer in answers]


def is_removed(sample: Sample, scrubbed: Scrubbed) -> bool:
    """No letter or digit of the value is left: what remains can be spelled from the frame alone."""
    frame = iter(sample.before + sample.after)
    left = PLACEHOLDER.sub("", scrubbed.text)
    return all(character in frame for character in left if character.isalnum())


def recall(half: Half) -> dict[str, list[tuple[Sample, Scrubbed]]]:
    cases = samples(half)
    rows = defaultdict(list)
    for sample, scrubbed in zip(cases, scrub([case.text for case in cases]), strict=True):
        rows[sample.row].append((sample, scrubbed))
    return dict(sorted(rows.items()))


def report_recall(row: str, results: list[tuple[Sample, Scrubbed]]) -> float:
    removed = [(sample, scrubbed) for sample, scrubbed in results if is_removed(sample, scrubbed)]
    named = sum(sample.kind in scrubbed.kinds for sample, scrubbed in removed)
    locales, total = len({sample.source for sample, _ in results}), len(results)
    print(f"| {row} | {locales} | {total} | {len(removed) / total:.3f} | {named / total:.3f} |")
    return len(removed) / total


def report_changes(name: str, texts: list[str], kinds: list[str] | None = None) -> list[str]:
    pairs = zip(texts, scrub(texts, kinds), strict=True)
    changed = [f"{text}\n  {scrubbed.text}" for text, scrubbed in pairs if scrubbed.kinds]
    print(f"| {name} | {len(texts)} | {len(changed)} | {len(changed) / len(texts):.3%} |")
    return changed


@pytest.fixture(scope="module")
def held_out() -> dict[str, list[tuple[Sample, Scrubbed]]]:
    return recall("held-out")


def test_recall(held_out: dict[str, list[tuple[Sample, Scrubbed]]]) -> None:
    figures = {row: report_recall(row, results) for row, results in held_out.items()}
    assert not {row: got for row, got in figures.items() if got < UNDECIDABLE.get(row, RECALL)}


def test_scrubbing_again_changes_nothing(
    held_out: dict[str, list[tuple[Sample, Scrubbed]]],
) -> None:
    once = [scrubbed.text for results in held_out.values() for _, scrubbed in results]
    assert [scrubbed.text for scrubbed in scrub(once)] == once


def test_ordinary_text_is_left_alone() -> None:
    sentences, code = documentation("held-out")
    with_digits = [sentence for sentence in sentences if re.search(r"\d{3}", sentence)]
    about_secrets = [s for s in sentences if re.search(r"(?i)password|secret|token|\bkey", s)]
    assert len(sentences) > 10_000
    for name, texts, kinds, most in [
        ("sentences", sentences, None, 0.01),
        ("sentences with three digits in a row", with_digits, None, 0.03),
        ("lines of example code", code, None, 0.01),
        ("sentences about secrets, secret kinds only", about_secrets, SECRETS, 0.005),
    ]:
        assert len(report_changes(name, texts, kinds)) < most * len(texts), name


if __name__ == "__main__":
    for row, results in recall("tuning").items():
        report_recall(row, results)
        for sample, scrubbed in results:
            if not is_removed(sample, scrubbed):
                print(f"missed: {row}: {sample.source}: {sample.value!r}: {scrubbed.text!r}")
    for name, texts in zip(["sentences", "code"], documentation("tuning"), strict=True):
        print(*(f"changed: {change}" for change in report_changes(name, texts)), sep="\n")
