"""One JMESPath expression: the text between `${` and `}` in a workflow's definition."""

from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from skillrack.api.errors import SkillError
from skillrack.expressions.budget import BoundedInterpreter, SizeMeter
from skillrack.expressions.syntax_tree import Path, check_functions, filter_paths, literals, plain_path, scope_paths
from skillrack.problems import show_value

_MAX_CHARS = 2000
_MAX_ERROR_CHARS = 500
_QUOTING_HINT = "Text goes in 'single quotes', numbers in `backticks`, and a name with - in \"double quotes\""


class Expression:
    """A parsed and checked expression. It is evaluated on a scope, such as `{"input": ..., "steps": ...}`."""

    text: str
    path: Path | None
    """Its names, if it is no more than `a.b.c`."""
    refers_to: list[Path]
    """The first one or two names of each path that it reads from the scope. `()` is the whole scope."""
    filters_by: list[Path]
    """The same for the paths inside its `[?...]` filters, which read from a list's items instead."""

    literals: list[Any]
    """The values that are written in it."""

    def __init__(self, text: str) -> None:
        """Parse the text. Raises `ValueError`, worded to follow the name of the key that holds it."""
        if len(text) > _MAX_CHARS:
            raise ValueError(f"has an expression of over {_MAX_CHARS} characters")
        self.text = text.strip()
        try:
            self._tree: Any = jmespath.compile(self.text).parsed
            check_functions(self._tree)
            self.filters_by = filter_paths(self._tree)
            self.refers_to = scope_paths(self._tree)
            self.literals = literals(self._tree)
        except (JMESPathError, RecursionError) as error:
            reason = _short_reason(error)
            raise ValueError(f"has {show_value(self.text)}, which is not JMESPath: {reason}. {_QUOTING_HINT}") from None
        self.path = plain_path(self._tree)

    def evaluate(self, scope: dict[str, Any], meter: SizeMeter) -> Any:
        """Return the expression's value. Raises `SkillError` if it fails, or takes too many steps or too much space.

        `meter` measures the values that it builds, and remembers their sizes for other expressions that share it.
        """
        try:
            return BoundedInterpreter(meter).visit(self._tree, scope)
        except (JMESPathError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
            reason = str(error)[:_MAX_ERROR_CHARS]
            raise SkillError(f"${{{self.text}}} cannot be worked out: {reason}") from None


def _short_reason(error: Exception) -> str:
    """Return the library's message without the parts that repeat the expression."""
    first_line = str(error).partition("\n")[0]
    reason = first_line.partition(", for expression")[0]
    return reason.removeprefix("Invalid jmespath expression: ").rstrip(":.")
