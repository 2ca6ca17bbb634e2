"""What the two kinds that share a folder with other skills have in common: NAME.json and NAME.skill.py.

Such a skill owns only its file and the modules that this imports, and never another skill's code.
"""

import os
import re
import sys

from skillrack import limits
from skillrack.skills.code import Code, imported_words, read_files, read_source
from skillrack.skills.disk import DECORATED_SUFFIX, Listings, Stamps

# The keys that mark a JSON file as a skill's manifest.
_TELLING_KEYS = frozenset({"handler", "description", "parameters"})
_TELLING_KEY_IN_TEXT = re.compile(rb"""["'](handler|description|parameters)["']\s*:""", re.IGNORECASE)


def are_skill_keys(keys: set[str], *, has_code: bool) -> bool:
    """Whether a JSON object with these keys is meant as a skill. With NAME.py beside it, fewer are needed."""
    telling = keys & _TELLING_KEYS
    if has_code:
        return "handler" in telling or len(telling) >= 2
    return "handler" in telling and len(telling) >= 2


def looks_like_json_skill(path: str, *, has_code: bool) -> bool:
    """Whether a JSON file is meant as a skill, judged without parsing it.

    So a skill with a syntax error is reported, and any other broken JSON file is not.
    """
    try:
        with open(path, "rb") as file:
            content = file.read(limits.MANIFEST_BYTES).replace(b"\0", b"")  # UTF-16 text must match too.
    except OSError:
        return has_code
    if not content:  # As a failed save leaves it.
        return has_code
    keys = {key.lower().decode() for key in _TELLING_KEY_IN_TEXT.findall(content)}
    return are_skill_keys(keys, has_code=has_code)


def read_file_code(location: str, file: str, function: str, listings: Listings, stamps: Stamps) -> Code:
    """The code of a Python file, with the modules and packages beside it that it imports.

    `location` is the file that defines the skill: NAME.json, or `file` itself. Each path that is looked at is
    recorded in `stamps`, by which a later edit is noticed.
    """
    folder, entry = os.path.split(file)
    sources = {entry: read_source(file, stamps, limits.CODE_BYTES)}
    tried = set(sys.stdlib_module_names)
    while True:  # Each module that is found can import more.
        modules = sorted(imported_words(sources.values()) - tried)
        if not modules:
            break
        tried.update(modules)
        for module in modules[: limits.DEPENDENCIES]:
            max_bytes = limits.CODE_BYTES - sum(map(len, sources.values()))
            sources |= _read_module(folder, module, listings, stamps, max_bytes)
    return Code(
        location=location,
        folder=folder,
        entry=entry,
        function=function,
        sources=sources,
        links=_linked_sources(folder, list(sources)),
        origin=_folder_behind_link(location, file),
    )


def _read_module(folder: str, module: str, listings: Listings, stamps: Stamps, max_bytes: int) -> dict[str, bytes]:
    """The sources of a module or package in the folder, by their paths below it. Empty if there is none."""
    package = os.path.join(folder, module)
    file = f"{package}.py"
    # A path is stamped even if it is missing, so that the skill is read again when it appears.
    if stamps.take(file) and os.path.isfile(file):
        if _belongs_to_a_skill(file):
            return {}
        return {f"{module}.py": read_source(file, stamps, max_bytes)}

    sources = {}
    if stamps.take(package) and os.path.isdir(package) and not listings[package].is_skill:
        for name, source in read_files(package, listings, stamps, Stamps(), max_bytes).sources.items():
            if not _belongs_to_a_skill(os.path.join(package, name)):
                sources[f"{module}/{name}"] = source
    return sources


def _belongs_to_a_skill(python_file: str) -> bool:
    if python_file.endswith(DECORATED_SUFFIX):
        return True
    json_file = python_file.removesuffix(".py") + ".json"
    return os.path.isfile(json_file) and looks_like_json_skill(json_file, has_code=True)


def _linked_sources(folder: str, names: list[str]) -> dict[str, str]:
    """The real paths of those sources that are reached through a symlink."""
    real_folder = os.path.realpath(folder)
    links = {}
    for name in names:
        real_path = os.path.realpath(os.path.join(folder, name))
        if real_path != os.path.join(real_folder, *name.split("/")):
            links[name] = real_path
    return links


def _folder_behind_link(location: str, code_file: str) -> str | None:
    """The folder where the skill's definition really is, if that is a symlink. Code there counts as its own."""
    if not os.path.islink(location):
        return None
    real_path = os.path.realpath(location)
    if location == code_file and not real_path.lower().endswith(DECORATED_SUFFIX):
        return None  # A link named NAME.skill.py leads to some other file, which defines no skill.
    return os.path.dirname(real_path)
