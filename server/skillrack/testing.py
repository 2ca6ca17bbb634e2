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
    """Calls the skills of an open rack, and waits for each result."""

    def __init__(self, rack: Rack, portal: BlockingPortal, *, confirms_all: bool = False) -> None:
        self._rack = rack
        self._portal = portal
        self._origin = Origin(f"test-{os.urandom(6).hex()}", purpose="test", confirms_all=confirms_all)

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
    config: PathLike | None = None,
    *,
    skills: PathLike | Sequence[PathLike] = (),
    workspace: PathLike | None = None,
    yes: bool = False,
) -> Iterator[Caller]:
    """Start a rack for the time of a `with` block. Each skill gets an empty `data_dir`, and not its real one.

    The arguments mean what the command line's flags do.
    """
    config_file = _absolute(config) if config else None
    if config_file and not os.path.isfile(config_file):
        raise FileNotFoundError(f"There is no config file {config_file}.")
    if isinstance(skills, str | os.PathLike):
        skills = [skills]
    source = ConfigSource(
        cwd=os.getcwd(),
        file=config_file,
        skills=tuple(map(_absolute, skills)),
        workspace=_absolute(workspace) if workspace else None,
    )
    with open_source(source, confirms_all=yes) as caller:
        yield caller


@contextmanager
def open_source(source: ConfigSource, *, confirms_all: bool = False) -> Iterator[Caller]:
    """`open_rack` for a config source. The rack runs on an event loop in a thread of its own."""
    with tempfile.TemporaryDirectory() as data_root, start_blocking_portal() as portal:
        rack = Rack(source, data_root=data_root)
        failure = None
        with portal.wrap_async_context_manager(_running(rack)):
            try:
                yield Caller(rack, portal, confirms_all=confirms_all)
            except BaseException as error:  # Kept out of the task group, which would wrap it in another.
                failure = error
        if failure:
            raise failure


@asynccontextmanager
async def _running(rack: Rack) -> AsyncIterator[None]:
    async with rack.running(serving=False):
        await rack.reloader.described()  # Wait until workers have listed the skills in each NAME.skill.py file.
        yield


def _absolute(path: PathLike) -> str:
    return absolute_path(os.fspath(path), os.getcwd())
