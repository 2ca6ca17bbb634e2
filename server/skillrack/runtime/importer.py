"""Imports a skill's modules from the sources that the server read, not from its folder.

The folder may hold a later or a broken edit by now. Modules still get their real `__file__`, so data files beside them
are found, and tracebacks name the file that the author edits.
"""

import os
import re
import sys
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, FileFinder, ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from types import CodeType, ModuleType

_PACKAGE = "_skill"


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, source: bytes) -> None:
        super().__init__(name, path)
        self._source = source

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._source, self.path, "exec", dont_inherit=True)


class _Finder(FileFinder):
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
    spec = ModuleSpec(name, None)
    spec.submodule_search_locations = [folder]
    return spec


def import_entry(folder: str, entry: str, files: dict[str, bytes]) -> ModuleType:
    sources = {os.path.join(folder, *name.split("/")): source for name, source in files.items()}
    folders = {folder}
    for path in sources:
        while (path := os.path.dirname(path)) not in folders:
            folders.add(path)

    def hook(path: str) -> _Finder:
        if (path := os.path.normpath(path)) not in folders:
            raise ImportError(path)
        return _Finder(path, sources, folders)

    path = os.path.join(folder, *entry.split("/"))
    sys.path_hooks.insert(0, hook)
    sys.path[:0] = dict.fromkeys([os.path.dirname(path), folder])
    name = os.path.basename(path).removesuffix(".py").replace(".", "_")
    if name in sys.modules or re.search(rb"^\s*from\s+\.", sources[path], re.MULTILINE):
        # Only a module inside a package can import relatively, or share a name with one of the standard library.
        sys.modules[_PACKAGE] = module_from_spec(_package(_PACKAGE, os.path.dirname(path)))
        name = f"{_PACKAGE}.{name}"
    loader = _Loader(name, path, sources[path])
    spec = spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    loader.exec_module(module)
    return module
