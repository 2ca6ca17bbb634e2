"""`skillrack init`: copies a config, a workspace and the starter skills into a folder. It never overwrites a file."""

import os
import shutil
from pathlib import Path

import click

from skillrack.cli.output import print_text
from skillrack.config.edit import set_keys
from skillrack.config.source import FILE_NAME
from skillrack.paths import absolute_path

# pyproject.toml puts the same paths into the wheel.
_STARTER_PATHS = ("skills/data/csv_query", "skills/files/text_search", "skills/time/time_convert", "work/sales.csv")
_DOCUMENTS_PATH = "skills/documents"
# The starter config has a grant for each of these.
_DOCUMENT_SKILLS = ("doc_to_markdown", "doc_digest")


@click.command()
@click.argument("folder", metavar="[DIR]", required=False)
@click.option("--config", metavar="FILE", help=f"Where to write the config. Default: DIR/{FILE_NAME}.")
@click.option("--documents", is_flag=True, help="Add the skills for PDF and Word files, which install packages.")
def init(folder: str | None, config: str | None, documents: bool) -> None:
    """Set a folder up with a config, a workspace and the starter skills."""
    config_file = _config_path(folder, config)
    target = _target_folder(folder, config_file)
    is_new_config = not os.path.lexists(config_file)

    starter = _starter_folder()
    _copy_unless_present(starter / FILE_NAME, config_file)
    for path in _STARTER_PATHS:
        _copy_unless_present(starter / path, target / path)
    if documents:
        _copy_unless_present(starter / _DOCUMENTS_PATH, target / _DOCUMENTS_PATH)

    if is_new_config and not documents:
        # The skills were not copied, so their grants are removed.
        set_keys(str(config_file), ["grants"], dict.fromkeys(_DOCUMENT_SKILLS, None))
    elif documents and not is_new_config:
        commands = [f"`skillrack grant {name}`" for name in _DOCUMENT_SKILLS]
        print_text(f"They need grants: {' and '.join(commands)}.")
    print_text(f"Next, in {target}: `skillrack list`, then `skillrack install claude-desktop` or `skillrack serve`.")


def _config_path(folder: str | None, config: str | None) -> Path:
    """Where the config goes: to --config, or else into DIR, or else into the working folder."""
    if not config:
        config = os.path.join(folder or ".", FILE_NAME)
    return Path(absolute_path(config, os.getcwd()))


def _target_folder(folder: str | None, config_file: Path) -> Path:
    """The folder to set up, which is always the config's."""
    if not folder:
        return config_file.parent
    target = Path(absolute_path(folder, os.getcwd()))
    if target != config_file.parent:
        raise click.BadParameter("the config must lie in DIR, since its paths start there.", param_hint="--config")
    return target


def _starter_folder() -> Path:
    """Where the starter files are: inside the installed package, or at the top of a checkout."""
    package = Path(__file__).parents[1]
    if (package / "starter").is_dir():
        return package / "starter"
    return package.parents[1]


def _copy_unless_present(original: Path, destination: Path) -> None:
    """Copy a file or a folder, and print whether it was made or kept."""
    if os.path.lexists(destination):
        print_text(f"kept   {destination}")
        return
    destination.parent.mkdir(parents=True, exist_ok=True)
    if original.is_dir():
        shutil.copytree(original, destination, ignore=shutil.ignore_patterns("__pycache__"))
    else:
        shutil.copyfile(original, destination)
    print_text(f"made   {destination}")
