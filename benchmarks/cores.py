"""How well a skill that computes uses the cores, and what becomes of more calls than fit its timeout.

python benchmarks/cores.py
"""

import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

from rig import Stdio, connected, write_files, write_rack
from skillrack.platforms.current import conventions

CORES = conventions().core_count()
ROUNDS = 5
CALLS = 40
MANIFEST = """\
description: Computes.
parameters: {{type: object, properties: {{steps: {{type: integer}}}}}}
timeout: {timeout}
workers: {workers}
"""
HANDLER = """\
def run(steps):
    total = 0
    for step in range(steps):
        total += step
"""


def burst(client: Stdio, name: str, steps: int, calls: int) -> tuple[float, Counter[str]]:
    """Send calls all at once. Returns the seconds until the last answer, and how they ended."""
    began = time.perf_counter()
    for number in range(calls):
        client.send(id=number, method="tools/call", params={"name": name, "arguments": {"steps": steps}})
    envelopes = [client.receive()["result"]["structuredContent"] for _ in range(calls)]
    outcomes = Counter(envelope.get("error", {}).get("code", "ok") for envelope in envelopes)
    return time.perf_counter() - began, outcomes


def seconds_alone(client: Stdio, steps: int) -> float:
    """The median time of a call that has the machine to itself."""
    return statistics.median(burst(client, "single", steps, calls=1)[0] for _ in range(7))


def speed_up(client: Stdio, steps: int, calls: int) -> float:
    """Calls a second in a burst, over calls a second one at a time."""
    alone = seconds_alone(client, steps)
    seconds, outcomes = burst(client, "spread", steps, calls)
    assert outcomes == {"ok": calls}, outcomes
    return calls * alone / seconds


with tempfile.TemporaryDirectory() as temporary:
    skills = {"single": (8, 1), "spread": (600, CORES), "hurried": (8, CORES)}
    for name, (timeout, workers) in skills.items():
        manifest = MANIFEST.format(timeout=timeout, workers=workers)
        write_files(Path(temporary, "skills", name), {"skill.yaml": manifest, "handler.py": HANDLER})
    with connected(write_rack(Path(temporary), 0)) as client:
        steps_a_second = 2_000_000 / seconds_alone(client, 2_000_000)
        for seconds, calls in ((0.3, CALLS), (0.03, 200)):
            steps = int(steps_a_second * seconds)
            shares = [speed_up(client, steps, calls) / CORES for _ in range(ROUNDS)]
            spread = f"{min(shares):.2f} to {max(shares):.2f}"
            print(f"{calls} calls of {seconds} s: {statistics.median(shares):.2f} times {CORES} cores ({spread})")
        for name in ("single", "hurried"):
            _, outcomes = burst(client, name, int(steps_a_second * 0.3), CALLS)
            print(f"{CALLS} calls of 0.3 s with timeout 8 and workers {skills[name][1]}: {dict(outcomes)}")
