"""Installs npm packages. Their install scripts are never run, so no package's code runs."""

import glob
import json
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from skillrack.package_specs import split_npm_spec
from skillrack.packages.installer_process import InstallContext, run_installer
from skillrack.platforms.current import worker_side

HOW_TO_GET_NODE = (
    "Node.js is not installed. Get it, with npm, from https://nodejs.org, or with `brew install node`, "
    "`winget install OpenJS.NodeJS.LTS` or `apt install nodejs npm`"
)

_NOISE = re.compile(r"^npm (warn|notice).*|.*A complete log of this run.*|^npm (error|ERR!) ?", re.IGNORECASE)


async def install_modules(
    specs: Sequence[str], target: str, registry: str | None, context: InstallContext
) -> str | None:
    """Install into `target`/node_modules. Returns None on success, and otherwise the reason for failing."""
    if context.node is None:
        return HOW_TO_GET_NODE
    search_path = os.path.dirname(context.node) + os.pathsep + worker_side().search_path()
    npm = shutil.which("npm", path=search_path)
    if npm is None:
        return f"npm is not installed beside {context.node}. Get it from https://nodejs.org, or with `apt install npm`"

    # The specs go in a file, since on Windows npm is a batch file, and a shell would read its arguments.
    dependencies = dict(map(split_npm_spec, specs))
    Path(target, "package.json").write_text(json.dumps({"private": True, "dependencies": dependencies}))
    variables = _environment(target, registry, context.cache) | {"PATH": search_path}
    return await run_installer([npm, "install"], context, cwd=target, variables=variables, noise=_NOISE)


def _environment(target: str, registry: str | None, cache: str) -> dict[str, str]:
    """The server's variables, with our settings for npm. These win over any in the user's .npmrc."""
    no_program = os.path.join(target, "no-such-program")
    settings = {
        "ignore_scripts": "true",
        # Some releases of npm build a dependency from git whatever they are told. With no git and no shell they fail.
        "git": no_program,
        "script_shell": no_program,
        "cache": os.path.join(cache, "npm"),
        "global": "false",
        "audit": "false",
        "fund": "false",
        "update_notifier": "false",
        "fetch_retry_mintimeout": "500",
        "fetch_retry_maxtimeout": "2000",
    }
    if registry:
        settings["registry"] = registry
    ours = {f"npm_config_{name}": value for name, value in settings.items()}
    inherited = {name: value for name, value in os.environ.items() if name.lower() not in ours}
    return inherited | ours


def bun_in(folder: str) -> str | None:
    """The Bun program in an installed set, if it has one.

    Bun's install script would move it into place. Without that, it lies in one package for each build that fits this
    machine. The baseline build runs on every processor, and glibc is the usual C library.
    """
    builds = glob.glob("node_modules/@oven/bun-*/bin/bun*", root_dir=folder)
    if not builds:
        return None
    best = min(builds, key=lambda path: ("musl" in path, "baseline" not in path, path))
    return os.path.join(folder, best)
