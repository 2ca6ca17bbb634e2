"""Checks the skills that lie inside an added skill's folder. They are served too, though nobody chose them."""

import os

from skillrack.catalog.catalog import Catalog
from skillrack.paths import is_within
from skillrack.problems import SourceError
from skillrack.sources.lock import folder_of
from skillrack.sources.offers import Offer
from skillrack.sources.staging import Staged


def check_nested(staged: Staged, catalog: Catalog) -> list[str]:
    """The names of the nested skills that are new. Raises `SourceError` if one would take a name or a grant."""
    folder = folder_of(staged.skill.name, catalog.config)
    new_names = []
    for nested in staged.nested:
        location = os.path.join(folder, os.path.relpath(nested.folder, staged.skill.folder))
        if location in catalog.claims.get(nested.name, ()):
            continue
        harm = _harm_of(nested, folder, catalog)
        if harm:
            raise SourceError(f"{staged.skill.name} has a skill {nested.name} inside it, which would {harm}.")
        new_names.append(nested.name)
    return new_names


def _harm_of(nested: Offer, folder: str, catalog: Catalog) -> str | None:
    config = catalog.config
    grant = config.settings.grants.get(nested.name)
    if grant and (grant.path is None or is_within(config.resolve(grant.path), os.path.realpath(folder))):
        return f"claim the grant under that name. Remove that grant from {config.file}, or give it a `path`"
    yields_name = nested.skill is not None and nested.skill.yields_name
    if nested.name in catalog.claims and not yields_name:
        return "compete with the one that you have. Rename or remove yours first"
    return None
