"""The keys of one table under [grants]. The string below each field is its entry in docs/reference.md."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from skillrack import limits
from skillrack.models import Listed, PathText, Permissions
from skillrack.package_specs import normalize_spec
from skillrack.problems import show_value

UNCONFINED: Literal["unconfined"] = "unconfined"
OWN_KEYS = ("shell", "direct", "packages", "programs")
"""The keys that are too strong to give to every skill at once."""


def _parse_shell(value: object) -> object:
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and value.strip().lower() == UNCONFINED:
        return UNCONFINED
    raise ValueError(f'must be true, false or "{UNCONFINED}", got {show_value(value)}')


class Grant(Permissions):
    """What the operator allows one skill: the permissions that a manifest can ask for, and some more keys."""

    path: PathText | None = None
    """The only folder in which the grant holds."""
    scripts: bool = False
    """Whether a `SKILL.md` folder may run its scripts."""
    shell: Annotated[bool | Literal["unconfined"], BeforeValidator(_parse_shell)] = False
    """Whether it may run any command, and its scripts. Where files are not confined, only `"unconfined"` does."""
    direct: bool = False
    """Whether a `SKILL.md` folder holds all of this without asking for it, as it does with `shell`."""
    packages: Annotated[tuple[Annotated[str, AfterValidator(normalize_spec)], ...], Listed] = Field(
        (), max_length=limits.DEPENDENCIES
    )
    """Packages to install for the skill, such as `"pypdf"` or `"npm:docx"`."""
    programs: Annotated[tuple[PathText, ...], Listed] = ()
    """More programs that it may run: a name on the server's PATH, or a path."""

    @property
    def is_direct(self) -> bool:
        """Whether it applies to a SKILL.md folder as it stands, with no manifest to ask for it."""
        return self.direct or bool(self.shell)

    @property
    def allows_scripts(self) -> bool:
        return self.scripts or bool(self.shell)
