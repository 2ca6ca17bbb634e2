"""`new` and `init`. Neither ever overwrites a file."""

import os
import shutil
from pathlib import Path

import click

from skillrack.cli.options import with_source
from skillrack.cli.output import say
from skillrack.config.source import FILE_NAME, Source, absolute
from skillrack.load.catalog import Catalog
from skillrack.load.disk import is_scanned
from skillrack.load.manifest import BUILT_IN
from skillrack.load.survey import survey
from skillrack.models import NAME

# pyproject.toml puts the same paths into the wheel.
_STARTER = ("skills/data/csv_query", "skills/files/text_search", "skills/time/time_convert", "work/sales.csv")

_MANIFEST = """\
description: Count the words in a text.
use_when: The user asks how long a text is.
avoid_when: The user wants a summary of the text.
examples: ["How many words is this paragraph?"]
version: "0.1.0"
tags: [read_only]
parameters:
  type: object
  properties:
    text: {type: string, default: "", maxLength: 100000, description: The text to measure.}
"""
_HANDLER = """\
def run(text: str) -> dict:
    return {"words": len(text.split())}
"""


@click.command()
@click.argument("name")
@click.option("--category", metavar="NAME", help="The folder to put it in, below the skills folder.")
@with_source()
def new(source: Source, name: str, category: str | None) -> None:
    """Make a working skill to start from."""
    if not NAME.fullmatch(name) or name in BUILT_IN:
        reason = f"use 1 to 64 of A-Z, a-z, 0-9, _ and -, and neither {' nor '.join(BUILT_IN)}."
        raise click.BadParameter(reason, param_hint="NAME")
    if not is_scanned(name):
        raise click.BadParameter(f"a folder named {name} is never scanned. Choose another.", param_hint="NAME")
    if category and (os.path.basename(category) != category or not is_scanned(category)):
        raise click.BadParameter(
            "must be the name of one folder, and not one that scans pass over.", param_hint="--category"
        )
    catalog = Catalog.first(survey(source))
    if not catalog.config.roots:
        raise click.ClickException(f"{catalog.config.file} lists no skills folder. Add one, or pass --skills.")
    folder = Path(catalog.config.roots[0], category or "", name)
    if name in catalog.claims or os.path.lexists(folder):
        raise click.ClickException(f"{next(iter(catalog.claims.get(name, [folder])))} exists. Choose another name.")
    folder.mkdir(parents=True)
    (folder / "handler.py").write_text(_HANDLER, encoding="utf-8")
    (folder / "skill.yaml").write_text(_MANIFEST, encoding="utf-8")
    say(f'Made {folder}. Try it:\n  skillrack call {name} --args \'{{"text": "one two"}}\'')


@click.command()
@click.argument("folder", metavar="[DIR]", required=False)
@click.option("--config", metavar="FILE", help=f"Where to write the config. Default: DIR/{FILE_NAME}.")
def init(folder: str | None, config: str | None) -> None:
    """Set a folder up with a config, a workspace and the starter skills."""
    cwd = os.getcwd()
    file = Path(absolute(config or os.path.join(folder or ".", FILE_NAME), cwd))
    target = Path(absolute(folder, cwd)) if folder else file.parent
    if file.parent != target:
        raise click.BadParameter("the config must lie in DIR, since its paths start there.", param_hint="--config")
    package = Path(__file__).parents[1]
    starter = package / "starter" if (package / "starter").is_dir() else package.parents[1]  # In a checkout.
    for name, destination in {FILE_NAME: file, **{name: target / name for name in _STARTER}}.items():
        if os.path.lexists(destination):
            say(f"kept   {destination}")
            continue
        destination.parent.mkdir(parents=True, exist_ok=True)
        if (starter / name).is_dir():
            shutil.copytree(starter / name, destination, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copyfile(starter / name, destination)
        say(f"made   {destination}")
    say(f"Next, in {target}: `skillrack list`, then `skillrack install claude-desktop` or `skillrack serve`.")
