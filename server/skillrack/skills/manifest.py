"""The manifest of a skill: the keys of skill.yaml, and the checks on them.

A field check's `ValueError` continues a sentence that starts with the key, as in "timeout must be ...".
"""

import posixpath
import re
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from skillrack import limits
from skillrack.config.periods import RateLimit
from skillrack.models import Listed, Model, Permissions, SkillName, Tag
from skillrack.problems import BadValue, show_value
from skillrack.skills.names import with_name_as_title
from skillrack.skills.program_spec import Environment, ServerSpec, Words
from skillrack.skills.step_spec import StepSpec

BUILT_IN = ("find_skills", "run_skill")
"""The names of the server's own tools, which no skill may take."""

VERSION = re.compile(r"[\w.+-]{1,64}")

TEXT_KEYS = frozenset(
    {
        "name",
        "version",
        "title",
        "description",
        "use_when",
        "avoid_when",
        "boundaries",
        "examples",
        "category",
        "tags",
        "owner",
        "command",
        "server",
        "env",
        "once_per",
    }
)
"""The keys whose values are text even when they look like numbers, as in `version: 1.10`."""

_DECIMAL = re.compile(r"[0-9]*\.?[0-9]+")
MAX_TIMEOUT_SECONDS = 86_400
_PUBLISHED_EXAMPLES = 2
# What the manifest's model takes for false, as text.
_WORDS_FOR_OFF = ("false", "no", "off", "0", "0.0", "n", "f")


def _parse_timeout(value: Any) -> float:
    if _DECIMAL.fullmatch(str(value)) and 0 < float(value) <= MAX_TIMEOUT_SECONDS:
        return float(value)
    raise ValueError(
        f'must be a number of seconds up to {MAX_TIMEOUT_SECONDS}, got {show_value(value)}. Try "timeout: 30"'
    )


def _check_version(text: str) -> str:
    if not VERSION.fullmatch(text):
        raise ValueError(f'must be up to 64 letters, digits, dots, + and -, such as "1.2.0", got {show_value(text)}')
    return text


def _normalize_execute(text: str) -> str:
    """Check an `execute`, and return it as FILE:FUNCTION with forward slashes. The function defaults to `run`."""
    file, _, function = text.replace("\\", "/").partition(":")
    file = posixpath.normpath(file.strip())
    function = function.strip() or "run"
    is_outside_folder = file.startswith(("/", "../"))
    if is_outside_folder or not file.lower().endswith(".py") or not function.isidentifier():
        raise ValueError(
            f'must name a .py file in the skill\'s folder, such as "handler.py:run", got {show_value(text)}'
        )
    return f"{file}:{function}"


def _check_description(text: str) -> str:
    if not text:
        raise ValueError("must say what the skill does")
    return text


def _join_sentences(value: object) -> object:
    """Let a list of sentences stand for a paragraph."""
    if type(value) is list and value and all(type(item) is str for item in value):
        return " ".join(value)
    return value


_Prose = Annotated[str, BeforeValidator(_join_sentences), AfterValidator(str.strip)]


class Manifest(Model):
    """What a skill says about itself. Every kind of skill has one, whether or not it comes from a skill.yaml."""

    name: SkillName
    version: Annotated[str, AfterValidator(_check_version)] = "0.0.0"
    title: str | None = None
    description: Annotated[_Prose, AfterValidator(_check_description)]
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
    envelope: bool = False
    execute: Annotated[str, AfterValidator(_normalize_execute)] = "handler.py:run"
    steps: tuple[StepSpec, ...] = Field((), max_length=limits.STEPS)
    output: Any = None
    command: Words | None = None
    stdin: Any = None
    stdout: Annotated[Literal["text", "json"], BeforeValidator(lambda value: str(value).lower())] = "text"
    server: ServerSpec | None = None
    env: Environment = Field(default_factory=dict)
    dependencies: Annotated[tuple[str, ...], Listed] = ()
    install_on_call: bool = False
    timeout: Annotated[float, BeforeValidator(_parse_timeout)] = 30
    retries: int = Field(0, ge=0, le=10)
    background: bool = False
    durable: bool = False
    once_per: Annotated[tuple[str, ...], Listed] = ()
    workers: int | None = Field(None, ge=1, le=limits.CALLS_PER_SKILL)
    rate_limit: RateLimit | None = None
    permissions: Permissions = Permissions()
    lint_ignore: Annotated[tuple[str, ...], Listed] = ()

    def changed(self, **changes: Any) -> "Manifest":
        """Return a copy with some fields changed, without validating them.

        Unlike `model_copy`, it does not carry over the cached properties, which could then be wrong.
        """
        fields = {key: getattr(self, key) for key in Manifest.model_fields}
        fields.update(changes)
        return Manifest.model_construct(**fields)

    @cached_property
    def read_only(self) -> bool:
        return "read_only" in self.tags

    @cached_property
    def may_outlast(self) -> bool:
        """Whether a call goes on after its client has stopped waiting."""
        return self.background or self.durable

    @cached_property
    def domains(self) -> frozenset[str]:
        """The NAME of each `data_domain:NAME` tag."""
        prefix = "data_domain:"
        return frozenset(tag.removeprefix(prefix) for tag in self.tags if tag.startswith(prefix))

    @cached_property
    def published_description(self) -> str:
        """The description that clients see, with the advice on when to use the skill."""
        sections = {
            "": self.description,
            "Use when: ": self.use_when,
            "Avoid when: ": self.avoid_when,
            "Boundaries: ": self.boundaries,
            "Examples: ": " | ".join(self.examples[:_PUBLISHED_EXAMPLES]),
        }
        return "\n".join(label + text for label, text in sections.items() if text)


def is_off(value: object) -> bool:
    """Whether a value that has not been validated means false."""
    return str(value).lower() in _WORDS_FOR_OFF


def read_manifest(data: Any, default_name: str) -> Manifest:
    """Validate the data of a manifest. A `name` that is not in ASCII becomes the title. Raises `BadValue`."""
    if not isinstance(data, dict):
        raise BadValue((), 'a manifest is a mapping of keys, starting with "description: What the skill does."')
    name = data.get("name")
    if isinstance(name, str) and not name.isascii():
        data = with_name_as_title(data)
    manifest = Manifest.checked({"name": default_name, **_without_empty_keys(data)})
    if manifest.name in BUILT_IN:
        raise BadValue(("name",), f"{manifest.name} is the name of a built-in tool. Choose another.")
    _check_against_tags(manifest)
    return manifest


def _without_empty_keys(data: dict[str, Any]) -> dict[str, Any]:
    """Treat a key that is left empty as left out. An unknown key is kept, so that it is still reported."""
    given = {key: value for key, value in data.items() if value is not None or key not in Manifest.model_fields}
    permissions = given.get("permissions")
    if isinstance(permissions, dict):
        empty_kinds = {kind: () for kind, items in permissions.items() if items is None}
        given["permissions"] = permissions | empty_kinds
    return given


def _check_against_tags(manifest: Manifest) -> None:
    """Refuse what does not agree with the tags `read_only`, `idempotent` and `destructive`."""
    if manifest.retries and not (manifest.read_only or "idempotent" in manifest.tags):
        raise BadValue(("retries",), "retries could repeat a side effect. Tag the skill read_only or idempotent.")
    if manifest.read_only and manifest.permissions.write:
        raise BadValue(("permissions", "write"), "a read_only skill can hold no write permission. Remove one of them.")
    if manifest.read_only and manifest.once_per:
        raise BadValue(("once_per",), "a read_only skill has no effect that could happen twice. Remove once_per.")
    if manifest.read_only and "destructive" in manifest.tags:
        raise BadValue(("tags",), "a skill cannot be both read_only and destructive. Remove one of them.")
