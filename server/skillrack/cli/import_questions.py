"""What `skillrack import` asks about a server: its hosts, and its tokens."""

import re
import sys
import unicodedata

import click

from skillrack.cli.output import escape_controls, print_text
from skillrack.config.secrets import SecretError, make_binding
from skillrack.sources.servers.addresses import address_as_typed
from skillrack.sources.servers.draft import Draft, Token
from skillrack.sources.servers.plan import Planned

_NONE = "none"
_LATER = "later"
_NO = "no"


def ask_about(planned: Planned) -> None:
    """Ask, and put the answers in the draft. Raises `click.Abort` if there is no input."""
    draft = planned.draft
    if draft.url is None:
        _ask_hosts(planned)
    if planned.record:
        return
    for token in draft.tokens:
        if token.value is None:
            _ask_value(planned, token)
        is_sent_whole = token.value and not re.search(r"://|\s", token.value)
        if draft.url is None and draft.hosts and is_sent_whole:
            _offer_binding(token, draft)


def keeps_despite_gaps(planned: Planned, client: str) -> bool:
    """Whether an entry is to stay in the client, now that the user knows what its skill lacks."""
    question = f"{planned.label}: {' '.join(planned.draft.gaps)}\nTake it out of {client} all the same?"
    return not click.confirm(escape_controls(question))


def _ask_hosts(planned: Planned) -> None:
    draft = planned.draft
    default = " ".join(draft.hosts) or (_NONE if draft.are_hosts_settled else _LATER)
    question = (
        f"Which hosts does {planned.label} ({draft.subject}) need? Give names such as api.example.com, "
        f'or "{_NONE}" or "{_LATER}"'
    )
    hosts = click.prompt(escape_controls(question), default=default, value_proc=_parse_hosts)
    draft.are_hosts_settled = hosts is not None
    if hosts is not None:
        draft.hosts = hosts


def _parse_hosts(answer: str) -> list[str] | None:
    """The addresses in an answer. None if the user does not know them yet."""
    answer = unicodedata.normalize("NFKC", answer).strip().lower()
    if answer in (_LATER, ""):
        return None
    if answer in (_NONE, _NO, "n"):
        return []
    addresses = []
    for word in re.findall(r"[^\s,;、]+", answer):
        address = address_as_typed(word)
        is_plain_word = word.isalpha() and word != "localhost"  # Such as a "y" that was meant for another question.
        if address is None or is_plain_word:
            raise click.UsageError("Give each host as api.example.com, *.example.com or localhost:8080.")
        addresses.append(address)
    return list(dict.fromkeys(addresses))


def _ask_value(planned: Planned, token: Token) -> None:
    question = f"Only the client knows {token.key} of {planned.label}. Its value, or nothing to store it later"
    typed = click.prompt(escape_controls(question), default="", show_default=False, hide_input=sys.stdin.isatty())
    token.value = typed.strip() or None


def _offer_binding(token: Token, draft: Draft) -> None:
    def parse_header(answer: str) -> str | None:
        answer = answer.strip()
        if answer.lower() in (_NO, "n", ""):
            return None
        header = "Authorization" if answer.lower() in ("y", "yes") else answer
        try:
            make_binding(draft.hosts, [header])
        except SecretError as error:
            raise click.UsageError(str(error)) from None
        return header

    print_text(f"If the server only sends {token.key} in a header to {', '.join(draft.hosts)}, it need never see it.")
    header = click.prompt("Which header, such as Authorization", default=_NO, value_proc=parse_header)
    if header:
        token.hosts = tuple(draft.hosts)
        token.headers = (header,)
