"""Questions to the person at the terminal. They go to stderr, so that stdout holds only the result."""

import asyncio
import os
import threading
from concurrent.futures import Future
from typing import Any

import click

from skillrack.cli.output import harmless


async def fill_form(message: str, form: dict[str, Any]) -> dict[str, Any] | None:
    """An empty line declines."""
    tell(message)
    answer = {}
    for name, control in form["properties"].items():
        is_confirmation = "required" not in form
        line = await prompt("Go ahead? [y/N] " if is_confirmation else question(name, control))
        if not line or (is_confirmation and line.lower() not in ("y", "yes", "是")):
            return None
        answer[name] = True if is_confirmation else line
    return answer


def question(name: str, node: dict[str, Any]) -> str:
    hint = " / ".join(map(str, node.get("enum", ()))) or node.get("description")
    return f"{name} ({hint}): " if hint else f"{name}: "


def tell(message: str) -> None:
    click.echo(harmless(message), err=True)


async def prompt(text: str) -> str:
    """Reads in a daemon thread, which cannot hold the exit up after Ctrl-C."""
    click.echo(harmless(text), nl=False, err=True)
    line: Future[bytes] = Future()

    def read() -> None:
        with open(0, "rb", buffering=0, closefd=False) as stdin:  # A buffer would swallow the next answer.
            line.set_result(stdin.readline(1 << 16))

    threading.Thread(target=read, daemon=True).start()
    answer = (await asyncio.wrap_future(line)).decode("utf-8-sig", "replace").strip()
    if not os.isatty(0):
        tell("")
    return answer
