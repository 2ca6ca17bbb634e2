"""The parts that manifests and the config share: a strict base model, and permissions."""

import ipaddress
import re
from typing import Annotated, Any, Self, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from skillrack.problems import BadValue, KeyPath, did_you_mean, format_key_path, show_value

NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
SECRET_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,127}")
_BEHAVIOURS = {"readonly": "read_only", "idempotent": "idempotent", "destructive": "destructive"}
_ADDRESS = re.compile(r"((?:\*\.)?[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\]):([0-9]{1,5})")


def _skill_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise ValueError(f"must be 1 to 64 of A-Z, a-z, 0-9, _ and -, got {show_value(name)}")
    return name


def _secret_name(name: str) -> str:
    if not SECRET_NAME.fullmatch(name):
        raise ValueError("must be the name of a secret, such as SHOP_TOKEN")
    return name


def _address(text: str) -> str:
    match = _ADDRESS.fullmatch(text.strip().lower())
    if not match or not 0 < int(match[2]) < 65536:
        raise ValueError(
            f'must be host:port, such as "api.example.com:443" or "*.example.com:443", got {show_value(text)}'
        )
    if match[1].startswith("["):
        return f"[{ipaddress.IPv6Address(match[1][1:-1])}]:{int(match[2])}"
    if re.fullmatch(r"\*[0-9.]+", match[1]):
        raise ValueError(f"can have a wildcard in a name, but not in an IP address, got {show_value(text)}")
    return f"{match[1]}:{int(match[2])}"


def _path(text: str) -> str:
    if not text.strip() or not text.isprintable() or "${" in text.removeprefix("${workspace}"):
        raise ValueError(f"must be a path, which may start with ${{workspace}} or ~, got {show_value(text)}")
    return text


def _tag(text: str) -> str:
    """Tags that switch a guard on do so however they are spelt: a typo must not leave the guard off."""
    head, colon, domain = text.replace("：", ":").partition(":")
    word = re.sub(r"[\s_-]", "", head).lower()
    if word == "datadomain":
        if not domain.strip():
            raise ValueError('must name its domain, such as "data_domain:shop"')
        return f"data_domain:{domain.strip().casefold()}"
    if not colon and "," in text:
        raise ValueError(f"must be one tag, got {show_value(text)}. Write several as a list: [first, second]")
    return text.strip() if colon else _BEHAVIOURS.get(word, text.strip())


def covers_address(granted: str, address: str) -> bool:
    """Both are host:port. `*.example.com` covers the names below example.com, and not that name itself."""
    return address == granted or (granted.startswith("*.") and address.endswith(granted[1:]))


def listed(value: object) -> object:
    """One item may stand for a list of one."""
    return [value] if isinstance(value, str) else value


Listed = BeforeValidator(listed)
SkillName = Annotated[str, AfterValidator(_skill_name)]
Tag = Annotated[str, AfterValidator(_tag)]
PathText = Annotated[str, AfterValidator(_path)]


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def checked(cls, data: dict[str, Any]) -> Self:
        """Validate a user's document; raises `BadValue` for its first fault."""
        try:
            return cls.model_validate(data)
        except ValidationError as invalid:
            # A misspelt key also shows as a missing one, and the misspelling is the better clue.
            error = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        # Where several types would do, pydantic ends the path with the one that it tried.
        location = tuple(step for step in error["loc"] if not re.fullmatch(r"str|bool|(dict|list)\[.*", str(step)))
        where = format_key_path(location)
        if error["type"] == "extra_forbidden":
            reason = f'unknown key "{where}". {did_you_mean(str(location[-1]), _keys(cls, location[:-1]))}'
        elif error["type"] == "missing":
            reason = f"{where} is required."
        elif error["type"] == "value_error":
            reason = f"{where} {error['ctx']['error']}.".lstrip()
        else:
            wanted = re.sub(r"^\w+ should|,.*unable.*| or instance of \w+", "", error["msg"])
            wanted = wanted.replace("valid ", "").replace("tuple", "list").replace("dictionary", "mapping")
            reason = f"{where} must{wanted}, got {show_value(error['input'])}."
        raise BadValue(location, reason)


def _keys(model: Any, location: KeyPath) -> list[str]:
    for step in location:
        if hasattr(model, "model_fields"):
            model = model.model_fields[step].annotation
        else:  # Into a mapping's values, or a list's items.
            model = get_args(model)[0 if isinstance(step, int) else -1]
        if type(None) in get_args(model):
            model = get_args(model)[0]
    return [field.alias or name for name, field in model.model_fields.items()]


class Permissions(Model):
    secrets: Annotated[tuple[Annotated[str, AfterValidator(_secret_name)], ...], Listed] = ()
    network: Annotated[tuple[Annotated[str, AfterValidator(_address)], ...], Listed] = ()
    read: Annotated[tuple[PathText, ...], Listed] = ()
    write: Annotated[tuple[PathText, ...], Listed] = ()
    calls: Annotated[tuple[SkillName, ...], Listed] = ()

    def to_json(self) -> dict[str, list[str]]:
        """The kinds that are not empty."""
        return {kind: list(items) for kind in Permissions.model_fields if (items := getattr(self, kind))}

    def __str__(self) -> str:
        return "; ".join(f"{kind} {', '.join(items)}" for kind, items in self.to_json().items())
