"""Notices when the file of a secret is deleted or gets a new value, while workers and queued jobs hold the old one.

The keyring is not polled, since a read can open a dialog.
"""

import os
from collections.abc import Callable

import anyio

from skillrack.config.secrets import SecretError, file_of_source, read_source_blocking
from skillrack.config.source import Config
from skillrack.policy.redact import IssuedSecrets
from skillrack.workers.job import Job
from skillrack.workers.pool import Pool
from skillrack.workers.program import Program
from skillrack.workers.revocation import revoked
from skillrack.workers.worker import Worker

_CHECK_SECONDS = 1.0


async def watch_secret_files(pool: Pool, issued_secrets: IssuedSecrets, current_config: Callable[[], Config]) -> None:
    """Check again and again, until cancelled."""
    while True:
        await anyio.sleep(_CHECK_SECONDS)
        config = current_config()
        for job, program in pool.queued:  # These first, or they would start workers in place of those that end.
            _check_job(job, program, pool, issued_secrets, config)
        for worker in pool.workers:
            _check_worker(worker, config)


def _check_job(job: Job, program: Program, pool: Pool, issued_secrets: IssuedSecrets, config: Config) -> None:
    """Refuse a job if a secret of its is gone, and otherwise give it the present values."""
    secrets = job.details["secrets"]
    for name in secrets:
        if _is_deleted(name, config):
            pool.refuse(job, revoked(program, f"the secret {name}"))
            return
        value = _value_in_file(name, config)
        if value:
            issued_secrets.remember(program.name, [value])
            secrets[name] = value


def _check_worker(worker: Worker, config: Config) -> None:
    """Revoke a worker if a secret of its is gone. A new value is routine, so then its calls may finish."""
    for name, value in list(worker.secrets):
        if _is_deleted(name, config):
            worker.revoke(revoked(worker.program, f"the secret {name}"))
        elif _value_in_file(name, config) not in (None, value):
            worker.retire()


def _is_deleted(name: str, config: Config) -> bool:
    file = file_of_source(config, config.settings.secrets.get(name, ""))
    return file is not None and not os.path.exists(file)


def _value_in_file(name: str, config: Config) -> str | None:
    """A secret's value. It is None if that is not kept in a file, and "" if the file is empty or unreadable."""
    source = config.settings.secrets.get(name, "")
    if file_of_source(config, source) is None:
        return None
    try:
        return read_source_blocking(config, source)
    except SecretError:
        return ""
