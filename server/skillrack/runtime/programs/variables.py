"""Fills in the `${...}` variables of a manifest's `env`, `headers` and `server.command`.

A worker does this, since only it is told a secret. The server only checks the names, when it reads the manifest.
"""

import re

from skillrack.api.context import Context

FOLDERS = ("workspace", "data_dir", "user_dir", "skill_dir")
SECRET_PREFIX = "secret."
# $${ stands for a plain ${. An unclosed ${ counts as a variable too, so that it is reported.
_VARIABLE = re.compile(r"\$\$\{|\$\{(?P<name>[^}]*)\}?")


def variables_in(text: str) -> list[str]:
    """The names of the variables that a text uses."""
    return [match["name"].strip() for match in _VARIABLE.finditer(text) if match["name"] is not None]


def expand(text: str, folder: str, ctx: Context) -> str:
    """The text with each variable's value in its place. `folder` is the skill's."""

    def value_of(match: re.Match[str]) -> str:
        if match["name"] is None:
            return "${"
        name = match["name"].strip()
        if name.startswith(SECRET_PREFIX):
            return ctx.secret(name.removeprefix(SECRET_PREFIX))
        if name == "skill_dir":
            return folder
        return str(getattr(ctx, name))

    return _VARIABLE.sub(value_of, text)
