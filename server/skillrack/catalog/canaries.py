"""Finds the version that a rollout names as its canary, or says why that can take no calls.

A rollout is a `[rollout.NAME]` table in the config. Its `stable` version serves the name, and its `canary` is a second
version that takes a share of the calls.
"""

from collections.abc import Mapping

from skillrack.config.settings import Rollout
from skillrack.skills.skill import Skill

Claimants = Mapping[str, Skill | None]
"""The skills that claim one name, by location. A broken one is None."""


def canary_of(name: str, rollout: Rollout, claimants: Claimants, stable: Skill | None) -> Skill | str:
    """The canary, or the reason that keeps calls from it. `stable` is the skill that serves the name."""
    assert rollout.canary
    if rollout.canary == rollout.stable:
        return "it is the stable version too"
    fault = version_fault(name, rollout.canary, claimants) or version_fault(name, rollout.stable, claimants)
    if fault:
        return fault
    if stable is None or stable.version != rollout.stable:
        return f"{name} {rollout.stable} is not serving"
    if stable.holder.tools is not None:
        return "an MCP server's calls are not split between versions"
    [canary] = _with_version(rollout.canary, claimants)
    return _broken_promise(stable, canary) or canary


def version_fault(name: str, version: str, claimants: Claimants) -> str | None:
    """Why a rollout cannot name this version: no folder has it, or several do."""
    skills = _with_version(version, claimants)
    if not skills:
        versions = sorted({skill.version for skill in claimants.values() if skill})
        return f"no folder has {name} {version}. Versions that load: {', '.join(versions) or 'none'}"
    if len(skills) > 1:
        return f"{name} {version} is in both {skills[0].location} and {skills[1].location}"
    return None


def _with_version(version: str, claimants: Claimants) -> list[Skill]:
    return [skill for skill in claimants.values() if skill and skill.version == version]


def _broken_promise(stable: Skill, canary: Skill) -> str | None:
    """How the canary is less safe than the stable version's tags say, or None if it is not.

    Clients see only those tags, and go by them to decide whether to ask the user before a call.
    """
    stable_tags = stable.manifest.tags
    canary_tags = canary.manifest.tags
    if "read_only" not in canary_tags:
        for tag in ("read_only", "idempotent"):
            if tag in stable_tags and tag not in canary_tags:
                return f"clients are told that {stable.name} is {tag}, and {canary.version} is not"
    if "destructive" in canary_tags and "destructive" not in stable_tags:
        return f"{canary.version} is destructive, and clients are not told so of {stable.name}"
    return None
