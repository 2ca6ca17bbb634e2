"""Workers that are forked from the template must be as separate as those that are started afresh."""

import os

import psutil
import pytest

from harness import PID, eventually, is_gone, needs_sandbox


@pytest.fixture(autouse=True)
def _with_sandbox():
    needs_sandbox()


async def test_a_fork_has_nothing_of_the_template_or_of_an_earlier_fork(home):
    code = """
        import os, random, signal, ssl, uuid
        def run():
            blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [])
            assert not blocked and signal.getsignal(signal.SIGCHLD) == signal.SIG_DFL
            assert os.getsid(0) == os.getpid()
            return os.getpid(), random.random(), ssl.RAND_bytes(8).hex(), uuid.uuid4().hex
    """
    for name in "abc":
        home.skill(name, code)
    async with home.connect() as session:
        results = [await session.data(name) for name in "abc"]
        assert all(len(set(values)) == 3 for values in zip(*results, strict=True))
        last = psutil.Process(results[-1][0])
        assert "runtime.template" in " ".join(last.parent().cmdline())
        opened = [os.readlink(f"/proc/{last.pid}/fd/{name}") for name in os.listdir(f"/proc/{last.pid}/fd")]
        assert len({target for target in opened if target.startswith("pipe:")}) == 3
        assert [
            target for target in opened if not target.startswith(("pipe:", "/dev/null", f"/proc/{last.pid}/"))
        ] == []


async def test_a_child_that_forks_and_leaves_the_session_ends_with_its_worker(home):
    code = """
        import os, time
        def run():
            reading, writing = os.pipe()
            if os.fork() == 0:
                os.setsid()
                if os.fork() == 0:
                    os.write(writing, str(os.getpid()).encode())
                    time.sleep(600)
                os._exit(0)
            return os.getpid(), int(os.read(reading, 20))
    """
    home.skill("stray", code)
    home.skill("other", PID)
    async with home.connect() as session:
        other = await session.data("other")
        worker, stray = await session.data("stray")
        psutil.Process(worker).kill()
        await eventually(lambda: is_gone(stray))
        assert await session.data("other") == other


async def test_when_the_template_dies_its_workers_end_and_the_next_call_gets_a_new_one(home):
    home.skill("a", PID)
    async with home.connect() as session:
        first = await session.data("a")
        psutil.Process(first).parent().kill()
        await eventually(lambda: is_gone(first))
        assert await session.data("a") != first


def test_a_skills_own_module_comes_before_one_that_the_template_has_imported(home):
    folder = home.skill("a", "import logging, string\ndef run(): return [logging.MINE, string.digits]")
    home.write(folder / "logging.py", "MINE = 'mine'")
    assert home.cli_json("call", "a")["data"] == ["mine", "0123456789"]
