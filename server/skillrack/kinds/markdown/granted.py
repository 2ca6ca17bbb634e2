"""Makes the version of a SKILL.md skill that its grants allow.

With no grant it can only be read. `scripts` lets it run its scripts, and `shell` any command. Its author wrote for
other hosts and asks for nothing, so a direct grant's permissions are added to its manifest as if it had asked for them.
"""

from dataclasses import dataclass, replace

from skillrack.config.grant import Grant
from skillrack.config.shell import gives_shell
from skillrack.config.source import Config
from skillrack.kinds.markdown.parameters import READ_PARAMETERS, SCRIPT_PARAMETERS, SHELL_PARAMETERS
from skillrack.models import Permissions
from skillrack.skills.manifest import Manifest
from skillrack.skills.skill import Skill


@dataclass(frozen=True)
class _Terms:
    """All that the grants change about a skill."""

    runs_scripts: bool
    has_shell: bool
    direct: tuple[Permissions, ...]
    """What each direct grant gives, with its paths as a manifest would have them."""
    bound_secrets: frozenset[str]
    """With a shell, the host-bound secrets. It may have no others."""


def as_granted(skill: Skill, grants: list[Grant], config: Config) -> Skill:
    has_shell = any(gives_shell(grant, config) for grant in grants)
    terms = _Terms(
        runs_scripts=bool(skill.scripts) and any(grant.allows_scripts for grant in grants),
        has_shell=has_shell,
        direct=tuple(_as_request(grant, config) for grant in grants if grant.is_direct),
        bound_secrets=frozenset(config.settings.bindings if has_shell else ()),
    )
    return skill.variant(terms, lambda: _under_terms(skill, terms))


def _as_request(grant: Grant, config: Config) -> Permissions:
    def locate(path: str) -> str:
        # A relative path starts at the config's folder in a grant, but at the skill's in a manifest.
        return path if path.startswith(("${workspace}", "~")) else config.locate(path)

    return Permissions.model_construct(
        secrets=grant.secrets,
        network=grant.network,
        read=tuple(map(locate, grant.read)),
        write=tuple(map(locate, grant.write)),
        calls=grant.calls,
    )


def _under_terms(skill: Skill, terms: _Terms) -> Skill:
    parameters = READ_PARAMETERS
    if terms.has_shell:
        parameters = SHELL_PARAMETERS
    elif terms.runs_scripts:
        parameters = SCRIPT_PARAMETERS
    return replace(
        skill,
        manifest=_manifest_under(terms, skill.manifest),
        parameters=parameters,
        needs_worker=terms.runs_scripts or terms.has_shell,
        has_shell=terms.has_shell,
        is_direct=bool(terms.direct),
    )


def _manifest_under(terms: _Terms, manifest: Manifest) -> Manifest:
    permissions = manifest.permissions
    for granted in terms.direct:
        permissions = permissions.joined(granted)
    tags = manifest.tags
    retries = manifest.retries

    if terms.has_shell:  # The model writes the code. It could print a secret in any disguise, but not one it never has.
        secrets = tuple(name for name in permissions.secrets if name in terms.bound_secrets)
        permissions = permissions.model_copy(update={"secrets": secrets})
    if terms.has_shell or any(granted.write for granted in terms.direct):
        # Whatever its author promised of its own code does not cover this.
        tags = tuple(tag for tag in tags if tag not in ("read_only", "idempotent"))
        retries = 0
    elif not terms.runs_scripts and "destructive" not in tags:
        tags = tuple(dict.fromkeys((*tags, "read_only")))
    return manifest.changed(permissions=permissions, tags=tags, retries=retries)
