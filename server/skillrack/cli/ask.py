"""`skillrack ask`: finds the skill for a request in words, fills in its arguments and runs it.

The language model that the config names, if any, chooses the skill and its arguments. Otherwise "rules" do: they take
the search's clear winner, and pick values such as dates and numbers out of the request by fixed patterns.
"""

import sys
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from skillrack import jsontext, limits
from skillrack.cli.options import config_options, json_option
from skillrack.cli.output import print_json, print_stderr, print_text
from skillrack.cli.session import new_session_id, run_with_rack
from skillrack.cli.terminal import fill_form
from skillrack.config.source import ConfigSource
from skillrack.problems import printable
from skillrack.search.history import History, read_history

if TYPE_CHECKING:
    from skillrack.calls.outcome import Outcome
    from skillrack.rack import Rack
    from skillrack.search.ask.model import Model
    from skillrack.skills.skill import Skill


@click.command()
@click.argument("request", nargs=-1, required=True)
@click.option("--yes", "-y", is_flag=True, help="Run a skill that is not read_only without being asked.")
@click.option("--no-model", is_flag=True, help="Use rules alone, though the config names a model.")
@click.option("--history", "history_file", metavar="FILE", help="The turns so far: a JSON list of {role, content}.")
@click.option("--trace", is_flag=True, help="Show each stage of choosing the skill.")
@json_option
@config_options()
def ask(
    source: ConfigSource,
    request: tuple[str, ...],
    yes: bool,
    no_model: bool,
    history_file: str | None,
    trace: bool,
    as_json: bool,
) -> None:
    """Find the skill for a request in words, ask for what is missing, and run it."""
    message = printable(" ".join(request)).strip()
    if not 0 < len(message) <= limits.QUERY_CHARS:
        raise click.BadParameter(f"must be 1 to {limits.QUERY_CHARS} characters.", param_hint="REQUEST")
    history = () if history_file is None else read_history(history_file)

    work = partial(
        _handle_request, message=message, history=history, yes=yes, uses_model=not no_model, shows_trace=trace
    )
    report = run_with_rack(source, work, serving=False)
    if report is None:  # Ctrl-C, or another signal.
        raise click.Abort

    if as_json:
        print_json(report)
    else:
        print_text(report["answer"])
    result = report["result"]
    if not result or result["status"] != "ok":
        sys.exit(1)


async def _handle_request(
    rack: "Rack", *, message: str, history: History, yes: bool, uses_model: bool, shows_trace: bool
) -> dict[str, Any]:
    """Search, choose a skill with its arguments, and call it. Return the report that --json prints."""
    from skillrack.calls.origin import Callbacks, Origin
    from skillrack.cli.ask_questions import ask_for_doubtful_arguments, ask_which_skill
    from skillrack.search.ask.model import configured_model
    from skillrack.search.ask.route import route_request

    catalog = await rack.reloader.described()  # It waits until every *.skill.py file has been read.
    model = configured_model(catalog.config) if uses_model else None
    # The user did not name the skill, so one that is not read_only is confirmed first, unless --yes was given.
    origin = Origin(new_session_id(), confirms_all=yes, confirms_changes=True)
    callbacks = Callbacks(ask_user=fill_form)

    await rack.index.wait_until_ready(catalog)
    route = await route_request(message, history, catalog, rack.index, model)
    # This puts the search in the log, for `skillrack feedback`. A follow-up is logged as the request that it follows.
    search = await rack.dispatcher.call("find_skills", {"query": route.context.query}, origin, callbacks)
    if search.error:
        raise click.ClickException(search.error.message)
    if shows_trace:
        for stage, detail in route.trace.items():
            print_stderr(f"{stage}: {detail}")

    decision = route.decision
    if decision.trouble:
        print_stderr(f"The model was of no use: {decision.trouble}. Going by rules.")
        model = None
    if not decision.skill:
        decision = await ask_which_skill(message, route.candidates, model, route.context.turns) or decision

    report = {
        "candidates": [candidate.name for candidate in route.candidates],
        "by": decision.by,
        "arguments": decision.arguments,
        "trace": [{"stage": stage, "detail": detail} for stage, detail in route.trace.items()],
    }
    skill = decision.skill
    if not skill:
        return {**report, "skill": None, "result": None, "answer": _why_no_skill(route.candidates)}

    decision.arguments.update(await ask_for_doubtful_arguments(message, skill, decision))
    print_stderr(f"Calling {skill.name} {jsontext.encode(decision.arguments)}")
    outcome = await rack.dispatcher.call(skill.name, decision.arguments, origin, callbacks)
    answer = await _answer_in_words(message, outcome, model)
    return {**report, "skill": skill.name, "result": outcome.envelope(), "answer": answer}


def _why_no_skill(candidates: list["Skill"]) -> str:
    if candidates:
        return "No skill was chosen."
    return "No skill fits. Say it in other words, or see `skillrack find`."


async def _answer_in_words(message: str, outcome: "Outcome", model: "Model | None") -> str:
    """Describe a call's outcome: in the model's words if there is a model, and otherwise a line for each key."""
    from skillrack.search.ask.endpoint import Unusable

    if outcome.error:
        return f"{outcome.error.code}: {outcome.error.message}"
    if outcome.parts is not None:
        return f"{outcome.data_json}\nAdd --json for the media, in base64."
    if model:
        try:
            return await model.phrase_answer(message, outcome.skill, outcome.data_json)
        except Unusable as error:
            print_stderr(f"The model could not put the result into words: {error}.")
    if isinstance(outcome.data, dict) and outcome.data:
        lines = [f"{key}: {jsontext.unquoted(value)}" for key, value in outcome.data.items()]
        return "\n".join(lines)
    return jsontext.unquoted(outcome.data)
