"""Calls skills from pytest, through the same path as a client's call: schemas, grants, the sandbox and all.

@pytest.fixture(scope="session")
def rack():
    with open_rack() as rack:
        yield rack

def test_greet(rack):
    assert rack.call("greet", {"name": "Ada"}) == "Hello, Ada!"
"""

import os
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from anyio.from_thread import BlockingPortal, start_blocking_portal

from skillrack.api.context import unwrap
from skillrack.calls.origin import Origin
from skillrack.calls.outcome import Outcome
from skillrack.config.source import ConfigSource
from skillrack.paths import absolute_path
from skillrack.rack import Rack

__all__ = ["Caller", "open_rack"]

PathLike = str | os.PathLike[str]


class Caller:
    def __init__(self, rack: Rack, portal: BlockingPortal) -> None:
        self._rack = rack
        self._portal = portal
        self._origin = Origin(f"test-{os.urandom(6).hex()}", purpose="test")

    def call(self, name: str, arguments: Mapping[str, Any] | None = None) -> Any:
        """The skill's data. A failure raises `SkillError`, with its `code` and `fields`."""
        return unwrap(self._outcome(name, arguments).members())

    def result(self, name: str, arguments: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """What a client would get as structured content, for a failure too."""
        return self._outcome(name, arguments).envelope()

    def _outcome(self, name: str, arguments: Mapping[str, Any] | None) -> Outcome:
        outcome: Outcome = self._portal.call(self._rack.dispatcher.call, name, dict(arguments or {}), self._origin)
        return outcome


@contextmanager
def open_rack(
    config: PathLike | None = None, *, skills: PathLike | Sequence[PathLike] = (), workspace: PathLike | None = None
) -> Iterator[Caller]:
    """The arguments mean what the command line's flags do. Each skill gets an empty `data_dir`, not its real one."""
    cwd = os.getcwd()
    file, folder = (absolute_path(os.fspath(path), cwd) if path else None for path in (config, workspace))
    if file and not os.path.isfile(file):
        raise FileNotFoundError(f"There is no config file {file}.")
    roots = [skills] if isinstance(skills, str | os.PathLike) else skills
    with open_source(
        ConfigSource(cwd, file, tuple(absolute_path(os.fspath(root), cwd) for root in roots), folder)
    ) as caller:
        yield caller


@contextmanager
def open_source(source: ConfigSource) -> Iterator[Caller]:
    @asynccontextmanager
    async def running(rack: Rack) -> AsyncIterator[None]:
        async with rack.running(serving=False):
            await rack.reloader.described()
            yield

    with tempfile.TemporaryDirectory() as data_root, start_blocking_portal() as portal:
        rack = Rack(source, data_root=data_root)
        failure = None
        with portal.wrap_async_context_manager(running(rack)):
            try:
                yield Caller(rack, portal)
            except BaseException as error:  # Kept out of the task group, which would wrap it in another.
                failure = error
        if failure:
            raise failure
