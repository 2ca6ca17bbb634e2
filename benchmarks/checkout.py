"""The first call after a `git checkout` that changes 500 skills, beside a cold call.

python benchmarks/checkout.py [--form handler|decorator] [--skills 500]
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from rig import MANIFEST, Ask, addition, connected, number_in, write_files, write_rack

ROUNDS = 5
HANDLER = "def run(a, b):\n    return a + b + {more}\n"
DECORATED = (
    "from skillrack import skill\n@skill\ndef {name}(a: int, b: int) -> int:\n    'Adds.'\n    return a + b + {more}\n"
)

parser = argparse.ArgumentParser()
parser.add_argument("--form", choices=["handler", "decorator"], default="handler")
parser.add_argument("--skills", type=int, default=500)
options = parser.parse_args()


def git(folder: Path, *arguments: str) -> None:
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True)


def commit_branch(skills: Path, more: int) -> None:
    """A branch on which each skill adds `more` to its sum."""
    git(skills, "checkout", "-qb", f"more_{more}")
    for number in range(options.skills):
        name = f"add_{number}"
        if options.form == "handler":
            manifest = f"{MANIFEST}version: {more}\n"
            write_files(skills / name, {"skill.yaml": manifest, "handler.py": HANDLER.format(more=more)})
        else:
            write_files(skills, {f"{name}.skill.py": DECORATED.format(name=name, more=more)})
    git(skills, "add", "-A")
    git(skills, "commit", "-qm", str(more))


def milliseconds(ask: Ask, number: int, more: int) -> float:
    began = time.perf_counter()
    answer = number_in(ask("tools/call", addition(0, f"add_{number}")))
    assert answer == 1 + more, "the other branch answered"
    return (time.perf_counter() - began) * 1000


with tempfile.TemporaryDirectory() as temporary:
    skills = Path(temporary, "skills")
    skills.mkdir()
    git(skills, "init", "-q")
    for more in reversed(range(1 + ROUNDS)):
        commit_branch(skills, more)
    command = write_rack(Path(temporary), 0)
    subprocess.run([*command[: command.index("serve")], "list"], cwd=temporary, stdout=subprocess.DEVNULL, check=True)
    with connected(command) as ask:
        times = {"a cold call": [milliseconds(ask, number, 0) for number in range(1 + ROUNDS)][1:]}
        for more in range(1, 1 + ROUNDS):
            time.sleep(1)
            git(skills, "checkout", "-q", f"more_{more}")
            last = options.skills - 2 * more
            times.setdefault("the first call after the checkout", []).append(milliseconds(ask, last, more))
            times.setdefault("the next, to another skill", []).append(milliseconds(ask, last + 1, more))
for name, values in times.items():
    print(f"{name:36}{statistics.median(values):8.0f} ms ({min(values):.0f} to {max(values):.0f})")
