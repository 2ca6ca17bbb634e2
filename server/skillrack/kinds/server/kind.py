"""Reads a folder whose manifest has `server` in place of a handler, and passes its tools' calls on.

The folder is one skill, which holds the grant, the data folder and the workers, and is hidden from the model. The
catalog serves each of its tools as a skill too. Only the server can say which those are, so a new folder is read twice:
`read` marks it as undescribed, `describe` starts the server and pins its list, and the next `read` makes the tools.
"""

import time
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial

from skillrack.api.errors import SkillError
from skillrack.catalog.catalog import Catalog
from skillrack.catalog.import_faults import store_fault
from skillrack.config.source import Config
from skillrack.kinds.build import build_skill, is_switched_off, note_name, problems_in
from skillrack.kinds.kind import Kind, RunningCall
from skillrack.kinds.programs import program_code, with_advice
from skillrack.kinds.server.manifest import read_server_manifest
from skillrack.kinds.server.tools import list_tools, why_changed
from skillrack.problems import Problem, ProblemError, did_you_mean
from skillrack.runtime.servers import LIST_HAS_CHANGED
from skillrack.skills.code import Code
from skillrack.skills.pins import Pins, pin_file, read_pins, record_listing
from skillrack.skills.read_result import ReadResult
from skillrack.skills.reader import Candidate
from skillrack.skills.skill import Skill, ToolList, Traits
from skillrack.workers.result import Result
from skillrack.workers.runner import Runner

_HANDLER = "skillrack.runtime.servers.gateway:Gateway"
# Long enough for one reload to use a failure. After that, saving a file tries the server again.
_FAILURE_SECONDS = 3


@dataclass(frozen=True)
class _Unlisted:
    """An attempt to list a server's tools that pinned nothing."""

    code: Code
    config: Config
    problem: Problem | None
    """None if the server was not started, for want of a grant."""
    expires_at: float

    def holds_for(self, code: Code, config: Config) -> bool:
        return self.code.identity == code.identity and self.config == config and time.monotonic() < self.expires_at


class ServerKind(Kind):
    """The server is a child of the skill's confined worker or, if it has a URL, is reached from there."""

    name = "server"
    traits = Traits(starts_program=True, has_own_parameters=False, has_trigger_keys=False)

    def __init__(self) -> None:
        self._unlisted: dict[str, _Unlisted] = {}
        """By location."""

    def claims(self, candidate: Candidate) -> bool:
        return candidate.is_skill_folder and "server" in candidate.manifest.keys

    def read(self, candidate: Candidate) -> Skill | None:
        data = candidate.manifest.data
        result = candidate.result
        note_name(data, result)
        if is_switched_off(data):
            return None
        server = self._build(candidate)

        file = pin_file(server, candidate.config.state)
        result.stamps.take(file)
        pins = read_pins(file)
        if pins:
            _warn_of_idle_patterns(server, pins, result)
            return replace(server, tools=list_tools(pins, server.manifest))

        result.stand_in = server  # It must be there to be granted what it lacks.
        unlisted = self._unlisted.get(server.location)
        if unlisted is None or not unlisted.holds_for(server.code, candidate.config):
            result.undescribed = server.code
            return None
        if unlisted.problem:
            raise ProblemError(unlisted.problem)
        return server

    def _build(self, candidate: Candidate) -> Skill:
        """The server's own skill, with no tools yet."""
        manifest_file = candidate.manifest.file
        with problems_in(manifest_file, candidate.result):
            manifest = read_server_manifest(candidate.manifest.data, candidate.result.name)
        assert manifest.server
        settings = manifest.server.model_dump(mode="json", include={"command", "url", "headers"})
        code = program_code(candidate, manifest, _HANDLER, {**settings, "env": manifest.env})
        skill = build_skill(self, manifest, manifest_file, code, candidate.result, own_keys=("server", "env"))
        return replace(skill, tools=ToolList())

    async def describe(self, code: Code, catalog: Catalog, runner: Runner) -> None:
        server = catalog.entries[code.location].skill
        assert server
        problem = await self.probe(server, catalog, runner)
        store_fault(catalog.config.state, code, problem)
        self._unlisted[code.location] = _Unlisted(code, catalog.config, problem, time.monotonic() + _FAILURE_SECONDS)

    async def probe(self, skill: Skill, catalog: Catalog, runner: Runner) -> Problem | None:
        """Start the server, if it may run, and compare its tools with their pins. The first list is pinned."""
        plan = runner.plan(skill, catalog)
        try:
            listing = await runner.list_tools(skill, catalog)
            if listing:
                record_listing(pin_file(skill, catalog.config.state), listing.data, plan.program.redact)
        except SkillError as error:
            message = with_advice(error, plan).message
            return skill.manifest_file.error_at(("server",), f"its tools cannot be listed. {message}", skill.name)
        except ProblemError as error:
            return error.problem
        return None

    async def run(self, call: RunningCall) -> Result:
        call.rewrite_failures(partial(with_advice, plan=call.plan))
        tool = call.skill
        server = tool.holder
        assert server.tools
        if tool.remote_name is None:  # The server's own skill only says what it lists.
            return Result({"tools": list((await _list_again(call)).seen)})

        arguments = {"tool": tool.remote_name, "arguments": call.arguments, "digest": server.tools.digest}
        try:
            return await call.run_in_worker(arguments=arguments)
        except SkillError as error:
            if error.message != LIST_HAS_CHANGED:
                raise
        pins = await _list_again(call)
        reason = why_changed(pins, tool.remote_name, server.name)
        if reason:
            raise SkillError(f"{tool.name} is held back, and was not called: {reason}", code="unavailable")
        return await call.run_in_worker(arguments=arguments | {"digest": pins.digest})


async def _list_again(call: RunningCall) -> Pins:
    """Record what the server lists now. The catalog notices that, as it does an edit."""
    listing = await call.run_in_worker(arguments={}, has_effect=False)
    file = pin_file(call.skill.holder, call.catalog.config.state)
    try:
        return record_listing(file, listing.data, call.plan.program.redact)
    except ProblemError as error:
        raise SkillError(str(error), code="unavailable") from None


def _warn_of_idle_patterns(server: Skill, pins: Pins, result: ReadResult) -> None:
    assert server.manifest.server
    for pattern in server.manifest.server.tools:
        if not any(fnmatchcase(name, pattern) for name in pins.names):
            reason = f'the server has no tool that matches "{pattern}". {did_you_mean(pattern, pins.names)}'
            result.warnings.append(server.manifest_file.error_at(("server", "tools"), reason, server.name))
