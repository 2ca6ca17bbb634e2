"""Finds the titles to show beside skills' names."""

from collections.abc import Collection

from skillrack.catalog.catalog import Catalog


def titles_of(catalog: Catalog) -> dict[str, str | None]:
    """By name, the title of every skill on disk. One that fails to load has only what its folder or file is called."""
    titles = {}
    for entry in catalog.entries.values():
        titles[entry.name] = entry.skill.manifest.title if entry.skill else entry.read.own_name
    for name, skill in catalog.skills.items():
        titles[name] = skill.manifest.title
    return titles


def titles_for(names: Collection[str], catalog: Catalog) -> dict[str, str]:
    """The titles of those of these skills that have one."""
    return {name: title for name, title in titles_of(catalog).items() if title and name in names}
