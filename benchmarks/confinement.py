"""What the sandbox costs: a warm call, a first call, and a worker's memory. Linux only.

python benchmarks/confinement.py
"""

import compileall
import statistics
import tempfile
from pathlib import Path

import skillrack
from rig import connected, timed_call, warm_up, workers_pss, write_rack

SKILLS, ROUNDS, CALLS = 11, 60, 100


def main(scratch: Path) -> None:
    compileall.compile_dir(Path(skillrack.__file__).parent, quiet=1)
    commands = [write_rack(scratch / mode, SKILLS, mode) for mode in ("off", "require")]
    with connected(commands[0]) as free, connected(commands[1]) as confined:
        servers, figures = {"off": free, "require": confined}, {}
        for ask in servers.values():
            warm_up(ask)
        figures["one worker, PSS in MB"] = [statistics.median(workers_pss(ask)) for ask in servers.values()]
        warm: dict[str, list[float]] = {mode: [] for mode in servers}
        for _ in range(ROUNDS):  # In short turns, so that a busy moment on the machine falls on both.
            for mode, ask in servers.items():
                warm[mode] += [timed_call(ask) for _ in range(CALLS)]
        figures["warm call, median ms"] = [statistics.median(times) for times in warm.values()]
        firsts = ([timed_call(ask, f"add_{number}") for number in range(1, SKILLS)] for ask in servers.values())
        figures["first call, median ms"] = [statistics.median(times) for times in firsts]
        figures[f"each of {SKILLS} workers, PSS in MB"] = [
            statistics.median(workers_pss(ask)) for ask in servers.values()
        ]
    print(f"{'':32}{'unconfined':>12}{'confined':>12}{'ratio':>8}")
    for name, (without, within) in figures.items():
        print(f"{name:32}{without:12.3f}{within:12.3f}{within / without:8.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
