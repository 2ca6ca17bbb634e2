"""Asks the user behind a call for a confirmation, or for missing arguments.

The call waits where it is while they answer, so nothing that it has done is done again.
`chain` is always the skills that wait for the call, or None if a client made it.
"""

from contextlib import nullcontext
from typing import Any

import anyio

from skillrack.api.errors import SkillError
from skillrack.calls.forms import CONFIRM_FORM, confirmation_message, form_for, missing_input_message
from skillrack.calls.origin import Callbacks, Origin
from skillrack.calls.state import Questions
from skillrack.config.settings import Settings
from skillrack.policy.chain import Chain
from skillrack.policy.redact import Redactor
from skillrack.problems import printable
from skillrack.schema.shape import Node
from skillrack.skills.skill import Skill

ANSWER_SECONDS = 600


class Dialogue:
    """The questions of one top-level call and the calls below it. Parallel steps usually take turns."""

    def __init__(self, origin: Origin, questions: Questions, callbacks: Callbacks) -> None:
        self._origin = origin
        self._questions = questions
        self._ask_user = callbacks.ask_user
        self._takes_turns = not callbacks.takes_many_questions
        self._turn: anyio.Lock | None = None  # Made at the first question, since most calls have none.

    @property
    def has_user(self) -> bool:
        """Whether the client can show a form."""
        return self._ask_user is not None

    def can_ask(self, settings: Settings) -> bool:
        """Whether the client can show a form, the user has not said no, and there are questions left."""
        if self._ask_user is None or self._questions.was_declined:
            return False
        return self._questions.count < settings.limits.max_questions

    def must_confirm(self, skill: Skill, chain: Chain | None, settings: Settings) -> bool:
        """Whether the skill may run only after the user has said yes."""
        if self._origin.confirms_all:  # They have said yes in advance, as with --yes.
            return False
        # Where the skill was chosen for the user, as by `skillrack ask`, any change needs their yes.
        if self._origin.confirms_changes and chain is None and not skill.manifest.read_only:
            return True
        if "destructive" not in skill.manifest.tags:
            return False
        return settings.confirm == "require" or (settings.confirm == "ask" and self._ask_user is not None)

    async def confirm(
        self, skill: Skill, arguments_json: str, chain: Chain | None, settings: Settings, redactor: Redactor
    ) -> None:
        """Ask whether the skill may run. Raises `SkillError` unless the user says yes."""
        message = confirmation_message(skill, arguments_json, chain, redactor)
        answer = await self._ask(skill, message, CONFIRM_FORM, chain, settings)
        if answer is not None:
            if answer.get("confirm", True) is True:  # A plain accept, which says nothing of the box, is a yes.
                return
            self._questions.was_declined = True

        self._questions.was_unconfirmed = True
        if self._questions.was_declined:
            why = "the user did not confirm it. Do not try again unless they ask"
        elif self._ask_user:
            why = "one call may ask no more questions (limits.max_questions). Do less at a time"
        else:
            why = (
                'the config has confirm = "require", and this client cannot ask the user. Tell them. '
                "In a terminal, --yes confirms it. With [approvals] for the skill, they can confirm it in the dashboard"
            )
        raise SkillError(f"{skill.name} was not run: {why}.", code="permission_denied")

    async def ask_for_fields(
        self, skill: Skill, error: SkillError, chain: Chain | None, settings: Settings
    ) -> dict[str, Any] | None:
        """Ask for the arguments that `error.fields` names. None if the user gives no answer.

        The error's message is shown to them, so it must be redacted already.
        """
        message = missing_input_message(skill, error.message, chain)
        answer = await self._ask(skill, message, form_for(skill, list(error.fields)), chain, settings)
        if answer is None:
            return None
        return {name: answer[name] for name in error.fields if answer.get(name) is not None}

    async def _ask(
        self, skill: Skill, message: str, form: Node, chain: Chain | None, settings: Settings
    ) -> dict[str, Any] | None:
        """Show a form once no other is open, and return what was entered, or None if there is no answer.

        The callers' timeouts are paused meanwhile.
        """
        if self._turn is None:
            self._turn = anyio.Lock()
        with chain.paused() if chain else nullcontext():
            async with self._turn if self._takes_turns else nullcontext():
                if self._ask_user is None or not self.can_ask(settings):
                    return None
                self._questions.count += 1
                # The fingerprint, a hash of the skill, lets another server take the answer and start the call again.
                # A nested call gives none, since its callers have already done part of their work.
                fingerprint = None if chain else skill.fingerprint
                answer = None
                with anyio.move_on_after(ANSWER_SECONDS):
                    answer = await self._ask_user(printable(message), form, fingerprint)
                self._questions.was_declined |= answer is None  # No answer in time counts as a no.
                return answer
