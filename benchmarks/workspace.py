"""A command that changes one file, in an empty workspace and in one of 100,000 files. Then what opening a file costs.

python benchmarks/workspace.py
"""

import statistics
import tempfile
import time
from pathlib import Path

from rig import Ask, connected, write_files, write_rack

CONFIG = 'state = "state"\n[grants.maker]\nshell = true\nwrite = ["${workspace}"]\n'
CHANGED = "9/99/99"
TIME_OPENS = """
import os, timeit
seconds = timeit.timeit(lambda: os.close(os.open(os.__file__, os.O_RDONLY)), number=10_000)
print(f"{seconds * 100:.0f} µs")
"""


def timed_change(ask: Ask) -> float:
    """In milliseconds."""
    began = time.perf_counter()
    result = ask("tools/call", {"name": "maker", "arguments": {"command": f"echo more >> {CHANGED}"}})
    took = time.perf_counter() - began
    assert [file["name"] for file in result["structuredContent"]["data"]["files"]] == [CHANGED], result
    return took * 1000


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    command = write_rack(folder, count=0)
    write_files(folder, {"skillrack.toml": CONFIG, "skills/maker/SKILL.md": "Makes files.", f"work/{CHANGED}": ""})
    with connected(command) as ask:
        for count in (0, 100_000):
            names = (f"{number // 10_000}/{number // 100 % 100}/{number % 100}" for number in range(count))
            write_files(folder / "work", dict.fromkeys(names, ""))
            median = statistics.median(timed_change(ask) for _ in range(11))
            print(f"{count:>7,} files: {median:.0f} ms")
        result = ask("tools/call", {"name": "maker", "arguments": {"command": "python -", "stdin": TIME_OPENS}})
        print(f"Opening a file: {result['structuredContent']['data']['stdout'].strip()} confined")
print("With no sandbox: ", end="")
exec(TIME_OPENS)
