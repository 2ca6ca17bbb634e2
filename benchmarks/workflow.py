"""Eight 200 ms steps side by side, against one.

python benchmarks/workflow.py
"""

import json
import statistics
import tempfile
import time
from pathlib import Path

from rig import Ask, connected, write_files, write_rack

CALLS = 15
NAP = "import time\ndef run(): time.sleep(0.2)"
WORKFLOWS = {
    "one step": [{"skill": "nap_0"}],
    "eight steps, eight skills": [{"skill": f"nap_{number}"} for number in range(8)],
    "eight steps, one skill": [{"id": f"step_{number}", "skill": "nap_0"} for number in range(8)],
}


def milliseconds(ask: Ask, name: str) -> float:
    began = time.perf_counter()
    result = ask("tools/call", {"name": name, "arguments": {}})
    assert not result["isError"], result
    return (time.perf_counter() - began) * 1000


with tempfile.TemporaryDirectory() as temporary:
    skills = Path(temporary, "skills")
    for number in range(8):
        write_files(skills / f"nap_{number}", {"skill.yaml": "description: Sleeps.", "handler.py": NAP})
    for number, steps in enumerate(WORKFLOWS.values()):
        write_files(skills / f"flow_{number}", {"skill.json": json.dumps({"description": "Waits.", "steps": steps})})
    with connected(write_rack(Path(temporary), 0)) as ask:
        medians = {
            name: statistics.median([milliseconds(ask, f"flow_{number}") for _ in range(1 + CALLS)][1:])
            for number, name in enumerate(WORKFLOWS)
        }
for name, median in medians.items():
    print(f"{name:28}{median:8.1f} ms{median / medians['one step']:8.2f}")
