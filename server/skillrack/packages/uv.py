"""Installs Python packages with uv. Only wheels are taken, so no package's code runs."""

import os
import re
import sys
from collections.abc import Sequence

from skillrack.packages.installer_process import InstallContext, run_installer

# With these variables, uv would take packages from somewhere other than the index that the config names.
_OTHER_SOURCES = re.compile(r"UV_(.*INDEX(_URL)?|FIND_LINKS|CONFIG_FILE)")
_NOISE = re.compile(r"^(Using |\+ ).*")


async def install_wheels(
    specs: Sequence[str], target: str, index: str | None, context: InstallContext, *, is_trial: bool
) -> str | None:
    """Install into the folder `target`. Returns None on success, and otherwise uv's reason for failing.

    A trial's folder is thrown away, so its modules are not compiled.
    """
    from uv import find_uv_bin  # It is a dependency of ours, so no PATH is needed to find it.

    command = [find_uv_bin(), "pip", "install", "--python", sys.executable, "--target", target]
    command += ["--only-binary", ":all:", "--no-sources", "--cache-dir", context.cache]
    if not is_trial:
        command.append("--compile-bytecode")
    root = os.path.abspath(os.sep)  # Where no project's uv settings are found.
    return await run_installer([*command, "--", *specs], context, cwd=root, variables=_environment(index), noise=_NOISE)


def _environment(index: str | None) -> dict[str, str]:
    """The server's variables, changed so that uv uses the config's index or, failing that, pip's."""
    variables = {**os.environ, "UV_NO_WRAP": "1"}
    other_sources = [name for name in variables if _OTHER_SOURCES.fullmatch(name)]
    if index:
        for name in other_sources:
            del variables[name]
        variables |= {"UV_DEFAULT_INDEX": index, "UV_NO_CONFIG": "1"}
    elif "PIP_INDEX_URL" in variables and not other_sources:
        variables["UV_DEFAULT_INDEX"] = variables["PIP_INDEX_URL"]
    return variables
