"""Whether a handler can take the arguments that its schema lets through. The source is parsed, never run."""

import ast
from collections.abc import Iterator

from skillrack import limits
from skillrack.authoring.lint.finding import Finding
from skillrack.problems import closest_names
from skillrack.schema.shape import Node, declared_types
from skillrack.skills.skill import Skill

Function = ast.FunctionDef | ast.AsyncFunctionDef

_HINTS = {"str": {"string"}, "int": {"integer"}, "float": {"number", "integer"}, "bool": {"boolean"}}
_HINTS |= {"list": {"array"}, "dict": {"object"}, "None": {"null"}}


def check_signature(skill: Skill) -> Iterator[Finding]:
    code = skill.code
    if not skill.traits.has_separate_schema or len(code.sources[code.entry]) > limits.MANIFEST_BYTES:
        return
    try:
        module = ast.parse(code.sources[code.entry])
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return  # That is a load error already.
    file = code.path(code.entry)
    functions = {node.name: node for node in module.body if isinstance(node, Function)}
    if code.function not in functions and not _may_bind(module, code.function):
        close = "".join(f", or rename {name}" for name in closest_names(code.function, functions))
        yield Finding("signature", skill.name, file, 1, f"There is no function {code.function}.", f"Define it{close}.")
    for name in dict.fromkeys((code.function, "check")):
        # A decorator can change what a function takes.
        if name in functions and not functions[name].decorator_list:
            for message, fix in _mismatches(functions[name], skill.parameters.json, takes_all=name == code.function):
                yield Finding("signature", skill.name, file, functions[name].lineno, message, fix)


def _may_bind(module: ast.Module, name: str) -> bool:
    for node in ast.walk(module):
        if isinstance(node, ast.alias) and (node.asname or node.name) in (name, "*"):
            return True
        if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store):
            return True
        if isinstance(node, ast.If | ast.Try | ast.With) and any(
            getattr(each, "name", "") == name for each in ast.walk(node)
        ):
            return True
    return False


def _mismatches(function: Function, schema: Node, *, takes_all: bool) -> Iterator[tuple[str, str]]:
    """`check` is given only the arguments that it names."""
    signature, properties = function.args, schema["properties"]
    positional = [*signature.posonlyargs, *signature.args]
    with_default = {each.arg for each in positional[len(positional) - len(signature.defaults) :]}
    with_default |= {
        each.arg for each, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True) if default
    }
    named = {each.arg: each for each in (*signature.args, *signature.kwonlyargs)}
    for each in signature.posonlyargs:
        if each.arg not in with_default:
            yield f"{function.name} takes {each.arg} by position only.", "Remove the / from its signature."
    for name in properties if takes_all and not signature.kwarg else ():
        if name not in named:
            way = "Add it to the function" if name.isidentifier() else "Add **arguments to the function"
            yield f"{function.name} does not take the parameter {name}.", f"{way}, or remove it from the schema."
    for name, argument in named.items():
        if name == "ctx":
            continue
        if name not in properties:
            if name not in with_default:
                close = "".join(f" Did you mean {each}?" for each in closest_names(name, properties))
                yield f"{function.name} needs {name}, which is not in the schema.", f"Add it to `parameters`.{close}"
            continue
        if name not in with_default and name not in schema.get("required", ()) and "default" not in properties[name]:
            yield (
                f"{function.name} needs {name}, which callers may leave out.",
                "Make it required, or give it a default.",
            )
        hinted, sent = _json_types(argument.annotation), set(declared_types(properties[name]))
        if argument.annotation and hinted and sent - hinted:
            told = f"{name} is {' or '.join(sorted(sent))} in the schema, but {ast.unparse(argument.annotation)}"
            yield f"{told} in {function.name}.", "Change one of them."


def _json_types(hint: ast.expr | None) -> set[str]:
    """Empty if the hint is not one of the plain ones."""
    if isinstance(hint, ast.Subscript) and ast.unparse(hint.value).endswith("Optional"):
        return (inner := _json_types(hint.slice)) and inner | {"null"}
    if isinstance(hint, ast.BinOp):
        left, right = _json_types(hint.left), _json_types(hint.right)
        return left | right if left and right else set()
    return _HINTS.get(ast.unparse(hint.value if isinstance(hint, ast.Subscript) else hint), set()) if hint else set()
