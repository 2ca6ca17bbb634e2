"""Questions to the person behind a call. The call waits where it is, so nothing that it has done is done again."""

import asyncio
from contextlib import nullcontext
from typing import Any

import anyio

from skillrack import jsontext
from skillrack.api.errors import SkillError
from skillrack.calls.origin import AskUser
from skillrack.config.settings import Settings
from skillrack.policy.chain import Chain
from skillrack.policy.redact import Redactor
from skillrack.problems import printable
from skillrack.schema.faults import describe
from skillrack.schema.shape import Node, allows, declared_types
from skillrack.skills.skill import Skill

ANSWER_SECONDS = 600
_SHOWN_CHARS = 4000
_FORMATS = ("email", "uri", "date", "date-time")
_CONFIRM = {"type": "object", "properties": {"confirm": {"type": "boolean", "title": "Go ahead", "default": True}}}


class Dialogue:
    """One for each top-level call. Steps that run side by side take turns."""

    def __init__(self, ask: AskUser | None, *, confirms_all: bool = False, is_wary: bool = False) -> None:
        self._is_wary = is_wary
        self.was_declined = False
        self._has_refused = False
        self._ask = ask
        self._confirms_all = confirms_all
        self._asked = 0
        self._turn = asyncio.Lock()

    @property
    def is_closed(self) -> bool:
        """Whether the person said no, or a skill went unconfirmed."""
        return self.was_declined or self._has_refused

    def can_ask(self, settings: Settings) -> bool:
        return bool(self._ask) and not self.was_declined and self._asked < settings.limits.max_questions

    def must_confirm(self, skill: Skill, chain: Chain | None, settings: Settings) -> bool:
        if self._confirms_all:
            return False
        if self._is_wary and not chain and not skill.manifest.read_only:
            return True
        is_wanted = settings.confirm == "require" or (settings.confirm == "ask" and self._ask is not None)
        return is_wanted and "destructive" in skill.manifest.tags

    async def confirm(
        self, skill: Skill, arguments: str, chain: Chain | None, settings: Settings, redactor: Redactor
    ) -> None:
        """Raises `SkillError` unless the person says yes."""
        shown, via = _shown(arguments, redactor), _via(chain)
        about = skill.manifest.description.partition("\n")[0][:300]
        risk = "do what cannot be undone" if "destructive" in skill.manifest.tags else "change something"
        message = f"Run {skill.name} {skill.version}{via}? It may {risk}.\n{about}\nArguments: {shown}"
        answer = await self._put(skill, message, _CONFIRM, chain, settings)
        if answer is not None and answer.get("confirm", True) is True:
            return
        self._has_refused, self.was_declined = True, self.was_declined or answer is not None
        if self.was_declined:
            why = "the user did not confirm it. Do not try again unless they ask"
        elif self._ask:
            why = "one call may ask no more questions (limits.max_questions). Do less at a time"
        else:
            why = 'the config has confirm = "require", and this client cannot ask the user. Tell them'
        raise SkillError(f"{skill.name} was not run: {why}.", code="permission_denied")

    async def fill(
        self, skill: Skill, error: SkillError, chain: Chain | None, settings: Settings
    ) -> dict[str, Any] | None:
        """The person's values for the error's fields, and for no others. `error` is redacted."""
        properties = skill.parameters.json["properties"]
        form = {name: _prefilled(_control(name, properties[name]), properties[name]) for name in error.fields}
        schema = {"type": "object", "properties": form, "required": list(form)}
        answer = await self._put(
            skill, f"{skill.name} needs more from you{_via(chain)}. {error.message}", schema, chain, settings
        )
        return None if answer is None else {name: answer[name] for name in form if answer.get(name) is not None}

    async def _put(
        self, skill: Skill, message: str, form: Node, chain: Chain | None, settings: Settings
    ) -> dict[str, Any] | None:
        with chain.paused() if chain else nullcontext():
            async with self._turn:
                if self._ask is None or not self.can_ask(settings):
                    return None
                self._asked += 1
                answer = None
                with anyio.move_on_after(ANSWER_SECONDS):
                    answer = await self._ask(printable(message), form, None if chain else skill.fingerprint)
                self.was_declined = answer is None
                return answer


def _via(chain: Chain | None) -> str:
    return f", for {' -> '.join(each.name for each in chain.skills)}" if chain else ""


def _shown(arguments: str, redactor: Redactor) -> str:
    """Past what a dialog holds, each value is cut by itself, so that a long one cannot hide the next."""
    given, text = redactor.json(jsontext.decode(arguments), arguments)
    if len(text) <= _SHOWN_CHARS:
        return text
    room, lines = _SHOWN_CHARS // len(given), ["SHOWN ONLY IN PART. Your answer covers all of it."]
    for key, value in given.items():
        size = f"{len(value)} items" if isinstance(value, list | dict) else f"{len(str(value))} characters"
        whole = jsontext.encode(value)
        lines.append(f"{key}: {whole}" if len(whole) <= room else f"{key}: {whole[:room]}… ({size} in all)")
    return "\n".join(lines)


def question_for(skill: Skill, fields: list[str]) -> str:
    """For a model to put to the user."""
    properties = skill.parameters.json["properties"]
    wanted = (
        f"{name} ({str(properties[name].get('description') or describe(properties[name]))[:200]})" for name in fields
    )
    return f"Do not guess. Ask the user: what should these be? {'; '.join(wanted)}"


def _control(name: str, node: Node) -> Node:
    """A form takes only plain values. Anything else is typed as JSON, which validation then decodes."""
    real = [branch for branch in node.get("anyOf", ()) if declared_types(branch) != ["null"]]
    node = {**real[0], **node} if len(real) == 1 else node
    control: Node = {"type": "string", "title": node.get("title", name), "description": node.get("description", "")}
    kinds = [kind for kind in declared_types(node) if kind != "null"]
    if options := [each for each in node.get("enum", ()) if each is not None]:
        return {**control, "enum": [each if isinstance(each, str) else jsontext.encode(each) for each in options]}
    if kinds in (["integer"], ["number"], ["boolean"]):
        return {**control, "type": kinds[0], **{key: node[key] for key in ("minimum", "maximum") if key in node}}
    if not allows(node, "string"):
        return {**control, "description": f"{control['description']} As JSON: {describe(node)}.".strip()}
    control |= {key: int(node[key]) for key in ("minLength", "maxLength") if key in node}
    return {**control, "format": node["format"]} if node.get("format") in _FORMATS else control


def _prefilled(control: Node, node: Node) -> Node:
    if (default := node.get("default")) is None:
        return control
    is_typed_as_json = control["type"] == "string" and not isinstance(default, str)
    return {**control, "default": jsontext.encode(default) if is_typed_as_json else default}
