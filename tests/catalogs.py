"""Reads a test's folder into a catalog, with no server."""

from skillrack.catalog.catalog import Catalog
from skillrack.catalog.snapshot import take_snapshot
from skillrack.config.source import ConfigSource
from skillrack.kinds.registry import built_in_kinds


def load(home):
    return Catalog.first(take_snapshot(ConfigSource(str(home.path)), built_in_kinds()))
