"""Notices when the file of a secret is deleted or gets a new value, while workers and queued jobs hold the old one.

The keyring is not polled, since a read can open a dialog.
"""

import os
from collections.abc import Callable

import anyio

from skillrack.config.principal_names import source_for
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
        source = _source_of(name, program, config)
        if _is_deleted(source, config):
            pool.refuse(job, revoked(program, f"the secret {name}"))
            return
        value = _value_in_file(source, config)
        if value:
            issued_secrets.remember(program.name, [value])
            secrets[name] = value


def _check_worker(worker: Worker, config: Config) -> None:
    """Revoke a worker if a secret of its is gone. A new value is routine, so then its calls may finish."""
    for name, value in list(worker.secrets):
        source = _source_of(name, worker.program, config)
        if _is_deleted(source, config):
            worker.revoke(revoked(worker.program, f"the secret {name}"))
        elif _value_in_file(source, config) not in (None, value):
            worker.retire()


def _source_of(name: str, program: Program, config: Config) -> str:
    return source_for(config.settings.secrets.get(name, ""), program.principal)


def _is_deleted(source: str, config: Config) -> bool:
    file = file_of_source(config, source)
    return file is not None and not os.path.exists(file)


def _value_in_file(source: str, config: Config) -> str | None:
    """A secret's value. It is None if that is not kept in a file, and "" if the file is empty or unreadable."""
    if file_of_source(config, source) is None:
        return None
    try:
        return read_source_blocking(config, source)
    except SecretError:
        return ""
