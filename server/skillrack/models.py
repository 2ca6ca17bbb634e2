"""What skills' manifests and the config share: a strict Pydantic base model, checked field types, and `Permissions`.

A check's `ValueError` continues a sentence that starts with the key, as in "name must be ...".
"""

import ipaddress
import re
from collections.abc import Mapping
from typing import Annotated, Any, Self, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from skillrack.problems import BadValue, KeyPath, did_you_mean, format_key_path, show_value

NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
SECRET_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,127}")
_ADDRESS = re.compile(r"(?P<host>(?:\*\.)?[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\]):(?P<port>[0-9]{1,5})")
# The tags that change how calls to a skill are treated. Each is in its standard spelling, under its letters alone.
_BEHAVIOUR_TAGS = {"readonly": "read_only", "idempotent": "idempotent", "destructive": "destructive"}


def _check_skill_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise ValueError(f"must be 1 to 64 of A-Z, a-z, 0-9, _ and -, got {show_value(name)}")
    return name


def _check_secret_name(name: str) -> str:
    if not SECRET_NAME.fullmatch(name):
        raise ValueError("must be the name of a secret, such as SHOP_TOKEN")
    return name


def _check_path(text: str) -> str:
    has_other_variable = "${" in text.removeprefix("${workspace}")
    if not text.strip() or not text.isprintable() or has_other_variable:
        raise ValueError(f"must be a path, which may start with ${{workspace}} or ~, got {show_value(text)}")
    return text


def _normalize_address(text: str) -> str:
    """Check a `host:port`, and return it in one spelling so that addresses can be compared as text."""
    match = _ADDRESS.fullmatch(text.strip().lower())
    if not match or not 0 < int(match["port"]) < 65536:
        raise ValueError(
            f'must be host:port, such as "api.example.com:443" or "*.example.com:443", got {show_value(text)}'
        )
    host = match["host"]
    port = int(match["port"])
    if host.startswith("["):
        return f"[{ipaddress.IPv6Address(host[1:-1])}]:{port}"
    if re.fullmatch(r"\*[0-9.]+", host):
        raise ValueError(f"can have a wildcard in a name, but not in an IP address, got {show_value(text)}")
    return f"{host}:{port}"


def _normalize_tag(text: str) -> str:
    """Check a tag. One that the server acts on, such as "Read-Only" or "Data Domain: x", gets its standard spelling.

    Otherwise a slip in the spelling would make it an ordinary tag, and the protection that it asks for would be off.
    """
    before_colon, colon, after_colon = text.replace("：", ":").partition(":")
    letters = re.sub(r"[\s_-]", "", before_colon).lower()
    if letters == "datadomain":
        domain = after_colon.strip()
        if not domain:
            raise ValueError('must name its domain, such as "data_domain:shop"')
        return f"data_domain:{domain.casefold()}"
    if colon:
        return text.strip()
    if "," in text:
        raise ValueError(f"must be one tag, got {show_value(text)}. Write several as a list: [first, second]")
    return _BEHAVIOUR_TAGS.get(letters, text.strip())


def _wrap_string_in_list(value: object) -> object:
    if isinstance(value, str):
        return [value]
    return value


Listed = BeforeValidator(_wrap_string_in_list)
"""Marks a list field in which a single string may stand for a list of one."""

SkillName = Annotated[str, AfterValidator(_check_skill_name)]
Tag = Annotated[str, AfterValidator(_normalize_tag)]
PathText = Annotated[str, AfterValidator(_check_path)]
_SecretName = Annotated[str, AfterValidator(_check_secret_name)]
Address = Annotated[str, AfterValidator(_normalize_address)]


class Model(BaseModel):
    """The base of the models that users write. They are frozen, and refuse unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def checked(cls, data: dict[str, Any]) -> Self:
        """Validate a user's document. Raises `BadValue` for its first mistake, in plain words."""
        try:
            return cls.model_validate(data)
        except ValidationError as invalid:
            raise cls.first_mistake(invalid) from None

    @classmethod
    def first_mistake(cls, invalid: ValidationError) -> BadValue:
        errors = invalid.errors()
        # A misspelt key also shows as a missing one, and the misspelling is the better clue.
        unknown_keys = [error for error in errors if error["type"] == "extra_forbidden"]
        first_error = (unknown_keys or errors)[0]
        key_path = _without_type_names(first_error["loc"])
        return BadValue(key_path, _explain(first_error, key_path, cls))


def _without_type_names(error_path: KeyPath) -> KeyPath:
    """Drop what Pydantic adds to a path where several types would do: the name of the one that it tried."""
    return tuple(key for key in error_path if not re.fullmatch(r"str|bool|(dict|list)\[.*", str(key)))


def _explain(error: Mapping[str, Any], key_path: KeyPath, model: type[Model]) -> str:
    """Reword one of Pydantic's errors for someone who writes YAML or TOML rather than Python."""
    key = format_key_path(key_path)
    if error["type"] == "extra_forbidden":
        known_keys = _keys_allowed_at(model, key_path[:-1])
        return f'unknown key "{key}". {did_you_mean(str(key_path[-1]), known_keys)}'
    if error["type"] == "missing":
        return f"{key} is required."
    if error["type"] == "value_error":  # From one of our own checks.
        return f"{key} {error['ctx']['error']}.".lstrip()
    # For example, "Input should be a valid tuple" becomes " be a list".
    expected = re.sub(r"^\w+ should|,.*unable.*| or instance of \w+", "", error["msg"])
    expected = expected.replace("valid ", "").replace("tuple", "list").replace("dictionary", "mapping")
    return f"{key} must{expected}, got {show_value(error['input'])}."


def _keys_allowed_at(model: type[Model], key_path: KeyPath) -> list[str]:
    """Return the keys of the nested model at `key_path`, which is found by following the type annotations."""
    annotation: Any = model
    for key in key_path:
        if hasattr(annotation, "model_fields"):
            annotation = annotation.model_fields[key].annotation
        elif isinstance(key, int):
            annotation = get_args(annotation)[0]  # A list's items.
        else:
            annotation = get_args(annotation)[-1]  # A mapping's values.
        if type(None) in get_args(annotation):
            annotation = get_args(annotation)[0]  # The X of `X | None`.
    return [field.alias or name for name, field in annotation.model_fields.items()]


class Permissions(Model):
    """What a skill may use outside itself. A manifest asks for these, and the config grants them."""

    secrets: Annotated[tuple[_SecretName, ...], Listed] = ()
    network: Annotated[tuple[Address, ...], Listed] = ()
    read: Annotated[tuple[PathText, ...], Listed] = ()
    write: Annotated[tuple[PathText, ...], Listed] = ()
    calls: Annotated[tuple[SkillName, ...], Listed] = ()  # The other skills that it may call.

    def to_json(self) -> dict[str, list[str]]:
        """Return the items of each kind of permission, leaving out the kinds that have none."""
        items_by_kind = {}
        for kind in Permissions.model_fields:
            items = getattr(self, kind)
            if items:
                items_by_kind[kind] = list(items)
        return items_by_kind

    def joined(self, other: "Permissions") -> "Permissions":
        """Return these permissions together with the other's."""
        items_by_kind = {}
        for kind in Permissions.model_fields:
            items = (*getattr(self, kind), *getattr(other, kind))
            items_by_kind[kind] = tuple(dict.fromkeys(items))
        return Permissions().model_copy(update=items_by_kind)

    def __str__(self) -> str:
        return "; ".join(f"{kind} {', '.join(items)}" for kind, items in self.to_json().items())


def covers_address(granted: str, address: str) -> bool:
    """Whether a granted `host:port` covers another.

    `*.example.com` covers the names below example.com, but not that name itself.
    """
    if address == granted:
        return True
    return granted.startswith("*.") and address.endswith(granted[1:])
