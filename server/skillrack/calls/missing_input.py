"""Turns a failure that only lacks something from the user into a question, so that the call can be tried again.

The pipeline calls `question_in` on a failure, then `ask_and_add` if `can_ask_again`, and raises `unanswered` if no
answer comes. An error's `fields` are the names of the parameters that it is about.
"""

from skillrack.api.errors import SkillError
from skillrack.calls.call import Call
from skillrack.calls.forms import question_for_model
from skillrack.calls.outcome import clean_error
from skillrack.calls.state import CallState
from skillrack.calls.validate import InvalidArguments, encode_arguments
from skillrack.config.settings import Settings
from skillrack.policy.redact import Redactor
from skillrack.skills.skill import Skill

_MAX_ROUNDS = 3


def question_in(error: SkillError, state: CallState, skill: Skill) -> SkillError | None:
    """What to ask the user, as an error whose fields are the parameters wanted.

    None if their answer would not mend the call, or if it is not safe to try the call again.
    """
    if not isinstance(state.arguments, dict) or not error.fields:
        return None
    fields = set(error.fields)
    if not fields <= skill.parameters.json["properties"].keys():
        return None
    if isinstance(error, InvalidArguments):
        return _question_after_validation(error, state)

    is_wrong_answer = error.code == "invalid_arguments" and fields <= set(state.asked_fields)
    if state.is_repeatable and (error.code == "needs_input" or is_wrong_answer):
        return error
    return None


def can_ask_again(call: Call, settings: Settings) -> bool:
    return call.state.question_rounds < _MAX_ROUNDS and call.dialogue.can_ask(settings)


async def ask_and_add(call: Call, skill: Skill, question: SkillError, settings: Settings, redactor: Redactor) -> bool:
    """Ask the user, and add their answer to the call's arguments. Returns whether they gave one."""
    answer = await call.dialogue.ask_for_fields(skill, clean_error(question, redactor), call.chain, settings)
    if answer is None:
        return False
    state = call.state
    state.asked_fields += question.fields
    state.question_rounds += 1
    state.arguments = {**state.arguments, **answer}
    state.record.arguments = encode_arguments(state.arguments)
    return True


def unanswered(error: SkillError, question: SkillError, state: CallState, skill: Skill) -> SkillError:
    """The error, with what the model should do now that no answer has come from the user."""
    if state.questions.was_declined:
        advice = "The user was asked and gave no answer. Do not guess."
    else:
        advice = question_for_model(skill, list(question.fields))
    return SkillError(f"{error.message}\n{advice}", error.code, error.fields, error.chain)


def _question_after_validation(error: InvalidArguments, state: CallState) -> SkillError | None:
    """The question, if every fault is a missing argument or a wrong answer from the user."""
    wrong_answers = []
    for path, fault in error.faults:
        if state.arguments.get(path) in (None, ""):  # It is missing, so the user can supply it.
            continue
        if path not in state.asked_fields:
            return None  # The model has a mistake of its own to correct.
        wrong_answers.append(f"{path}: {fault}.")
    return SkillError(" ".join(wrong_answers), fields=error.fields)
