"""The operating system's side of one worker: its process tree, its home folder, its sandbox and its relay."""

import os
import signal
from dataclasses import replace
from typing import TYPE_CHECKING

import anyio

from skillrack.files import remove_folder
from skillrack.platforms.confinement import Confinement
from skillrack.platforms.current import launcher
from skillrack.platforms.launcher import TOKEN_CHARS
from skillrack.platforms.network_filter import NetworkFilter, describe_refusals
from skillrack.platforms.process_tree import ProcessTree
from skillrack.platforms.proxy import OpenProxy
from skillrack.platforms.sandbox import Sandbox
from skillrack.runtime.messages import Start
from skillrack.workers.frames import encode_frame
from skillrack.workers.nursery import Nursery
from skillrack.workers.output import Output
from skillrack.workers.pipes import PipeListener, Pipes
from skillrack.workers.program import Program
from skillrack.workers.trust_stores import write_trust_stores

if TYPE_CHECKING:
    from skillrack.relay.relay import Relay


class WorkerProcess:
    """Starts and kills the process of a `Worker`. The order is `spawn`, `adopt`, `send_start`."""

    def __init__(self, program: Program, nursery: Nursery, listener: PipeListener) -> None:
        self._program = program
        self._nursery = nursery
        # The process's children inherit this. The reaper, which cleans up after workers, finds them by it.
        self._token = os.urandom(TOKEN_CHARS // 2).hex()
        self.home: str | None = None
        self.output = Output(program.name, program.redact, keeps_tail=program.is_server)
        self.pipes = Pipes(listener, self.output)
        self.tree: ProcessTree | None = None
        self.sandbox: Sandbox | None = None
        self.relay: Relay | None = None
        """Set by `spawn`, if the program has host-bound secrets."""
        self._open_proxy: OpenProxy | None = None
        """The way to the relay where there is no sandbox."""
        self._proxying = anyio.CancelScope()

    async def spawn(self) -> None:
        """Start a Python that waits for its `Start` message. Raises `OSError` if that fails."""
        self.home = self._nursery.homes.make(self._program.state_folder)
        try:
            variables = launcher().environment(self.home or os.devnull, self._token)
            if self._program.runs_programs and self.home:
                from skillrack.workers.equipment import equip

                variables |= equip(self._program, self.home, variables["PATH"])
            network_filter = self._make_network_filter()
            inherited_descriptors: tuple[int, ...] = ()
            if self._program.confinement:
                self.sandbox = self._make_sandbox(self._program.confinement, network_filter)
                variables |= self.sandbox.environment
                inherited_descriptors = self.sandbox.inherited_descriptors
            elif network_filter.interceptor:
                self._open_proxy = OpenProxy(network_filter)
                variables |= self._open_proxy.environment()
            if self.home:
                variables |= self._write_trust_stores(self.home)
            await self._start_python(variables, inherited_descriptors)
        except OSError:
            if self.home:
                remove_folder(self.home)
            raise

    async def serve(self) -> None:
        """Handle what the process asks of the server, such as connections, until it is killed."""
        if self.sandbox:
            await self.sandbox.serve()
        elif self._open_proxy:
            with self._proxying:
                await self._open_proxy.serve()

    def adopt(self, pid: int) -> None:
        """Make sure that the new process ends with the server. If this raises `OSError`, it must be sent no code."""
        self._nursery.reaper.started(self._token, pid, self.home)
        self.tree = launcher().make_tree(pid, self._program.max_memory, self._program.max_processes)
        if self.sandbox:
            self.sandbox.worker_started(pid)

    def send_start(self) -> None:
        """Send the process its rules and the skill's code."""
        code = self._program.code
        python_folders = [packages.folder for packages in self._program.packages if not packages.is_npm]
        start = Start(
            rules=self.sandbox.rules() if self.sandbox else None,
            max_memory=self._program.max_memory,
            process_ceiling=self._process_ceiling(),
            packages=python_folders[0] if python_folders else None,
            folder=code.folder,
            entry=code.entry,
            function=code.function,
            # JSON has no bytes. Latin-1 maps each byte to one character, so the worker gets the same bytes back.
            sources={name: source.decode("latin-1") for name, source in code.sources.items()},
            debug=self._program.debug,
        )
        self.pipes.send(encode_frame(start))

    def kill(self) -> None:
        """End the process, if it is running, with all that it started and all that is served for it."""
        if self.pipes.is_running:
            if self.tree:
                self.tree.kill()
            else:
                self.pipes.kill_process()
        if self.sandbox:
            self.sandbox.close()
        self._proxying.cancel()

    def clean_up(self) -> None:
        """Once the process has exited, end its children and have its home folder removed."""
        if self.tree:
            self.tree.kill()
        self._nursery.reaper.ended(self._token)

    def describe_exit(self) -> str | None:
        """How the process ended, as in "was killed by SIGSEGV". None if it has not."""
        status = self.pipes.exit_status
        if status is None:
            return None
        try:
            return f"was killed by {signal.Signals(-status).name}"
        except ValueError:
            return f"exited with status {status}"

    def explain_refused_connections(self, since: float) -> str | None:
        """A message that names the connections refused since a monotonic time, if there were any."""
        if self.sandbox is None:
            return None
        refused = self.sandbox.network_filter.refused_since(since)
        if not refused:
            return None
        return describe_refusals(refused)

    async def _start_python(self, variables: dict[str, str], descriptors: tuple[int, ...]) -> None:
        """Fork a confined worker if there is a template. Any other is a new Python, which asks less of the system."""
        cwd = self.home or os.path.abspath(os.sep)
        template = self._nursery.template
        if template and self.sandbox:
            await self.pipes.connect_to(await template.fork(cwd, variables, descriptors))
        else:
            command = launcher().python_command("skillrack.runtime.main")
            options = launcher().popen_options()
            await self.pipes.start_process(command, cwd=cwd, env=variables, pass_fds=descriptors, **options)

    def _process_ceiling(self) -> int | None:
        if self._program.max_processes is None:
            return None
        return launcher().process_ceiling(self._program.max_processes)

    def _make_network_filter(self) -> NetworkFilter:
        """The filter for the worker's connections. If it has host-bound secrets, this makes their relay too."""
        network_filter = NetworkFilter(self._program.held.network, log=self.output.log)
        if self._program.bindings:
            from skillrack.relay.relay import Relay

            self.relay = Relay(self._program.bindings, network_filter, log=self.output.log)
            if self.relay.addresses:
                network_filter.interceptor = self.relay
        return network_filter

    def _write_trust_stores(self, home: str) -> dict[str, str]:
        authority = None
        if self.relay and self.relay.addresses:
            authority = self.relay.authority.certificate
        return write_trust_stores(home, runs_programs=self._program.runs_programs, authority=authority)

    def _make_sandbox(self, confinement: Confinement, network_filter: NetworkFilter) -> Sandbox:
        """A sandbox that also opens this worker's packages and its home folder."""
        for packages in self._program.packages:
            confinement = replace(confinement, read=(*confinement.read, os.path.realpath(packages.folder)))
        if self.home:
            confinement = replace(confinement, write=(*confinement.write, os.path.realpath(self.home)))
        return launcher().make_sandbox(confinement, network_filter)
