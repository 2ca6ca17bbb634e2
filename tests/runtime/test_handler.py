"""What happens inside a worker: importing a handler, calling it, and converting its result."""

import os

from harness import PID, params

MISBEHAVE = """
    import ctypes, os, sys, time
    def run(code):
        exec(code)
        return os.getpid()
"""


async def test_results_convert_and_packages_import(home):
    code = """
        import dataclasses, datetime, pathlib, pydantic
        from .lib.deep import VALUE
        @dataclasses.dataclass
        class Point: x: int
        class Model(pydantic.BaseModel): when: datetime.date
        async def main():
            day = datetime.date(2026, 1, 2)
            return [VALUE, day, pathlib.PurePosixPath("a/b"), Point(1), Model(when=day), {day: 1}, "bad\\udcff"]
    """
    folder = home.skill("a", execute="src/entry.py:main")
    home.write(folder / "src/entry.py", code)
    home.write(folder / "src/lib/deep.py", "VALUE = 1")
    async with home.connect() as session:
        day = "2026-01-02"
        assert await session.data("a") == [1, day, "a/b", {"x": 1}, {"when": day}, {day: 1}, "bad?"]


async def test_a_misbehaving_handler_costs_only_its_own_call(home):
    home.skill("bad", MISBEHAVE, parameters=params(code="string"), timeout=3)
    home.skill("good", PID)
    first = 3 if os.name == "posix" else 4  # Windows waits to use a descriptor that another thread is reading.
    flood = f"for fd in range({first}, 9):\n try: os.write(fd, b'junk\\n')\n except OSError: pass\ntime.sleep(60)"
    cases = {
        "print('noise'); os.write(1, b'{\"jsonrpc\": 1}\\n'); assert sys.stdin.read() == ''": None,
        "input()": "skill_error",
        "raise KeyboardInterrupt": "skill_error",
        "sys.exit(2)": "crashed",
        "os._exit(0)": "crashed",
        "ctypes.string_at(0)": "crashed" if os.name == "posix" else "skill_error",
        "os.closerange(3, 99); time.sleep(60)": "crashed" if os.name == "posix" else "timeout",
        flood: "crashed",
        "while True: pass": "timeout",
        "import re; re.match('(a+)+$', 'a' * 99 + 'b')": "timeout",
        "while True: print('x' * 999)": "timeout",
    }
    async with home.connect() as session:
        good = await session.data("good")
        for code, expected in cases.items():
            envelope = await session.call("bad", code=code)
            assert envelope.get("error", {}).get("code") == expected, (code, envelope)
            assert "Traceback" not in str(envelope)
            assert await session.data("bad", code="")
            assert await session.data("good") == good
    assert "[bad] noise" in home.stderr
    assert "Traceback" in home.stderr


async def test_results_that_cannot_be_sent_are_named(home):
    home.skill("value", "def run(code): return eval(code)", parameters=params(code="string"))
    cases = {
        "float('nan')": "invalid_output",
        "b'bytes'": "invalid_output",
        "object()": "invalid_output",
        "__import__('functools').reduce(lambda inner, _: [inner], range(975), 0)": "too_large",
        "'x' * 9 * 2**20": "too_large",
        "__import__('functools').reduce(lambda inner, _: [inner], range(200), 0)": "too_large",
    }
    async with home.connect() as session:
        assert {code: (await session.error("value", code=code))["code"] for code in cases} == cases
        assert len(await session.data("value", code="'x' * 7 * 2**20")) == 7 * 2**20
        assert await session.data("value", code="10**30") == 10**30


async def test_an_async_handler_shares_the_importing_thread_and_survives_its_tasks(home):
    code = """
        import asyncio, sqlite3, sys
        from skillrack import SkillError
        database = sqlite3.connect(":memory:")
        class Own(SkillError):
            def __init__(self): pass
        async def step(code): exec(code)
        async def run(code):
            async with asyncio.TaskGroup() as group:
                group.create_task(step(code))
            return database.execute("SELECT 1").fetchone()[0]
    """
    home.skill("a", code, parameters=params(code="string"))
    async with home.connect() as session:
        assert (await session.error("a", code="sys.exit(2)"))["code"] == "crashed"
        assert "KeyError: 'k'" in (await session.error("a", code="{}['k']"))["message"]
        assert (await session.error("a", code="raise Own"))["code"] == "skill_error"
        assert await session.data("a", code="") == 1


async def test_a_sync_worker_starts_without_the_heavy_modules(home):
    home.skill("a", "import sys\ndef run(): return sorted(sys.modules)")
    home.config(sandbox="off")  # Landlock's library brings dataclasses with it.
    async with home.connect() as session:
        loaded = set(await session.data("a"))
    assert loaded & {"anyio", "asyncio", "dataclasses", "psutil", "pydantic", "subprocess"} == set()
