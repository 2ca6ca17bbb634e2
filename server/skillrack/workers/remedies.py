"""Works out the `skillrack grant` command that would give a failed call what it lacked.

What it lacked is read from its output, which its own code wrote. So this only advises: the user sees what the command
would grant before agreeing to it.
"""

import contextlib
import os
import re
import shutil
from collections.abc import Sequence

from skillrack.api.errors import SkillError
from skillrack.models import Permissions
from skillrack.package_specs import BUN, package_name
from skillrack.packages.install_lines import installed_by
from skillrack.packages.npm import HOW_TO_GET_NODE
from skillrack.paths import is_within
from skillrack.platforms.programs import locate_program
from skillrack.policy.commands import grant_command
from skillrack.policy.exposure import refusal_of
from skillrack.workers import symptoms
from skillrack.workers.plan import Plan
from skillrack.workers.symptoms import DeniedPath

SCANNED_CHARS = 8000
"""How much to read from the end of an output, which is where the errors are."""

# How a worker's own messages end, since it does not know the full command. An import fault has the skill's name too.
_SHORT_COMMAND = re.compile(r"run `skillrack grant( [\w-]+)?`\.")
_INSTALLERS = ("pip", "pip3", "pipx", "uv", "npm", "pnpm", "yarn", "poetry")
_MAX_OF_A_KIND = 5
_MAX_REASON_CHARS = 300


class Remedy:
    """Collects what one call lacked. `str` gives a sentence for each thing, and then the one command for all."""

    def __init__(self, plan: Plan, uninstallable: dict[str, str]) -> None:
        """`uninstallable` says, by spec, why each of the skill's packages is missing."""
        self._plan = plan
        self._uninstallable = {package_name(spec): reason for spec, reason in uninstallable.items()}
        self._sentences: list[str] = []
        self._flags: list[tuple[str, ...]] = []

    def __str__(self) -> str:
        sentences = list(dict.fromkeys(self._sentences))
        if self._flags:
            words = [word for flag in dict.fromkeys(self._flags) for word in flag]
            command = grant_command(self._plan.skill, self._plan.catalog, *words)
            sentences.append(f"To grant what it lacks, ask the user to run: {command}")
        return " ".join(sentences)

    def add_missing(self, output: str) -> None:
        """Add the modules and programs that were not found."""
        for spec in symptoms.missing_packages(output)[:_MAX_OF_A_KIND]:
            if spec not in _INSTALLERS:
                self._add_package(spec)
        for name in symptoms.missing_programs(output)[:_MAX_OF_A_KIND]:
            self._add_program(name)

    def add_failed_install(self, command: str) -> None:
        """Add the packages that a command tried to install."""
        attempted = installed_by(command)
        if not attempted:  # It named a file of them, which the server must not read for it.
            advice = "To learn how to get others, name them in the install command."
            self._sentences.append(f"A command cannot install packages, and the skill's own are installed. {advice}")
        for spec in attempted:
            if self._is_installed(spec):
                self._sentences.append(f"{package_name(spec)} is installed already, so leave that step out.")
            else:
                self._add_package(spec)

    def add_suggested_installs(self, output: str) -> None:
        """Add the packages that a script tells its user to install."""
        for spec in installed_by(output)[:_MAX_OF_A_KIND]:
            self._add_package(spec)

    def add_hosts(self, refused: Sequence[str]) -> None:
        for address in refused:
            with contextlib.suppress(ValueError):  # No grant could name it.
                Permissions(network=(address,))
                self._add(f"The skill may not connect to {address}.", "--network", address)

    def add_denied_paths(self, output: str, workdir: str, command: str) -> None:
        """`workdir` is where relative paths start."""
        if self._plan.program.confinement is None:
            return
        for denied in symptoms.denied_paths(output)[:_MAX_OF_A_KIND]:
            with contextlib.suppress(ValueError):  # It is no path, or none that a grant could name.
                self._add_denied_path(denied, workdir, command)

    def _add(self, sentence: str, *flag: str) -> None:
        """Add a sentence, and have the command printed. `flag` is what that needs for it, if anything."""
        self._sentences.append(sentence)
        self._flags.append(flag)

    def _is_installed(self, spec: str) -> bool:
        name = package_name(spec)
        return name in self._plan.program.package_names and name not in self._uninstallable

    def _add_package(self, spec: str) -> None:
        name = package_name(spec)
        if name in self._uninstallable:
            reason = self._uninstallable[name][:_MAX_REASON_CHARS].rstrip(".")
            self._add(f"The package {name} could not be installed: {reason}. `grant` tries it again.")
        elif not self._is_installed(spec):
            self._add(f"The skill has no package {name}, and cannot install one itself.", "--package", spec)

    def _add_program(self, name: str) -> None:
        if name == "bun":
            self._add_package(BUN)
        elif name == "node":
            self._add(f"{HOW_TO_GET_NODE}.", "--program", name)
        elif name not in _INSTALLERS:
            self._add(f"The program {name} was not found. The user may have to install it first.", "--program", name)

    def _add_denied_path(self, denied: DeniedPath, workdir: str, command: str) -> None:
        confinement = self._plan.program.confinement
        assert confinement
        written = denied.path
        if denied.was_spawn and os.sep not in written:
            written = locate_program(written) or written
        absolute = os.path.abspath(os.path.join(workdir, written))
        # /proc/self would lead to the server's own files here.
        path = absolute if is_within(absolute, "/proc") else os.path.realpath(absolute)
        if any(is_within(path, folder) for folder in confinement.write if os.path.isdir(folder)):
            return  # The sandbox allows all of this, so the file's own mode is the cause.

        is_readable = any(is_within(path, folder) for folder in confinement.read + confinement.write)
        if denied.was_change or _writes_to(written, command) or is_readable or not os.path.lexists(path):
            self._add_path("write", path)
        elif os.path.isfile(path) and shutil.which(path):
            self._add(f"The skill may not run {written}.", "--program", absolute)
        else:
            self._add_path("read", path)

    def _add_path(self, kind: str, path: str) -> None:
        sentence = f"The skill may not {kind} {path}."
        for choice in self._paths_to_ask_for(kind, path):
            if not refusal_of(Permissions.model_validate({kind: choice}), self._plan.skill.folder, self._plan.catalog):
                self._add(sentence, f"--{kind}", choice)
                return
        self._sentences.append(f"{sentence} No grant can allow that, so use another path.")

    def _paths_to_ask_for(self, kind: str, path: str) -> list[str]:
        """The best comes first. Making, replacing and deleting a file all take the right to change its folder."""
        if is_within(path, os.path.realpath(self._plan.config.workspace)):
            return ["${workspace}"]
        folder = os.path.dirname(path)
        holds_home = is_within(os.path.realpath(os.path.expanduser("~")), folder)
        if kind == "read" or os.path.isdir(path) or holds_home:
            return [path]
        return [folder, path]


def _writes_to(path: str, command: str) -> bool:
    """Whether a command line shows that it writes to a path, by a redirection or a call to `open`."""
    name = re.escape(os.path.basename(path))
    folder = r"[^\s>]{0,500}/" if os.path.dirname(path) else "[\"']?"  # The command may have it as a variable.
    redirects = re.search(rf">\s*{folder}{name}(?![\w.])", command)
    return bool(redirects or re.search(rf"""{name}["']{symptoms.OPENS_TO_WRITE}""", command))


def with_remedy(error: SkillError, traceback: str, plan: Plan, uninstallable: dict[str, str]) -> SkillError:
    """A handler's error, ending in the command that would allow what it lacked, if there is one."""
    message = error.message
    short_command = _SHORT_COMMAND.search(message)
    if short_command:
        message = message.replace(short_command[0], f"run: {grant_command(plan.skill, plan.catalog)}")
    elif "skillrack grant " not in message:  # It can be a callee's error, which has its remedy.
        remedy = Remedy(plan, uninstallable)
        remedy.add_missing(f"{traceback[-SCANNED_CHARS:]}\n{message[-SCANNED_CHARS:]}")
        if str(remedy):
            message = f"{message.rstrip('.')}. {remedy}"
    return SkillError(message, error.code, error.fields, error.chain)
