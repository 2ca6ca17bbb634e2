"""Questions to the person at the terminal. They go to stderr, so that stdout holds only the result."""

import asyncio
import os
import sys
import threading
import unicodedata
from concurrent.futures import Future
from datetime import date
from typing import Any

import click

from skillrack.cli.output import harmless
from skillrack.search.ask.mentions import dates


async def fill_form(message: str, form: dict[str, Any], fingerprint: str | None) -> dict[str, Any] | None:
    """An empty line declines."""
    tell(message)
    if "required" not in form:
        return (
            dict.fromkeys(form["properties"], True) if await choice("Go ahead? [y/N] ") in ("y", "yes", "是") else None
        )
    answer = {}
    for name, control in form["properties"].items():
        if not (line := await value_for(name, control)):
            return None
        answer[name] = line
    return answer


async def value_for(name: str, node: dict[str, Any]) -> str:
    """A date may be written as in a request."""
    hint = " / ".join(map(str, node.get("enum", ()))) or node.get("description")
    line = await _prompt(f"{name} ({hint}): " if hint else f"{name}: ")
    found = dates(line, date.today()) if node.get("format") == "date" else ()
    return next((each.value for each in found if each.end - each.start == len(line)), line)


async def choice(text: str) -> str:
    """A Chinese input method types ｙ for y."""
    return unicodedata.normalize("NFKC", await _prompt(text)).casefold()


def tell(message: str) -> None:
    click.echo(harmless(message), err=True)


async def _prompt(text: str) -> str:
    """Reads in a daemon thread, which cannot hold the exit up after Ctrl-C."""
    click.echo(harmless(text), nl=False, err=True)
    line: Future[bytes] = Future()

    def read() -> None:
        try:
            with open(0, "rb", buffering=0, closefd=False) as stdin:  # A buffer would swallow the next answer.
                line.set_result(stdin.readline(1 << 16) if sys.stdin else b"")
        except OSError:  # As under nohup.
            line.set_result(b"")

    threading.Thread(target=read, daemon=True).start()
    answer = (await asyncio.wrap_future(line)).decode("utf-8-sig", "replace").strip()
    if not os.isatty(0):
        tell("")
    return answer
