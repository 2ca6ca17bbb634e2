"""Tries each guard of the Linux sandbox through a real server: refused, then granted, then with the sandbox off."""

import os
import socket
from contextlib import ExitStack

from harness import eventually, params, server_of
from servers import web

EVALUATE = """
    import ctypes, mmap, os, pathlib, resource, shutil, socket, sqlite3, subprocess, sys, tempfile, time
    from urllib.request import urlopen
    def run(code, ctx):
        names = {**globals(), "ctx": ctx, "HERE": pathlib.Path(__file__).parent}
        exec(code, names)
        return names.get("result")
"""


def process_guards(label, pid):
    """What no skill may do to another process. `pid` is its id, or code that gives that in the worker."""
    return {
        f"{label}_environment": (f"open('/proc/%d/environ' % {pid}).read()", None, ""),
        f"{label}_signal": (f"os.kill({pid}, 0)", None, ""),
        f"{label}_limits": (f"resource.prlimit({pid}, resource.RLIMIT_CORE, (0, 0))", None, ""),
        f"{label}_priority": (f"os.setpriority(0, {pid}, os.getpriority(0, {pid}))", None, ""),
    }


def guards(home, stack):
    """By name: the code, the permissions that allow it if any can, and words that the refusal must hold."""
    out, site = home.path / "outside", stack.enter_context(web())
    for file in ("outside/file", "outside/mode", "outside/doomed", "secret", "state/data/other/kept", "work/given"):
        home.write(file, "dummy")
    home.skill("other")
    (home.work / "link").symlink_to(out / "file")
    udp, unix, abstract = (stack.enter_context(socket.socket(*kind)) for kind in ((2, socket.SOCK_DGRAM), (1,), (1,)))
    udp.bind(("127.0.0.1", 0))
    for listener, address in ((unix, str(out / "s")), (abstract, f"\0{out}")):
        listener.bind(address)
        listener.listen()
    datagrams = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    datagrams.bind(str(out / "d"))
    read, write, network = {"read": [str(out)]}, {"write": [str(out)]}, {"network": [site.address]}
    tcp = site.server_address
    return {
        "read": (f"open('{out}/file').read()", read, f"{out}/file. Its author must list that under permissions.read"),
        "list": (f"os.listdir('{out}')", read, "permissions.read"),
        "write": (f"open('{out}/new', 'w')", write, "permissions.write"),
        "write_where_read": ("open(ctx.workspace / 'given', 'a')", {"write": ["${workspace}"]}, "permissions.write"),
        "truncate": (f"os.truncate('{out}/mode', 0)", write, "permissions.write"),
        "rename": (f"os.rename('{out}/doomed', 'mine'); shutil.copy('mine', '{out}/doomed')", write, "permissions"),
        "chmod": (f"os.chmod('{out}/mode', 0o600)", write, "permissions.write"),
        "chmod_by_descriptor": (
            "os.fchmod(os.open(ctx.workspace / 'given', 0), 0o644)",
            {"write": ["${workspace}"]},
            "",
        ),
        "utime": (f"os.utime('{out}/mode', (0, 0))", write, "permissions.write"),
        "hard_link": (f"os.link('{out}/file', 'same'); open('same').read()", write, None),
        "sqlite": (f"sqlite3.connect('{out}/db').execute('CREATE TABLE IF NOT EXISTS t (a)')", write, None),
        "workspace_link": ("(ctx.workspace / 'link').read_text()", read, f"{out}/file"),
        "own_link": ("(HERE / 'link').read_text()", read, f"{out}/file"),
        "own_link_to_code": ("import linked", read, f"{out}/code.py"),
        "child": (f"subprocess.run(['cat', '{out}/file'], check=True)", read, None),
        "own_code": ("open(HERE / 'handler.py', 'a')", None, "permissions.write"),
        "other_code": (
            f"open('{home.skills}/other/handler.py')",
            {"read": [f"{home.skills}/other"]},
            "permissions.read",
        ),
        "other_data": (f"open('{home.state}/data/other/kept')", None, ""),
        "config": (f"open('{home.config_file}')", None, ""),
        "secret_file": (f"open('{home.path}/secret')", None, ""),
        "call_log": (f"open('{home.state}/calls.sqlite')", None, ""),
        **process_guards("template", "os.getppid()"),
        "tcp": (
            f"socket.create_connection({tcp})",
            network,
            f"{site.address}. Its author must list that under permissions.network",
        ),
        "http": (f"urlopen('http://{site.address}/')", network, site.address),
        "child_tcp": (
            f"subprocess.run(['bash', '-c', ': </dev/tcp/127.0.0.1/{tcp[1]}'], check=True)",
            network,
            site.address,
        ),
        "fast_open": (f"socket.socket().sendto(b'x', socket.MSG_FASTOPEN, {tcp})", None, ""),
        "memory_file": ("assert ctypes.CDLL(None).memfd_create(b'hidden', 0) >= 0", None, None),
        "namespaces": ("assert ctypes.CDLL(None).unshare(0) == 0", None, None),
        "listen": ("socket.socket().listen()", None, "No grant allows"),
        "udp": (f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})", None, "UDP"),
        "unix": (f"socket.socket(socket.AF_UNIX).connect('{out}/s')", None, "unix sockets"),
        "abstract_unix": (f"socket.socket(socket.AF_UNIX).connect('\\0{out}')", None, "unix sockets"),
        "unix_pair": (f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', '{out}/d')", None, "unix sockets"),
    }


async def try_each_guard(home, barred_by_kernel=()):
    with ExitStack() as stack:
        table = guards(home, stack)
        home.write("outside/code.py", "")
        grants = {}
        for name, permissions in {"bare": {}, **{name: row[1] for name, row in table.items() if row[1]}}.items():
            grants[name] = {**permissions, "read": ["${workspace}", *permissions.get("read", ())]}
            folder = home.skill(name, EVALUATE, parameters=params(code="string"), permissions=grants[name])
            (folder / "link").symlink_to(home.path / "outside/file")
            (folder / "linked.py").symlink_to(home.path / "outside/code.py")
        settings = {"grants": grants, "secrets": {"DUMMY": "file:secret"}}
        home.config(sandbox="require", **settings)
        home.hand_over()
        async with home.connect() as session:
            assert await session.data("bare", code="result = os.geteuid()") == (home.uid or os.geteuid())
            table |= process_guards("server", server_of(await session.data("bare", code="result = os.getpid()")))
            await eventually((home.state / "calls.sqlite").exists)
            for name, (code, permissions, words) in table.items():
                envelope = await session.call("bare", code=code)
                assert envelope["status"] == "error", name
                if words is not None:  # Otherwise the error does not show that the sandbox was its cause.
                    assert envelope["error"]["code"] == "permission_denied", (name, envelope)
                    assert words in envelope["error"]["message"], (name, envelope)
                if name in barred_by_kernel:
                    assert "Before Linux 5.19" in (await session.error(name, code=code))["message"]
                elif permissions:
                    assert (envelope := await session.call(name, code=code))["status"] == "ok", (name, envelope)
            home.config(sandbox="off", **settings)
            home.hand_over()
            for name, (code, _, _) in table.items():
                assert (envelope := await session.call("bare", code=code))["status"] == "ok", (name, envelope)
