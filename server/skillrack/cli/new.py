"""`skillrack new`: writes a working skill from a template. It never overwrites a file."""

import os
from collections.abc import Iterable
from pathlib import Path
from string import Template

import click

from skillrack.catalog.catalog import Catalog
from skillrack.cli.lookup import load_catalog
from skillrack.cli.new_templates import TEMPLATES
from skillrack.cli.options import config_options
from skillrack.cli.output import print_text
from skillrack.config.source import ConfigSource
from skillrack.models import NAME
from skillrack.search.terms import name_words
from skillrack.skills.disk import is_scanned
from skillrack.skills.manifest import BUILT_IN


@click.command()
@click.argument("name")
@click.option("--form", type=click.Choice(list(TEMPLATES), case_sensitive=False), default="handler", show_default=True)
@click.option("--category", metavar="NAME", help="The folder to put it in, below the skills folder.")
@config_options()
def new(source: ConfigSource, name: str, form: str, category: str | None) -> None:
    """Make a working skill to start from."""
    _check_name(name, form)
    if category:
        _check_category(category)
    catalog = load_catalog(source)
    if not catalog.config.roots:
        raise click.ClickException(f"{catalog.config.file} lists no skills folder. Add one, or pass --skills.")

    folder = Path(catalog.config.roots[0], category or "")
    files = _fill_templates(name, form)
    _check_not_taken(name, folder, files, catalog)

    for relative_path, text in files.items():
        file = folder / relative_path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
        print_text(f"made   {file}")
    tool = f"{name}_count_words" if form == "server" else name
    print_text(f"Next: `skillrack call {tool}`, `skillrack check` and `skillrack test {name}`.")


def _check_name(name: str, form: str) -> None:
    """Refuse a name under which the skill would not load."""
    if not NAME.fullmatch(name) or name in BUILT_IN:
        reason = f"use 1 to 64 of A-Z, a-z, 0-9, _ and -, and neither {' nor '.join(BUILT_IN)}."
        raise click.BadParameter(reason, param_hint="NAME")
    if form == "json" and name.lower() == "skill":
        raise click.BadParameter("skill.json is the name of a folder's manifest. Choose another.", param_hint="NAME")
    if not is_scanned(name):
        raise click.BadParameter(f"a folder named {name} is never scanned. Choose another.", param_hint="NAME")


def _check_category(category: str) -> None:
    if os.path.basename(category) != category or not is_scanned(category):
        reason = "must be the name of one folder, and not one that scans pass over."
        raise click.BadParameter(reason, param_hint="--category")


def _fill_templates(name: str, form: str) -> dict[str, str]:
    """The text of each new file, by its path below the category's folder."""
    words = " ".join(name_words(name)).capitalize()
    values = {"name": name, "words": words or "This skill"}
    files = {}
    for path_template, text_template in TEMPLATES[form].items():
        relative_path = Template(path_template).substitute(values)
        files[relative_path] = Template(text_template).substitute(values)
    return files


def _check_not_taken(name: str, folder: Path, relative_paths: Iterable[str], catalog: Catalog) -> None:
    """End the command if another skill has the name, or a file or folder is in the way."""
    taken = list(catalog.claims.get(name, ()))
    for relative_path in relative_paths:
        top_level = folder / relative_path.partition("/")[0]
        if os.path.lexists(top_level):
            taken.append(str(top_level))
    if taken:
        raise click.ClickException(f"{taken[0]} exists. Choose another name.")
