"""The stages of one call, in order: resolve, validate, authorize, get consent, run, check the result, redact.

Every call takes this path, whatever the kind of skill and whoever makes it, so no guard can be walked round.
`dispatcher.py` is the way in, and logs how each call ended.

During a rollout a skill has two versions: `stable`, which clients are shown, and a canary that takes some of the calls.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace

import anyio

from skillrack import jsontext, limits
from skillrack.api.errors import SkillError
from skillrack.calls import missing_input, resolve
from skillrack.calls.approval import Approvals
from skillrack.calls.authorize import Authorizer
from skillrack.calls.builtin import (
    CANCEL_CALL,
    RUN_READ_ONLY,
    RUN_SKILL,
    VERSION,
    BuiltIn,
    BuiltInHandler,
    built_in_named,
)
from skillrack.calls.call import Call
from skillrack.calls.execution import DispatchNested, Execution
from skillrack.calls.outcome import Outcome, success
from skillrack.calls.runs.stage import Runs
from skillrack.calls.runs.stored_call import StoredCall
from skillrack.calls.state import CallState
from skillrack.calls.validate import Validator
from skillrack.catalog.catalog import Catalog
from skillrack.catalog.notices import newer_version_notice
from skillrack.catalog.reloader import Reloader
from skillrack.kinds.kind import Kind
from skillrack.policy.principal import principal_named
from skillrack.policy.rate import RateLimiter
from skillrack.policy.redact import IssuedSecrets
from skillrack.skills.skill import Skill
from skillrack.workers.result import Result
from skillrack.workers.runner import Runner

ChooseVersion = Callable[[Call, Skill, Catalog], Awaitable[Skill]]
"""Gives the version that takes a call: the stable one that it is given, or its canary."""

_ASKING_USER = "the user was being asked"
_FOR_APPROVAL = "it waited for approval"


@dataclass(frozen=True, slots=True)
class Target:
    """What a call has been resolved to."""

    skill: Skill
    """The version that takes it: `stable`, or its canary."""
    stable: Skill
    catalog: Catalog


@dataclass
class Pipeline:
    """Takes a call through the stages. Each of them refuses it by raising `SkillError`."""

    reloader: Reloader
    """Gives the catalog of skills, brought up to date with the disk."""
    kinds: Mapping[str, Kind]
    """By name, the ways of writing a skill, such as a handler or a workflow. Each runs its own skills."""
    built_in_handlers: Mapping[str, BuiltInHandler]
    choose_version: ChooseVersion
    validator: Validator
    authorizer: Authorizer
    runner: Runner
    issued_secrets: IssuedSecrets
    """The secrets that skills have been given, which are taken out of whatever leaves them."""
    runs: Runs
    """Stores the calls that somebody may come back to, and keeps an effect from happening twice."""
    approvals: Approvals
    rate_limiter: RateLimiter = field(default_factory=RateLimiter)
    is_closing: bool = False
    """Once set, new top-level calls to skills are refused."""

    async def resolve(self, call: Call) -> Target | Outcome:
        """Find the skill and its version. A call to a built-in tool is answered here."""
        state = call.state
        record = state.record
        if state.may_have_begun:  # Before any guard, whose refusal would say that nothing has been done.
            earlier = await self.runs.outcome_of_begun_step(call)
            if earlier:
                return earlier
        if call.is_top_level:
            await self._unwrap(state)
        catalog = await self.reloader.current(record.skill)
        built_in = built_in_named(record.skill, catalog) if call.is_top_level else None
        if built_in:
            record.skill = built_in.name
        if call.is_top_level and resolve.follow_other_name(state, catalog):
            catalog = await self.reloader.current(record.skill)
        if record.skill not in catalog.skills and not built_in:
            catalog = await self._catalog_with_tools(call, catalog)
        found = resolve.look_up(call, catalog, self.issued_secrets)
        if built_in:
            return await self._answer_built_in(built_in, call, catalog)

        stable = resolve.check_reachable(call, found, catalog)
        if self.is_closing and call.is_top_level:
            raise shutting_down(record.skill)
        principal = state.origin.principal
        if principal.rate_limit and principal.name and call.is_top_level and not state.origin.purpose:
            await self.rate_limiter.admit_principal(principal.name, principal.rate_limit, catalog.config)
        skill = await self.choose_version(call, stable, catalog)
        record.version = skill.version
        resolve.check_read_only(state, skill)
        notice = newer_version_notice(skill, catalog)
        if notice and notice not in state.notices:
            state.notices.append(notice)
        if call.chain:
            call.chain.admit(skill, catalog.config.settings.limits)
        return Target(skill, stable, catalog)

    async def resolve_resumed(self, call: Call, stored: StoredCall) -> Target:
        """For a call that another server began: its skill as it was then, if its principal may still use that."""
        if call.state.is_midway:
            await self.runs.reopen(call)
        catalog = await self.reloader.current()
        _check_principal_again(call, stored.skill, catalog)
        call.chain = stored.chain(catalog)
        if call.state.is_midway:
            return Target(stored.skill, stored.skill, catalog)
        versions = catalog.versions(stored.skill.name)
        for version in versions:
            if version.fingerprint == stored.awaited_fingerprint:
                return Target(version, versions[0], catalog)
        raise _changed(stored.skill, _FOR_APPROVAL)

    async def run(self, call: Call, target: Target, dispatch_nested: DispatchNested) -> Outcome:
        """Make the call. If it lacks arguments, ask the user and try again."""
        skill = target.skill
        catalog = target.catalog
        while True:
            try:
                return await self._attempt(call, skill, target.stable, catalog, dispatch_nested)
            except SkillError as error:
                await self._ask_user_or_raise(error, call, skill, catalog)
            catalog = await self._catalog_after(_ASKING_USER, skill)

    async def _unwrap(self, state: CallState) -> None:
        """Follow `run_skill` and `run_read_only` to the call that they name."""
        while True:
            tool = built_in_named(state.record.skill, self.reloader.catalog)
            if tool is not RUN_SKILL and tool is not RUN_READ_ONLY:
                return
            state.record.skill = tool.name
            await resolve.unwrap(tool, state, self.validator)

    async def _catalog_with_tools(self, call: Call, catalog: Catalog) -> Catalog:
        """If the name may be a tool of an MCP server that has never listed its tools, try that server again.

        Raises `SkillError` with what keeps it from starting, which says more than that there is no such skill.
        """
        name = call.state.record.skill
        server = catalog.unlisted_server_of(name)
        if server is None or not call.state.origin.principal.knows_name(name):
            return catalog
        call.state.record.version = server.version
        if call.chain:
            call.chain.check_listed(name)
        self.authorizer.authorize(server, None, catalog)
        if catalog.entries[server.location].read.undescribed:
            raise SkillError(f"The server {server.name} is still starting. Try again soon.", code="unavailable")
        problem = await self.kinds[server.kind].probe(server, catalog, self.runner)
        if problem:
            raise SkillError(f"{name} cannot be called: {problem}", code="unavailable")
        return await self.reloader.current(name)

    async def _attempt(
        self, call: Call, skill: Skill, stable: Skill, catalog: Catalog, dispatch_nested: DispatchNested
    ) -> Outcome:
        """Validate, authorize, get consent, run, and check the result. `skill` is `stable` or its canary."""
        state = call.state
        state.passed_guards = False
        state.is_repeatable = False
        call.failure_rewriter = None

        self.kinds[skill.kind].reject_early(skill, state.arguments, catalog)
        if call.chain:  # Before validation too, since its messages describe the callee.
            self.authorizer.check_call_grant(call.chain.caller, skill, catalog)
        arguments = await self.validator.check_arguments(skill.name, skill.parameters, state.arguments)
        principal = state.origin.principal.name
        plan = self.authorizer.authorize(skill, call.chain, catalog, principal)
        if state.origin.is_dry_run:
            return Outcome(skill.name, skill.version)
        earlier = await self.runs.earlier_outcome(call, skill, arguments.values)
        if not earlier and call.is_top_level and skill.name in catalog.approval_rules.may_wait:
            earlier = await self.approvals.join_same_request(call, skill, arguments, catalog)
        if earlier:
            return earlier

        request = await self.approvals.request_for(call, skill, arguments, catalog)
        is_confirmed = state.record.is_resumed
        if request:
            # Approval is asked for after the user's yes, and stands in for that if they cannot be asked.
            was_asked = await self.approvals.was_asked(call, request)
            is_confirmed = is_confirmed or was_asked or not call.dialogue.has_user
        settings = catalog.config.settings
        if call.dialogue.must_confirm(skill, call.chain, settings) and not is_confirmed:
            redactor = self.issued_secrets.redactor(skill.name)
            await call.dialogue.confirm(skill, arguments.json, call.chain, settings, redactor)
            catalog = await self._catalog_after(_ASKING_USER, skill)
            plan = self.authorizer.authorize(skill, call.chain, catalog, principal)  # A grant may have been revoked.
            request = await self.approvals.request_for(call, skill, arguments, catalog)
        if request:
            earlier = await self.approvals.wait(call, skill, request)
            if earlier:
                return earlier
            catalog = await self._catalog_after(_FOR_APPROVAL, skill)
            _check_principal_again(call, skill, catalog)
            plan = self.authorizer.authorize(skill, call.chain, catalog, principal)

        if skill.manifest.rate_limit and not state.is_rate_counted:
            is_live = state.origin.purpose is None  # It is neither a replay nor a test.
            name = skill.holder.name  # A server's tools share its limit.
            await self.rate_limiter.admit(name, skill.manifest.rate_limit, catalog.config, is_live=is_live)
            state.is_rate_counted = True

        execution = Execution(call, plan, arguments, catalog, self.runner, self.issued_secrets, dispatch_nested)
        return await self._execute(call, execution, stable)

    async def _execute(self, call: Call, execution: Execution, stable: Skill) -> Outcome:
        """Take the call's key if it has one, run the skill, and check the result."""
        skill = execution.skill
        try:
            earlier = await self.runs.begin(call, execution)
            if earlier:
                return earlier
            call.state.passed_guards = True
            result = await self.kinds[skill.kind].run(execution)
            outcome = await self._checked_outcome(result, skill, stable)
        except SkillError as error:
            await self.runs.note_failure(call, execution, error.code)
            raise call.reworded(error) from None
        except anyio.get_cancelled_exc_class():
            await self.runs.note_failure(call, execution, code=None)
            raise
        self.reloader.note_success(skill)
        return outcome

    async def _checked_outcome(self, result: Result, skill: Skill, stable: Skill) -> Outcome:
        """Redact a result, and check it against the skill's `returns` schema.

        A canary's result must fit the stable version's schema too, since that is the one that clients know.
        """
        outcome = success(skill.name, skill.version, result, self.issued_secrets.redactor(skill.name))
        if skill.server and skill.returns and outcome.parts and outcome.parts[0]["kind"] == "data":
            # MCP lets a tool send media beside the structured content that its schema describes.
            structured = outcome.parts[0]["data"]
            await self.validator.check_result(skill.name, skill.returns, structured, jsontext.encode(structured))
            return replace(outcome, data=structured)

        schemas = [skill.returns]
        if skill is not stable:
            schemas.append(stable.returns)
        for schema in schemas:
            if schema is None:
                continue
            if result.parts is not None:
                message = f"{skill.name} returned media, which its `returns` schema cannot describe. Tell its author."
                raise SkillError(message, code="invalid_output")
            # What the skill returned is checked, and not what redaction has made of it.
            was_redacted = outcome.data is not result.data
            data_json = jsontext.encode(result.data) if was_redacted else outcome.data_json
            await self.validator.check_result(skill.name, schema, result.data, data_json)
        return outcome

    async def _ask_user_or_raise(self, error: SkillError, call: Call, skill: Skill, catalog: Catalog) -> None:
        """Get from the user the arguments that a failed attempt lacked. If that cannot be done, the call fails."""
        question = missing_input.question_in(error, call.state, skill)
        if question is None:
            raise error
        call.state.record.fallback = "asked"
        settings = catalog.config.settings
        if missing_input.can_ask_again(call, settings):
            self.authorizer.authorize(skill, call.chain, catalog)  # Nobody is asked for a skill that may not run.
            redactor = self.issued_secrets.redactor(skill.name)
            if await missing_input.ask_and_add(call, skill, question, settings, redactor):
                return
        raise missing_input.unanswered(error, question, call.state, skill) from None

    async def _catalog_after(self, wait: str, skill: Skill) -> Catalog:
        """The current catalog, if it still has this version. An answer holds only for what was asked about."""
        catalog = await self.reloader.current(skill.name)
        for version in catalog.versions(skill.name):
            if version.content == skill.content and version.code.identity == skill.code.identity:
                return catalog
        raise _changed(skill, wait)

    async def _answer_built_in(self, tool: BuiltIn, call: Call, catalog: Catalog) -> Outcome:
        name = tool.name
        call.state.is_built_in = True
        if call.state.must_be_read_only and tool is CANCEL_CALL:
            raise SkillError(f"{name} is not read_only. Call it with {RUN_SKILL.name}.", code="permission_denied")
        arguments = await self.validator.check_arguments(name, tool.parameters, call.state.arguments)
        data = await self.built_in_handlers[name](arguments.values, call, catalog)
        if isinstance(data, Outcome):
            return data
        # It holds skills' schemas, which may be nested more deeply than a skill's result.
        return Outcome(name, VERSION, data, jsontext.encode(data, max_depth=2 * limits.MANIFEST_DEPTH))


def shutting_down(name: str) -> SkillError:
    return SkillError(f"The server is shutting down, and {name} was not run. Try again.", code="unavailable")


def _changed(skill: Skill, wait: str) -> SkillError:
    return SkillError(f"{skill.name} was changed while {wait}, so it was not run. Call it again.", code="unavailable")


def _check_principal_again(call: Call, skill: Skill, catalog: Catalog) -> None:
    """Refuse a call whose principal has lost the skill, or their token, since it arrived."""
    state = call.state
    name = state.origin.principal.name
    principal = principal_named(name, catalog.config.settings.auth)
    if principal is None or not principal.may_use(skill):
        raise SkillError(f"{name} may no longer use {skill.name}.", code="permission_denied")
    state.origin = replace(state.origin, principal=principal)
