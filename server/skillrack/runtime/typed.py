"""Reads `@skill` functions' type hints, and gives arguments those types. pydantic is loaded only if need be."""

import inspect
import math
import sys
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any

from skillrack.api.context import Context
from skillrack.api.decorator import MARKED, OPTIONS
from skillrack.api.errors import SkillError

# In place of a function's name, these tell a worker to list a file's skills, or to call one with typed arguments.
DESCRIBE, TYPED = "?", "@"


def allow_typed_dicts(sources: dict[str, bytes]) -> None:
    """Before Python 3.12, pydantic takes only typing_extensions' TypedDict. Call this before the skill is imported."""
    if sys.version_info < (3, 12) and any(b"TypedDict" in source for source in sources.values()):
        import typing_extensions

        vars(typing)["TypedDict"] = typing_extensions.TypedDict


def _hints(function: Callable[..., Any]) -> dict[str, Any]:
    """Context is supplied, since it may have been imported for type checkers alone."""
    return typing.get_type_hints(inspect.unwrap(function), localns={"Context": Context}, include_extras=True)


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

    model, names = _model(function), [name for name in parameters if name != "ctx"]

    def convert(arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            typed = model.model_validate(arguments)
        except ValidationError as invalid:
            faults = {".".join(map(str, error["loc"])): error["msg"] for error in invalid.errors()}
            told = "".join(f"\n- {path}: {fault}" for path, fault in faults.items())
            raise SkillError(f"Correct these arguments and call again:{told}", "invalid_arguments", faults) from None
        return dict(zip(names, (getattr(typed, key) for key in model.model_fields), strict=True))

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
        options = typing.get_args(hint) if typing.get_origin(hint) in (typing.Union, types.UnionType) else ()
        notes = [note for each in (hint, *options) for note in getattr(each, "__metadata__", ())]
        told = [Field(description=note) for note in notes if isinstance(note, str)]
        # Under an alias, since a parameter may be named like something that a model has, such as `schema`.
        fields[f"field_{len(fields)}"] = (Annotated[hint, *told, Field(alias=name)], default)
    return create_model("Arguments", **fields)


def describe_module(module: types.ModuleType) -> list[dict[str, Any]]:
    members = reversed(list(vars(module).items()))
    names = {
        id(vars(each).get(OPTIONS)): name for name, each in members if callable(each) and hasattr(each, "__dict__")
    }
    entries = []
    for number, (plain, options) in enumerate(vars(module).get(MARKED, ())):
        if id(options) in names:
            entries.append(_describe(names[id(options)], getattr(module, names[id(options)])))
        else:
            fault = (
                "it cannot be reached by a name of its own in the module. Put @skill first, on a top-level function."
            )
            entries.append(
                {**_describe(f"{plain.__name__.strip('<>')}_{number}", plain), "options": {}, "fault": fault}
            )
    return entries


def _describe(name: str, function: Callable[..., Any]) -> dict[str, Any]:
    from skillrack.runtime.convert import encode

    options = {key: value for key, value in getattr(function, OPTIONS, {}).items() if key != "check"}
    line = inspect.unwrap(function).__code__.co_firstlineno
    entry = {"function": name, "line": line, "docstring": inspect.getdoc(function) or "", "options": {}, "fault": ""}
    try:
        encode(options)
        entry["options"] = options
        entry |= {"parameters": _tidy(_model(function).model_json_schema()), "returns": _returns(function)}
        encode(entry)
        return entry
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
        elif keyword == "default" and isinstance(value, float) and not math.isfinite(value):
            continue  # JSON cannot say it. The function still gets it.
        elif keyword in ("default", "const", "enum", "examples"):
            tidy[keyword] = value
        elif keyword not in ("title", "discriminator") and (keyword, value) != ("format", "path"):
            tidy[keyword] = _tidy(value, keeps_formats=keeps_formats)
    return tidy
