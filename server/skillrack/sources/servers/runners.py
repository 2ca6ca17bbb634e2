"""Reads the command lines of package runners, such as uvx and npx: which packages they fetch, and what they run."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from skillrack.clients.entry import CannotImport
from skillrack.package_specs import NPM_PREFIX, normalize_spec
from skillrack.paths import absolute_path
from skillrack.problems import ProblemError
from skillrack.skills.requirements import from_script_block
from skillrack.sources.servers.wrappers import program_name

_UV_TOOL_LINES = (("uvx",), ("uv", "tool", "run"), ("uv", "tool", "uvx"), ("pipx", "run"))
_NPM_LINES = (
    ("npx",),
    ("bunx",),
    ("pnpx",),
    ("npm", "exec"),
    ("npm", "x"),
    ("bun", "x"),
    ("pnpm", "dlx"),
    ("yarn", "dlx"),
)
# Options that change nothing about what runs.
_IDLE_SWITCH = re.compile(
    r"-[yqsvnU]+|--(yes|quiet|silent|verbose|bun|refresh|isolated|native-tls|system-certs|offline|prefer-o(n|ff)line"
    r"|ignore-existing|upgrade|reinstall|frozen|locked|script|no-(cache|progress|install|sync|dev|project|config))"
)
_IDLE_OPTIONS = ("--loglevel", "--cache-dir", "--cache", "--link-mode", "--refresh-package", "--color")
_INDEX_OPTIONS = ("--index", "--index-url", "-i", "--default-index", "--extra-index-url", "--registry")
_PYTHON_OPTIONS = ("--from", "--spec", "--with", "-w", "--python", "-p", "--directory", "--project")
_NPM_OPTIONS = ("--package", "-p")
_COMMA_BETWEEN_PACKAGES = re.compile(r",(?![^\[]*\])(?=\s*[A-Za-z])")

Options = list[tuple[str, str]]


@dataclass
class Launch:
    """What a command line runs, once its runner is taken away."""

    program: str | None
    """None for the one that the first package is known by, which only npm's registry can tell."""
    arguments: list[str]
    packages: list[str] = field(default_factory=list)
    """Normalized specs, the server's own first. With none, the program is one that is installed already."""
    indexes: list[str] = field(default_factory=list)
    """The indexes or registries that the line names."""
    directory: str | None = None
    """The folder that the runner changes to."""
    project: str | None = None
    """The folder of the server's code, if the line names it."""
    python: str | None = None
    """The version of Python that the line asks for."""


def read_launch(words: Sequence[str], cwd: str) -> Launch:
    """Read a line that has no wrapper. Relative paths start at `cwd`. Raises `CannotImport`."""
    line = (program_name(words[0]), *words[1:])
    for start in _UV_TOOL_LINES:
        if line[: len(start)] == start:
            return _python_tool(*_take_options(line[len(start) :], _PYTHON_OPTIONS), cwd)
    for start in _NPM_LINES:
        if line[: len(start)] == start:
            return _npm_tool(*_take_options(line[len(start) :], _NPM_OPTIONS))
    if line[0] == "uv":
        return _uv_run(line[1:], cwd)
    return Launch(words[0], list(words[1:]))


def _take_options(words: Sequence[str], known: Sequence[str]) -> tuple[Options, list[str]]:
    """A runner's own options with their values, and the words from the first that is no option."""
    options = []
    rest = list(words)
    while rest and rest[0].startswith("-") and rest[0] != "-m":
        name, equals, value = rest.pop(0).partition("=")
        if name == "--":
            break
        if _IDLE_SWITCH.fullmatch(name):
            continue
        if name not in (*known, *_IDLE_OPTIONS, *_INDEX_OPTIONS):
            shown = name if re.fullmatch(r"--[a-z-]+|-\w", name) else "an option"
            raise CannotImport(f"its runner is given {shown}, which a skill's dependencies have no equal of")
        if not equals and rest:
            value = rest.pop(0)
        options.append((name, value))
    if not rest:
        raise CannotImport("its command names no package")
    return options, rest


def _values(options: Options, *names: str) -> list[str]:
    return [value for name, value in options if name in names]


def _python_tool(options: Options, words: list[str], cwd: str) -> Launch:
    launch = _with_uv_options(words[0], words[1:], options, cwd)
    sources = _values(options, "--from", "--spec")
    launch.packages.insert(0, _python_spec(sources[-1] if sources else words[0]))
    if not sources:
        launch.program = re.split(r"[^\w.-]", words[0])[0]
    return launch


def _with_uv_options(program: str, arguments: list[str], options: Options, cwd: str) -> Launch:
    launch = Launch(program, arguments, indexes=_values(options, *_INDEX_OPTIONS))
    for name, value in options:
        if name in ("--with", "-w"):
            launch.packages += map(_python_spec, _COMMA_BETWEEN_PACKAGES.split(value))
        elif name in ("--python", "-p"):
            launch.python = value
        elif name == "--directory":
            launch.directory = absolute_path(value, cwd)
    return launch


def _uv_run(words: Sequence[str], cwd: str) -> Launch:
    """`uv run`, which runs in a project's environment, or else with the packages that the line or its script names."""
    options, rest = _take_options(words, _PYTHON_OPTIONS)
    if rest[0] != "run":
        raise CannotImport("of uv's commands, only `uv run` and `uv tool run` can be imported")
    run_options, rest = _take_options(rest[1:], _PYTHON_OPTIONS)
    options += run_options
    is_script = rest[0].endswith(".py")
    if is_script or rest[0] == "-m":
        rest.insert(0, "python")
    launch = _with_uv_options(rest[0], rest[1:], options, cwd)
    directory = launch.directory or cwd

    script_packages = _script_packages(absolute_path(rest[1], directory)) if is_script else []
    if script_packages:
        launch.packages += script_packages
        return launch
    project = absolute_path((_values(options, "--project") or ["."])[-1], directory)
    if "--no-project" not in words and os.path.exists(os.path.join(project, "pyproject.toml")):
        return Launch(_program_in_project(rest[0], project), rest[1:], directory=launch.directory, project=project)
    if not launch.packages:
        raise CannotImport("`uv run` is given neither a project nor a package. Add --directory or --with to the entry")
    return launch


def _script_packages(script: str) -> list[str]:
    try:
        with open(script, "rb") as file:
            return [_python_spec(each.text) for each in from_script_block(file.read(), script)]
    except OSError as error:
        raise CannotImport(f"its script {script} cannot be read: {error.strerror}") from None
    except ProblemError as error:
        raise CannotImport(str(error).rstrip(".")) from None


def _program_in_project(name: str, project: str) -> str:
    """The path of a program in the environment that uv has made for a project."""
    for path in (f"bin/{name}", f"Scripts/{name}.exe"):
        program = os.path.normpath(os.path.join(project, ".venv", path))
        if os.path.exists(program):
            return program
    raise CannotImport(f"its program is not in {os.path.join(project, '.venv')}. Run `uv sync` in that project")


def _npm_tool(options: Options, words: list[str]) -> Launch:
    arguments = words[2:] if words[1:2] == ["--"] else words[1:]
    launch = Launch(None, arguments, indexes=_values(options, *_INDEX_OPTIONS))
    named = _values(options, *_NPM_OPTIONS)
    if named:
        launch.program = words[0]
    launch.packages = [_spec(NPM_PREFIX + package) for package in named or words[:1]]
    return launch


def _python_spec(text: str) -> str:
    """A spec as pip has it. uvx also takes `name@1.0` and `name@latest`."""
    text = text.removesuffix("@latest")
    return _spec(re.sub(r"@(?=v?\d[\w.+!]*$)", "==", text))


def _spec(text: str) -> str:
    try:
        return normalize_spec(text)
    except ValueError:
        raise CannotImport(
            "its package comes from a URL, a repository or a folder, and a skill's come only from the index. "
            "Install it yourself, and put its program in the entry"
        ) from None
