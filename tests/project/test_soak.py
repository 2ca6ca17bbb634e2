"""The short form of the soak. docs/contributing.md tells how to run the long one."""

from harness import posix_only
from soak.run import UPSETS, Soak


@posix_only
async def test_every_call_gets_one_answer_and_one_row_while_everything_changes(home):
    figures, faults = await Soak(home, seed=1, calls_per_upset=60).run(calls=2000, rounds=3)
    assert {check: cases[:3] for check, cases in faults.items()} == {}
    # A soak in which nothing worked, or nothing went wrong, would pass every check.
    assert figures["outcomes"]["ok"] > 600
    assert figures["outcomes"].keys() >= {
        "abandoned",
        "skill_error",
        "invalid_arguments",
        "permission_denied",
        "too_large",
    }
    assert figures["answers and notices with a redaction"] > 0
    assert len(figures["clients"]) == 4 and figures["upsets"].keys() == {*UPSETS, "drop on stdio"}
