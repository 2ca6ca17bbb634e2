"""Asks the person at the terminal. Questions go to stderr, so that stdout holds only the result."""

import contextlib
import os
import sys
import threading
import unicodedata
from datetime import date
from typing import Any

import anyio

from skillrack.cli.output import print_stderr
from skillrack.search.ask.mentions import dates

_STDIN = 0
_MAX_LINE_BYTES = 65_536
_YES = ("y", "yes", "是")


async def fill_form(message: str, form: dict[str, Any], fingerprint: str | None) -> dict[str, Any] | None:
    """Put a call's question to the user. Return the answers by name, or None if the user declines.

    This is the terminal's `Callbacks.ask_user`. `form` is a JSON Schema, and one with no `required` key asks only for a
    yes or a no. An empty line declines. `fingerprint` is part of that signature, and is not needed here.
    """
    print_stderr(message)
    if "required" not in form:
        if await ask_choice("Go ahead? [y/N] ") in _YES:
            return dict.fromkeys(form["properties"], True)
        return None
    answers = {}
    for name, schema in form["properties"].items():
        answer = await ask_value(name, schema)
        if not answer:
            return None
        answers[name] = answer
    return answers


async def ask_value(name: str, schema: dict[str, Any]) -> str:
    """Ask for one parameter's value. A date may be written in words, such as "tomorrow"."""
    options = [str(option) for option in schema.get("enum", ())]
    hint = " / ".join(options) or schema.get("description")
    prompt = f"{name} ({hint}): " if hint else f"{name}: "
    answer = await _ask_line(prompt)
    if schema.get("format") == "date":
        return _as_iso_date(answer)
    return answer


def _as_iso_date(text: str) -> str:
    """Return the date as YYYY-MM-DD if the whole text is one, and otherwise the text."""
    for mention in dates(text, date.today()):
        if mention.end - mention.start == len(text):
            iso_date: str = mention.value
            return iso_date
    return text


async def ask_choice(prompt: str) -> str:
    """Ask for a short answer, and return it in lower case and half width. A Chinese input method types ｙ for y."""
    answer = await _ask_line(prompt)
    return unicodedata.normalize("NFKC", answer).casefold()


async def _ask_line(prompt: str) -> str:
    print_stderr(prompt, newline=False)
    line = await _read_line_in_background()
    if not os.isatty(_STDIN):
        print_stderr()  # No terminal has echoed the line break.
    return line.decode("utf-8-sig", "replace").strip()


async def _read_line_in_background() -> bytes:
    """Read a line of stdin without blocking the event loop.

    This starts a daemon thread of its own. One from `anyio.to_thread` would keep the process alive after Ctrl-C,
    until the user pressed Enter.
    """
    from anyio.from_thread import BlockingPortal

    line = b""
    finished = anyio.Event()

    def read(portal: BlockingPortal) -> None:
        nonlocal line
        line = _read_line()
        with contextlib.suppress(RuntimeError):  # The question was cancelled, so the portal is closed.
            portal.start_task_soon(finished.set)

    async with BlockingPortal() as portal:
        threading.Thread(target=read, args=(portal,), daemon=True).start()
        await finished.wait()
    return line


def _read_line() -> bytes:
    """Read a line of stdin, which is empty if there is no stdin to read, as under nohup."""
    if not sys.stdin:
        return b""
    try:
        # Unbuffered, since a buffer would swallow the answer to the next question.
        with open(_STDIN, "rb", buffering=0, closefd=False) as stdin:
            return stdin.readline(_MAX_LINE_BYTES)
    except OSError:
        return b""
