"""The half of a platform's code that runs in the server: it starts, confines, measures and ends process trees.

A process tree is a worker (the process that runs a skill's code) with all that it starts. The reaper is a small process
that cleans up after workers, even if the server is killed.
"""

import contextlib
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import psutil

from skillrack.platforms import certificate_variables
from skillrack.platforms.paths import import_roots
from skillrack.platforms.process_tree import ProcessTree
from skillrack.platforms.support import Support
from skillrack.platforms.worker_side import TOKEN_VARIABLE

if TYPE_CHECKING:  # The reaper's process uses a launcher too, and has no need of AnyIO.
    from skillrack.platforms.confinement import Confinement
    from skillrack.platforms.network_filter import NetworkFilter
    from skillrack.platforms.sandbox import Sandbox
    from skillrack.platforms.template import Template

TOKEN_CHARS = 32
"""The length of the value of `TOKEN_VARIABLE`."""

_INHERITED_VARIABLES = ("USER", "PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", *certificate_variables.INHERITED)
_HOME_VARIABLES = ("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP")
# The program for `python -c`. Its arguments are the folders to import skillrack and its libraries from.
# What the imports create lasts for good, so the garbage collector is kept from going through it. That saves some 5 ms.
_BOOTSTRAP = """
import gc, site, sys
gc.disable()
for root in sys.argv[1:]:
    if root not in sys.path:
        site.addsitedir(root)
del sys.argv[1:]
from {module} import main
gc.freeze()
gc.enable()
main()
"""


class Launcher(ABC):
    """What the server needs from a platform. `current.launcher()` gives the one for this machine."""

    # Starting

    def interpreter(self) -> str:
        """The Python that children are started with."""
        return sys.executable

    def python_command(self, module: str) -> list[str]:
        """The command that runs a module's `main` in an isolated Python. Run it with `environment`."""
        program = _BOOTSTRAP.format(module=module)
        return [self.interpreter(), "-I", "-X", "utf8", "-c", program, *import_roots()]

    def environment(self, home: str, token: str) -> dict[str, str]:
        """A worker's environment: a few of the server's variables, and none that could hold a secret."""
        variables = inherited_variables(_INHERITED_VARIABLES)
        search_path = variables.get("PATH") or os.defpath
        variables["PATH"] = os.path.dirname(sys.executable) + os.pathsep + search_path
        variables |= dict.fromkeys(_HOME_VARIABLES, home)
        variables[TOKEN_VARIABLE] = token
        # The sandbox closes /etc/passwd and /etc/gitconfig, and these keep programs from needing them.
        variables.setdefault("USER", "skill")
        variables["GIT_CONFIG_NOSYSTEM"] = "1"
        return variables

    def make_template(self, module: str) -> "Template | None":
        """A template that runs a module's `main`, if workers can be forked here. It is not started yet."""
        return None

    @abstractmethod
    def popen_options(self) -> dict[str, Any]:
        """Options for `Popen` that make a process fit to lead a tree, and spare it the server's Ctrl-C."""

    @abstractmethod
    def make_tree(self, leader: int, max_memory: int | None = None, max_processes: int | None = None) -> ProcessTree:
        """The tree of a process that has just been started with `popen_options`. May raise `OSError`."""

    # Confining

    @abstractmethod
    def detect_support(self) -> Support:
        """Find out what this machine can enforce. `support()` remembers the answer."""

    def make_sandbox(self, confinement: "Confinement", network_filter: "NetworkFilter") -> "Sandbox":
        """The sandbox for a worker that is about to start. Only a platform with `Support.mechanisms` needs this."""
        raise NotImplementedError("this platform has no sandbox")

    def explain_failure(self, text: str) -> str:
        """What to add to a confined skill's failure if a limit of this platform may be its cause. Otherwise nothing."""
        return ""

    def process_ceiling(self, max_processes: int) -> int | None:
        """What to pass to the worker's `limit_processes`, if the platform has such a limit.

        The server counts a worker's processes only now and then. This is what stops a fork bomb in between.
        """
        return None

    # Measuring

    def holds_more_memory(self, pids: set[int], than: int) -> bool:
        """Whether these processes hold more bytes of memory together. This blocks, so run it in a thread.

        A worker's own limit is not enough: it misses shared mappings and children.
        """
        if _total(pids, resident_memory) <= than:
            return False  # Resident memory is quick to measure, and never less than the exact measure below.
        return _total(pids, self.proportional_memory) > than

    def unlinked_bytes(self, pids: set[int], folder: str) -> int:
        """The size of the files that these processes have deleted from a folder and hold open, where that is told."""
        return 0

    @abstractmethod
    def members(self, trees: list[ProcessTree]) -> dict[ProcessTree, set[int]]:
        """The ids of the processes in each tree."""

    def proportional_memory(self, process: psutil.Process) -> int:
        """Resident memory, with shared pages divided among their users where the system tells that."""
        return resident_memory(process)

    # Ending. `ProcessTree.kill` is the usual way.

    def kill_children_of_thread(self, worker: int, thread: int, since: float) -> None:  # noqa: B027  # Optional.
        """End what one thread of a worker has started since a monotonic time, where the system tells which that is."""

    @abstractmethod
    def kill_abandoned(self, leader: int) -> None:
        """End the tree of a worker whose server has died. The reaper calls this."""

    @abstractmethod
    def kill_strays(self, tokens: set[str]) -> None:
        """End the processes that left the trees of the workers with these tokens. The reaper calls this."""


def inherited_variables(names: Iterable[str]) -> dict[str, str]:
    """Those of the named variables that the server has.

    An empty one is left out. With an empty CURL_CA_BUNDLE, old releases of requests verify nothing.
    """
    return {name: os.environ[name] for name in names if os.environ.get(name)}


def kill_with_descendants(parent: psutil.Process) -> None:
    """End a process and all below it. Raises `psutil.Error` if it has gone already."""
    for process in (parent, *parent.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            process.kill()


def resident_memory(process: psutil.Process) -> int:
    return process.memory_info().rss


def _total(pids: set[int], measure: Callable[[psutil.Process], int]) -> int:
    total = 0
    for pid in pids:
        with contextlib.suppress(psutil.Error, OSError):  # It has just ended. On Windows that can be a plain OSError.
            total += measure(psutil.Process(pid))
    return total
