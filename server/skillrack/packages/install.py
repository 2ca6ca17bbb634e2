"""Installs one set of packages into a draft folder, and renames that when it is whole."""

import json
import os
import re
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import anyio.to_thread

from skillrack.files import make_private_folder, remove_folder
from skillrack.packages.installer_process import InstallContext
from skillrack.packages.npm import install_modules
from skillrack.packages.sets import LEFT_OUT_FILE, PackageSet
from skillrack.packages.uv import install_wheels

# How uv and npm say that they reached no index. That is no fault of any package, so none is left out for it.
_NO_CONNECTION = re.compile(r"error sending request|\bcode E(NOTFOUND|AI_AGAIN|CONN\w+|TIMEDOUT|NETUNREACH)\b")


class InstallFailed(Exception):
    """A set could not be installed. The text says why."""


async def install_set(packages: PackageSet, context: InstallContext) -> None:
    """Install as much of a set as can be. Raises `InstallFailed` or `OSError`.

    If the set is installed but lacks some packages, this tries those again.
    """
    async with _draft_folder(packages) as draft:
        failure = await _install(packages.specs, draft, packages, context)
        if failure is None:
            _publish(draft, packages, left_out={})
            return
    if not packages.optional or len(packages.specs) == 1:
        raise InstallFailed(failure)

    search = _Search(packages, context)
    await search.run(failure)
    if not search.accepted:
        raise InstallFailed(failure)
    async with _draft_folder(packages) as draft:
        failure = await _install(search.accepted, draft, packages, context)
        if failure:
            raise InstallFailed(failure)
        _publish(draft, packages, search.left_out)


class _Search:
    """Finds which optional packages install together, by halving each group that does not."""

    def __init__(self, packages: PackageSet, context: InstallContext) -> None:
        self._packages = packages
        self._context = context
        self.accepted = list(packages.required)
        self.left_out: dict[str, str] = {}
        """By spec, why it does not install beside the accepted ones."""

    async def run(self, failure: str) -> None:
        """`failure` is why the whole set does not install."""
        if self.accepted:
            failure_of_required = await self._try_adding(())
            if failure_of_required:
                raise InstallFailed(failure_of_required)
        await self._split(self._packages.optional, failure)

    async def _split(self, specs: Sequence[str], failure: str) -> None:
        """Accept or leave out each of some specs, which have failed together."""
        if len(specs) == 1:
            self.left_out[specs[0]] = failure
            return
        middle = len(specs) // 2
        for half in (specs[:middle], specs[middle:]):
            failure_of_half = await self._try_adding(half)
            if failure_of_half:
                await self._split(half, failure_of_half)
            else:
                self.accepted += half

    async def _try_adding(self, specs: Sequence[str]) -> str | None:
        async with _draft_folder(self._packages) as draft:
            return await _install([*self.accepted, *specs], draft, self._packages, self._context, is_trial=True)


async def _install(
    specs: Sequence[str], target: str, packages: PackageSet, context: InstallContext, *, is_trial: bool = False
) -> str | None:
    """Install some of a set's specs. Returns why they do not install, or None if they do."""
    if packages.is_npm:
        failure = await install_modules(specs, target, packages.index, context)
    else:
        failure = await install_wheels(specs, target, packages.index, context, is_trial=is_trial)
    if failure and _NO_CONNECTION.search(failure):
        raise InstallFailed(failure)
    return failure


@asynccontextmanager
async def _draft_folder(packages: PackageSet) -> AsyncIterator[str]:
    parent = os.path.dirname(packages.folder)
    make_private_folder(parent)
    draft = tempfile.mkdtemp(dir=parent, prefix=".")
    try:
        yield draft
    finally:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(remove_folder, draft)


def _publish(draft: str, packages: PackageSet, left_out: dict[str, str]) -> None:
    """Make a draft the set's folder, unless that already holds as much."""
    if left_out:
        Path(draft, LEFT_OUT_FILE).write_text(json.dumps(left_out))
    try:
        os.rename(draft, packages.folder)
    except OSError:
        if not packages.is_installed():
            raise
        if len(left_out) < len(packages.left_out()):
            _swap_contents(draft, packages.folder)


def _swap_contents(draft: str, folder: str) -> None:
    """Give a folder a draft's contents. The folder must stay, since running workers' sandboxes are tied to it."""
    new_names = os.listdir(draft)
    old_contents = tempfile.mkdtemp(dir=draft)
    try:
        _move(os.listdir(folder), folder, old_contents)
    except OSError:  # Windows refuses while a worker has one of the files open.
        _move(os.listdir(old_contents), old_contents, folder)
        raise
    _move(new_names, draft, folder)


def _move(names: list[str], source: str, target: str) -> None:
    for name in names:
        os.rename(os.path.join(source, name), os.path.join(target, name))
