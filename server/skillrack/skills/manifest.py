"""The keys of skill.yaml."""

import posixpath
import re
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field

from skillrack import limits
from skillrack.kinds.workflow.steps import StepSpec
from skillrack.models import Listed, Model, Permissions, SkillName, Tag
from skillrack.problems import BadValue, show_value

BUILT_IN = ("find_skills", "run_skill")
VERSION = re.compile(r"[\w.+-]{1,64}")
TEXT_KEYS = frozenset({"name", "version", "title", "description", "use_when", "avoid_when", "boundaries"}) | frozenset(
    {"examples", "category", "tags", "owner"}
)
_PERIODS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400}
_LONGEST_TIMEOUT = 86_400


class Rate(NamedTuple):
    calls: int
    period: str

    @property
    def seconds(self) -> int:
        return _PERIODS[self.period]


def _rate(value: object) -> Rate:
    match = re.fullmatch(r"([1-9][0-9]{0,6})\s*(?:/|per)\s*([a-z]+?)s?", str(value).strip().lower())
    for period in _PERIODS:
        if match and match[2] in (period, period[:3], period[0]):
            return Rate(int(match[1]), period)
    raise ValueError(
        f'must be calls per second, minute, hour or day, got {show_value(value)}. Try "rate_limit: 60/minute"'
    )


def _timeout(value: Any) -> float:
    if re.fullmatch(r"[0-9]*\.?[0-9]+", str(value)) and 0 < float(value) <= _LONGEST_TIMEOUT:
        return float(value)
    raise ValueError(
        f'must be a number of seconds up to {_LONGEST_TIMEOUT}, got {show_value(value)}. Try "timeout: 30"'
    )


def _version(text: str) -> str:
    if not VERSION.fullmatch(text):
        raise ValueError(f'must be up to 64 letters, digits, dots, + and -, such as "1.2.0", got {show_value(text)}')
    return text


def _execute(text: str) -> str:
    file, _, function = (part.strip() for part in text.replace("\\", "/").partition(":"))
    file, function = posixpath.normpath(file), function or "run"
    if file.startswith(("/", "../")) or not file.lower().endswith(".py") or not function.isidentifier():
        raise ValueError(
            f'must name a .py file in the skill\'s folder, such as "handler.py:run", got {show_value(text)}'
        )
    return f"{file}:{function}"


def _filled(text: str) -> str:
    if not text:
        raise ValueError("must say what the skill does")
    return text


# A list of sentences is as good as a paragraph.
_Prose = Annotated[
    str,
    BeforeValidator(lambda value: " ".join(value) if type(value) is list and {*map(type, value)} == {str} else value),
    AfterValidator(str.strip),
]


class Manifest(Model):
    name: SkillName
    version: Annotated[str, AfterValidator(_version)] = "0.0.0"
    title: str | None = None
    description: Annotated[_Prose, AfterValidator(_filled)]
    use_when: _Prose = ""
    avoid_when: _Prose = ""
    boundaries: _Prose = ""
    examples: Annotated[tuple[str, ...], Listed] = ()
    category: str | None = None
    tags: Annotated[tuple[Tag, ...], Listed] = ()
    priority: float = 0
    owner: str | None = None
    enabled: bool = True
    parameters: dict[str, Any] = Field(default_factory=dict)
    returns: dict[str, Any] | None = None
    execute: Annotated[str, AfterValidator(_execute)] = "handler.py:run"
    steps: tuple[StepSpec, ...] = Field((), max_length=limits.STEPS)
    output: Any = None
    dependencies: Annotated[tuple[str, ...], Listed] = ()
    timeout: Annotated[float, BeforeValidator(_timeout)] = 30
    retries: int = Field(0, ge=0, le=10)
    rate_limit: Annotated[Rate, BeforeValidator(_rate)] | None = None
    permissions: Permissions = Permissions()
    lint_ignore: Annotated[tuple[str, ...], Listed] = ()

    def changed(self, **changes: Any) -> "Manifest":
        """Unlike a copy, it does not carry the cached properties over."""
        return Manifest.model_construct(**{key: getattr(self, key) for key in Manifest.model_fields} | changes)

    @cached_property
    def read_only(self) -> bool:
        return "read_only" in self.tags

    @cached_property
    def domains(self) -> frozenset[str]:
        return frozenset(tag.partition(":")[2] for tag in self.tags if tag.startswith("data_domain:"))

    @cached_property
    def published_description(self) -> str:
        labelled = {
            "": self.description,
            "Use when: ": self.use_when,
            "Avoid when: ": self.avoid_when,
            "Boundaries: ": self.boundaries,
            "Examples: ": " | ".join(self.examples[:2]),
        }
        return "\n".join(label + text for label, text in labelled.items() if text)


def read_manifest(data: Any, folder_name: str) -> Manifest:
    """Raises `BadValue`. A key left empty counts as left out."""
    if not isinstance(data, dict):
        raise BadValue((), 'a manifest is a mapping of keys, starting with "description: What the skill does."')
    given = {key: value for key, value in data.items() if value is not None or key not in Manifest.model_fields}
    if isinstance(given.get("permissions"), dict):
        given["permissions"] = {kind: () if items is None else items for kind, items in given["permissions"].items()}
    try:
        manifest = Manifest.checked({"name": folder_name, **given})
    except BadValue as bad:
        if bad.key_path == ("name",) and "name" not in given:
            bad.reason += " That is the folder's or file's name: rename it, or give a `name` of those characters."
        raise
    if manifest.name in BUILT_IN:
        raise BadValue(("name",), f"{manifest.name} is the name of a built-in tool. Choose another.")
    if manifest.retries and not (manifest.read_only or "idempotent" in manifest.tags):
        raise BadValue(("retries",), "retries could repeat a side effect. Tag the skill read_only or idempotent.")
    if manifest.read_only and manifest.permissions.write:
        raise BadValue(("permissions", "write"), "a read_only skill can hold no write permission. Remove one of them.")
    if manifest.read_only and "destructive" in manifest.tags:
        raise BadValue(("tags",), "a skill cannot be both read_only and destructive. Remove one of them.")
    return manifest
