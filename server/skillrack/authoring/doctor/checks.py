"""Runs the doctor's checks of the user's own set-up. No skill of theirs runs, and no secret's value is shown.

It also tries the guards. A guard is one part of a skill's confinement: files, network, processes or memory.
"""

import logging
import os
import subprocess
from collections.abc import Iterator

import anyio
import anyio.to_thread

from skillrack.authoring.doctor.certificates import check_certificates
from skillrack.authoring.doctor.clients import check_clients
from skillrack.authoring.doctor.finding import Finding
from skillrack.authoring.doctor.guards import try_guards
from skillrack.authoring.doctor.skills import KEYRING_SECONDS, check_skills
from skillrack.catalog.catalog import Catalog
from skillrack.config.secrets import SecretError, read_token
from skillrack.config.source import Config, ConfigSource
from skillrack.platforms.support import support
from skillrack.problems import ProblemError
from skillrack.rack import read_catalog
from skillrack.reports.search_advice import semantic_advice


async def examine(source: ConfigSource) -> list[Finding]:
    """Run every check and every trial of a guard, and return the findings in the order in which they are shown."""
    # Keep log messages off stderr, since the trials provoke refusals on purpose.
    logging.getLogger("skillrack").addHandler(logging.NullHandler())
    findings = []
    sandbox = "auto"
    try:
        catalog = await read_catalog(source)
    except ProblemError as error:
        findings.append(Finding("config", "fail", str(error)))
    else:
        sandbox = catalog.config.settings.sandbox
        findings.append(_check_config(catalog))
        findings += await anyio.to_thread.run_sync(check_skills, catalog.snapshot)
        findings += _check_uv(catalog)
        findings += await _check_tokens(catalog.config)
        findings += _check_isolation(catalog.config)
        findings += _check_search(catalog)
    findings += _check_sandbox(sandbox)
    findings += check_certificates()
    findings += check_clients()
    findings += await try_guards(sandbox)
    return findings


def _check_config(catalog: Catalog) -> Finding:
    if os.path.exists(catalog.config.file):
        return Finding("config", "ok", catalog.config.file)
    return Finding("config", "ok", "there is none, so defaults apply")


def _check_isolation(config: Config) -> Iterator[Finding]:
    if not config.settings.auth.is_on:
        return
    if config.settings.isolate_principals:
        yield Finding("principals", "ok", "each has workers of its own")
    else:
        advice = f"Put isolate_principals = true at the top of {config.file}."
        yield Finding("principals", "warn", f"they share workers, and so memory and temporary files. {advice}")


def _check_search(catalog: Catalog) -> Iterator[Finding]:
    advice = semantic_advice(catalog)
    if advice:
        yield Finding("search", "warn", advice)


def _check_uv(catalog: Catalog) -> Iterator[Finding]:
    """Check that uv runs, if any skill has dependencies for it to install."""
    if not any(skill.code.requirements for skill in catalog.skills.values()):
        return
    from uv import find_uv_bin

    try:
        version = subprocess.check_output([find_uv_bin(), "--version"], text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        yield Finding("uv", "fail", f"{error}. Install skillrack again.")
    else:
        yield Finding("uv", "ok", version.strip())


async def _check_tokens(config: Config) -> list[Finding]:
    """Check that there is a value for each token in the config."""
    findings = []
    for name in config.settings.auth.tokens:
        try:
            with anyio.fail_after(KEYRING_SECONDS):
                await read_token(config, name)
        except (SecretError, TimeoutError) as error:
            reason = str(error) or "the keyring does not answer"
            findings.append(Finding(f"token {name}", "fail", f"{reason}."))
        else:
            findings.append(Finding(f"token {name}", "ok", "has a value"))
    return findings


def _check_sandbox(sandbox: str) -> Iterator[Finding]:
    """Report the guards that this machine is known not to enforce."""
    if sandbox == "off":
        return
    machine = support()
    for guard, reason in machine.gaps:
        yield Finding(f"sandbox: {guard}", "fail" if sandbox == "require" else "warn", reason)
    if machine.caveat:
        yield Finding("sandbox", "warn", machine.caveat)
