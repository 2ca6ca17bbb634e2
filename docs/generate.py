"""Write the parts of the docs that come from the code. Run it as `python docs/generate.py`.

It fills each region of reference.md that lies between `<!-- generated: NAME -->` and `<!-- end -->`, and it writes
skill.schema.json. A test fails while either file is out of date.
"""

import ast
import inspect
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, get_args, get_origin

import click
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from skillrack import limits
from skillrack.cli.main import cli
from skillrack.config.settings import Settings
from skillrack.skills.editor_schema import editor_schema
from skillrack.skills.manifest import Manifest

DOCS = Path(__file__).parent
REGION = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
# The page explains these once, above the table of commands. The first are left out of it, and the others only named.
UNLISTED_OPTIONS = ("--config", "--skills", "--workspace")
COMMON_OPTIONS = ("--json", "--since", "--until")

Row = tuple[str, ...]


def table(header: Row, rows: list[Row]) -> str:
    """Lay rows out as a Markdown table."""
    lines = []
    for row in (header, *rows):
        cells = [cell.replace("|", "\\|") for cell in row]
        lines.append(f"| {' | '.join(cells)} |\n")
    lines.insert(1, "|---" * len(header) + "|\n")
    return "".join(lines)


def plain_text(text: str) -> str:
    """Keep Markdown from reading the stars and dollar signs in a help text as formatting."""
    return text.replace("*", "\\*").replace("$", "\\$")


def attribute_docstrings(owner: ModuleType | type) -> dict[str, str]:
    """Map each name that a module or class assigns to the string written just below it."""
    tree: Any = ast.parse(inspect.getsource(owner))
    if inspect.isclass(owner):
        tree = tree.body[0]
    docstrings = {}
    for statement, following in itertools.pairwise(tree.body):
        match statement, following:
            case (
                ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)),
                ast.Expr(value=ast.Constant(value=str(text))),
            ):
                docstrings[name] = text
    return docstrings


def manifest_table() -> str:
    rows = []
    for key, schema in editor_schema()["properties"].items():
        description = plain_text(schema["description"])
        default = Manifest.model_fields[key].default
        is_worth_showing = isinstance(default, str | int | float) and default != ""
        if is_worth_showing and "Default" not in description:
            description += f" Default: `{json.dumps(default)}`."
        rows.append((f"`{key}`", description))
        for kind, kind_schema in schema.get("properties", {}).items():
            rows.append((f"`{key}.{kind}`", plain_text(kind_schema["description"])))
    return table(("Key", "Meaning"), rows)


def config_table() -> str:
    return table(("Key", "Default", "Meaning"), list(config_rows(Settings, prefix="")))


def config_rows(model: type[BaseModel], prefix: str) -> Iterator[Row]:
    """Yield a row for each key of a config table, and of the tables inside it."""
    descriptions = {}
    for base in model.__mro__[::-1]:
        if base.__module__.startswith("skillrack.config."):
            descriptions |= attribute_docstrings(base)

    for name, field in model.model_fields.items():
        key = prefix + name
        if get_origin(field.annotation) is dict:
            key += ".NAME"
        inner_model = model_within(field.annotation)
        if inner_model:
            yield from config_rows(inner_model, prefix=f"{key}.")
        elif name in descriptions:
            yield f"`{key}`", default_of(field), descriptions[name] + choices_of(field)
        else:
            # A grant inherits the kinds of permission from the manifest. Any other key with no description fails here.
            permissions = editor_schema()["properties"]["permissions"]["properties"]
            assert name in permissions, f"Describe {key} in a string below its field."
            yield f"`{key}`", default_of(field), f"Grants `permissions.{name}`."


def model_within(annotation: Any) -> type[BaseModel] | None:
    """Return the model in an annotation such as `Log`, `OAuth | None` or `dict[str, Grant]`."""
    for candidate in (annotation, *get_args(annotation)):
        if inspect.isclass(candidate) and issubclass(candidate, BaseModel):
            return candidate
    return None


def default_of(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default_factory or field.default in (None, ()):
        return ""
    return f"`{json.dumps(field.default)}`"


def choices_of(field: FieldInfo) -> str:
    if get_origin(field.annotation) is not Literal:
        return ""
    choices = [f"`{json.dumps(choice)}`" for choice in get_args(field.annotation)]
    return f" One of {', '.join(choices)}."


def commands_table() -> str:
    return table(("Command", "What it does, and its options"), list(command_rows(cli, prefix="")))


def command_rows(group: click.Group, prefix: str) -> Iterator[Row]:
    """Yield a row for each command of a group, and of the groups inside it."""
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from command_rows(command, prefix=f"{prefix}{name} ")
            continue
        context = click.Context(command)
        usage = [prefix + name]
        first_paragraph = inspect.cleandoc(command.help or "").split("\n\n")[0]
        lines = [plain_text(first_paragraph.replace("\n", " "))]
        for parameter in command.params:
            if isinstance(parameter, click.Argument):
                usage.append(argument_usage(parameter, context))
            elif parameter.opts[0] in COMMON_OPTIONS:
                usage.append(f"[{parameter.opts[0]}]")
            elif isinstance(parameter, click.Option) and parameter.opts[0] not in UNLISTED_OPTIONS:
                lines.append(option_help(parameter, context))
        yield f"`{' '.join(usage)}`", "<br>".join(lines)


def argument_usage(argument: click.Argument, context: click.Context) -> str:
    if argument.required and isinstance(argument.type, click.Choice):
        return argument.human_readable_name  # A long list of choices would stretch the table.
    return argument.make_metavar(context)


def option_help(option: click.Option, context: click.Context) -> str:
    record = option.get_help_record(context)
    assert record
    flags = re.sub(r"(INTEGER|FLOAT)( RANGE)?", "N", record[0])
    line = f"`{flags}` {plain_text(option.help or '')}".strip()
    if option.show_default:
        line += f" Default: {option.default}."
    return line


def limits_table() -> str:
    rows = []
    for name, description in attribute_docstrings(limits).items():
        rows.append((with_unit(name, getattr(limits, name)), description))
    return table(("At most", "What"), rows)


def with_unit(name: str, value: Any) -> str:
    if name.endswith("_BYTES"):
        return limits.size(value)
    if name.endswith("_SECONDS"):
        return f"{value:g} s"
    if name.endswith("_CHARS"):
        return f"{value:,} characters"
    return f"{value:,}"


def generated_files() -> dict[Path, str]:
    """Return the text that each generated file should have."""
    tables = {
        "manifest": manifest_table(),
        "config": config_table(),
        "commands": commands_table(),
        "limits": limits_table(),
    }
    reference = DOCS / "reference.md"
    filled = REGION.sub(lambda region: region[1] + tables.pop(region[2]) + region[3], reference.read_text("utf-8"))
    assert not tables, f"reference.md has no region for {', '.join(tables)}."
    return {reference: filled, DOCS / "skill.schema.json": json.dumps(editor_schema(), indent=2) + "\n"}


if __name__ == "__main__":
    for file, text in generated_files().items():
        file.write_text(text, encoding="utf-8", newline="\n")
