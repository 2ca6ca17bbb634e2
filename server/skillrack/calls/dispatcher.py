"""The one call path: resolve, validate, authorize, run, check the output, redact, record."""

import asyncio
import logging
import os
import time
from collections.abc import Callable
from typing import Any

from skillrack import jsontext, limits
from skillrack.api.errors import SkillError
from skillrack.calls.authorize import Authorizer
from skillrack.calls.builtin import BUILT_INS, FIND_SKILLS, RUN_SKILL, VERSION
from skillrack.calls.dialogue import Dialogue, question_for
from skillrack.calls.execution import Call, Executor
from skillrack.calls.origin import NO_CALLBACKS, Callbacks, Origin
from skillrack.calls.outcome import Outcome, clean_error
from skillrack.calls.tracing import Tracing, trace_id_in
from skillrack.calls.validate import Invalid, Validator, encode_arguments
from skillrack.catalog.catalog import Catalog
from skillrack.catalog.reloader import Reloader
from skillrack.kinds.markdown import run as guide
from skillrack.policy.chain import Chain
from skillrack.policy.principal import Principal
from skillrack.policy.rate import RateLimiter
from skillrack.policy.redact import IssuedSecrets
from skillrack.problems import closest_names, printable
from skillrack.rollout.routing import Canaries
from skillrack.search.find_skills import find_skills
from skillrack.search.index import Index
from skillrack.skills.skill import Skill
from skillrack.store.record import CallRecord
from skillrack.store.writer import CallLog
from skillrack.workers.plan import Plan, Planner
from skillrack.workers.runner import Runner

logger = logging.getLogger(__name__)


_MOST_ROUNDS = 3
_SEARCH_FALLBACKS = {"none": "no_fit", "weak": "no_fit", "close": "unsure"}


class Dispatcher:
    def __init__(
        self,
        reloader: Reloader,
        planner: Planner,
        runner: Runner,
        validator: Validator,
        vault: IssuedSecrets,
        log: CallLog,
        tracing: Tracing | None,
    ) -> None:
        self.index = Index()
        self.listeners: list[Callable[[CallRecord], None]] = []
        """Told of each call as it ends."""
        self.in_flight = 0
        self.is_closing = False
        """Once set, clients' new calls are refused."""
        self._reloader = reloader
        self._authority = Authorizer(planner)
        self._canaries = Canaries(self._authority, validator, log)
        self._executor = Executor(planner, runner, validator, vault, self._nested)
        self._validator = validator
        self._vault = vault
        self._log = log
        self._tracing = tracing
        self._rates = RateLimiter()

    async def call(self, name: str, arguments: Any, origin: Origin, callbacks: Callbacks = NO_CALLBACKS) -> Outcome:
        """Every failure comes back as an outcome; only cancellation is raised. Either way the call is logged."""
        dialogue = Dialogue(callbacks.ask_user, confirms_all=origin.confirms_all, is_wary=origin.confirms_changes)
        return await self._logged(_new_call(name, arguments, origin, callbacks, None, dialogue), None)

    async def _nested(self, name: str, arguments: Any, caller: Call, chain: Chain, step: str | None) -> Outcome:
        call = _new_call(name, arguments, caller.origin, caller.callbacks, chain, caller.dialogue)
        call.record.step = step
        outcome = await self._logged(call, caller)
        if call.record.error_code == "invalid_arguments" and (call.misused_callee or not call.has_run):
            caller.misused_callee = True
        return outcome

    async def _logged(self, call: Call, caller: Call | None) -> Outcome:
        began, record = time.perf_counter(), call.record
        if self._tracing:
            call.span = self._tracing.begin(record, caller.span if caller else None, call.origin.trace)
        self.in_flight += 1
        try:
            outcome = await self._dispatch(call)
            record.status, record.result = "ok", outcome.data_json
        except SkillError as error:
            outcome = self._failure(call, error)
        except asyncio.CancelledError:
            if call.chain and call.chain.is_out_of_time:
                self._failure(call, SkillError("The caller ran out of time.", code="timeout"))
            raise
        except Exception:  # The call boundary.
            logger.exception("A call to %s failed inside skillrack", record.skill[:100])
            message = "The call failed inside skillrack. Ask the user to report what the server's log shows."
            outcome = self._failure(call, SkillError(message, code="unavailable"))
        finally:
            self.in_flight -= 1
            record.duration_ms = (time.perf_counter() - began) * 1000
            if self._tracing and call.span:
                self._tracing.end(call.span, record)
            self._log.add(record, self._reloader.catalog.config, self._vault.redactor(record.skill))
            for listener in self.listeners:
                listener(record)
        return outcome

    def _failure(self, call: Call, error: SkillError) -> Outcome:
        record = call.record
        redactor = self._vault.redactor(record.skill)
        clean = clean_error(error, redactor)
        record.status, record.error_code, record.error_message = "error", clean.code, clean.message
        record.failure = _blame(call, clean)
        if record.traceback:
            record.traceback = redactor.text(record.traceback)[-limits.RECORD_BYTES // 4 :]
            logger.warning("%s failed in call %s:\n%s", record.skill, record.call_id, record.traceback.rstrip())
        return Outcome(record.skill, record.version, error=clean)

    async def _dispatch(self, call: Call) -> Outcome:
        record, chain = call.record, call.chain
        while record.skill == RUN_SKILL.name and not chain:
            record.version, record.arguments = VERSION, encode_arguments(call.arguments)
            inner, _ = await self._validator.arguments(record.skill, RUN_SKILL.parameters, call.arguments)
            record.skill, record.arguments, call.arguments = inner["name"], None, inner["arguments"]
        catalog = await self._reloader.current(record.skill)
        skill, principal = catalog.find(record.skill), call.origin.principal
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
            found = await find_skills(catalog, self.index, self._reloader.problems(), principal, **arguments)
            record.fallback = _SEARCH_FALLBACKS.get(found.ranking.verdict) if found.ranking else None
            return Outcome(name, VERSION, found.data, jsontext.encode(found.data, max_depth=2 * limits.MANIFEST_DEPTH))
        if skill is None:
            raise _unknown(name, catalog, principal)
        if chain and not principal.may_use(skill):
            message = f"{chain.skills[-1].name} calls {name}, which {principal.name} may not use. Tell the user."
            raise chain.refusal(message, "permission_denied", name)
        if self.is_closing and not chain:
            raise SkillError(f"The server is shutting down, and {name} was not run. Try again.", code="unavailable")
        version = await self._canaries.choose(call, skill, catalog)
        record.version = version.version
        if chain:
            chain.admit(version, catalog.config.settings.limits)
        call.published = skill.returns if version is not skill else None
        return await self._converse(call, version, catalog)

    async def _converse(self, call: Call, skill: Skill, catalog: Catalog) -> Outcome:
        """Validates, authorizes and runs, asking the person for what is missing for a few rounds."""
        asked: list[str] = []
        is_counted, rounds = False, 0
        while True:
            settings, call.is_repeatable, call.has_run = catalog.config.settings, False, False
            try:
                plan, arguments, text = await self._admitted(call, skill, catalog)
                if call.origin.is_dry_run:
                    return Outcome(skill.name, skill.version)
                if call.dialogue.must_confirm(skill, call.chain, settings):
                    await call.dialogue.confirm(skill, text, call.chain, settings, self._vault.redactor(skill.name))
                    catalog = await self._unchanged(skill)
                    plan = self._authority.authorized(skill, call.chain, catalog)
                if skill.manifest.rate_limit and not is_counted:
                    await self._rates.admit(
                        skill.name, skill.manifest.rate_limit, catalog.config, is_live=not call.origin.purpose
                    )
                is_counted = call.has_run = True
                return await self._executor.run(call, plan, catalog, arguments, text)
            except SkillError as error:
                if (gap := _gap(error, call, skill, asked)) is None:
                    raise
                answer, call.record.fallback = None, "asked"
                if rounds < _MOST_ROUNDS and call.dialogue.can_ask(settings):
                    # Nobody is asked on behalf of a skill that may not run.
                    self._authority.authorized(skill, call.chain, catalog)
                    told = clean_error(gap, self._vault.redactor(skill.name))
                    answer = await call.dialogue.fill(skill, told, call.chain, settings)
                if answer is None:
                    declined = "The user was asked and gave no answer. Do not guess."
                    advice = declined if call.dialogue.was_declined else question_for(skill, list(gap.fields))
                    raise SkillError(f"{error.message}\n{advice}", error.code, error.fields, error.chain) from None
            asked += gap.fields
            rounds += 1
            call.arguments = {**call.arguments, **answer}
            call.record.arguments = encode_arguments(call.arguments)
            catalog = await self._unchanged(skill)

    async def _admitted(self, call: Call, skill: Skill, catalog: Catalog) -> tuple[Plan, dict[str, Any], str]:
        guide.refuse_scripts(skill, call.arguments, catalog)
        if call.chain:  # Before validation, whose messages describe the callee.
            self._authority.check_call_grant(call.chain.skills[-1], skill, catalog)
        arguments, text = await self._validator.arguments(skill.name, skill.parameters, call.arguments)
        return self._authority.authorized(skill, call.chain, catalog), arguments, text

    async def _unchanged(self, skill: Skill) -> Catalog:
        """A person takes time. What they answered holds only for the version that they were asked about."""
        catalog = await self._reloader.current(skill.name)
        now = [(each.content, each.code.identity) for each in catalog.versions(skill.name)]
        if (skill.content, skill.code.identity) not in now:
            message = f"{skill.name} was changed while the user was being asked, so it was not run. Call it again."
            raise SkillError(message, code="unavailable")
        return catalog


def _new_call(
    name: str, arguments: Any, origin: Origin, callbacks: Callbacks, chain: Chain | None, dialogue: Dialogue
) -> Call:
    record = CallRecord(os.urandom(16).hex(), chain.call_id if chain else None, origin.session_id, name, time.time())
    record.principal, record.origin = origin.principal.name, origin.purpose
    record.trace_id = trace_id_in(origin.trace) if origin.trace else None
    return Call(record, {} if arguments is None else arguments, origin, callbacks, chain, dialogue)


def _blame(call: Call, error: SkillError) -> str:
    code = error.code
    if not call.has_run:
        return "arguments" if code in ("invalid_arguments", "too_large") else "refused"
    if code == "needs_input" or ((code == "invalid_arguments" or error.fields) and not call.misused_callee):
        return "arguments"
    return "refused" if code in ("busy", "rate_limited") or call.dialogue.is_closed else "execution"


def _gap(error: SkillError, call: Call, skill: Skill, asked: list[str]) -> SkillError | None:
    """What to ask the person, if their answer is all that the call lacks and it is safe to try again."""
    if (
        not isinstance(call.arguments, dict)
        or not error.fields
        or not skill.parameters.json["properties"].keys() >= set(error.fields)
    ):
        return None
    if isinstance(error, Invalid):
        if not all(path in asked or call.arguments.get(path) is None for path, _ in error.faults):
            return None  # The model has a mistake of its own to correct.
        wrong = (f"{path}: {fault}." for path, fault in error.faults if call.arguments.get(path) is not None)
        return SkillError(" ".join(wrong), fields=error.fields)
    is_wrong_answer = error.code == "invalid_arguments" and set(error.fields) <= set(asked)
    return error if call.is_repeatable and (error.code == "needs_input" or is_wrong_answer) else None


def _unknown(name: str, catalog: Catalog, principal: Principal) -> SkillError:
    near = closest_names(name, [*(skill.name for skill in principal.usable(catalog)), *BUILT_INS.keys() - {name}], 3)
    advice = f"Did you mean {' or '.join(near)}?" if near else "Search with find_skills."
    if name in catalog.unfit and principal.knows_name(name):
        advice = f"It failed to load: {catalog.unfit[name]}"
    for slot in catalog.idle_entries:
        if slot.name == name and not slot.skill and principal.knows_name(name):
            state = "is still being read. Try again soon." if slot.read.undescribed else f"is disabled. {advice}"
            advice = f"It failed to load: {slot.problem}" if slot.problem else f"It {state}"
    return SkillError(f'There is no skill "{name}". {advice}', code="unknown_skill")
