"""Finds the exact version of each package that a server needs, and the name of its program.

The packages are installed into a scratch folder as a skill's are, so none of their code runs, and the downloads are
there for the real install.
"""

import json
import os
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

import anyio
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from skillrack.clients.entry import CannotImport
from skillrack.config.source import Config
from skillrack.package_specs import NPM_PREFIX, is_npm, split_npm_spec
from skillrack.packages.installer_process import InstallContext
from skillrack.packages.npm import install_modules
from skillrack.packages.uv import install_wheels
from skillrack.platforms.programs import locate_program
from skillrack.platforms.reaper import Reaper

_MAX_SECONDS = 600
_MAX_REASON_CHARS = 400
INTERPRETERS = ("python", "python3", "node")


@dataclass(frozen=True)
class Pinned:
    packages: list[str]
    program: str


def pin(specs: Sequence[str], program: str | None, config: Config, scratch: str) -> Pinned:
    """Resolve specs that are all from PyPI or all from npm. Raises `CannotImport`.

    With no `program`, it is the one that npx would run for the first package.
    """
    target = tempfile.mkdtemp(dir=scratch)
    with closing(Reaper()) as reaper:
        context = InstallContext(config.downloads, locate_program("node"), reaper, on_line=lambda line: None)
        failure = anyio.run(_install, specs, target, config, context)
    if failure:
        raise CannotImport(f"{', '.join(specs)} cannot be installed: {failure[:_MAX_REASON_CHARS].rstrip('.')}")
    if is_npm(specs[0]):
        return _pin_npm(specs, program, target)
    assert program
    return _pin_python(specs, program, target)


async def _install(specs: Sequence[str], target: str, config: Config, context: InstallContext) -> str | None:
    sources = config.settings.dependencies
    with anyio.move_on_after(_MAX_SECONDS):
        if is_npm(specs[0]):
            return await install_modules(specs, target, sources.npm_registry, context)
        return await install_wheels(specs, target, sources.index, context, is_trial=True)
    return f"it took over {_MAX_SECONDS // 60} minutes"


def _pin_python(specs: Sequence[str], program: str, target: str) -> Pinned:
    installed = {canonicalize_name(each.name): each for each in distributions(path=[target])}
    packages = []
    for spec in specs:
        requirement = Requirement(spec)
        distribution = installed.get(canonicalize_name(requirement.name))
        if distribution:  # A marker may have ruled it out.
            requirement.specifier = SpecifierSet(f"=={distribution.version}")
            packages.append(str(requirement))
    packages = list(dict.fromkeys(packages))
    if program in INTERPRETERS:
        return Pinned(packages, "python")

    programs = [path.name.removesuffix(".exe") for path in Path(target).glob("bin/*")]
    if program not in programs:
        # A package's name is spelt in many ways, and its program's in one.
        alike = [each for each in programs if canonicalize_name(each) == canonicalize_name(program)]
        if not alike:
            raise CannotImport(f"{', '.join(packages)} has no program of the name that the entry runs")
        program = alike[0]
    return Pinned(packages, program)


def _pin_npm(specs: Sequence[str], program: str | None, target: str) -> Pinned:
    packages = []
    for spec in specs:
        name, _ = split_npm_spec(spec)
        description = json.loads(Path(target, "node_modules", name, "package.json").read_bytes())
        packages.append(f"{NPM_PREFIX}{name}@{description['version']}")
        program = program or _default_program(name, description.get("bin"))
    assert program
    if program not in INTERPRETERS and not os.path.lexists(os.path.join(target, "node_modules", ".bin", program)):
        raise CannotImport(f"{', '.join(packages)} has no program of the name that the entry runs")
    return Pinned(packages, program)


def _default_program(package: str, programs: object) -> str:
    """Choose as npx does: the program that is named as the package is, without its scope, or else the only one."""
    short_name = package.rpartition("/")[2]
    if not isinstance(programs, dict) or short_name in programs:
        return short_name
    if len({str(file) for file in programs.values()}) != 1:
        raise CannotImport(f"{package} has {len(programs)} programs. Name one in the entry: npx -p {package} PROGRAM")
    return str(next(iter(programs))).rpartition("/")[2]
