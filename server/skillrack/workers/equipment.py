"""Prepares a worker's home and environment, so that its children find its programs and npm packages by name.

A shim is a short shell script that stands for a program. The shims lie in the worker's home folder, first on its PATH.
Putting each program's own folder there instead would hide other programs behind ones that the sandbox refuses.
"""

import os
import shlex
import sys
from pathlib import Path

from skillrack.packages.npm import bun_in
from skillrack.platforms.current import conventions
from skillrack.runtime import programs as runtime_programs
from skillrack.workers.program import Program

# The real npx would fetch its package. This one runs the package's program if that is installed.
_NPX = """\
while [ "${1#-}" != "$1" ]; do
    case $1 in -p | --package) shift ;; esac
    shift
done
package=$1
shift
name=${package##*/}
name=${name%@*}
command -v "$name" >/dev/null && exec "$name" "$@"
echo "npx: Cannot find package '$package'" >&2
exit 127
"""
# git makes no commit without an author. A repository's own settings come before these.
_GIT_SETTINGS = "[user]\nname = skillrack\nemail = skillrack@localhost\n"


def equip(program: Program, home: str, search_path: str) -> dict[str, str]:
    """Write a worker's shims into its home folder, and return the variables that it needs. May raise `OSError`."""
    npm_folders = [packages.folder for packages in program.packages if packages.is_npm]
    node_modules = [os.path.join(folder, "node_modules") for folder in npm_folders]
    paths = _program_paths(program, npm_folders)

    Path(home, ".gitconfig").write_text(_GIT_SETTINGS)
    shims = os.path.join(home, ".bin")
    os.mkdir(shims)
    has_shell = program.skill and program.skill.has_shell
    if npm_folders or has_shell:  # Any other skill keeps the real npx, which works if it is granted the registry.
        for name in ("npx", "bunx"):
            _write_shim(shims, name, _NPX)
    for name, path in paths.items():
        _write_shim(shims, name, f'exec {shlex.quote(path)} "$@"\n')

    folders = [shims]
    if not conventions().is_posix:  # Only Git's bash can run a shim there, and no sandbox refuses a program.
        folders += map(os.path.dirname, paths.values())
    folders += [os.path.join(folder, ".bin") for folder in node_modules]
    variables = {"PATH": os.pathsep.join([*folders, search_path])}
    if node_modules:
        variables |= {"NODE_PATH": os.pathsep.join(node_modules), "NODE_OPTIONS": _import_hook_option()}
    return variables


def _program_paths(program: Program, npm_folders: list[str]) -> dict[str, str]:
    """By name, the programs that come before any others of that name."""
    paths = {"python": sys.executable, "python3": sys.executable}
    if program.node:
        paths["node"] = program.node
    for folder in npm_folders:
        bun = bun_in(folder)
        if bun:
            paths["bun"] = bun
    for granted in program.programs:
        paths[granted.name] = granted.path
    return paths


def _write_shim(folder: str, name: str, code: str) -> None:
    shim = Path(folder, name)
    shim.write_bytes(os.fsencode(f"#!/bin/sh\n{code}"))
    shim.chmod(0o700)


def _import_hook_option() -> str:
    path = Path(runtime_programs.__file__).with_name("import_hook.cjs").as_posix()
    escaped = path.replace("\\", "\\\\").replace('"', '\\"')
    return f'--require "{escaped}"'
