"""Reads `@skill` functions' type hints, and gives arguments those types. pydantic is loaded only if need be."""

import inspect
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any

from skillrack.api.context import Context
from skillrack.api.decorator import OPTIONS
from skillrack.api.errors import SkillError

# In place of a function's name, these tell a worker to list a file's skills, or to call one with typed arguments.
DESCRIBE, TYPED = "?", "@"


def _hints(function: Callable[..., Any]) -> dict[str, Any]:
    return typing.get_type_hints(function, include_extras=True)


def _is_plain(hint: Any) -> bool:
    """Whether JSON that fits the schema has this type already."""
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return all(type(part) in (str, int, bool) for part in parts)
    if origin is Annotated:
        return _is_plain(parts[0]) and all(isinstance(note, str) for note in parts[1:])
    if origin in (list, typing.Union, types.UnionType):
        return all(map(_is_plain, parts))
    return hint in (str, int, bool, list, dict, type(None), Any, Context)


def converter(function: Callable[..., Any]) -> Callable[[dict[str, Any]], dict[str, Any]]:
    hints = {name: hint for name, hint in _hints(function).items() if name not in ("return", "ctx")}
    parameters = inspect.signature(function).parameters
    if all(map(_is_plain, hints.values())) and not any(
        "pydantic" in type(each.default).__module__ for each in parameters.values()
    ):
        return lambda arguments: arguments
    from pydantic import ValidationError

    model = _model(function)

    def convert(arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            typed = model.model_validate(arguments)
        except ValidationError as invalid:
            faults = {".".join(map(str, error["loc"])): error["msg"] for error in invalid.errors()}
            told = "".join(f"\n- {path}: {fault}" for path, fault in faults.items())
            raise SkillError(f"Correct these arguments and call again:{told}", "invalid_arguments", faults) from None
        return {field.alias: getattr(typed, key) for key, field in model.model_fields.items()}

    return convert


def _model(function: Callable[..., Any]) -> Any:
    from pydantic import Field, create_model

    hints, fields = _hints(function), dict[str, Any]()
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"the parameter {parameter} cannot be passed by name. List each parameter")
        if name == "ctx":
            continue
        hint, default = hints.get(name, Any), ... if parameter.default is parameter.empty else parameter.default
        if hint is Context:
            raise TypeError(f"name the parameter {name} ctx, to get the context")
        notes = typing.get_args(hint)[1:] if typing.get_origin(hint) is Annotated else ()
        told = [Field(description=note) for note in notes if isinstance(note, str)]
        # Under an alias, since a parameter may be named like something that a model has, such as `schema`.
        fields[f"field_{len(fields)}"] = (Annotated[hint, *told, Field(alias=name)], default)
    return create_model("Arguments", **fields)


def describe_module(module: types.ModuleType) -> list[dict[str, Any]]:
    found: dict[int, dict[str, Any]] = {}
    for name, function in list(vars(module).items()):
        if inspect.isfunction(function) and hasattr(function, OPTIONS) and function.__module__ == module.__name__:
            found.setdefault(id(function), _describe(name, function))
    return list(found.values())


def _describe(name: str, function: Callable[..., Any]) -> dict[str, Any]:
    from skillrack.worker.convert import encode

    options = {key: value for key, value in getattr(function, OPTIONS).items() if key != "check"}
    line = inspect.unwrap(function).__code__.co_firstlineno
    entry = {"function": name, "line": line, "docstring": inspect.getdoc(function) or "", "options": {}, "fault": ""}
    try:
        encode(options)
        entry["options"] = options
        return {**entry, "parameters": _tidy(_model(function).model_json_schema()), "returns": _returns(function)}
    except Exception as error:  # One function's odd hint must not cost the file's other skills.
        return {**entry, "parameters": {}, "returns": None, "fault": str(error).partition("\n")[0]}


def _returns(function: Callable[..., Any]) -> Any:
    from pydantic import PydanticUserError, TypeAdapter

    try:
        schema = TypeAdapter(_hints(function).get("return", Any)).json_schema(mode="serialization", by_alias=False)
    except PydanticUserError:  # Media, for one.
        return None
    return _tidy(schema, keeps_formats=False)


def _tidy(node: Any, *, keeps_formats: bool = True) -> Any:
    """Without pydantic's titles, which only repeat the names."""
    if isinstance(node, list):
        return [_tidy(each, keeps_formats=keeps_formats) for each in node]
    if not isinstance(node, dict):
        return node
    if not keeps_formats and "format" in node:
        return {}  # Results are converted by our rules and not pydantic's: a time may lack its offset.
    tidy = {}
    for keyword, value in node.items():
        if keyword in ("properties", "$defs", "patternProperties"):
            tidy[keyword] = {name: _tidy(each, keeps_formats=keeps_formats) for name, each in value.items()}
        elif keyword in ("default", "const", "enum", "examples"):
            tidy[keyword] = value
        elif keyword not in ("title", "discriminator") and (keyword, value) != ("format", "path"):
            tidy[keyword] = _tidy(value, keeps_formats=keeps_formats)
    return tidy
