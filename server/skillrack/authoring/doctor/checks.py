"""Looks over the user's own set-up. No skill of theirs runs, and no secret's value is shown."""

import logging
import os
import subprocess
from collections.abc import AsyncIterator, Iterator

import anyio

from skillrack.authoring.doctor.clients import check_clients
from skillrack.authoring.doctor.finding import Finding
from skillrack.authoring.doctor.guards import try_guards
from skillrack.catalog.catalog import Catalog
from skillrack.catalog.import_faults import known_fault
from skillrack.config.secrets import SecretError, read_secret, read_token
from skillrack.config.source import ConfigSource
from skillrack.platforms.support import support
from skillrack.policy.exposure import exposures
from skillrack.policy.grants import access_of, grant_command, ungranted_calls
from skillrack.problems import ProblemError
from skillrack.rack import read_catalog

_KEYRING_SECONDS = 30


async def examine(source: ConfigSource) -> list[Finding]:
    logging.getLogger("skillrack").addHandler(logging.NullHandler())  # The refusals that it provokes are no news.
    try:
        catalog = await read_catalog(source)
    except ProblemError as error:
        findings, sandbox = [Finding("config", "fail", str(error))], "auto"
    else:
        findings = [*_setup(catalog), *[finding async for finding in _secrets(catalog)]]
        sandbox = catalog.config.settings.sandbox
    return [*findings, *_gaps(sandbox), *check_clients(), *await try_guards(sandbox)]


def _gaps(sandbox: str) -> Iterator[Finding]:
    """What this machine cannot enforce."""
    if sandbox == "off":
        return
    machine = support()
    for guard, why in machine.gaps:
        yield Finding(f"sandbox: {guard}", "fail" if sandbox == "require" else "warn", why)
    if machine.caveat:
        yield Finding("sandbox", "warn", machine.caveat)


def _setup(catalog: Catalog) -> Iterator[Finding]:
    config = catalog.config
    yield Finding("config", "ok", config.file if os.path.exists(config.file) else "there is none, so defaults apply")
    faults = (known_fault(config.state, skill) for skill in catalog.skills.values())
    problems = [*catalog.problems, *filter(None, faults), *exposures(catalog)]
    yield from (Finding("skills", "fail", str(problem)) for problem in problems)
    yield from (Finding("skills", "warn", str(warning)) for warning in catalog.warnings)
    yield Finding("skills", "ok", f"{len(catalog.skills)} found")
    for name, skill in catalog.skills.items():
        access = access_of(skill, catalog)
        lacks = [str(access.missing), *(f"calls {callee}" for callee in ungranted_calls(skill, catalog))]
        if any(lacks) and not access.refused:
            wanted = "; ".join(filter(None, lacks))
            yield Finding(f"grant of {name}", "fail", f"lacks {wanted}. Run: {grant_command(name, config)}")
    for name in sorted(config.settings.grants.keys() - catalog.claims.keys() - {"*"}):
        yield Finding(f"grant of {name}", "warn", "no skill has this name. `skillrack grant --revoke` removes it")
    if any(skill.code.requirements for skill in catalog.skills.values()):
        yield _uv()


def _uv() -> Finding:
    from uv import find_uv_bin

    try:
        return Finding("uv", "ok", subprocess.check_output([find_uv_bin(), "--version"], text=True).strip())
    except (OSError, subprocess.CalledProcessError) as error:
        return Finding("uv", "fail", f"{error}. Install skillrack again.")


async def _secrets(catalog: Catalog) -> AsyncIterator[Finding]:
    config = catalog.config
    asked = sorted({name for skill in catalog.skills.values() for name in skill.manifest.permissions.secrets})
    for kind, names, read in (("secret", asked, read_secret), ("token", config.settings.auth.tokens, read_token)):
        for name in names:
            try:
                with anyio.fail_after(_KEYRING_SECONDS):
                    await read(config, name)
                yield Finding(f"{kind} {name}", "ok", "has a value")
            except (SecretError, TimeoutError) as error:
                fix = f" Run: skillrack secret set {name}" if kind == "secret" else ""
                yield Finding(f"{kind} {name}", "fail", f"{str(error) or 'the keyring does not answer'}.{fix}")
