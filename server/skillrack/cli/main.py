"""The entry point of the skillrack command, and the list of its subcommands."""

import io
import pkgutil
import sys

import click

from skillrack.platforms.current import conventions
from skillrack.problems import ProblemError

# A new command is one more line here. The docs' reference lists the commands in this order.
# Every launch imports all of these modules, so each of them imports what is slow to load only when its command runs.
_COMMANDS = (
    "skillrack.cli.serve:serve",
    "skillrack.cli.listing:list_skills",
    "skillrack.cli.call:call",
    "skillrack.cli.new:new",
    "skillrack.cli.init:init",
    "skillrack.cli.install:install",
    "skillrack.cli.bundle:bundle",
    "skillrack.cli.grant:grant",
    "skillrack.cli.secret:secret",
    "skillrack.cli.log:log",
    "skillrack.cli.doctor:doctor",
    "skillrack.cli.check:check",
    "skillrack.cli.schema:schema",
    "skillrack.cli.test:test",
    "skillrack.cli.find:find",
    "skillrack.cli.ask:ask",
    "skillrack.cli.evaluate:evaluate",
    "skillrack.cli.feedback:feedback",
    "skillrack.cli.stats:stats",
    "skillrack.cli.replay:replay",
    "skillrack.cli.rollout:rollout",
    "skillrack.cli.dashboard:dashboard",
)


@click.group(
    commands=[pkgutil.resolve_name(command) for command in _COMMANDS],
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
    except ProblemError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        if error.filename:
            sys.exit(f"Error: {error.filename}: {error.strerror}.")
        sys.exit(f"Error: {error}")
