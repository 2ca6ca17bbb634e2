"""Turns the type hints of a `@skill` function into JSON Schemas, with pydantic. This runs in a worker."""

import math
import re
from typing import Any

from pydantic import BaseModel, PydanticUserError, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import DatetimeSchema, DecimalSchema, ModelSchema

# Formats that JSON Schema lacks. pydantic checks them when it converts the arguments.
_PYDANTIC_FORMAT = re.compile(
    r"uuid\d|ipvany.+|ipv[46].+|.+-path|base64.*|binary|password|fraction|json-string|name-email|multi-host-uri|zoneinfo"
)
# The others get a `minLength`, so that a client's "" counts as absent.
_MAY_BE_EMPTY = re.compile(r"base64.*|binary|password|.+-path")
# What pydantic shows in place of a `SecretStr`.
_MASK = "**********"


class _Generator(GenerateJsonSchema):
    def datetime_schema(self, schema: DatetimeSchema) -> JsonSchemaValue:
        """The format `date-time` demands an offset, which `NaiveDatetime` forbids."""
        if schema.get("tz_constraint") == "naive" and self.mode == "validation":
            return {"type": "string", "minLength": 1, "examples": ["2026-01-31T09:30:00"]}
        return super().datetime_schema(schema)

    def decimal_schema(self, schema: DecimalSchema) -> JsonSchemaValue:
        json_schema = super().decimal_schema(schema)
        for branch in json_schema.get("anyOf", ()):
            if branch.get("type") == "string":
                branch["minLength"] = 1
        return json_schema

    def model_schema(self, schema: ModelSchema) -> JsonSchemaValue:
        """In a result, each model's own config says whether its fields go by their aliases."""
        if self.mode == "validation":
            return super().model_schema(schema)
        outer_by_alias = self.by_alias
        self.by_alias = schema.get("config", {}).get("serialize_by_alias", False)
        try:
            return super().model_schema(schema)
        finally:
            self.by_alias = outer_by_alias


def parameters_schema(model: type[BaseModel]) -> Any:
    """The JSON Schema of a model that has a field for each parameter."""
    return _tidy(model.model_json_schema(schema_generator=_Generator))


def returns_schema(hint: Any) -> Any:
    """The JSON Schema of a return hint, or None if pydantic cannot make one."""
    try:
        schema = TypeAdapter(hint).json_schema(mode="serialization", by_alias=False, schema_generator=_Generator)
    except PydanticUserError:  # A type that pydantic does not know, such as skillrack's `Image`.
        return None
    return _tidy(schema, keeps_formats=False)


def _tidy(node: Any, *, keeps_formats: bool = True) -> Any:
    """A copy of pydantic's schema without what is of no use to a client, such as titles that repeat the names."""
    if isinstance(node, list):
        return [_tidy(item, keeps_formats=keeps_formats) for item in node]
    if not isinstance(node, dict):
        return node
    if not keeps_formats and "format" in node:
        # skillrack, not pydantic, turns results into JSON, and a time may then lack its offset. So allow any value.
        return {}
    tidy: dict[str, Any] = {}
    for keyword, value in node.items():
        if _is_left_out(keyword, value):
            continue
        if keyword in ("properties", "$defs", "patternProperties"):  # These map names to schemas.
            tidy[keyword] = {name: _tidy(schema, keeps_formats=keeps_formats) for name, schema in value.items()}
        elif keyword in ("default", "const", "enum", "examples"):  # These hold data.
            tidy[keyword] = value
        elif keyword == "format" and _PYDANTIC_FORMAT.fullmatch(str(value)):
            tidy["x-format"] = value
            if not _MAY_BE_EMPTY.fullmatch(value):
                tidy.setdefault("minLength", 1)
        else:
            tidy[keyword] = _tidy(value, keeps_formats=keeps_formats)
    return tidy


def _is_left_out(keyword: str, value: Any) -> bool:
    if keyword == "default":
        return _is_lost_in_json(value)  # The function still gets it, from its signature.
    if keyword == "format":
        return bool(value == "path")
    return keyword in ("title", "discriminator")


def _is_lost_in_json(default: Any) -> bool:
    """Whether a default is infinity or NaN, or holds a masked secret."""
    if isinstance(default, float):
        return not math.isfinite(default)
    return _MASK in str(default)
