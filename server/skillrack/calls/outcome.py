"""How a call ended, in the forms that clients, callers and the log take."""

import base64
from dataclasses import dataclass
from typing import Any

from skillrack import jsontext, limits
from skillrack.api.context import Frame
from skillrack.api.errors import SkillError
from skillrack.policy.redact import Redactor
from skillrack.problems import printable

_LISTED_NAMES = 200


@dataclass(frozen=True, slots=True)
class Outcome:
    """Everything in it is redacted."""

    skill: str
    version: str | None
    data: Any = None
    data_json: str = "null"
    parts: list[Frame] | None = None
    """In place of data, when the result has media."""
    error: SkillError | None = None

    @property
    def header(self) -> str:
        return f"[skill:{self.skill}@{self.version}]" if self.version else f"[skill:{self.skill}]"

    def members(self) -> Frame:
        if self.error:
            return {"error": self.error.to_json()}
        return {"data": self.data} if self.parts is None else {"parts": self.parts}

    def envelope(self) -> dict[str, Any]:
        return {
            "status": "error" if self.error else "ok",
            "skill": self.skill,
            "version": self.version,
            **self.members(),
        }

    def text(self) -> str:
        if self.error:
            return f"{self.header}\n{jsontext.encode(self.error.to_json())}"
        return f"{self.header}\n{self.data if isinstance(self.data, str) else self.data_json}"


def clean_error(error: SkillError, redactor: Redactor) -> SkillError:
    def clean(text: str, room: int) -> str:
        text = printable(redactor.text(text))
        return text if len(text) <= room else text[:room] + "…"

    fields, chain = ([clean(name, 200) for name in names[:_LISTED_NAMES]] for names in (error.fields, error.chain))
    return SkillError(clean(error.message, limits.MESSAGE_CHARS), error.code, fields, chain)


def success(skill: str, version: str, frame: Frame, redactor: Redactor) -> Outcome:
    """From a worker's `done` frame. Raises `SkillError` if it cannot be sent on."""
    try:
        if "parts" in frame:
            parts = [_clean_part(part, redactor) for part in frame["parts"]]
            # The log keeps what the media were, not their bytes.
            noted = [part if part["kind"] == "data" else {**part, "data": None} for part in parts]
            return Outcome(skill, version, data_json=jsontext.encode(noted), parts=parts)
        data, text = redactor.json(frame["data"], jsontext.encode(frame["data"]))
    except ValueError as error:
        code = "too_large" if isinstance(error, jsontext.TooDeep) else "invalid_output"
        raise SkillError(f"The skill's result cannot be sent: {error}. Tell its author.", code=code) from None
    if (length := jsontext.byte_length(text)) > limits.RESULT_BYTES:
        sizes = f"The result is {limits.size(length)}; the limit is {limits.size(limits.RESULT_BYTES)}."
        raise SkillError(f"{sizes} Ask for less at a time.", code="too_large")
    return Outcome(skill, version, data, text)


def _clean_part(part: Frame, redactor: Redactor) -> Frame:
    if part["kind"] == "data":
        return {"kind": "data", "data": redactor.json(part["data"], jsontext.encode(part["data"]))[0]}
    content = redactor.binary(base64.b64decode(part["data"], validate=True))
    labels = {key: redactor.text(part[key])[:255] for key in ("mime_type", "name")}
    return {"kind": part["kind"], "data": base64.b64encode(content).decode(), **labels}
