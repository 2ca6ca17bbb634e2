"""`new` and `init`. Neither ever overwrites a file."""

import os
import shutil
from pathlib import Path
from string import Template

import click

from skillrack.cli.options import load_catalog, with_source
from skillrack.cli.output import say
from skillrack.cli.templates import TEMPLATES
from skillrack.config.edit import set_keys
from skillrack.config.source import FILE_NAME, ConfigSource
from skillrack.models import NAME
from skillrack.paths import absolute_path
from skillrack.search.terms import name_words
from skillrack.skills.disk import is_scanned
from skillrack.skills.manifest import BUILT_IN

# pyproject.toml puts the same paths into the wheel.
_STARTER = ("skills/data/csv_query", "skills/files/text_search", "skills/time/time_convert", "work/sales.csv")
_DOCUMENTS, _DOCUMENT_GRANTS = "skills/documents", ("doc_to_markdown", "doc_digest")


@click.command()
@click.argument("name")
@click.option("--form", type=click.Choice(list(TEMPLATES), case_sensitive=False), default="handler", show_default=True)
@click.option("--category", metavar="NAME", help="The folder to put it in, below the skills folder.")
@with_source()
def new(source: ConfigSource, name: str, form: str, category: str | None) -> None:
    """Make a working skill to start from."""
    if not NAME.fullmatch(name) or name in BUILT_IN:
        reason = f"use 1 to 64 of A-Z, a-z, 0-9, _ and -, and neither {' nor '.join(BUILT_IN)}."
        raise click.BadParameter(reason, param_hint="NAME")
    if form == "json" and name.lower() == "skill":
        raise click.BadParameter("skill.json is the name of a folder's manifest. Choose another.", param_hint="NAME")
    if not is_scanned(name):
        raise click.BadParameter(f"a folder named {name} is never scanned. Choose another.", param_hint="NAME")
    if category and (os.path.basename(category) != category or not is_scanned(category)):
        raise click.BadParameter(
            "must be the name of one folder, and not one that scans pass over.", param_hint="--category"
        )
    catalog = load_catalog(source)
    if not catalog.config.roots:
        raise click.ClickException(f"{catalog.config.file} lists no skills folder. Add one, or pass --skills.")
    folder = Path(catalog.config.roots[0], category or "")
    values = {"name": name, "words": " ".join(name_words(name)).capitalize() or "This skill"}
    files = {
        Template(file).substitute(values): Template(text).substitute(values) for file, text in TEMPLATES[form].items()
    }
    taken = [
        *catalog.claims.get(name, ()),
        *filter(os.path.lexists, (folder / file.partition("/")[0] for file in files)),
    ]
    if taken:
        raise click.ClickException(f"{taken[0]} exists. Choose another name.")
    for file, text in files.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(text, encoding="utf-8")
        say(f"made   {folder / file}")
    say(f"Next: `skillrack call {name}`, `skillrack check` and `skillrack test {name}`.")


@click.command()
@click.argument("folder", metavar="[DIR]", required=False)
@click.option("--config", metavar="FILE", help=f"Where to write the config. Default: DIR/{FILE_NAME}.")
@click.option("--documents", is_flag=True, help="Add the skills for PDF and Word files, which install packages.")
def init(folder: str | None, config: str | None, documents: bool) -> None:
    """Set a folder up with a config, a workspace and the starter skills."""
    cwd = os.getcwd()
    file = Path(absolute_path(config or os.path.join(folder or ".", FILE_NAME), cwd))
    target = Path(absolute_path(folder, cwd)) if folder else file.parent
    if file.parent != target:
        raise click.BadParameter("the config must lie in DIR, since its paths start there.", param_hint="--config")
    package = Path(__file__).parents[1]
    starter = package / "starter" if (package / "starter").is_dir() else package.parents[1]  # In a checkout.
    is_new, names = not os.path.lexists(file), (*_STARTER, _DOCUMENTS) if documents else _STARTER
    for name, destination in {FILE_NAME: file, **{name: target / name for name in names}}.items():
        if os.path.lexists(destination):
            say(f"kept   {destination}")
            continue
        destination.parent.mkdir(parents=True, exist_ok=True)
        if (starter / name).is_dir():
            shutil.copytree(starter / name, destination, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copyfile(starter / name, destination)
        say(f"made   {destination}")
    if is_new and not documents:
        set_keys(str(file), ["grants"], dict.fromkeys(_DOCUMENT_GRANTS))
    elif documents and not is_new:
        say(f"They need grants: {' and '.join(f'`skillrack grant {name}`' for name in _DOCUMENT_GRANTS)}.")
    say(f"Next, in {target}: `skillrack list`, then `skillrack install claude-desktop` or `skillrack serve`.")
