"""Checks a value against a schema in a worker, for checks that might take too long to run in the server."""

import os

import anyio

from skillrack import limits
from skillrack.api.errors import SkillError
from skillrack.skills.code import Code
from skillrack.workers.job import Job
from skillrack.workers.pool import Pool
from skillrack.workers.program import ImportFault, Program
from skillrack.workers.result import result_of

_START_SECONDS = 20
# A made-up skill for the worker to run. Its one file exists only here, and imports the server's own check.
_CODE = Code(
    location=__file__,
    folder=os.path.dirname(__file__),
    entry="_checker.py",
    function="run",
    sources={"_checker.py": b"from skillrack.schema.faults import run"},
)


async def find_schema_faults(pool: Pool, name: str, schema_json: str, value_json: str) -> list[tuple[str, str]]:
    """The path and the reason of each fault in a value of the skill `name`. Raises `SkillError` if it cannot tell."""
    # Each skill has a checker of its own, so that killing one costs no other skill a call.
    program = Program(f"{name} (validation)", _CODE, redact=lambda line: "", is_skill=False)
    job = Job(arguments_json=f'{{"schema":{schema_json},"value":{value_json}}}')
    try:
        with anyio.fail_after(_START_SECONDS):  # Starting the worker does not count against the check's own time.
            await pool.run(program, Job())  # A job with no arguments only waits for the worker to be ready.
        with anyio.move_on_after(limits.VALIDATION_SECONDS):
            reply = await pool.run(program, job)
            if reply["type"] == "done":
                return [(path, reason) for path, reason in result_of(reply).data]
    except (TimeoutError, ImportFault):
        raise SkillError(f"No worker was free to check a value for {name}. Try again.", code="busy") from None
    message = f"Checking a value against the schema of {name} takes over {limits.VALIDATION_SECONDS:g} s."
    raise SkillError(f"{message} Send a shorter or simpler one.", code="too_large")
