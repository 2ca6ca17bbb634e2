"""How a call ended, with secrets taken out, in the forms that clients, calling skills and the log take."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from skillrack import jsontext, limits
from skillrack.api.errors import SkillError
from skillrack.config.source import Config
from skillrack.policy.principal import Principal
from skillrack.policy.redact import Redactor
from skillrack.policy.remote import for_remote
from skillrack.problems import printable
from skillrack.store.run import Run
from skillrack.workers.result import Result

Part = dict[str, Any]
"""One item of a result with media.

An image, a sound or a file has `kind`, `data` in base64, `mime_type` and `name`. Plain data that stood beside those
has the `kind` "data", and its value under `data`.
"""

_MAX_NAMES = 200
_NAME_CHARS = 200
_LABEL_CHARS = 255
# At four bytes a character, this still fits the log.
_TRACEBACK_CHARS = limits.RECORD_BYTES // 4
_TRACEBACK_LINE_CHARS = 1000
_CUT_MARK = "\n…\n"
_REPEATED = "This is the result of an earlier call with the same arguments. Nothing was done again."


@dataclass(frozen=True, slots=True)
class Interim:
    """An answer that is not the whole result: the call is still running, or this is one part of a long result."""

    status: Literal["running", "partial"]
    members: dict[str, Any]
    """What stands beside the status, the skill and the version."""
    text: str
    """The same for a model, with what to do next."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """A call's data, media or error. Everything in it is redacted."""

    skill: str
    version: str | None
    """None if there is no such skill."""
    data: Any = None
    data_json: str = "null"
    """What the log keeps: the data as JSON text or, for media, a list of them without their bytes."""
    parts: list[Part] | None = None
    """In place of data, when the result has media. Only an MCP server's tool can have both."""
    error: SkillError | None = None
    notice: str | None = None
    """For a top-level call: that it, or a call below it, went to an older version of a skill than the one on disk."""
    interim: Interim | None = None
    """In place of data."""
    run_id: str | None = None
    """The id under which it is stored, if it is."""
    is_repeated: bool = False
    """Whether it is the result of an earlier call with the same `once_per` key."""

    @property
    def header(self) -> str:
        """The line that tells a model which skill and version answered."""
        if self.version:
            return f"[skill:{self.skill}@{self.version}]"
        return f"[skill:{self.skill}]"

    def members(self) -> dict[str, Any]:
        """The error, the parts or the data, under that key. It is what a calling skill's worker is sent."""
        if self.error:
            return {"error": self.error.to_json()}
        if self.parts is not None:
            return {"parts": self.parts}
        return {"data": self.data}

    def envelope(self) -> dict[str, Any]:
        """What a client gets as structured content."""
        status = "error" if self.error else "ok"
        members = self.members()
        if self.interim:
            status = self.interim.status
            members = self.interim.members
        envelope = {"status": status, "skill": self.skill, "version": self.version, **members}
        if self.is_repeated:
            envelope["repeated"] = True
        if self.notice:
            envelope["notice"] = self.notice
        return envelope

    def text(self) -> str:
        """What a client gets as text."""
        if self.interim:
            body = self.interim.text
        elif self.error:
            body = jsontext.encode(self.error.to_json())
        else:
            body = self.data_text
        return f"{self.header}\n{body}"

    @property
    def data_text(self) -> str:
        """The data if that is a string, and otherwise its JSON."""
        return self.data if isinstance(self.data, str) else self.data_json

    @property
    def remarks(self) -> list[str]:
        """What a reader should know beside the result."""
        remarks = [_REPEATED] if self.is_repeated else []
        if self.notice:
            remarks.append(self.notice)
        return remarks

    def as_seen_by(self, principal: Principal, config: Config) -> "Outcome":
        """For a named principal, with nothing of the server's machine in its error or its notice."""
        if principal.name is None or not (self.error or self.notice):
            return self
        error = self.error and SkillError(
            for_remote(self.error.message, config), self.error.code, self.error.fields, self.error.chain
        )
        return replace(self, error=error, notice=self.notice and for_remote(self.notice, config))

    def to_stored(self) -> str:
        """As JSON, for `from_stored`."""
        if self.error:
            return json.dumps({"error": self.error.to_json(), "notice": self.notice})
        return json.dumps({"data": self.data, "parts": self.parts, "notice": self.notice})

    @classmethod
    def from_stored(cls, run: Run) -> "Outcome":
        assert run.outcome
        stored = json.loads(run.outcome)
        outcome = cls(run.skill, run.version, notice=stored.get("notice"), run_id=run.call_id)
        if "error" in stored:
            return replace(outcome, error=SkillError(**stored["error"]))
        parts = stored["parts"]
        data_json = jsontext.encode(stored["data"] if parts is None else _without_bytes(parts))
        return replace(outcome, data=stored["data"], data_json=data_json, parts=parts)


def success(skill: str, version: str, result: Result, redactor: Redactor) -> Outcome:
    """Redact what a skill returned. Raises `SkillError` if it cannot be sent on."""
    try:
        if result.parts is not None:
            return _with_media(skill, version, result.parts, redactor)
        data, text = redactor.json(result.data, jsontext.encode(result.data))
    except ValueError as error:
        code = "too_large" if isinstance(error, jsontext.TooDeep) else "invalid_output"
        raise SkillError(f"The skill's result cannot be sent: {error}. Tell its author.", code=code) from None

    length = jsontext.byte_length(text)
    if length > limits.RESULT_BYTES:
        sizes = f"The result is {limits.size(length)}; the limit is {limits.size(limits.RESULT_BYTES)}."
        raise SkillError(f"{sizes} Ask for less at a time.", code="too_large")
    return Outcome(skill, version, data, text)


def clean_error(error: SkillError, redactor: Redactor) -> SkillError:
    """The error, redacted and cut to the limits."""
    message = _clean_text(error.message, limits.MESSAGE_CHARS, redactor)
    return SkillError(message, error.code, _clean_names(error.fields, redactor), _clean_names(error.chain, redactor))


def clean_traceback(traceback: str, redactor: Redactor) -> str:
    """The traceback, redacted and cut to the limit.

    Long lines are cut first, and then the middle. The handler's line is near the start, and the error at the end.
    """
    text = redactor.text(traceback)
    if len(text) <= _TRACEBACK_CHARS:
        return text
    text = "\n".join(_cut(line, _TRACEBACK_LINE_CHARS) for line in text.split("\n"))
    if len(text) <= _TRACEBACK_CHARS:
        return text
    half = (_TRACEBACK_CHARS - len(_CUT_MARK)) // 2
    return text[:half] + _CUT_MARK + text[-half:]


def _clean_names(names: Sequence[str], redactor: Redactor) -> list[str]:
    return [_clean_text(name, _NAME_CHARS, redactor) for name in names[:_MAX_NAMES]]


def _clean_text(text: str, max_chars: int, redactor: Redactor) -> str:
    text = printable(redactor.text(text))  # Before the cut, which could leave half a secret.
    return _cut(text, max_chars)


def _cut(text: str, max_chars: int) -> str:
    if len(text) > max_chars:
        return text[:max_chars] + "…"
    return text


def _with_media(skill: str, version: str, parts: list[Part], redactor: Redactor) -> Outcome:
    clean_parts = [_clean_part(part, redactor) for part in parts]
    return Outcome(skill, version, data_json=jsontext.encode(_without_bytes(clean_parts)), parts=clean_parts)


def _without_bytes(parts: list[Part]) -> list[Part]:
    return [part if part["kind"] == "data" else {**part, "data": None} for part in parts]


def _clean_part(part: Part, redactor: Redactor) -> Part:
    if part["kind"] == "data":
        data, _ = redactor.json(part["data"], jsontext.encode(part["data"]))
        return {"kind": "data", "data": data}
    content = redactor.binary(base64.b64decode(part["data"], validate=True))
    return {
        "kind": part["kind"],
        "data": base64.b64encode(content).decode(),
        "mime_type": redactor.text(part["mime_type"])[:_LABEL_CHARS],
        "name": redactor.text(part["name"])[:_LABEL_CHARS],
    }
