"""A user's folder, with real servers, clients and commands running on it."""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import textwrap
import time
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
import mcp.client.stdio
import psutil
import pytest
import tomlkit
import yaml
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client

from forking import can_fork, forked_skillrack
from skillrack.platforms.support import support

PROJECT = Path(__file__).parents[1]
SKILLRACK = [sys.executable, "-m", "skillrack"]
PID = "import os\ndef run(): return os.getpid()"
"""A handler that returns its worker's process id."""
posix_only = pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals or links")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits or /proc")
windows_only = pytest.mark.skipif(os.name != "nt", reason="is about Windows")

# The SDK kills a server that has not left two seconds after its stdin closed. On a slow machine, it is still writing
# its log then.
mcp.client.stdio.PROCESS_TERMINATION_TIMEOUT = 30


def needs(available, what):
    if not available:
        assert not os.environ.get("CI"), f"CI must provide {what}"
        pytest.skip(f"needs {what}")


def params(**properties):
    """`params(n="integer")`. A parameter with no default is required."""
    schemas = {name: {"type": each} if isinstance(each, str) else each for name, each in properties.items()}
    required = [name for name, schema in schemas.items() if "default" not in schema]
    return {"type": "object", "properties": schemas, "required": required}


async def eventually(check):
    """Waits for something that gives no event to wait on. The limit only keeps a failure from hanging."""
    with anyio.fail_after(60):
        while not (value := await result if asyncio.iscoroutine(result := check()) else result):
            await anyio.sleep(0.02)
    return value


def needs_sandbox():
    if sys.platform != "linux":
        pytest.skip("is about the Linux sandbox")
    needs(not support().gaps, "Landlock and seccomp")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def interpreter_of(server):
    """The process that runs a server's code. On Windows, a venv's python.exe only starts that one."""
    process = psutil.Process(server.pid)
    if os.name == "nt" and sys.prefix != sys.base_prefix:
        [process] = process.children()
    return process


def workers_of(server):
    """The processes that a server has started for skills, and those that its template has forked."""
    found = []
    for child in psutil.Process(server.pid).children():
        with suppress(psutil.Error):
            command = " ".join(child.cmdline())
            if "skillrack.runtime.main" in command:
                found.append(child)
            elif "skillrack.runtime.template" in command:
                found += child.children()
    return found


def server_of(worker_pid):
    """The id of a worker's server, which is not its parent if it was forked from the template."""
    parent = psutil.Process(worker_pid).parent()
    return parent.ppid() if "skillrack.runtime.template" in " ".join(parent.cmdline()) else parent.pid


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Session:
    def __init__(self, client):
        self.client = client

    async def call(self, tool, /, **arguments):
        return (await self.client.call_tool(tool, arguments)).structured_content

    async def begin(self, tool, /, **arguments):
        """A task for a call whose handler has reached its first `ctx.progress`."""
        began = anyio.Event()

        async def on_progress(*_):
            began.set()

        async def call():
            return (await self.client.call_tool(tool, arguments, progress_callback=on_progress)).structured_content

        task = asyncio.create_task(call())
        task.add_done_callback(lambda _: began.set())  # A call that fails first must not hang the test.
        await began.wait()
        return task

    async def data(self, tool, /, **arguments):
        envelope = await self.call(tool, **arguments)
        assert envelope["status"] == "ok", envelope
        return envelope["data"]

    async def error(self, tool, /, **arguments):
        envelope = await self.call(tool, **arguments)
        assert envelope["status"] == "error", envelope
        return envelope["error"]

    async def tools(self):
        return {tool.name: tool for tool in (await self.client.list_tools()).tools}

    async def names(self):
        return sorted((await self.tools()).keys() - {"find_skills", "run_skill"})

    async def problems(self):
        return (await self.data("find_skills"))["problems"]


class Home:
    def __init__(self, path):
        self.path = path
        self.skills, self.work, self.state = path / "skills", path / "work", path / "state"
        self.config_file, self.stderr_file = path / "skillrack.toml", path / "logs" / "stderr"
        self.user = path / "user"
        for folder in (self.skills, self.work, self.user, self.stderr_file.parent):
            folder.mkdir()
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "CLAUDE_"))}
        self.env = {
            **inherited,
            **dict.fromkeys(("HOME", "USERPROFILE"), str(self.user)),
            # Windows names these folders by a system call, which only platformdirs' own variables override.
            "WIN_PD_OVERRIDE_APPDATA": str(self.user / "AppData" / "Roaming"),
            "WIN_PD_OVERRIDE_LOCAL_APPDATA": str(self.user / "AppData" / "Local"),
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
        }
        self.command = SKILLRACK
        self.uid = None
        """The user that `command` runs as, if another."""
        self.config()

    @property
    def stderr(self):
        return self.stderr_file.read_text(encoding="utf-8")

    @property
    def quick_command(self):
        """`command`, or a fork where that acts the same. Use `command` to look at the process itself."""
        if self.command == SKILLRACK and can_fork(self.env):
            return forked_skillrack()
        return self.command

    def hand_over(self):
        """Give every file to the user that `command` runs as."""
        if self.uid:
            subprocess.run(["chown", "-Rh", f"{self.uid}:{self.uid}", self.path], check=True)

    def config(self, **settings):
        self.write(self.config_file, tomlkit.dumps({"state": "state", **settings}))

    def write(self, file, text):
        """As an editor saves: to the side, then renamed over."""
        file = self.path / file
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f".{file.name}.tmp")
        draft.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8", newline="")
        for attempts_left in reversed(range(50)):
            try:
                draft.replace(file)
                break
            except PermissionError:  # Windows refuses for the moment that a server has the file open.
                if not attempts_left:
                    raise
                time.sleep(0.02)
        return file

    def skill(self, folder, code="def run(): return 'ok'", /, **manifest):
        folder = self.skills / folder
        self.write(folder / "handler.py", code)
        document = {"description": "A skill for a test.", **manifest}
        self.write(folder / "skill.yaml", yaml.safe_dump(document, sort_keys=False, allow_unicode=True))
        return folder

    def cli(self, *arguments, status=0, stdin="", cwd=None):
        command = [*self.quick_command, *map(str, arguments)]
        done = subprocess.run(
            command, input=stdin, cwd=cwd or self.path, env=self.env, capture_output=True, encoding="utf-8"
        )
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done

    def cli_json(self, *arguments, status=0):
        return json.loads(self.cli(*arguments, "--json", status=status).stdout)

    @asynccontextmanager
    async def process(self, *flags, command=None, **options):
        with self.stderr_file.open("a") as stderr:
            options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr, **options}
            server = await asyncio.create_subprocess_exec(
                *(command or self.command), "serve", *flags, cwd=self.path, env=self.env, limit=2**26, **options
            )
        try:
            yield server
        finally:
            if server.returncode is None:
                server.terminate()
            await server.wait()

    @asynccontextmanager
    async def http(self, transport="http", *flags, command=None):
        self.stderr_file.write_text("")
        flags = ("--transport", transport, "--port", "0", *flags)
        async with self.process(*flags, command=command or self.quick_command) as server:
            listening = await eventually(lambda: re.search(r"Listening on (\S+)", self.stderr) or server.returncode)
            assert server.returncode is None, self.stderr
            yield server, listening[1]

    @asynccontextmanager
    async def connect(self, transport="stdio", mode="auto", *, flags=(), command=None, **options):
        command = command or self.quick_command
        if transport == "stdio":
            launch = StdioServerParameters(
                command=command[0], args=[*command[1:], "serve", *flags], cwd=self.path, env=self.env
            )
            with self.stderr_file.open("a") as stderr:
                async with Client(stdio_client(launch, errlog=stderr), mode=mode, **options) as client:
                    yield Session(client)
        else:
            async with (
                self.http(transport, *flags) as (_, url),
                Client(sse_client(url) if transport == "sse" else url, mode=mode, **options) as client,
            ):
                yield Session(client)


def stop_reading(server, descriptor=1):
    """Stop reading a server's stdout, or its stderr. Returns the pipe, to `resume_reading` or `close`."""
    pipe = server._transport.get_pipe_transport(descriptor)
    pipe.pause_reading()
    return pipe


class Wire:
    """JSON-RPC by hand on a server's stdio, for what a well-behaved client would never send."""

    def __init__(self, server):
        self.server = server

    async def start(self, version="2025-06-18"):
        hello = {"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "wire", "version": "1"}}
        await self.exchange(json.dumps({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}))
        self.server.stdin.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        return self

    async def exchange(self, line):
        self.server.stdin.write(line.encode() + b"\n")
        while "id" not in (reply := json.loads(await self.server.stdout.readline())):
            pass
        return reply

    async def call(self, name, arguments="{}"):
        body = f'{{"name":{json.dumps(name)},"arguments":{arguments}}}'
        return await self.exchange(f'{{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{body}}}')
