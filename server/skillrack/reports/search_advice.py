"""Suggests search by meaning to a rack that would gain from it."""

from importlib.util import find_spec

from skillrack.catalog.catalog import Catalog
from skillrack.problems import how_to_install


def semantic_advice(catalog: Catalog) -> str | None:
    """Given once there are more skills than are listed as tools, since a model then depends on search."""
    settings = catalog.config.settings
    count = len(catalog.visible)
    if settings.search.semantic or count <= settings.tiered.max_tools:
        return None
    advice = f"Among {count:,} skills, search by meaning finds the right one more often than keywords do. "
    advice += f"Put semantic = true under [search] in {catalog.config.file}."
    if find_spec("onnxruntime") is None:
        advice += f" It needs the semantic extra. {how_to_install('semantic')}"
    return advice
