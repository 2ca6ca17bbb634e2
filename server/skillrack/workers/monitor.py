"""Kills each worker that has passed one of its limits: on memory, on processes or on temporary files."""

import time
from collections.abc import Callable

import anyio
import anyio.to_thread

from skillrack import limits
from skillrack.api.errors import SkillError
from skillrack.platforms.current import launcher
from skillrack.workers.homes import holds_more_than
from skillrack.workers.worker import Worker

_LONGEST_PAUSE_SECONDS = 1.0
# A disk or a process table can fill within a second, so a busy worker with those limits is checked more often.
_SHORTEST_PAUSE_SECONDS = 0.1
# As far as the two bounds above allow, checks take about this share of the time.
_CHECK_TIME_SHARE = 0.05


async def monitor(workers: Callable[[], list[Worker]]) -> None:
    """Check the workers again and again, until cancelled."""
    checked_at = time.monotonic()
    quick_pause = _SHORTEST_PAUSE_SECONDS
    while True:
        running = [worker for worker in workers() if worker.process.tree]
        since_check = time.monotonic() - checked_at
        is_due_early = since_check >= quick_pause and any(map(_needs_quick_checks, running))
        if running and (since_check >= _LONGEST_PAUSE_SECONDS or is_due_early):
            began = time.monotonic()
            for worker, excess in await anyio.to_thread.run_sync(_find_excesses, running):
                worker.kill(SkillError(f"The skill was stopped for {excess}", code="too_large"))
            checked_at = time.monotonic()
            quick_pause = (checked_at - began) / _CHECK_TIME_SHARE
        await anyio.sleep(_SHORTEST_PAUSE_SECONDS if running else _LONGEST_PAUSE_SECONDS)


def _needs_quick_checks(worker: Worker) -> bool:
    program = worker.program
    is_busy = bool(worker.jobs) or time.monotonic() - worker.last_used < _LONGEST_PAUSE_SECONDS
    return is_busy and bool(program.max_processes or program.max_temp)


def _find_excesses(workers: list[Worker]) -> list[tuple[Worker, str]]:
    """Each worker that is over a limit, with the end of a sentence that says which. This blocks."""
    by_tree = {worker.process.tree: worker for worker in workers if worker.process.tree}
    excesses = []
    for tree, pids in launcher().members(list(by_tree)).items():
        excess = _excess_of(by_tree[tree], pids)
        if excess:
            excesses.append((by_tree[tree], excess))
    return excesses


def _excess_of(worker: Worker, pids: set[int]) -> str | None:
    program = worker.program
    home = worker.process.home
    if program.max_processes and len(pids) > program.max_processes:
        return f"running over {program.max_processes} processes. {_advice('max_processes')}"
    if program.max_memory and launcher().holds_more_memory(pids, than=program.max_memory):
        return f"holding over {program.max_memory // limits.MIB} MiB of memory. {_advice('max_memory_mb')}"
    if program.max_temp and home and holds_more_than(home, pids, program.max_temp):
        return f"keeping over {program.max_temp // limits.MIB} MiB of temporary files. {_advice('max_temp_mb')}"
    return None


def _advice(key: str) -> str:
    return f"Ask for less, or have the user raise limits.{key}."
