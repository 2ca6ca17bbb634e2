"""Which version is the canary of a name, or why there is none."""

from collections.abc import Mapping

from skillrack.config.settings import Rollout
from skillrack.skills.skill import Skill

# Clients see stable's annotations alone, and may run a call unasked on the strength of them.
_PROMISES = ("read_only", "idempotent")


def version_fault(name: str, version: str, claims: Mapping[str, Skill | None]) -> str | None:
    """Why this version cannot be named in a rollout."""
    places = [place for place, skill in claims.items() if skill and skill.version == version]
    known = ", ".join(sorted({skill.version for skill in claims.values() if skill})) or "none"
    if not places:
        return f"no folder has {name} {version}. Versions that load: {known}"
    return f"{name} {version} is in both {places[0]} and {places[1]}" if places[1:] else None


def canary_of(name: str, rollout: Rollout, claims: Mapping[str, Skill | None], stable: Skill | None) -> Skill | str:
    """The canary, or what keeps calls from it."""
    assert rollout.canary
    if rollout.canary == rollout.stable:
        return "it is the stable version too"
    if fault := version_fault(name, rollout.canary, claims) or version_fault(name, rollout.stable, claims):
        return fault
    if stable is None or stable.version != rollout.stable:
        return f"{name} {rollout.stable} is not serving"
    canary = next(skill for skill in claims.values() if skill and skill.version == rollout.canary)
    old, new = stable.manifest.tags, canary.manifest.tags
    for tag in _PROMISES:
        if tag in old and tag not in new and "read_only" not in new:
            return f"clients are told that {name} is {tag}, and {canary.version} is not"
    if "destructive" in new and "destructive" not in old:
        return f"{canary.version} is destructive, and clients are not told so of {name}"
    return canary
