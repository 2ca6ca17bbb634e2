"""Reads `@skill` functions' type hints, and gives arguments those types.

This runs in a worker, and loads pydantic only if need be. The server's first message to a worker names the function to
run. If that name is `DESCRIBE` or starts with `TYPED`, the worker uses this module.
"""

import inspect
import sys
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any

from skillrack.api.context import Context
from skillrack.api.decorator import MARKED, OPTIONS
from skillrack.api.errors import SkillError
from skillrack.runtime.convert import encode
from skillrack.runtime.messages import FunctionDescription, ModuleDescription

DESCRIBE = "?"
"""In place of a function's name, this tells a worker to list the skills in a file, with `describe_module`."""
TYPED = "@"
"""Before a function's name, this tells a worker to pass each call's arguments through `converter`."""

Converter = Callable[[dict[str, Any]], dict[str, Any]]

_UNIONS = (typing.Union, types.UnionType)
_UNREACHABLE = "it cannot be reached by a name of its own in the module. Put @skill first, on a top-level function."


def allow_typed_dicts(sources: dict[str, bytes]) -> None:
    """Make `typing.TypedDict` one that pydantic takes. Call this before the skill is imported.

    Before Python 3.12, pydantic takes only the one from typing_extensions.
    """
    if sys.version_info < (3, 12) and any(b"TypedDict" in source for source in sources.values()):
        import typing_extensions

        vars(typing)["TypedDict"] = typing_extensions.TypedDict


def converter(function: Callable[..., Any]) -> Converter:
    """What turns a call's JSON arguments into the types that a function's hints name."""
    if not _needs_conversion(function):
        return lambda arguments: arguments
    from pydantic import ValidationError

    model = _arguments_model(function)
    names = [parameter.name for parameter in _typed_parameters(function)]

    def convert(arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            # The schema has checked the JSON's types. A strict model would refuse even a date that is given as text.
            typed = model.model_validate(arguments, strict=False)
        except ValidationError as invalid:
            raise _invalid_arguments(invalid.errors()) from None
        values = [getattr(typed, field) for field in model.model_fields]
        for_kwargs = typed.model_extra or {}
        return for_kwargs | dict(zip(names, values, strict=True))

    return convert


def _invalid_arguments(errors: list[Any]) -> SkillError:
    """pydantic's errors, as one that names each parameter."""
    faults = {}
    for error in errors:
        path = ".".join(map(str, error["loc"]))
        faults[path] = error["msg"]
    message = "Correct these arguments and call again:"
    for path, fault in faults.items():
        message += f"\n- {path}: {fault}"
    return SkillError(message, code="invalid_arguments", fields=faults)


def _hints(function: Callable[..., Any]) -> dict[str, Any]:
    """A function's type hints. `Context` is supplied, since it may have been imported for type checkers alone."""
    return typing.get_type_hints(inspect.unwrap(function), localns={"Context": Context}, include_extras=True)


def _needs_conversion(function: Callable[..., Any]) -> bool:
    """Whether any parameter has a type that JSON lacks, or a pydantic `Field` as its default."""
    for name, hint in _hints(function).items():
        if name not in ("return", "ctx") and not _is_plain(hint):
            return True
    parameters = inspect.signature(function).parameters.values()
    return any("pydantic" in type(parameter.default).__module__ for parameter in parameters)


def _is_plain(hint: Any) -> bool:
    """Whether JSON that fits the schema has this type already."""
    origin = typing.get_origin(hint)
    parts = typing.get_args(hint)
    if origin is typing.Literal:
        return all(type(part) in (str, int, bool) for part in parts)
    if origin is Annotated:
        return _is_plain(parts[0]) and all(isinstance(note, str) for note in parts[1:])
    if origin is list or origin in _UNIONS:
        return all(map(_is_plain, parts))
    return hint in (str, int, bool, list, dict, type(None), Any, Context)


def _has_own_schema(function: Callable[..., Any]) -> bool:
    return "parameters" in getattr(function, OPTIONS, {})


def _typed_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """The parameters that each take one argument. Raises `TypeError` for one that a call could not fill."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD and _has_own_schema(function):
            continue
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"the parameter {parameter} cannot be passed by name. List each parameter")
        if parameter.name != "ctx":
            parameters.append(parameter)
    return parameters


def _arguments_model(function: Callable[..., Any]) -> Any:
    """A pydantic model with a field for each of the function's parameters but `ctx`."""
    from pydantic import ConfigDict, Field, create_model

    hints = _hints(function)
    fields: dict[str, Any] = {}
    for parameter in _typed_parameters(function):
        name = parameter.name
        hint = hints.get(name, Any)
        if hint is Context:
            raise TypeError(f"name the parameter {name} ctx, to get the context")
        default = parameter.default
        if default is parameter.empty:
            default = ...  # pydantic's mark of a required field.
        descriptions = [Field(description=text) for text in _descriptions(hint)]
        notes: list[Any] = []
        if typing.get_origin(hint) is Annotated:
            hint, *notes = typing.get_args(hint)
        # Under an alias, since a parameter may be named like something that a model has, such as `schema`.
        # An alias in the hint comes later, and so wins.
        fields[f"field_{len(fields)}"] = (Annotated[hint, Field(alias=name), *notes, *descriptions], default)
    config = ConfigDict(extra="allow" if _has_own_schema(function) else "ignore")
    return create_model("Arguments", __config__=config, **fields)


def _descriptions(hint: Any) -> list[str]:
    """The texts in `Annotated[int, "text"]`, also where that is one option of a union."""
    hints = [hint]
    if typing.get_origin(hint) in _UNIONS:
        hints += typing.get_args(hint)
    notes: list[object] = []
    for candidate in hints:
        notes += getattr(candidate, "__metadata__", ())
    return [note for note in notes if isinstance(note, str)]


def describe_module(module: types.ModuleType) -> ModuleDescription:
    """Describe each function in a module that `@skill` has marked."""
    # `@skill` leaves its options on the function (OPTIONS), and adds the pair to a list in the module (MARKED).
    # A wrapper carries the same options object as the function that it wraps, so that object's id identifies a skill.
    names: dict[int, str] = {}
    for name, member in list(vars(module).items()):
        if callable(member) and hasattr(member, "__dict__"):
            names.setdefault(id(vars(member).get(OPTIONS)), name)
    descriptions = []
    for number, (function, options) in enumerate(vars(module).get(MARKED, ())):
        if id(options) in names:
            name = names[id(options)]
            description = _describe_function(name, getattr(module, name))
        else:
            # The function has no name in the module, so one is made up to report the fault under.
            name = f"{function.__name__.strip('<>')}_{number}"
            description = _describe_function(name, function)
            description["options"] = {}
            description["fault"] = _UNREACHABLE
        descriptions.append(description)
    return descriptions


def _describe_function(name: str, function: Callable[..., Any]) -> FunctionDescription:
    from skillrack.runtime.hint_schema import parameters_schema, returns_schema

    options = dict(getattr(function, OPTIONS, {}))
    options.pop("check", None)  # It is a function, which only the worker calls, and JSON cannot hold it.
    description = FunctionDescription(
        function=name,
        line=inspect.unwrap(function).__code__.co_firstlineno,
        docstring=inspect.getdoc(function) or "",
        options={},
        fault="",
        parameters={},
        returns=None,
    )
    try:
        encode(options)  # To find out now whether it can be sent.
        description["options"] = options
        model = _arguments_model(function)
        if not _has_own_schema(function):
            description["parameters"] = parameters_schema(model)
        description["returns"] = returns_schema(_hints(function).get("return", Any))
        encode(description)
    except Exception as error:  # One function's odd hint must not cost the file's other skills.
        description["parameters"] = {}
        description["returns"] = None
        description["fault"] = str(error).partition("\n")[0]
    return description
