"""The keys of skillrack.toml, with their types and defaults.

The string below each field is its entry in docs/reference.md, so run `python docs/generate.py` after changing one.
They are not Pydantic descriptions, which would slow the launch. A "source" says where a secret is kept:
"env:NAME", "file:PATH" or "keyring:NAME".
"""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    ValidationError,
    model_validator,
)

from skillrack.config.binding import Binding
from skillrack.config.grant import OWN_KEYS, Grant
from skillrack.config.periods import RateLimit, seconds_in
from skillrack.config.principal_names import PLACEHOLDER, shared_part
from skillrack.models import Listed, Model, PathText, SkillName, Tag

_SECRET_STORES = ("env", "file", "keyring")
_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


def _lowercase(value: object) -> object:
    """Let a choice such as "auto" be written in any letter case."""
    if isinstance(value, str):
        return value.strip().lower()
    return value


def _secret_source(text: str) -> str:
    """Check that the text says where a secret is kept, and return it as `store:name`."""
    store, _, name = text.partition(":")
    store = store.strip().lower()
    name = name.strip()
    if store not in _SECRET_STORES or not name:
        # The message does not repeat the text, because that may be the secret itself.
        raise ValueError('must say where the secret is, not hold it: "env:NAME", "file:PATH" or "keyring:NAME"')
    source = f"{store}:{name}"
    if store == "file" and shared_part(source) in ("file:", "file:./", "file:~/", "file:/") and PLACEHOLDER in name:
        # Skills are kept out of that folder, so it must hold nothing else.
        raise ValueError('must keep {principal} below a folder of its own, as in "file:secrets/{principal}/crm"')
    return source


def _duration(text: str) -> str:
    if not seconds_in(text):
        raise ValueError('must be a time such as "30m", "24h" or "7d"')
    return text


def _web_url(text: str) -> str:
    """Check that the text is an HTTP or HTTPS URL with no query and no fragment."""
    parts = urlsplit(text)
    names_a_host = parts.scheme in ("http", "https") and bool(parts.hostname)
    if not names_a_host or parts.port == 0 or re.search(r"[\s?#]", text):
        raise ValueError("must be a URL that starts with https://")
    return text


def _api_url(text: str) -> str:
    """Check the URL of an API. It may have a query, as Azure's `?api-version=` is."""
    address, _, query = text.partition("?")
    _web_url(address)
    if re.search(r"[\s#]", query):
        raise ValueError("must have no space or # in its query")
    return text


def _signing_keys_url(text: str) -> str:
    """Check a URL that signing keys are fetched from. Plain HTTP is allowed only on this machine."""
    parts = urlsplit(_web_url(text))
    if parts.scheme == "http" and parts.hostname not in _LOOPBACK_HOSTS:
        raise ValueError("must use https, or anyone on the way could replace the keys")
    return text


def _url_or_secret_source(*, scheme_pattern: str, example: str) -> AfterValidator:
    """Make a validator for a service's URL. As it may hold a password, it can also be kept like a secret."""

    def check(text: str) -> str:
        if re.match(f"{scheme_pattern}://", text):
            return text
        if re.match(r"(?i)(env|file|keyring):(?!//)", text):
            return _secret_source(text)
        raise ValueError(f'must be a URL such as "{example}", or say where one is: "env:NAME" or "file:PATH"')

    return AfterValidator(check)


def _check_shared_grant(grants: dict[str, Grant]) -> dict[str, Grant]:
    """Check that the grant to every skill has none of the keys that are for one skill alone."""
    for key in OWN_KEYS:
        if "*" in grants and getattr(grants["*"], key):
            raise ValueError(f'cannot give `{key}` to every skill with "*". Put it under [grants.NAME] for each one')
    return grants


SecretSource = Annotated[str, AfterValidator(_secret_source)]
Texts = Annotated[tuple[str, ...], Listed]
_Grants = Annotated[dict[str, Grant], AfterValidator(_check_shared_grant)]
_AnyCase = BeforeValidator(_lowercase)
_WebUrl = Annotated[str, AfterValidator(_web_url)]
_PostgresUrl = Annotated[
    str, _url_or_secret_source(scheme_pattern=r"postgres(ql)?(\+\w+)?", example="postgresql://user@host/database")
]
_RedisUrl = Annotated[str, _url_or_secret_source(scheme_pattern=r"rediss?(\+\w+)?", example="redis://host:6379")]


class Limits(Model):
    """The limits that an operator can adjust. The fixed ones are in `skillrack.limits`."""

    max_depth: int = Field(8, ge=1)
    """Skills in one chain of calls."""
    max_calls: int = Field(100, ge=0)
    """Nested calls below one top-level call."""
    max_workers: int = Field(32, ge=1)
    """Worker processes at once."""
    workers: Annotated[Literal[1, "auto"], _AnyCase] = 1
    """The `workers` of a `read_only` skill that sets none. `"auto"` is the number of cores."""
    idle_timeout: float = Field(300, gt=0)
    """Seconds until an idle worker is stopped."""
    max_questions: int = Field(9, ge=0)
    """Questions to the user in one top-level call. The Python client gives up after ten."""
    max_memory_mb: int = Field(2048, ge=32, le=2**30)
    """Memory for each worker, with its children."""
    max_temp_mb: int | None = Field(None, ge=1)
    """Files in each worker's temporary folder. By default, no limit."""
    max_processes: int | None = Field(None, ge=1, le=2**20)
    """Processes for each worker, counting itself. By default, no limit."""
    wait: float = Field(45, ge=0, le=86_400)
    """Seconds that a background call is awaited before it answers "running"."""
    inline_result: int | None = Field(None, ge=1)
    """Characters of a result that a client gets at a time. By default, no limit."""
    drain_timeout: float = Field(30, ge=0, le=86_400)
    """Seconds for calls in flight to finish after SIGTERM, and for background calls after a stdio client has left."""
    max_sessions: int = Field(10_000, ge=1)
    """HTTP sessions at once. The longest idle is dropped to make room for a new one."""


Split = Literal["principal", "session", "call"]


class Rollout(Model):
    """Which versions of a skill serve, when several folders have its name."""

    stable: str
    """The version that serves."""
    canary: str | None = None
    """A version that takes a share of the calls."""
    percent: float = Field(0, ge=0, le=100)
    """The canary's share."""
    split: Annotated[Split, _AnyCase] = "principal"
    """What stays with one version. With no principal it is the session, and with no session the call."""
    min_calls: int = Field(20, ge=1, le=100_000)
    """Calls that a canary runs before it can be rolled back automatically."""


class Log(Model):
    """What the call log keeps, and where."""

    record: Annotated[Literal["full", "hash"], _AnyCase] = "full"
    """`"hash"` stores no arguments, results or messages."""
    keep_days: float = Field(30, gt=0, le=36_500)
    """Days until that content is erased."""
    url: _PostgresUrl | None = None
    """A PostgreSQL URL, or its source, to use in place of SQLite."""


class Replicas(Model):
    """What several servers behind one load balancer share, besides the log."""

    keys: Annotated[tuple[SecretSource, ...], Listed] = ()
    """Sources of the keys that let any replica take a user's answer. Read at launch."""
    redis: _RedisUrl | None = None
    """A Redis URL, or its source, for shared rate limits."""


class Search(Model):
    """How `find_skills` ranks skills."""

    semantic: bool = False
    """Whether to match by meaning as well as by keywords."""
    model: PathText = "Xenova/all-MiniLM-L6-v2"
    """The embedding model: a Hugging Face name or a folder."""
    feedback: PathText = "feedback.jsonl"
    """The file that `skillrack feedback` writes."""


class Tiered(Model):
    """Which skills are listed as tools when `catalog` is "tiered", or is "auto" and not all of them fit."""

    pinned: Annotated[tuple[SkillName, ...], Listed] = ()
    """Skills to list first."""
    budget: int = Field(5000, ge=500)
    """Tokens for the whole tool list."""
    max_tools: int = Field(30, ge=2)
    """Tools in the list."""


class Endpoint(Model):
    """The language model that `skillrack ask` uses."""

    url: Annotated[str, AfterValidator(_api_url)]
    """An OpenAI-compatible endpoint."""
    model: str
    """The model's name there."""
    key: SecretSource | None = None
    """The source of its API key."""
    timeout: float = Field(60, gt=0, le=3600)
    """Seconds to wait for a reply."""
    routing: Annotated[Literal["search", "staged"], _AnyCase] = "search"
    """Whether the model chooses among the search's best five, or first shortlists from every skill's name."""


class Dependencies(Model):
    """Where skills' packages come from."""

    index: str | None = None
    """The only package index to install from."""
    npm_registry: _WebUrl | None = None
    """The registry for `npm:` packages. By default, the one that npm is set to."""


class SkillFilter(Model):
    """The skills that an HTTP caller may use: those with one of these names or tags. With neither key, all of them."""

    skills: Texts | None = None
    """Name patterns of the skills that it may use."""
    tags: Annotated[tuple[Tag, ...], Listed] | None = None
    """Tags of the skills that it may use."""


class Caller(SkillFilter):
    """What one token's holder, or one OAuth subject, may do."""

    rate_limit: RateLimit | None = None
    """Its top-level calls to skills, such as `"600/minute"`. Each principal is counted apart."""


class Token(Caller):
    """A named bearer token, and the skills that its holder may use."""

    source: SecretSource
    """The source of the bearer token."""


class OAuth(Model):
    """The identity provider whose JWTs the server accepts."""

    issuer: _WebUrl
    """The issuer that a JWT must name."""
    jwks_url: Annotated[str, AfterValidator(_signing_keys_url)]
    """Where its signing keys are published."""
    audience: str | None = None
    """The audience that a JWT must name. By default, `auth.url`."""
    scopes: Texts = ()
    """Scopes that a JWT must all have."""
    subjects: dict[str, Caller] = Field(default_factory=dict)  # By a JWT's subject.


class Auth(Model):
    """Who may call the server over HTTP."""

    url: _WebUrl | None = None
    """The address that clients use. OAuth needs it."""
    hosts: Texts = ()
    """More names that a request's `Host` may have. Read at launch."""
    origins: Texts = ()
    """Browser origins to accept. Read at launch."""
    tokens: dict[SkillName, Token] = Field(default_factory=dict)
    oauth: OAuth | None = None

    @model_validator(mode="after")
    def _oauth_has_url(self) -> Self:
        if self.oauth and not self.url:
            raise ValueError('needs a url for OAuth: the address that clients use, such as "https://example.com/mcp"')
        return self

    @property
    def is_on(self) -> bool:
        """Whether requests need a bearer token."""
        return bool(self.tokens or self.oauth)


class Approval(Model):
    """When a call to a skill needs a second person's yes, and whose."""

    when: Any = True
    """An expression on `input`. Only a plain false skips the approval."""
    by: Texts = ()
    """The principals who may approve, though never their own call. The operator always may."""
    expires: Annotated[str, AfterValidator(_duration)] = "24h"
    """How long a call waits."""

    _fault: str | None = PrivateAttr(default=None)

    @model_validator(mode="wrap")
    @classmethod
    def _keep_if_at_fault(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Load any table. A broken config would leave the last good one in use, and that may have no approval."""
        try:
            return validate(data)
        except ValidationError as invalid:
            table = validate({})
            table._fault = cls.first_mistake(invalid).reason if isinstance(data, dict) else "it must be a table."
            return table

    @property
    def fault(self) -> str | None:
        return self._fault

    @property
    def seconds(self) -> float:
        return seconds_in(self.expires) or 0


class SecretTable(Binding):
    """A secret that is written as a table, `[secrets.NAME]`."""

    source: SecretSource
    """The source of its value."""


class _SecretTables(Model):
    secrets: dict[str, SecretTable]


class Settings(Model):
    """The whole of skillrack.toml, as it is written. Relative paths are not yet resolved."""

    skills: Annotated[tuple[PathText, ...], Listed] = ("skills",)
    """The folders to scan for skills."""
    workspace: PathText = "work"
    """The folder that `${workspace}` stands for."""
    state: PathText | None = None
    """The folder for the call log and skills' data. By default, the user's state folder."""
    sandbox: Annotated[Literal["auto", "require", "off"], _AnyCase] = "auto"
    """How strictly skills are confined."""
    catalog: Annotated[Literal["all", "auto", "tiered", "search"], _AnyCase] = "all"
    """Which skills are listed as tools."""
    confirm: Annotated[Literal["ask", "require", "off"], _AnyCase] = "ask"
    """Whether the user confirms a destructive skill."""
    isolate_principals: bool = False
    """Whether no two principals share a worker."""
    limits: Limits = Limits()
    log: Log = Log()
    replicas: Replicas = Replicas()
    search: Search = Search()
    tiered: Tiered = Tiered()
    ask: Endpoint | None = None
    dependencies: Dependencies = Dependencies()
    auth: Auth = Auth()
    glossary: dict[str, Texts] = Field(default_factory=dict)
    """Parameter names that `skillrack check` asks to have replaced by NAME."""
    secrets: dict[str, SecretSource] = Field(default_factory=dict)
    """The source of a secret. Or a table with that as `source`, and the `hosts` and `headers` that it is bound to."""
    grants: _Grants = Field(default_factory=dict)  # By skill name.
    rollout: dict[str, Rollout] = Field(default_factory=dict)  # By skill name.
    approvals: dict[str, Approval] = Field(default_factory=dict)  # By skill name.
    _bindings: dict[str, Binding] = PrivateAttr(default_factory=dict)

    @model_validator(mode="wrap")
    @classmethod
    def _read_secret_tables(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Split each table under [secrets] into its source, which goes in `secrets` as any other, and its binding."""
        entries = data.get("secrets") if isinstance(data, dict) else None
        if not isinstance(entries, dict):
            return validate(data)
        written = {name: entry for name, entry in entries.items() if isinstance(entry, dict)}
        tables = _SecretTables.checked({"secrets": written}).secrets
        sources = {name: table.source for name, table in tables.items()}
        settings = validate(data | {"secrets": entries | sources})
        for name, table in tables.items():
            if table.hosts:
                settings._bindings[name] = Binding(hosts=table.hosts, headers=table.headers)
        return settings

    @property
    def bindings(self) -> dict[str, Binding]:
        """The host-bound secrets, by name."""
        return self._bindings

    def is_personal(self, secret_name: str) -> bool:
        """Whether each principal has a value of their own for a secret."""
        return PLACEHOLDER in self.secrets.get(secret_name, "")

    def bindings_of(self, names: Iterable[str]) -> dict[str, Binding]:
        """Those of these secrets that are host-bound."""
        return {name: self._bindings[name] for name in names if name in self._bindings}
