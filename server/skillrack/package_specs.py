"""Checks a package spec, such as "httpx>=0.28" or "npm:docx@^9", and gives it one spelling.

Only names and versions are accepted, never URLs, paths or options, so that an install runs nobody's code.
"""

import re

from packaging.requirements import InvalidRequirement, Requirement

from skillrack.problems import show_value

NPM_PREFIX = "npm:"
BUN = "npm:bun"
"""The package of the program that runs TypeScript."""

# An installer takes a spec with one of these endings for a file.
_ARCHIVES = (".whl", ".zip", ".tar", ".gz", ".tgz", ".bz2", ".tbz", ".xz", ".txz", ".lz", ".tlz", ".lzma", ".zst")
_MAX_CHARS = 300
_NPM_SPEC = re.compile(
    r"(?P<name>(?:@[a-z0-9][\w.-]*/)?[A-Za-z0-9][\w.-]*)"
    r"(?:@(?P<versions>[\w^~<>=*][\w .^~<>=*|+-]*))?",
    re.ASCII,
)


def normalize_spec(text: str) -> str:
    """The spec in its standard spelling. Raises `ValueError`, whose text continues a sentence, for anything else."""
    text = text.strip()
    spec = None
    if len(text) <= _MAX_CHARS and text.isprintable():
        spec = _npm_spec(text) if is_npm(text) else _python_spec(text)
    if spec is None:
        without_password = re.sub("://[^/]*@", "://", text)
        raise ValueError(
            f'{show_value(without_password)} must be a name with optional versions, such as "httpx>=0.28" or '
            '"npm:docx@9". URLs, paths and pip options are refused: packages come only from the configured index'
        )
    return spec


def is_npm(spec: str) -> bool:
    return spec.lower().startswith(NPM_PREFIX)


def package_name(spec: str) -> str:
    """A normalized spec without its versions and extras. An npm package keeps its prefix."""
    if is_npm(spec):
        name, _ = split_npm_spec(spec)
        return NPM_PREFIX + name
    return Requirement(spec).name


def split_npm_spec(spec: str) -> tuple[str, str]:
    """A normalized npm spec as a name and versions, as package.json has them."""
    match = _NPM_SPEC.fullmatch(spec.removeprefix(NPM_PREFIX))
    assert match
    return match["name"], match["versions"] or "*"


def _npm_spec(text: str) -> str | None:
    package = text[len(NPM_PREFIX) :].strip()
    if not _NPM_SPEC.fullmatch(package) or package.lower().endswith((".tgz", ".tar", ".tar.gz")):
        return None
    return NPM_PREFIX + package


def _python_spec(text: str) -> str | None:
    has_option = " -" in text
    if has_option:
        return None
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        return None
    if requirement.url or requirement.name.lower().endswith(_ARCHIVES):
        return None
    requirement.name = re.sub(r"[-_.]+", "-", requirement.name).lower()
    return str(requirement)
