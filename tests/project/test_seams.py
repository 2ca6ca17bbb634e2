"""What `lint-imports` cannot see: that nothing reaches round the seams for kinds and for platforms."""

import ast
import re

from harness import PROJECT
from skillrack.kinds.registry import built_in_kinds

SOURCE = PROJECT / "server" / "skillrack"


def modules_outside(package):
    files = [file for file in SOURCE.rglob("*.py") if file.relative_to(SOURCE).parts[0] != package]
    assert len(files) > 100
    return {file.relative_to(SOURCE).as_posix(): file.read_text(encoding="utf-8") for file in files}


def test_only_platforms_asks_which_platform_this_is():
    asking = re.compile(r"(?<!`)\b(sys\.platform|os\.name|platform\.system)\b")
    assert [name for name, text in modules_outside("platforms").items() if asking.search(text)] == []


def test_only_kinds_asks_which_kind_a_skill_is():
    kind_names = set(built_in_kinds())
    found = []
    for name, text in modules_outside("kinds").items():
        for comparison in ast.walk(ast.parse(text)):
            if not isinstance(comparison, ast.Compare):
                continue
            parts = list(ast.walk(comparison))
            reads_kind = any(isinstance(part, ast.Attribute) and part.attr == "kind" for part in parts)
            if reads_kind and any(isinstance(part, ast.Constant) and part.value in kind_names for part in parts):
                found.append(f"{name}:{comparison.lineno}")
    assert found == []


def test_only_the_registry_and_the_base_class_are_imported_from_kinds():
    imported = set()
    for text in modules_outside("kinds").values():
        imported |= set(re.findall(r"from skillrack\.kinds\.?([\w.]*) import", text))
    assert imported == {"registry", "kind"}
