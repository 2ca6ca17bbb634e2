"""What `durable` adds to each step of a workflow, and `once_per` to a call.

python benchmarks/durable.py [POSTGRESQL_URL]
"""

import itertools
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from rig import HANDLER, MANIFEST, Ask, addition, connected, number_in, write_files, write_rack

CALLS, STEPS = 200, 5
NUMBERS = itertools.count()


def workflow(*, is_durable: bool) -> str:
    """Each step adds one to the last one's result. None is read_only, so a durable run notes that each has begun."""
    sources = ["input.a", *(f"steps.step_{number}" for number in range(STEPS - 1))]
    steps = [
        {"id": f"step_{number}", "skill": "add_0", "with": {"a": f"${{{source}}}", "b": 1}}
        for number, source in enumerate(sources)
    ]
    parameters = {"properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}}
    return json.dumps({"description": "Adds.", "parameters": parameters, "steps": steps, "durable": is_durable})


def milliseconds(ask: Ask, name: str) -> float:
    number = next(NUMBERS)
    began = time.perf_counter()
    result = ask("tools/call", addition(number, name))
    took = time.perf_counter() - began
    assert number_in(result) - number in (1, STEPS), result
    return took * 1000


with tempfile.TemporaryDirectory() as temporary:
    folder = Path(temporary)
    command = write_rack(folder, 1)
    files = {
        "skills/plain/skill.json": workflow(is_durable=False),
        "skills/durable/skill.json": workflow(is_durable=True),
        "skills/once/skill.yaml": f"{MANIFEST}once_per: [a]\n",
        "skills/once/handler.py": HANDLER,
    }
    if sys.argv[1:]:
        files["skillrack.toml"] = f'state = "state"\nlog.url = {json.dumps(sys.argv[1])}\n'
    write_files(folder, files)
    times: dict[str, list[float]] = {name: [] for name in ("plain", "durable", "add_0", "once")}
    with connected(command) as ask:
        for _ in range(CALLS):
            for name, own_times in times.items():
                own_times.append(milliseconds(ask, name))

medians = {name: statistics.median(own_times) for name, own_times in times.items()}
print(f"{STEPS} steps take {medians['plain']:.1f} ms, and {medians['durable']:.1f} ms if durable.")
print(f"That adds {(medians['durable'] - medians['plain']) / STEPS:.1f} ms a step, with the run's start and end.")
print(f"once_per adds {medians['once'] - medians['add_0']:.1f} ms to a call.")
