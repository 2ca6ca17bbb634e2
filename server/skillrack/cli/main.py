"""The entry point of the skillrack command, and the list of its subcommands."""

import io
import pkgutil
import sys
from collections import UserDict
from typing import Any

import click

from skillrack.cli.output import escape_controls
from skillrack.platforms.current import conventions
from skillrack.problems import ProblemError, SourceError

# A new command is one more line here. The docs' reference lists the commands in this order.
# `--help` imports all of these modules, so each of them imports what is slow to load only when its command runs.
_COMMANDS = {
    "serve": "skillrack.cli.serve:serve",
    "list": "skillrack.cli.listing:list_skills",
    "call": "skillrack.cli.call:call",
    "result": "skillrack.cli.runs:result",
    "cancel": "skillrack.cli.runs:cancel",
    "resume": "skillrack.cli.runs:resume",
    "approvals": "skillrack.cli.approvals:approvals",
    "approve": "skillrack.cli.approvals:approve",
    "deny": "skillrack.cli.approvals:deny",
    "new": "skillrack.cli.new:new",
    "init": "skillrack.cli.init:init",
    "install": "skillrack.cli.install:install",
    "import": "skillrack.cli.import_servers:import_servers",
    "bundle": "skillrack.cli.bundle:bundle",
    "grant": "skillrack.cli.grant:grant",
    "add": "skillrack.cli.add:add",
    "update": "skillrack.cli.update:update",
    "remove": "skillrack.cli.remove:remove",
    "secret": "skillrack.cli.secret:secret",
    "log": "skillrack.cli.log:log",
    "doctor": "skillrack.cli.doctor:doctor",
    "check": "skillrack.cli.check:check",
    "schema": "skillrack.cli.schema:schema",
    "test": "skillrack.cli.test:test",
    "find": "skillrack.cli.find:find",
    "ask": "skillrack.cli.ask:ask",
    "eval": "skillrack.cli.evaluate:evaluate",
    "feedback": "skillrack.cli.feedback:feedback",
    "stats": "skillrack.cli.stats:stats",
    "replay": "skillrack.cli.replay:replay",
    "rollout": "skillrack.cli.rollout:rollout",
    "dashboard": "skillrack.cli.dashboard:dashboard",
}


class _LazyCommands(UserDict[str, Any]):
    """The commands by name. Each is imported when it is looked up, so that a launch loads only the one that runs."""

    def __getitem__(self, name: str) -> Any:
        return pkgutil.resolve_name(self.data[name])


@click.group(
    commands=_LazyCommands(_COMMANDS),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="skillrack", prog_name="skillrack")
def cli() -> None:
    """Serve skill folders as MCP tools."""


def main() -> None:
    """Run the command line. A faulty or unreadable file ends it with a message, and no traceback."""
    conventions().restart_in_utf8_mode()  # File names must mean the same here as in workers and on the wire.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        cli(prog_name="skillrack")
    except (ProblemError, SourceError) as error:
        sys.exit(f"Error: {escape_controls(str(error))}")
    except OSError as error:
        if error.filename:
            sys.exit(f"Error: {error.filename}: {error.strerror}.")
        sys.exit(f"Error: {error}")
