"""Takes secrets out of whatever leaves a skill: its results, errors, files and printed output."""

import re
from collections import OrderedDict
from collections.abc import Iterable
from typing import Any

from skillrack import jsontext
from skillrack.policy.secret_forms import MIN_DISTINCT_CHARS, escaped_pattern, forms_of, longest_unescaped_run

MARK = "[redacted]"
# A shorter secret may be a word, such as "postgres", so it is hidden only for the skill that holds it.
_MIN_UNIQUE_CHARS = 16
_MAX_REMEMBERED = 1024


class Redactor:
    """Replaces a fixed set of secrets with `MARK`, whether they are plain, escaped or in base64."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        forms = set()  # The texts that give a secret away: itself, its longer lines, and its base64.
        for secret in secrets:
            forms.update(forms_of(secret))
        # The longest come first, since a form may contain a shorter one.
        self._forms = sorted(forms, key=len, reverse=True)
        # A form's clue is a part of it that is quick to look for. Only a text with the clue needs the slow pattern.
        self._clues = {form: longest_unescaped_run(form) for form in self._forms}
        self._patterns: dict[str, re.Pattern[str]] = {}

    def text(self, text: str) -> str:
        """Return the text without secrets."""
        for form, clue in self._clues.items():
            if clue in text:
                text = self._replace_form(form, text)
        return text

    def binary(self, data: bytes) -> bytes:
        """Return the bytes without secrets. Short ones are left: replacing a chance match would corrupt a picture."""
        for form in self._forms:
            if len(form) >= MIN_DISTINCT_CHARS:
                data = data.replace(form.encode("utf-8", "replace"), MARK.encode())
        return data

    def json(self, value: Any, text: str) -> tuple[Any, str]:
        """Take a value and its JSON text, and return both without secrets."""
        for clue in self._clues.values():
            if clue in text:
                redacted = self._redact_value(value)
                return redacted, jsontext.encode(redacted)
        return value, text

    def _replace_form(self, form: str, text: str) -> str:
        """Replace a form where it is plain, and then where it is escaped."""
        if form not in self._patterns:
            self._patterns[form] = escaped_pattern(form)
        pattern = self._patterns[form]
        # Only the text between marks is searched, or a short secret such as "ed" would be found inside them.
        pieces = []
        for part in text.split(MARK):
            marked = part.replace(form, MARK)
            for piece in marked.split(MARK):
                pieces.append(pattern.sub(MARK, piece))
        return MARK.join(pieces)

    def _redact_value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self._redact_value(item) for item in value]
        if isinstance(value, dict):
            return {self.text(key): self._redact_value(item) for key, item in value.items()}
        if type(value) in (int, float):
            digits = str(value)
            if self.text(digits) != digits:
                return MARK
        return value


class IssuedSecrets:
    """Remembers the secrets that were handed to skills, since a worker can repeat one in any later call.

    A short secret has an owner: the one skill for which it is hidden. A long one has the owner None, and is
    hidden for every skill.
    """

    def __init__(self) -> None:
        # Each (owner, secret), with the most recently used last.
        self._issued: OrderedDict[tuple[str | None, str], None] = OrderedDict()
        self._owners: set[str | None] = set()
        self._redactors_by_owner: dict[str | None, Redactor] = {}

    def remember(self, skill: str, secrets: Iterable[str]) -> None:
        """Note that these secrets were handed to a skill. Past a limit, the least recently used are forgotten."""
        for secret in secrets:
            owner = skill if len(secret) < _MIN_UNIQUE_CHARS else None
            key = (owner, secret)
            if key in self._issued:
                self._issued.move_to_end(key)
                continue
            self._redactors_by_owner.clear()
            self._owners.add(owner)
            self._issued[key] = None
            if len(self._issued) > _MAX_REMEMBERED:
                self._issued.popitem(last=False)

    def redactor(self, skill: str | None) -> Redactor:
        """Return the redactor for what leaves a skill. With None, it hides only the long secrets."""
        owner = skill if skill in self._owners else None  # Skills that own no short secret share one redactor.
        if owner not in self._redactors_by_owner:
            secrets = [secret for its_owner, secret in self._issued if its_owner in (None, owner)]
            self._redactors_by_owner[owner] = Redactor(secrets)
        return self._redactors_by_owner[owner]
