"""Which parts of the sandbox this machine can enforce.

The server finds that out. A worker that then fails to apply one of those parts does not start.
"""

from dataclasses import dataclass
from functools import cache

from skillrack.platforms.current import launcher

GUARDS = ("files", "processes", "network")
"""The three things that a sandbox keeps a skill from reaching."""


@dataclass(frozen=True)
class Support:
    """The sandbox that a machine offers, and where it falls short."""

    mechanisms: frozenset[str]
    """Those that work here: "landlock", "seccomp" and "broker" on Linux, and "seatbelt" on macOS.

    "broker" says that the server can make system calls, such as connect(), on a worker's behalf.
    """
    gaps: tuple[tuple[str, str], ...] = ()
    """Each of the `GUARDS` that is not enforced in full, and why."""
    landlock_abi: int = 0
    """The kernel's version of Landlock, or 0 if it has none."""
    caveat: str | None = None
    """What the user should know, though no guard is missing."""

    @classmethod
    def nothing(cls, why: str) -> "Support":
        """For a machine that enforces no guard at all."""
        return cls(mechanisms=frozenset(), gaps=tuple((guard, why) for guard in GUARDS))

    def reasons(self) -> dict[str, str]:
        """Each reason for a gap, once, by the guards that it concerns: `{"files, processes": "..."}`."""
        guards_by_reason: dict[str, list[str]] = {}
        for guard, why in self.gaps:
            guards_by_reason.setdefault(why, []).append(guard)
        return {", ".join(guards): why for why, guards in guards_by_reason.items()}

    def __str__(self) -> str:
        return "; ".join(f"{guards}: {why}" for guards, why in self.reasons().items())


@cache
def support() -> Support:
    """What this machine can enforce. It is found out once."""
    return launcher().detect_support()
