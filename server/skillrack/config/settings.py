"""The keys of skillrack.toml."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from skillrack.models import Listed, Model, PathText, Permissions, SkillName, Tag

_AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


def _secret_source(text: str) -> str:
    kind, _, place = (part.strip() for part in text.partition(":"))
    if kind.lower() not in ("env", "file", "keyring") or not place:
        # The text is not repeated: it may well be the secret itself.
        raise ValueError('must say where the secret is, not hold it: "env:NAME", "file:PATH" or "keyring:NAME"')
    return f"{kind.lower()}:{place}"


def _url(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or re.search(r"[\s?#]", text):
        raise ValueError("must be a URL that starts with https://")
    return text


def _trusted_url(text: str) -> str:
    parts = urlsplit(_url(text))
    if parts.scheme == "http" and parts.hostname not in ("localhost", "127.0.0.1", "::1"):
        raise ValueError("must use https, or anyone on the way could replace the keys")
    return text


def _url_or_source(scheme: str, example: str) -> AfterValidator:
    def check(text: str) -> str:
        if re.match(f"{scheme}://", text):
            return text
        if re.match(r"(?i)(env|file|keyring):(?!//)", text):
            return _secret_source(text)
        raise ValueError(f'must be a URL such as "{example}", or say where one is: "env:NAME" or "file:PATH"')

    return AfterValidator(check)


SecretSource = Annotated[str, AfterValidator(_secret_source)]
Texts = Annotated[tuple[str, ...], Listed]


class Limits(Model):
    max_depth: int = Field(8, ge=1)
    max_calls: int = Field(100, ge=0)
    max_workers: int = Field(32, ge=1)
    idle_timeout: float = Field(300, gt=0)
    max_questions: int = Field(9, ge=0)
    max_memory_mb: int = Field(2048, ge=32, le=2**30)
    drain_timeout: float = Field(30, ge=0, le=86_400)


class Grant(Permissions):
    path: PathText | None = None
    scripts: bool = False


class Rollout(Model):
    stable: str
    canary: str | None = None
    percent: float = Field(0, ge=0, le=100)
    min_calls: int = Field(20, ge=1, le=100_000)


class Log(Model):
    record: Annotated[Literal["full", "hash"], _AnyCase] = "full"
    keep_days: float = Field(30, gt=0, le=36_500)
    url: Annotated[str, _url_or_source(r"postgres(ql)?(\+\w+)?", "postgresql://user@host/database")] | None = None


class Replicas(Model):
    keys: Annotated[tuple[SecretSource, ...], Listed] = ()
    redis: Annotated[str, _url_or_source(r"rediss?(\+\w+)?", "redis://host:6379")] | None = None


class Search(Model):
    semantic: bool = False
    model: PathText = "Xenova/all-MiniLM-L6-v2"
    feedback: PathText = "feedback.jsonl"


class Tiered(Model):
    pinned: Annotated[tuple[SkillName, ...], Listed] = ()
    budget: int = Field(5000, ge=500)
    max_tools: int = Field(30, ge=2)


class Endpoint(Model):
    url: Annotated[str, AfterValidator(_url)]
    model: str
    key: SecretSource | None = None
    timeout: float = Field(60, gt=0, le=3600)


class Dependencies(Model):
    index: str | None = None


class SkillFilter(Model):
    """The skills that a principal may use: those with one of these names or tags or, with neither key, all."""

    skills: Texts | None = None
    tags: Annotated[tuple[Tag, ...], Listed] | None = None


class Token(SkillFilter):
    source: SecretSource


class OAuth(Model):
    issuer: Annotated[str, AfterValidator(_url)]
    jwks_url: Annotated[str, AfterValidator(_trusted_url)]
    audience: str | None = None
    scopes: Texts = ()
    subjects: dict[str, SkillFilter] = Field(default_factory=dict)


class Auth(Model):
    url: Annotated[str, AfterValidator(_url)] | None = None
    hosts: Texts = ()
    origins: Texts = ()
    tokens: dict[SkillName, Token] = Field(default_factory=dict)
    oauth: OAuth | None = None

    @model_validator(mode="after")
    def _oauth_has_url(self) -> Self:
        if self.oauth and not self.url:
            raise ValueError('needs a url for OAuth: the address that clients use, such as "https://example.com/mcp"')
        return self

    @property
    def is_on(self) -> bool:
        return bool(self.tokens or self.oauth)


class Settings(Model):
    skills: Annotated[tuple[PathText, ...], Listed] = ("skills",)
    workspace: PathText = "work"
    state: PathText | None = None
    sandbox: Annotated[Literal["auto", "require", "off"], _AnyCase] = "auto"
    catalog: Annotated[Literal["all", "tiered", "search"], _AnyCase] = "all"
    confirm: Annotated[Literal["ask", "require", "off"], _AnyCase] = "ask"
    limits: Limits = Limits()
    log: Log = Log()
    replicas: Replicas = Replicas()
    search: Search = Search()
    tiered: Tiered = Tiered()
    ask: Endpoint | None = None
    dependencies: Dependencies = Dependencies()
    auth: Auth = Auth()
    glossary: dict[str, Texts] = Field(default_factory=dict)
    secrets: dict[str, SecretSource] = Field(default_factory=dict)
    grants: dict[str, Grant] = Field(default_factory=dict)
    rollout: dict[str, Rollout] = Field(default_factory=dict)
