"""One line of the doctor's report."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """The outcome of one check. Any "fail" makes `skillrack doctor` exit with status 1."""

    check: str
    status: Literal["ok", "warn", "fail"]
    detail: str
