"""python -m soak --calls 100000 --seed 1"""

import argparse
import asyncio
import json
import sys
import tempfile
from pathlib import Path

from harness import Home
from soak.run import Soak

parser = argparse.ArgumentParser(prog="python -m soak")
parser.add_argument("--calls", type=int, default=100_000)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--rounds", type=int, default=10, help="resources are measured after each")
parser.add_argument("--keep", type=Path, help="a new folder to run in, which is left behind")
options = parser.parse_args()

with tempfile.TemporaryDirectory(prefix="soak-") as scratch:
    folder = (options.keep or Path(scratch, "home")).resolve()
    folder.mkdir()
    soak = Soak(Home(folder), options.seed)
    figures, faults = asyncio.run(soak.run(options.calls, options.rounds))
for name, figure in figures.items():
    print(f"{name}: {json.dumps(figure)}")
for check, cases in faults.items():
    print(f"FAILED, {check} ({len(cases)}):", *cases[:3], sep="\n    ")
sys.exit(bool(faults))
