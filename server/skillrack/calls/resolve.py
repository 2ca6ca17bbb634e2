"""The resolve stage of the call path: from the name that was called to a skill that the caller may use.

The principal is whoever made the top-level call. A skill that they may not use is reported as if it did not exist,
unless another skill calls it. `call.chain` holds those calling skills, and is None for a top-level call.
"""

from skillrack.api.errors import SkillError
from skillrack.calls.builtin import BUILT_INS, FIND_SKILLS, RUN_READ_ONLY, RUN_SKILL, VERSION, BuiltIn
from skillrack.calls.call import Call
from skillrack.calls.state import CallState
from skillrack.calls.validate import Validator, encode_arguments
from skillrack.catalog.catalog import Catalog
from skillrack.policy.principal import Principal
from skillrack.policy.redact import IssuedSecrets
from skillrack.problems import closest_names, printable
from skillrack.skills.skill import Skill

_UNKNOWN_NAME_CHARS = 100


async def unwrap(tool: BuiltIn, state: CallState, validator: Validator) -> None:
    """Turn a call to `run_skill` or `run_read_only` into the call that it names, which is the one that is logged."""
    record = state.record
    record.version = VERSION
    record.arguments = encode_arguments(state.arguments)
    wrapper = await validator.check_arguments(tool.name, tool.parameters, state.arguments)
    record.skill = wrapper.values["name"]
    record.arguments = None
    state.arguments = wrapper.values["arguments"]
    if tool is RUN_READ_ONLY:
        state.must_be_read_only = True


def check_read_only(state: CallState, skill: Skill) -> None:
    """Refuse a skill that may change something, if it was called through `run_read_only`.

    Clients do not ask the user before that tool.
    """
    if state.must_be_read_only and not skill.manifest.read_only:
        message = f"{skill.name} is not read_only, so it was not run. Call it with {RUN_SKILL.name}."
        raise SkillError(message, code="permission_denied")


def follow_other_name(state: CallState, catalog: Catalog) -> bool:
    """If a call gives a skill's title, or the name from a hidden skill's prompt, put the skill's name in its place.

    Returns whether it did.
    """
    record = state.record
    if record.skill in catalog.skills or record.skill in BUILT_INS:
        return False
    prompted = catalog.skills.get(record.skill.partition(".")[0])
    if prompted and prompted.prompt_name == record.skill:
        record.skill = prompted.name
        state.is_prompted = True
        return True
    names = _names_with_title(state, catalog)
    if len(names) != 1:
        return False
    record.skill = names[0]
    return True


def _names_with_title(state: CallState, catalog: Catalog) -> list[str]:
    """The names of the skills that a call could mean by a title. One that failed to load may have been meant too."""
    title = state.record.skill
    names = {skill.name for skill in catalog.titled(title) if _exists_for_caller(skill, state)}
    for entry in catalog.idle_entries:
        if entry.problem and entry.read.own_name == title and state.origin.principal.knows_name(entry.name):
            names.add(entry.name)
    return sorted(names)


def _exists_for_caller(skill: Skill, state: CallState) -> bool:
    """Whether a top-level call may name this skill."""
    if state.origin.is_model and not state.is_prompted:
        return state.origin.principal.may_find(skill)
    return state.origin.principal.may_use(skill)


def look_up(call: Call, catalog: Catalog, issued_secrets: IssuedSecrets) -> Skill | None:
    """The stable version of the skill that was called, if it exists for this caller. Notes the call for the log."""
    record = call.state.record
    skill = catalog.find(record.skill)
    if skill and call.is_top_level and not _exists_for_caller(skill, call.state):
        skill = None

    if skill:
        record.version = skill.version
    else:
        # The name can then be any text, and it goes on into messages and the log.
        record.skill = printable(issued_secrets.redactor(skill=None).text(record.skill))[:_UNKNOWN_NAME_CHARS]
        record.version = VERSION if record.skill in BUILT_INS else None
    record.arguments = encode_arguments(call.state.arguments)
    return skill


def check_reachable(call: Call, skill: Skill | None, catalog: Catalog) -> Skill:
    """The skill that `look_up` found. Raises `SkillError` if there is none, or if this call may not name it."""
    name = call.state.record.skill
    principal = call.state.origin.principal
    if call.chain:
        call.chain.check_listed(name)
    if skill is None:
        raise SkillError(f'There is no skill "{name}". {_advice(call, catalog)}', code="unknown_skill")
    if call.chain and not principal.may_use(skill):
        message = f"{call.chain.caller.name} calls {name}, which {principal.name} may not use. Tell the user."
        raise call.chain.refusal(message, "permission_denied", name)
    return skill


def _advice(call: Call, catalog: Catalog) -> str:
    """Why a name serves no skill, or which name may have been meant."""
    name = call.state.record.skill
    principal = call.state.origin.principal
    titled = _names_with_title(call.state, catalog)
    if titled:
        return f"That is the title of {' and '.join(titled)}. Call the one that you mean by its name."
    hidden = catalog.find(name)
    if hidden and hidden.tools and principal.may_use(hidden):
        return f"That is an MCP server, whose tools are named {name}_TOOL. Search with find_skills."
    if hidden and principal.may_use(hidden):
        return "Only the user can start it, by picking its prompt. Follow what that says."

    advice = _suggestion(name, catalog, principal)
    if not principal.knows_name(name):
        return advice
    if name in catalog.unfit:  # A workflow whose steps do not fit their skills, or a tool that is held back.
        advice = f"It failed to load: {catalog.unfit[name]}"
    for entry in catalog.idle_entries:  # Those that are broken, switched off or not yet read.
        if entry.name != name or entry.skill:
            continue
        if entry.problem:
            advice = f"It failed to load: {entry.problem}"
        elif entry.read.undescribed:
            advice = "It is still being read. Try again soon."
        else:
            advice = f"It is disabled. {advice}"
    return advice + _broken_server(name, catalog, principal)


def _broken_server(name: str, catalog: Catalog, principal: Principal) -> str:
    """A sentence on a folder that failed to load, if the name could be that of its tool. It may be an MCP server."""
    if name in catalog.claims:
        return ""
    for entry in catalog.idle_entries:
        if entry.problem and name.startswith(f"{entry.name}_") and principal.knows_name(entry.name):
            return f" If it is a tool of {entry.name}, that failed to load: {entry.problem}"
    return ""


def _suggestion(name: str, catalog: Catalog, principal: Principal) -> str:
    usable = principal.usable(catalog)
    known = [skill.name for skill in usable]
    known += [skill.own_name for skill in usable if skill.own_name]
    known += {FIND_SKILLS.name, RUN_SKILL.name} - {name}
    similar = closest_names(name, known, count=3)
    if similar:
        return f"Did you mean {' or '.join(similar)}?"
    return "Search with find_skills."
