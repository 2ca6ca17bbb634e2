"""What a kind of skill must do, and what it may use while it runs a call.

A kind is one way of writing a skill, such as a handler folder, a workflow or a SKILL.md.
To add a kind, subclass `Kind` in a module of this package and list it in `registry.py`.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from skillrack.api.errors import SkillError
from skillrack.catalog.catalog import Catalog
from skillrack.policy.chain import Effect
from skillrack.problems import Problem
from skillrack.skills.code import Code
from skillrack.skills.reader import SkillReader
from skillrack.skills.skill import Skill
from skillrack.workers.plan import Plan
from skillrack.workers.result import Result
from skillrack.workers.runner import Runner


class Checkpoints(Protocol):
    """The steps of a durable run that have ended, each as JSON data under a key of its own."""

    earlier: Mapping[str, Any]
    """Those that had ended when the run was cut off, in the order in which they ended."""

    async def record(self, key: str, step: Any) -> None:
        """Store a step, even if the call is cancelled meanwhile. Raises `SkillError` if that cannot be done."""


class RunningCall(Protocol):
    """A call that has been validated and authorized. Its result is redacted, checked and logged afterwards."""

    skill: Skill
    arguments: dict[str, Any]
    """They fit the skill's schema, and have its defaults filled in."""
    principal: str | None
    """The name of whoever made the top-level call. None for the local user."""
    catalog: Catalog
    plan: Plan
    """What it holds, and what its worker is started with."""
    refused_hosts: Sequence[str]
    """Each `host:port` that its worker was refused while `run_in_worker` ran."""
    checkpoints: Checkpoints | None
    """For a durable run, where it keeps its steps."""

    async def run_in_worker(
        self, *, arguments: dict[str, Any] | None = None, code: Code | None = None, has_effect: bool = True
    ) -> Result:
        """Call the skill's function in its confined worker, with its secrets, timeout and retries.

        `arguments` and `code` stand in for the call's and the skill's own. Without `has_effect`, the function only
        prepares the call, so its callers are not told that something may have changed.
        """

    def time_limit(self) -> AbstractContextManager[None]:
        """Hold a block that runs in the server to the skill's timeout. Raises `SkillError` when that passes."""

    async def call_skill(self, name: str, arguments: Any, *, step: str, key: str, effects: list[Effect]) -> Result:
        """Make a nested call, inside `time_limit`. Raises `SkillError` if it fails.

        `step` labels it in the log, and `key` tells it from the run's other calls. It, and each call below it, is added
        to `effects` if it may change something, so that a later failure can say what must not be done again.
        """

    @property
    def nested_depth(self) -> int:
        """The depth of the calls that this one makes: 1 if this is a top-level call."""

    @property
    def calls_left(self) -> int:
        """How many more nested calls the top-level call may make."""

    @property
    def was_refused(self) -> bool:
        """Whether the user has said no, or a skill went unconfirmed, anywhere in the top-level call."""

    async def report_progress(self, done: float, total: float | None, message: str | None) -> None:
        """Tell the client how far the call has come, if it is listening."""

    def rewrite_failures(self, rewrite: Callable[[SkillError], SkillError]) -> None:
        """Have `rewrite` reword any failure of this call from now on, a failed check of its result too."""

    def count_as_failed(self) -> None:
        """Log the call as the skill's failure, although the client gets a result."""

    def missing_packages(self) -> dict[str, str]:
        """By spec, why each of the skill's packages could not be installed."""


class Kind(SkillReader):
    """Reads a skill's files, probes an edit (tries it before it may serve), and runs a call.

    A subclass needs a `name`, and a `read` that makes a `Skill` of a folder or file. It says which of those are its
    own with a `file_suffix`, or with a `claims` method. All four are declared in `SkillReader`.
    The defaults for `probe` and `run` suit a Python function that runs in a worker.
    """

    async def probe(self, skill: Skill, catalog: Catalog, runner: Runner) -> Problem | None:
        """Why an edited skill must not replace the version that is serving, if it must not."""
        return await runner.probe(skill, catalog)

    async def describe(self, code: Code, catalog: Catalog, runner: Runner) -> None:
        """Learn from a worker what `read` could not, and keep that for the next `read` of the path.

        It is called only for a kind whose `read` sets `undescribed` in the candidate's result.
        """
        raise NotImplementedError(f"the kind {self.name} leaves nothing undescribed")

    def reject_early(self, skill: Skill, arguments: Any, catalog: Catalog) -> None:
        """Raise `SkillError` for a call that deserves a better message than validation would give it."""

    async def run(self, call: RunningCall) -> Result:
        """Do the work of one call. Raises `SkillError` for a failure that the caller should read."""
        return await call.run_in_worker()
