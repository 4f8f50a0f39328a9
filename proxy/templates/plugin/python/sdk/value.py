"""Reads JSON by type, and names a mistake by its place."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)


class Mistake(Exception):
    """Something wrong with settings, evidence or a message, at a JSON pointer."""

    def __init__(self, message: str, pointer: str = "") -> None:
        super().__init__(f"{pointer}: {message}" if pointer else message)
        self.message = message
        self.pointer = pointer


@dataclass(frozen=True)
class Value:
    """A JSON value. Each method raises `Mistake` if the value is not of the type asked for."""

    data: object
    pointer: str = ""

    def mistake(self, message: str) -> Mistake:
        return Mistake(message, self.pointer)

    def text(self) -> str:
        if not isinstance(self.data, str):
            raise self.mistake("expected a string")
        return self.data

    def integer(self) -> int:
        if type(self.data) is not int or not -(2**63) <= self.data < 2**63:
            raise self.mistake("expected an integer")
        return self.data

    def time(self) -> int:
        """An RFC 3339 time, as milliseconds since the Unix epoch."""
        text = self.text()
        try:
            if _RFC_3339.fullmatch(text):
                return (datetime.fromisoformat(text) - _EPOCH) // timedelta(milliseconds=1)
        except ValueError:
            pass
        raise self.mistake("expected a time such as 2030-01-31T12:00:00Z")

    def items(self) -> list["Value"]:
        if not isinstance(self.data, list):
            raise self.mistake("expected an array")
        return [self._child(str(index), item) for index, item in enumerate(self.data)]

    def members(self) -> dict[str, "Value"]:
        return {name: self._child(name, item) for name, item in self._object().items()}

    def __getitem__(self, name: str) -> "Value":
        """The member of this name. Another spelling of it is a mistake.

        Some parsers take `Name` for `name`, or `messageId` for `message_id`. The agent could
        then act on a value that policy never saw.
        """
        members, folded = self._object(), _fold(name)
        if any(other != name and _fold(other) == folded for other in members):
            raise self.mistake(f"`{name}` is also spelt another way")
        if name not in members:
            raise self.mistake(f"missing field `{name}`")
        return self._child(name, members[name])

    def only(self, *names: str) -> "Value":
        """This object, which may have no other members."""
        for name, member in self.members().items():
            if name not in names:
                raise member.mistake(f"unknown field `{name}`, expected {' or '.join(names)}")
        return self

    def _object(self) -> dict[str, object]:
        if not isinstance(self.data, dict):
            raise self.mistake("expected an object")
        return self.data

    def _child(self, name: str, data: object) -> "Value":
        return Value(data, f"{self.pointer}/{name.replace('~', '~0').replace('/', '~1')}")


def _fold(name: str) -> str:
    return name.replace("\u0130", "i").upper().lower().replace("_", "").replace("-", "")
