"""The questions that `skillrack ask` puts to the user when a request leaves the skill or an argument in doubt.

A `Decision` is the skill and the arguments that were worked out from the request, which is `message` here. It is made
`by` a language "model", or by "rules": fixed patterns for values such as dates and numbers.
"""

from datetime import date

from skillrack.cli.output import print_stderr
from skillrack.cli.terminal import ask_choice, ask_value
from skillrack.schema.faults import describe
from skillrack.search import texts
from skillrack.search.ask.decide import Decision, decide
from skillrack.search.ask.model import Model
from skillrack.search.ask.parameter import Parameter
from skillrack.search.ask.rules import leftover_values, parameters_of
from skillrack.search.history import History
from skillrack.skills.names import title_key
from skillrack.skills.skill import Skill

_MAX_SKILLS_OFFERED = 3
_MAX_VALUES_SHOWN = 5


async def ask_which_skill(
    message: str, candidates: list[Skill], model: Model | None, turns: History
) -> Decision | None:
    """Let the user pick one of the best candidates, and take its arguments from the message. None if they pick none."""
    skill = await _pick(candidates[:_MAX_SKILLS_OFFERED])
    if not skill:
        return None
    decision = await decide(message, offered=[skill], clear=skill, model=model, turns=turns)
    if decision.skill:
        return decision
    # The model turned the skill down. The user's choice stands, and rules take the arguments.
    return await decide(message, offered=[], clear=skill, model=None)


async def _pick(skills: list[Skill]) -> Skill | None:
    """Show a numbered list. The user may answer with a number, a name or a title."""
    if not skills:
        return None
    print_stderr("Which do you mean?")
    for number, skill in enumerate(skills, start=1):
        print_stderr(f"  {number}. {texts.name_and_title(skill)}  {skill.headline}")
    answer = await ask_choice("Its number, or Enter for none: ")
    for number, skill in enumerate(skills, start=1):
        if answer in (str(number), skill.name.casefold()):
            return skill
    titled = [skill for skill in skills if skill.manifest.title and title_key(skill.manifest.title) == answer]
    return titled[0] if len(titled) == 1 else None


async def ask_for_doubtful_arguments(message: str, skill: Skill, decision: Decision) -> dict[str, str]:
    """Ask for parameters that have no argument, if the message seems to hold a value for one. Return the answers.

    Running on a default, with a value of the user's left over, would answer another question than theirs.
    """
    unfilled = [parameter for parameter in parameters_of(skill.parameters) if parameter.name not in decision.arguments]
    if decision.by == "model":
        # `doubts` names the parameters for which the model proposed something that could not be used.
        unfilled = [parameter for parameter in unfilled if parameter.name in decision.doubts]
        reason = f"The model gave no usable {' or '.join(decision.doubts)}"
    else:
        unused_values = leftover_values(skill.parameters, message, date.today(), texts.purpose(skill))
        if not unused_values:
            return {}
        reason = f"It is not clear where {', '.join(unused_values[:_MAX_VALUES_SHOWN])} belongs in {skill.name}"
    if all(parameter.is_required for parameter in unfilled):  # The call itself asks for those.
        return {}

    print_stderr(f"{reason}. Enter skips a parameter.")
    answers = {}
    for parameter in unfilled:
        answer = await _ask_for(parameter)
        if answer:
            answers[parameter.name] = answer
    return answers


async def _ask_for(parameter: Parameter) -> str:
    """Ask for a parameter's value, and once more if the answer does not fit its schema."""
    answer = await ask_value(parameter.name, parameter.node)
    if answer and parameter.coerce(answer) is None:
        print_stderr(f"Expected {describe(parameter.node)}.")
        answer = await ask_value(parameter.name, parameter.node)
    return answer
