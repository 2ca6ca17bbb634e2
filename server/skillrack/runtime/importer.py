"""Imports a skill's modules from the sources that the server read, not from its folder.

The folder may hold a later or a broken edit by now. Modules still get their real `__file__`, so data files beside them
are found, and tracebacks name the file that the author edits.
"""

import linecache
import os
import re
import sys
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, FileFinder, ModuleSpec, SourceFileLoader
from importlib.util import decode_source, module_from_spec, spec_from_file_location
from types import CodeType, ModuleType

_PACKAGE = "_skill"
_RELATIVE_IMPORT = re.compile(rb"^\s*from\s+\.", re.MULTILINE)


class _Loader(SourceFileLoader):
    """Loads one module from source that is held in memory."""

    def __init__(self, name: str, path: str, source: bytes) -> None:
        super().__init__(name, path)
        self._source = source

    def get_code(self, fullname: str) -> CodeType:
        code = compile(self._source, self.path, "exec", dont_inherit=True)
        self._keep_lines()
        return code

    def _keep_lines(self) -> None:
        """Have tracebacks quote the lines that ran, and not those of the file as it is by then."""
        try:
            text = decode_source(self._source)
        except (SyntaxError, UnicodeDecodeError):  # `compile` passes over a comment in another encoding.
            text = self._source.decode(errors="replace")
        lines = [f"{line}\n" for line in text.split("\n")]
        linecache.cache[self.path] = (len(self._source), None, lines, self.path)  # With no time, it never expires.


class _Finder(FileFinder):
    """Finds the modules in one of the skill's folders. Only compiled extensions are looked for on the disk."""

    def __init__(self, path: str, sources: dict[str, bytes], folders: set[str]) -> None:
        super().__init__(path, (ExtensionFileLoader, EXTENSION_SUFFIXES))
        self._sources = sources
        self._folders = folders

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> ModuleSpec | None:
        stem = os.path.join(self.path, fullname.rpartition(".")[2])
        for path in (os.path.join(stem, "__init__.py"), stem + ".py"):
            if path in self._sources:
                return spec_from_file_location(fullname, path, loader=_Loader(fullname, path, self._sources[path]))
        if stem in self._folders:
            return _package(fullname, stem)
        return super().find_spec(fullname, target)


def _package(name: str, folder: str) -> ModuleSpec:
    """The spec of a package that has no __init__.py."""
    spec = ModuleSpec(name, None)
    spec.submodule_search_locations = [folder]
    return spec


def import_entry(folder: str, entry: str, files: dict[str, bytes]) -> ModuleType:
    """Import the skill's main module. `entry` and the keys of `files` are paths below the folder, with slashes."""
    sources = {_path(folder, name): source for name, source in files.items()}
    _add_path_hook(folder, sources)
    path = _path(folder, entry)
    entry_folder = os.path.dirname(path)
    sys.path[:0] = dict.fromkeys([entry_folder, folder])  # Only once, if they are the same.

    name = os.path.basename(path).removesuffix(".py").replace(".", "_")
    if name in sys.modules or _RELATIVE_IMPORT.search(sources[path]):
        # Only a module inside a package can import relatively, or share a name with one of the standard library.
        sys.modules[_PACKAGE] = module_from_spec(_package(_PACKAGE, entry_folder))
        name = f"{_PACKAGE}.{name}"
    loader = _Loader(name, path, sources[path])
    spec = spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = module_from_spec(spec)
    sys.modules[name] = module
    loader.exec_module(module)
    return module


def _path(folder: str, name: str) -> str:
    return os.path.join(folder, *name.split("/"))


def _add_path_hook(root: str, sources: dict[str, bytes]) -> None:
    """Have imports from the skill's folders use these sources."""
    folders = {root}
    for source_path in sources:
        parent = os.path.dirname(source_path)
        while parent not in folders:
            folders.add(parent)
            parent = os.path.dirname(parent)

    def hook(path: str) -> _Finder:
        path = os.path.normpath(path)
        if path not in folders:
            raise ImportError(path)
        return _Finder(path, sources, folders)

    sys.path_hooks.insert(0, hook)
