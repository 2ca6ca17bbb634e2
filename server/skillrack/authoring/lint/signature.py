"""The lint rule that checks a handler's signature against its schema. The source is parsed, never run.

The handler is the Python function that a call runs. An optional `check` function beside it vets the arguments first.
"""

import ast
from collections.abc import Iterator

from skillrack.authoring.lint.rule import Context, Fault
from skillrack.authoring.lint.source import Function, handler_name, parsed_handler, top_level_functions
from skillrack.problems import closest_names
from skillrack.runtime.typed import TYPED
from skillrack.schema.shape import Node, declared_types
from skillrack.skills.skill import Skill

Mismatch = tuple[str, str]
"""A message, and its fix."""

_JSON_TYPES_BY_HINT = {
    "str": {"string"},
    "int": {"integer"},
    "float": {"number", "integer"},
    "bool": {"boolean"},
    "list": {"array"},
    "dict": {"object"},
    "None": {"null"},
}


def signature(skill: Skill, context: Context) -> Iterator[Fault]:
    """Find a handler, or its `check` function, that is missing or cannot take what the schema lets through."""
    if not skill.traits.has_separate_schema:  # Only a schema that is written apart from the code can disagree with it.
        return
    module = parsed_handler(skill)
    if module is None:
        return
    file = skill.code.path(skill.code.entry)
    handler = handler_name(skill)
    functions = top_level_functions(module)
    if handler not in functions and not _may_define(module, handler):
        fix = "Define it."
        close_names = closest_names(handler, functions)
        if close_names:
            fix = f"Define it, or rename {close_names[0]}."
        yield Fault(skill.name, file, 1, f"There is no function {handler}.", fix)

    is_decorated = skill.code.function.startswith(TYPED)
    names = [handler] if is_decorated else [handler, "check"]  # @skill is given its own `check`.
    for name in dict.fromkeys(names):
        function = functions.get(name)
        # Any decorator but @skill can change what a function takes.
        if function is None or len(function.decorator_list) > int(is_decorated):
            continue
        for message, fix in _mismatches(function, skill.parameters.json, is_handler=name == handler):
            yield Fault(skill.name, file, function.lineno, message, fix)


def _may_define(module: ast.Module, name: str) -> bool:
    """Tell whether a module may get a name from an import, an assignment, or a definition inside a block."""
    for node in ast.walk(module):
        match node:
            case ast.alias() if (node.asname or node.name) in (name, "*"):
                return True
            case ast.Name(ctx=ast.Store()) if node.id == name:
                return True
            case ast.If() | ast.Try() | ast.With():
                if any(getattr(inner, "name", "") == name for inner in ast.walk(node)):
                    return True
    return False


def _mismatches(function: Function, schema: Node, *, is_handler: bool) -> Iterator[Mismatch]:
    """Compare a function with a schema. A handler is given every argument, and `check` only those that it names."""
    with_default = _names_with_default(function.args)
    by_keyword = {argument.arg: argument for argument in (*function.args.args, *function.args.kwonlyargs)}
    for argument in function.args.posonlyargs:
        if argument.arg not in with_default:
            yield f"{function.name} takes {argument.arg} by position only.", "Remove the / from its signature."
    if is_handler and not function.args.kwarg:
        for name in schema["properties"]:
            if name not in by_keyword:
                yield _not_taken(function, name)
    for name, argument in by_keyword.items():
        if name == "ctx":  # The server passes this one, and not the caller.
            continue
        if name not in with_default:
            yield from _not_always_sent(function, name, schema)
        yield from _type_mismatch(function, argument, schema)


def _names_with_default(arguments: ast.arguments) -> set[str]:
    positional = [*arguments.posonlyargs, *arguments.args]
    first_with_default = len(positional) - len(arguments.defaults)
    names = {argument.arg for argument in positional[first_with_default:]}
    for argument, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        if default is not None:
            names.add(argument.arg)
    return names


def _not_taken(function: Function, name: str) -> Mismatch:
    """Word the mismatch of a parameter that is in the schema and not in the function."""
    message = f"{function.name} does not take the parameter {name}."
    if name.isidentifier():
        return message, "Add it to the function, or remove it from the schema."
    return message, "Add **arguments to the function, or remove it from the schema."


def _not_always_sent(function: Function, name: str, schema: Node) -> Iterator[Mismatch]:
    """Check that every call will have an argument which the function has no default for."""
    properties = schema["properties"]
    if name not in properties:
        fix = "Add it to `parameters`."
        close_names = closest_names(name, properties)
        if close_names:
            fix += f" Did you mean {close_names[0]}?"
        yield f"{function.name} needs {name}, which is not in the schema.", fix
    elif name not in schema.get("required", ()) and "default" not in properties[name]:
        yield f"{function.name} needs {name}, which callers may leave out.", "Make it required, or give it a default."


def _type_mismatch(function: Function, argument: ast.arg, schema: Node) -> Iterator[Mismatch]:
    """Check that an argument's type hint allows every type that the schema does."""
    name = argument.arg
    if argument.annotation is None or name not in schema["properties"]:
        return
    hinted_types = _json_types(argument.annotation)
    schema_types = set(declared_types(schema["properties"][name]))
    if hinted_types and not schema_types <= hinted_types:
        in_schema = " or ".join(sorted(schema_types))
        in_function = ast.unparse(argument.annotation)
        yield f"{name} is {in_schema} in the schema, but {in_function} in {function.name}.", "Change one of them."


def _json_types(hint: ast.expr) -> set[str]:
    """Return the JSON types that a type hint allows, or an empty set if it is not one of the plain hints."""
    if isinstance(hint, ast.BinOp):
        return _union(_json_types(hint.left), _json_types(hint.right))
    if isinstance(hint, ast.Subscript):
        if ast.unparse(hint.value).endswith("Optional"):
            return _union(_json_types(hint.slice), {"null"})
        hint = hint.value  # Of list[str], only the list is checked.
    return _JSON_TYPES_BY_HINT.get(ast.unparse(hint), set())


def _union(first: set[str], second: set[str]) -> set[str]:
    """Join the types of two hints. If either is not understood, neither is their union."""
    if not first or not second:
        return set()
    return first | second
