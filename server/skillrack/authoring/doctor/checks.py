"""Runs the doctor's checks of the user's own set-up. No skill of theirs runs, and no secret's value is shown.

It also tries the guards. A guard is one part of a skill's confinement: files, network, processes or memory.
"""

import logging
import os
import subprocess
from collections.abc import Awaitable, Iterator

import anyio

from skillrack.authoring.doctor.clients import check_clients
from skillrack.authoring.doctor.finding import Finding
from skillrack.authoring.doctor.guards import try_guards
from skillrack.catalog.catalog import Catalog
from skillrack.catalog.import_faults import known_fault
from skillrack.config.secrets import SecretError, read_secret, read_token
from skillrack.config.source import ConfigSource
from skillrack.package_specs import is_npm
from skillrack.packages.npm import HOW_TO_GET_NODE
from skillrack.platforms.programs import locate_node
from skillrack.platforms.support import support
from skillrack.policy.commands import grant_command
from skillrack.policy.exposure import exposures
from skillrack.policy.grants import access_of, ungranted_calls
from skillrack.policy.idle_grants import idle_grants
from skillrack.problems import ProblemError
from skillrack.rack import read_catalog

_KEYRING_SECONDS = 30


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
        findings += _check_skills(catalog)
        findings += _check_grants(catalog)
        findings += _check_packages(catalog)
        findings += _check_uv(catalog)
        findings += await _check_secrets(catalog)
    findings += _check_sandbox(sandbox)
    findings += check_clients()
    findings += await try_guards(sandbox)
    return findings


def _check_config(catalog: Catalog) -> Finding:
    if os.path.exists(catalog.config.file):
        return Finding("config", "ok", catalog.config.file)
    return Finding("config", "ok", "there is none, so defaults apply")


def _check_skills(catalog: Catalog) -> Iterator[Finding]:
    """Report the problems and warnings of loading the skills, and how many there are."""
    problems = list(catalog.problems)
    for skill in catalog.skills.values():
        import_fault = known_fault(catalog.config.state, skill)
        if import_fault:
            problems.append(import_fault)
    problems += exposures(catalog)  # Paths that can never be granted, such as the config's.
    for problem in problems:
        yield Finding("skills", "fail", str(problem))
    for warning in catalog.warnings:
        yield Finding("skills", "warn", str(warning))
    yield Finding("skills", "ok", f"{len(catalog.skills)} found")


def _check_grants(catalog: Catalog) -> Iterator[Finding]:
    """Report skills that ask for more than they are granted, and grants that have no effect."""
    for name, skill in catalog.skills.items():
        access = access_of(skill, catalog)
        if access.refused:  # No grant would help, and it is among the skills' problems.
            continue
        lacking = []
        if access.has_missing:
            lacking.append(str(access.missing))
        for callee in ungranted_calls(skill, catalog):
            lacking.append(f"calls {callee}")
        if lacking:
            detail = f"lacks {'; '.join(lacking)}. Run: {grant_command(skill, catalog)}"
            yield Finding(f"grant of {name}", "fail", detail)
    for warning in idle_grants(catalog):
        yield Finding(f"grant of {warning.skill}", "warn", warning.reason)


def _check_packages(catalog: Catalog) -> Iterator[Finding]:
    """Report the skills whose npm packages cannot be installed for want of Node.js."""
    for name, skill in catalog.skills.items():
        access = access_of(skill, catalog)
        specs = (*(skill.code.packages or ()), *access.packages)
        if skill.needs_worker and any(map(is_npm, specs)) and not locate_node(access.programs):
            yield Finding(f"packages of {name}", "fail", f"{HOW_TO_GET_NODE}.")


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


async def _check_secrets(catalog: Catalog) -> list[Finding]:
    """Check that there is a value for each secret that a skill asks for, and for each token in the config."""
    config = catalog.config
    secret_names: set[str] = set()
    for skill in catalog.skills.values():
        secret_names.update(skill.manifest.permissions.secrets)
    findings = []
    for name in sorted(secret_names):
        fix = f" Run: skillrack secret set {name}"
        findings.append(await _check_has_value(f"secret {name}", read_secret(config, name), fix=fix))
    for name in config.settings.auth.tokens:
        findings.append(await _check_has_value(f"token {name}", read_token(config, name)))
    return findings


async def _check_has_value(check: str, lookup: Awaitable[object], *, fix: str = "") -> Finding:
    try:
        with anyio.fail_after(_KEYRING_SECONDS):
            await lookup
    except (SecretError, TimeoutError) as error:
        reason = str(error) or "the keyring does not answer"
        return Finding(check, "fail", f"{reason}.{fix}")
    return Finding(check, "ok", "has a value")


def _check_sandbox(sandbox: str) -> Iterator[Finding]:
    """Report the guards that this machine is known not to enforce."""
    if sandbox == "off":
        return
    machine = support()
    for guard, reason in machine.gaps:
        yield Finding(f"sandbox: {guard}", "fail" if sandbox == "require" else "warn", reason)
    if machine.caveat:
        yield Finding("sandbox", "warn", machine.caveat)
