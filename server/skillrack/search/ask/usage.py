"""Counts the tokens that requests to a language model cost."""

from dataclasses import dataclass
from typing import Any

from skillrack import jsontext


@dataclass(frozen=True)
class Usage:
    """The tokens of one request, or of several added up."""

    prompt: int = 0
    completion: int = 0
    estimated: bool = False
    """Whether the endpoint left a count out, so that it was made from the length of the text."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.prompt + other.prompt, self.completion + other.completion, self.estimated or other.estimated)

    def __str__(self) -> str:
        about = "about " if self.estimated else ""
        return f"{about}{self.prompt:,} in, {self.completion:,} out"


def usage_of(request: dict[str, Any], reply: dict[str, Any], reported: Any) -> Usage:
    """Return the usage that a chat completion reports, or else an estimate."""
    if isinstance(reported, dict):
        prompt = reported.get("prompt_tokens")
        completion = reported.get("completion_tokens")
        # Some servers that do not count report zeros.
        if isinstance(prompt, int) and isinstance(completion, int) and prompt > 0 and completion >= 0:
            return Usage(prompt, completion)
    return Usage(jsontext.estimate_tokens(request), jsontext.estimate_tokens(reply), estimated=True)
