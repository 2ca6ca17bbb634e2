"""The one call path: resolve, validate, authorize, run, check the output, redact, record."""

import asyncio
import contextlib
import json
import logging
import math
import os
import time
from dataclasses import dataclass
from functools import partial
from typing import Any

import anyio
import anyio.to_thread

from skillrack import jsontext, limits
from skillrack.api.context import Frame
from skillrack.api.errors import SkillError
from skillrack.call import guide
from skillrack.call.builtin import BUILT_INS, FIND_SKILLS, RUN_SKILL, VERSION, find_skills
from skillrack.call.outcome import Outcome, clean_error, success
from skillrack.call.plan import Plan, Planner
from skillrack.call.runner import Progress, Request, Runner
from skillrack.call.validate import Validator, encode_arguments
from skillrack.load.catalog import Catalog
from skillrack.load.reloader import Reloader
from skillrack.load.skill import Skill
from skillrack.log.record import Record
from skillrack.log.writer import CallLog
from skillrack.policy.chain import Budget, Chain
from skillrack.policy.grants import denial
from skillrack.policy.principal import LOCAL, Principal
from skillrack.policy.rate import Rates
from skillrack.policy.redact import Vault
from skillrack.problems import nearest, printable
from skillrack.search.index import Index

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Origin:
    """Who makes a top-level call. Nested calls inherit it."""

    session_id: str
    progress: Progress | None = None
    principal: Principal = LOCAL
    patience: float = math.inf
    """How many seconds a call waits for dependencies to be installed. That is no part of the skill's timeout."""


@dataclass(slots=True)
class _Call:
    record: Record
    arguments: Any
    origin: Origin
    chain: Chain | None


class Dispatcher:
    def __init__(
        self, reloader: Reloader, planner: Planner, runner: Runner, validator: Validator, vault: Vault, log: CallLog
    ) -> None:
        self._reloader = reloader
        self._planner = planner
        self._runner = runner
        self._validator = validator
        self._vault = vault
        self._log = log
        self._rates = Rates()
        self._index = Index()

    async def call(self, name: str, arguments: Any, origin: Origin, chain: Chain | None = None) -> Outcome:
        """Every failure comes back as an outcome; only cancellation is raised. Either way the call is logged."""
        began = time.perf_counter()
        record = Record(os.urandom(16).hex(), chain.call_id if chain else None, origin.session_id, name, time.time())
        record.principal = origin.principal.name
        call = _Call(record, {} if arguments is None else arguments, origin, chain)
        try:
            outcome = await self._dispatch(call)
            record.status, record.result = "ok", outcome.data_json
        except SkillError as error:
            outcome = self._failure(record, error)
        except asyncio.CancelledError:
            if chain and anyio.current_time() >= chain.deadline:
                self._failure(record, SkillError("The caller ran out of time.", code="timeout"))
            raise
        except Exception:  # The call boundary.
            logger.exception("A call to %s failed inside skillrack", record.skill[:100])
            message = "The call failed inside skillrack. Ask the user to report what the server's log shows."
            outcome = self._failure(record, SkillError(message, code="unavailable"))
        finally:
            record.duration_ms = (time.perf_counter() - began) * 1000
            self._log.add(record, self._reloader.catalog.config, self._vault.redactor(record.skill))
        return outcome

    def _failure(self, record: Record, error: SkillError) -> Outcome:
        redactor = self._vault.redactor(record.skill)
        clean = clean_error(error, redactor)
        record.status, record.error_code, record.error_message = "error", clean.code, clean.message
        if record.traceback:
            record.traceback = redactor.text(record.traceback)[-limits.RECORD_BYTES // 4 :]
            logger.warning("%s failed in call %s:\n%s", record.skill, record.call_id, record.traceback.rstrip())
        return Outcome(record.skill, record.version, error=clean)

    async def _dispatch(self, call: _Call) -> Outcome:
        record, chain = call.record, call.chain
        while record.skill == RUN_SKILL.name and not chain:
            record.version, record.arguments = VERSION, encode_arguments(call.arguments)
            inner, _ = await self._validator.arguments(record.skill, RUN_SKILL.parameters, call.arguments)
            record.skill, record.arguments, call.arguments = inner["name"], None, inner["arguments"]
        catalog = await self._reloader.current(record.skill)
        skill, principal = catalog.skills.get(record.skill), call.origin.principal
        if skill is None and record.skill in catalog.aliases:
            skill = catalog.skills[catalog.aliases[record.skill]]
        if skill and not chain and not principal.may_use(skill):
            skill = None  # For this principal it does not exist.
        if skill is None:  # Then the name can be any text, and it goes on into messages and the log.
            record.skill = printable(self._vault.redactor(None).text(record.skill))[:100]
        name = record.skill
        record.version = skill.version if skill else VERSION if name in BUILT_INS else None
        record.arguments = encode_arguments(call.arguments)
        if chain:
            chain.check_listed(name)
        elif name == FIND_SKILLS.name:
            arguments, _ = await self._validator.arguments(name, FIND_SKILLS.parameters, call.arguments)
            found = await find_skills(catalog, self._index, self._reloader.problems(), principal, **arguments)
            return Outcome(name, VERSION, found, jsontext.encode(found, max_depth=2 * limits.MANIFEST_DEPTH))
        if skill is None:
            raise _unknown(name, catalog, principal)
        if chain and not principal.may_use(skill):
            message = f"{chain.skills[-1].name} calls {name}, which {principal.name} may not use. Tell the user."
            raise chain.refusal(message, "permission_denied", name)
        return await self._run(call, self._planner.plan(skill, catalog), catalog)

    async def _run(self, call: _Call, plan: Plan, catalog: Catalog) -> Outcome:
        skill, chain = plan.skill, call.chain
        if chain:
            chain.admit(skill, catalog.config.settings.limits)
            self._check_call_grant(chain.skills[-1], plan, catalog)
        guide.refuse_scripts(skill, call.arguments, catalog)
        mended, arguments = await self._validator.arguments(skill.name, skill.parameters, call.arguments)
        if plan.access.refused:
            raise SkillError(f"{skill.name} is refused: {plan.access.refused}.", code="permission_denied")
        if plan.access.lacks:
            raise denial(skill, plan.access, plan.access.missing, catalog.config)
        only_reads = skill.form == "markdown" and "script" not in mended
        if skill.form == "markdown" and not only_reads:
            variant, for_worker = guide.script_run(skill, mended, catalog)
            plan, arguments = self._planner.for_script(plan, variant), json.dumps(for_worker)
        if not only_reads:
            until = chain.deadline if chain else anyio.current_time() + call.origin.patience
            await self._runner.prepare(plan, until, None if chain else call.origin.progress)
        if skill.manifest.rate_limit:
            self._rates.admit(skill.name, skill.manifest.rate_limit)
        if only_reads:
            frame = await anyio.to_thread.run_sync(guide.read, skill, mended, catalog)
            return success(skill.name, skill.version, frame, self._vault.redactor(skill.name))
        return await self._in_worker(call, plan, arguments)

    async def _in_worker(self, call: _Call, plan: Plan, arguments: str) -> Outcome:
        skill, record, chain = plan.skill, call.record, call.chain
        deadline = anyio.current_time() + skill.manifest.timeout
        if chain:
            below = Chain((*chain.skills, skill), record.call_id, min(deadline, chain.deadline), chain.budget)
        else:
            below = Chain((skill,), record.call_id, deadline, Budget())
        progress = partial(self._progress, skill, call.origin.progress) if call.origin.progress and not chain else None
        request = Request(record.call_id, arguments, below.deadline, progress, partial(self._ask, call.origin, below))
        try:
            frame = await self._runner.run(plan, request)
        except SkillError:
            record.traceback = request.detail or None
            raise
        outcome = success(skill.name, skill.version, frame, self._vault.redactor(skill.name))
        if skill.returns:
            if outcome.parts is not None:
                message = f"{skill.name} returned media, which its `returns` schema cannot describe. Tell its author."
                raise SkillError(message, code="invalid_output")
            await self._validator.result(skill.name, skill.returns, frame["data"], jsontext.encode(frame["data"]))
        return outcome

    def _check_call_grant(self, caller: Skill, callee: Plan, catalog: Catalog) -> None:
        """Otherwise a dropped-in folder could use another skill's secret by calling it."""
        if callee.access.has_own_grant:
            access = self._planner.plan(caller, catalog).access
            if callee.skill.name not in access.held.calls:
                wanted = f"calls {callee.skill.name}, which holds a grant of its own"
                raise denial(caller, access, wanted, catalog.config)

    async def _progress(self, skill: Skill, report: Progress, frame: Frame) -> None:
        message = frame["message"] and printable(self._vault.redactor(skill.name).text(frame["message"]))[:1000]
        await report(frame["done"], frame["total"], message)

    async def _ask(self, origin: Origin, chain: Chain, frame: Frame) -> Frame:
        redactor, arguments = self._vault.redactor(chain.skills[-1].name), frame["arguments"]
        with contextlib.suppress(ValueError):  # The call refuses such arguments, and says why.
            arguments, _ = redactor.json(arguments, jsontext.encode(arguments))
        return (await self.call(redactor.text(frame["name"]), arguments, origin, chain)).members()


def _unknown(name: str, catalog: Catalog, principal: Principal) -> SkillError:
    near = nearest(name, [*(skill.name for skill in principal.usable(catalog)), *BUILT_INS.keys() - {name}], 3)
    advice = f"Did you mean {' or '.join(near)}?" if near else "Search with find_skills."
    for slot in catalog.idle_slots:
        if slot.name == name and not slot.skill and principal.knows_name(name):
            state = "is still being read. Try again soon." if slot.reading.undescribed else f"is disabled. {advice}"
            advice = f"It failed to load: {slot.problem}" if slot.problem else f"It {state}"
    return SkillError(f'There is no skill "{name}". {advice}', code="unknown_skill")
