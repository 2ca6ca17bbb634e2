"""What this machine can enforce. The server decides, and a worker that cannot apply it does not start."""

from dataclasses import dataclass
from functools import cache

from skillrack.platforms.current import launcher

GUARDS = ("files", "processes", "network")


@dataclass(frozen=True)
class Support:
    """The sandbox that a machine offers, and where it falls short."""

    mechanisms: frozenset[str]
    """The mechanisms that work here, such as "landlock", "seccomp", "broker" or "seatbelt"."""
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
