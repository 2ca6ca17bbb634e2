import os
import sys
from datetime import date
from typing import TYPE_CHECKING, Any

import click

from skillrack import jsontext, limits
from skillrack.cli import terminal
from skillrack.cli.options import as_json, with_source
from skillrack.cli.output import say, say_json
from skillrack.cli.session import with_rack
from skillrack.config.source import ConfigSource
from skillrack.problems import printable
from skillrack.schema.faults import describe
from skillrack.skills.skill import Skill

if TYPE_CHECKING:
    from skillrack.calls.outcome import Outcome
    from skillrack.rack import Rack
    from skillrack.search.ask.decide import Decision
    from skillrack.search.ask.model import Model

_OFFERED = 3


@click.command()
@click.argument("request", nargs=-1, required=True)
@click.option("--yes", "-y", is_flag=True, help="Run a skill that is not read_only without being asked.")
@click.option("--no-model", is_flag=True, help="Use rules alone, though the config names a model.")
@as_json
@with_source()
def ask(source: ConfigSource, request: tuple[str, ...], yes: bool, no_model: bool, as_json: bool) -> None:
    """Find the skill for a request in words, ask for what is missing, and run it."""
    message = printable(" ".join(request)).strip()
    if not 0 < len(message) <= limits.QUERY_CHARS:
        raise click.BadParameter(f"must be 1 to {limits.QUERY_CHARS} characters.", param_hint="REQUEST")
    report = with_rack(source, lambda rack: _answer(rack, message, yes=yes, uses_model=not no_model), serving=False)
    if report is None:
        raise click.Abort
    if as_json:
        say_json(report)
    else:
        say(report["answer"])
    sys.exit(0 if report["result"] and report["result"]["status"] == "ok" else 1)


async def _answer(rack: "Rack", message: str, *, yes: bool, uses_model: bool) -> dict[str, Any]:
    from skillrack.calls.origin import Callbacks, Origin
    from skillrack.search.ask.decide import decide
    from skillrack.search.ask.model import configured

    catalog = await rack.reloader.described()
    model = configured(catalog.config) if uses_model else None
    origin = Origin(f"cli-{os.urandom(6).hex()}", confirms_all=yes, confirms_changes=True)
    callbacks = Callbacks(ask_user=terminal.fill_form)
    await rack.index.complete(catalog)
    search = await rack.dispatcher.call("find_skills", {"query": message}, origin, callbacks)
    if search.error:
        raise click.ClickException(search.error.message)
    offered = list(filter(None, (catalog.find(card["name"]) for card in search.data["skills"])))
    decision = await decide(message, offered, offered[0] if search.data["confident"] else None, model)
    if decision.trouble:
        terminal.tell(f"The model was of no use: {decision.trouble}. Going by rules.")
        model = None
    if not decision.skill and (picked := await _pick(offered[:_OFFERED])):
        decision = await decide(message, [picked], picked, model)
        decision = decision if decision.skill else await decide(message, [], picked, None)
    if decision.skill:
        decision.arguments.update(await _place(message, decision.skill, decision))
    report = {"candidates": [each.name for each in offered], "by": decision.by, "arguments": decision.arguments}
    if not decision.skill:
        answer = "No skill was chosen." if offered else "No skill fits. Say it in other words, or see `skillrack find`."
        return {**report, "skill": None, "result": None, "answer": answer}
    terminal.tell(f"Calling {decision.skill.name} {jsontext.encode(decision.arguments)}")
    outcome = await rack.dispatcher.call(decision.skill.name, decision.arguments, origin, callbacks)
    answer = await _in_words(message, outcome, model)
    return {**report, "skill": decision.skill.name, "result": outcome.envelope(), "answer": answer}


async def _pick(skills: list[Skill]) -> Skill | None:
    if not skills:
        return None
    terminal.tell("Which do you mean?")
    for number, skill in enumerate(skills, 1):
        terminal.tell(f"  {number}. {skill.name}  {skill.headline}")
    line = await terminal.choice("Its number, or Enter for none: ")
    return next((each for at, each in enumerate(skills, 1) if line in (str(at), each.name.casefold())), None)


async def _place(message: str, skill: Skill, decision: "Decision") -> dict[str, Any]:
    """Running on a default, with a value of the user's left over, would answer another question than theirs."""
    from skillrack.search.ask.rules import parameters_of, unplaced

    left = [each for each in parameters_of(skill.parameters) if each.name not in decision.arguments]
    if decision.by == "model":
        left = [each for each in left if each.name in decision.doubts]
        doubt = f"The model gave no usable {' or '.join(decision.doubts)}"
    elif values := unplaced(skill.parameters, message, date.today()):
        doubt = f"It is not clear where {', '.join(values[:5])} belongs in {skill.name}"
    else:
        return {}
    if all(each.is_required for each in left):  # The call itself asks for those.
        return {}
    terminal.tell(f"{doubt}. Enter skips a parameter.")
    given: dict[str, Any] = {}
    for each in left:
        line = await terminal.value_for(each.name, each.node)
        if line and each.take(line) is None:
            terminal.tell(f"Expected {describe(each.node)}.")
            line = await terminal.value_for(each.name, each.node)
        given |= {each.name: line} if line else {}
    return given


async def _in_words(message: str, outcome: "Outcome", model: "Model | None") -> str:
    from skillrack.search.ask.model import Unusable

    if outcome.error:
        return f"{outcome.error.code}: {outcome.error.message}"
    if outcome.parts is not None:
        return f"{outcome.data_json}\nAdd --json for the media, in base64."
    if model:
        try:
            return await model.word(message, outcome.skill, outcome.data_json)
        except Unusable as unusable:
            terminal.tell(f"The model could not put the result into words: {unusable}.")
    if isinstance(outcome.data, dict) and outcome.data:
        return "\n".join(f"{key}: {_plain(value)}" for key, value in outcome.data.items())
    return _plain(outcome.data)


def _plain(value: object) -> str:
    return value if isinstance(value, str) else jsontext.encode(value)
