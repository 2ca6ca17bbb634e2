"""The keys of skillrack.toml."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from skillrack.models import Listed, Model, PathText, Permissions

_AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


def _secret_source(text: str) -> str:
    kind, _, place = (part.strip() for part in text.partition(":"))
    if kind.lower() not in ("env", "file", "keyring") or not place:
        # The text is not repeated: it may well be the secret itself.
        raise ValueError('must say where the secret is, not hold it: "env:NAME", "file:PATH" or "keyring:NAME"')
    return f"{kind.lower()}:{place}"


class Limits(Model):
    max_depth: int = Field(8, ge=1)
    max_calls: int = Field(100, ge=0)
    max_workers: int = Field(32, ge=1)
    idle_timeout: float = Field(300, gt=0)


class Grant(Permissions):
    path: PathText | None = None
    scripts: bool = False


class Rollout(Model):
    stable: str
    canary: str | None = None
    percent: float = Field(0, ge=0, le=100)


class Log(Model):
    record: Annotated[Literal["full", "hash"], _AnyCase] = "full"
    keep_days: float = Field(30, gt=0, le=36_500)


class Settings(Model):
    skills: Annotated[tuple[PathText, ...], Listed] = ("skills",)
    workspace: PathText = "work"
    state: PathText | None = None
    sandbox: Annotated[Literal["auto", "require", "off"], _AnyCase] = "auto"
    catalog: Annotated[Literal["all", "tiered", "search"], _AnyCase] = "all"
    limits: Limits = Limits()
    log: Log = Log()
    secrets: dict[str, Annotated[str, AfterValidator(_secret_source)]] = Field(default_factory=dict)
    grants: dict[str, Grant] = Field(default_factory=dict)
    rollout: dict[str, Rollout] = Field(default_factory=dict)
