"""The `@skill` decorator."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, overload

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS = "__skillrack__"
"""The attribute of a decorated function that holds its options."""
MARKED = "__skillrack_marked__"
"""The global of a module that lists its decorated functions, each with its options."""


@overload
def skill(function: Function, /) -> Function: ...
@overload
def skill(**options: Any) -> Callable[[Function], Function]: ...
def skill(function: Any = None, /, **options: Any) -> Any:
    """Makes a typed function in a `*.skill.py` file a skill. The function itself stays as it is.

    The options are the keys of skill.yaml, such as `name`, `description`, `tags` and `permissions`, and `check`, a
    function that validates the arguments first. Without `parameters`, the schema comes from the type hints and the
    docstring.
    """

    def mark(function: Function) -> Function:
        if not callable(function):
            raise TypeError('@skill takes its options by keyword, as in @skill(name="greet")')
        setattr(function, OPTIONS, options)
        # Noted in its module, so that one which ends up out of reach can be reported.
        unwrapped = inspect.unwrap(function)
        module_globals = getattr(unwrapped, "__globals__", {})
        module_globals.setdefault(MARKED, []).append((unwrapped, options))
        return function

    if function is None:
        return mark
    return mark(function)
