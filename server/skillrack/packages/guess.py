"""Guesses the packages and programs that a SKILL.md folder needs, from its scripts and its instructions.

These are only proposals for `grant` and `add` to show. Nothing is installed until it stands in a grant.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import BaseModel, ValidationError

from skillrack import limits
from skillrack.package_specs import BUN, NPM_PREFIX, package_name
from skillrack.packages.imports import javascript_imports, python_imports
from skillrack.packages.install_lines import installed_by
from skillrack.packages.names import may_provide, npm_package_for, python_package_for, spec_or_none
from skillrack.problems import ProblemError, read_text
from skillrack.runtime.programs.interpreters import interpreter_name
from skillrack.skills.requirements import from_script_block
from skillrack.skills.skill import Skill

_CODE_BLOCK = re.compile(r"^[ \t]*```[ \t]*(\w*)[^\n]*\n(.*?)^[ \t]*```", re.MULTILINE | re.DOTALL)
_INTERPRETER_BY_LANGUAGE = {
    "python": "python",
    "py": "python",
    "javascript": "node",
    "js": "node",
    "typescript": "node",
    "ts": "node",
}
_RUNS_BUN = re.compile(r"\b(npx( -y)? bun|bun( run)? \S+\.[jt]s)\b")
# Programs that work on files. One is proposed if the skill names it. A list, since most words are some program's name.
_KNOWN_PROGRAMS = """
    cwebp exiftool ffmpeg ffprobe gifsicle git jq latexmk libreoffice magick pandoc pdfimages pdfinfo pdflatex pdftk
    pdftoppm pdftotext qpdf rsvg-convert soffice sqlite3 tesseract typst xelatex
"""


@dataclass(frozen=True)
class Needs:
    """What a skill seems to need, besides what it asks for."""

    packages: list[str]
    programs: list[str]
    unread: list[str]
    """Each package.json that could not be read, and why."""


@dataclass(frozen=True)
class _Source:
    """A script, or an example in the instructions."""

    interpreter: str
    text: str
    file: str = "SKILL.md"


class _PackageJson(BaseModel):
    dependencies: dict[str, str] = {}


def guess_needs(skill: Skill, *, has_shell: bool) -> Needs:
    """Guess from a skill's files. With a shell the model runs the instructions' examples, so those count too."""
    assert skill.instructions
    documents = [skill.instructions.body]
    sources = list(_scripts(skill))
    if has_shell:
        documents += [_read(skill, name) for name in skill.instructions.files if _is_main_document(name)]
        sources += _examples(documents)
    all_text = "\n".join([*documents, *(source.text for source in sources)])

    # The first spec of a name is kept, and these come in the order of how exactly they name a version.
    listed, unread = _read_package_jsons(skill)
    if has_shell:
        listed += _listed_for_scripts_alone(skill)
    named = [*listed, *installed_by("\n".join(documents))]
    imported = _imported_packages(sources, skill.instructions.files, named)
    runs_bun = any(source.interpreter == "bun" for source in sources) or (has_shell and _RUNS_BUN.search(all_text))
    specs = [*named, *imported, *([BUN] if runs_bun else [])]

    declared = {package_name(spec) for spec in skill.code.packages or ()}
    by_name: dict[str, str] = {}
    for spec in specs:
        if package_name(spec) not in declared:
            by_name.setdefault(package_name(spec), spec)
    packages = sorted(by_name.values())[: limits.DEPENDENCIES // 2]

    programs = [name for name in _KNOWN_PROGRAMS.split() if _is_run_in(all_text, name)]
    return Needs(packages, programs, unread)


def _read(skill: Skill, name: str) -> str:
    """A bundled file's text. One that cannot be read gives no guesses."""
    assert skill.instructions
    if name not in skill.instructions.files:
        return ""
    try:
        return read_text(skill.code.path(name), limits.MANIFEST_BYTES).replace("\r\n", "\n")
    except ProblemError:
        return ""


def _is_main_document(name: str) -> bool:
    """Whether it is Markdown beside the SKILL.md. Pages in subfolders tend to list every optional extra."""
    return "/" not in name and name.lower().endswith(".md") and not name.lower().startswith(("readme", "changelog"))


def _scripts(skill: Skill) -> Iterator[_Source]:
    for name in skill.scripts:
        text = _read(skill, name)
        interpreter = interpreter_name(name, text.encode())
        if interpreter and not _script_block(text, name):
            yield _Source(interpreter, text, name)


def _script_block(script: str, name: str) -> list[str]:
    """The packages that a script lists for itself. It gets those without a grant, so its imports need no guess."""
    try:
        return [dependency.text for dependency in from_script_block(script.encode(), name)]
    except ProblemError:
        return []


def _listed_for_scripts_alone(skill: Skill) -> list[str]:
    """The packages that a command would lack, since they are installed only to run a script."""
    texts = [re.sub("#.*", "", line) for line in _read(skill, "requirements.txt").splitlines()]
    for name in skill.scripts:
        texts += _script_block(_read(skill, name), name)
    return list(filter(None, map(spec_or_none, texts)))


def _examples(documents: list[str]) -> Iterator[_Source]:
    for document in documents:
        for language, code in _CODE_BLOCK.findall(document):
            if language.lower() in _INTERPRETER_BY_LANGUAGE:
                yield _Source(_INTERPRETER_BY_LANGUAGE[language.lower()], code)


def _read_package_jsons(skill: Skill) -> tuple[list[str], list[str]]:
    """The specs in the skill's package.json files, and a line about each file that cannot be read."""
    assert skill.instructions
    specs = []
    unread = []
    for name in skill.instructions.files:
        if posixpath.basename(name) != "package.json":
            continue
        try:
            dependencies = _PackageJson.model_validate_json(_read(skill, name)).dependencies
        except ValidationError as invalid:
            unread.append(f"{name} cannot be read ({invalid.errors()[0]['msg']})")
            continue
        specs += [
            spec_or_none(f"{NPM_PREFIX}{package}@{versions or '*'}") for package, versions in dependencies.items()
        ]
    return list(filter(None, specs)), unread


def _own_modules(files: tuple[str, ...], importer: str) -> set[str]:
    """The names by which one of a skill's files could import the others.

    Scripts add all sorts of folders to `sys.path`, so any folder counts. The exception is a package that the importer
    is not in: `validators/docx.py` there is `validators.docx`, and says nothing of `import docx`.
    """
    packages = {file.removesuffix("__init__.py") for file in files if posixpath.basename(file) == "__init__.py"}
    names = set()
    for file in files:
        if not file.endswith(".py"):
            continue
        folder = ""
        for name in file.removesuffix(".py").split("/"):
            if folder not in packages or importer.startswith(folder):
                names.add(name)
            folder += f"{name}/"
    return names


def _imported_packages(sources: list[_Source], files: tuple[str, ...], named: list[str]) -> Iterator[str]:
    named_distributions = [package_name(spec) for spec in named]
    for source in sources:
        guesses: list[str | None] = []
        if source.interpreter == "python":
            own_modules = _own_modules(files, importer=source.file)
            foreign = [name for name in python_imports(source.text) if name.partition(".")[0] not in own_modules]
            guesses += map(python_package_for, foreign)
        elif source.interpreter != "bash":
            guesses += map(npm_package_for, javascript_imports(source.text))
        for guess in guesses:
            if guess and not may_provide(named_distributions, guess):
                yield guess


def _is_run_in(text: str, program: str) -> bool:
    """Whether a text has a program's name where a command stands: in quotes or backticks, or at the start of a line."""
    return bool(re.search(rf"""(^[ \t]*|[`"']|\| |&& ){program}([ `"']|$)""", text, re.MULTILINE))
