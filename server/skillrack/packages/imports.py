"""Finds the modules that source code imports, without running it."""

import ast
import re
import warnings

_PYTHON_IMPORT_LINE = re.compile(r"^[ \t]*(?:from[ \t]+[\w.]+[ \t]+import[ \t]+\w+|import[ \t]+[\w., ]+)", re.MULTILINE)
_JAVASCRIPT_IMPORT = re.compile(
    r"""(?:^[ \t]*(?:import|export|\})[^\n'"`()]{0,500}?\bfrom|^[ \t]*import|\b(?:require|import)[ \t]*\()"""
    r"""[ \t]*["']([^"'\s]{1,214})["']""",
    re.MULTILINE,
)
_JAVASCRIPT_LINE_WITHOUT_CODE = re.compile(r"^[ \t]*(//|\*|/\*|import[ \t]+type\b).*", re.MULTILINE)


def python_imports(source: str) -> list[str]:
    """The dotted names that Python source imports, as "a.b" for `from a import b`. Relative imports are left out.

    An example in a document is often no valid Python as a whole, and its import lines are then read one by one.
    """
    names = _imports_if_valid(source)
    if names is not None:
        return names
    names = []
    for line in _PYTHON_IMPORT_LINE.findall(source):
        names += _imports_if_valid(line.strip()) or []
    return names


def _imports_if_valid(source: str) -> list[str] | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # Such as of a stray backslash in a string.
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return names


def javascript_imports(source: str) -> list[str]:
    """What JavaScript or TypeScript source names in `import` and `require`. Imports of types alone are left out."""
    return _JAVASCRIPT_IMPORT.findall(_JAVASCRIPT_LINE_WITHOUT_CODE.sub("", source))
