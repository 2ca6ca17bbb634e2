"""`skillrack call --debug`."""

from harness import needs_sandbox, params

SWALLOWS = """
    import asyncio, contextlib
    from pathlib import Path
    from skillrack import SkillError

    async def run(folder, ctx):
        print("starting with", ctx.secret("TOKEN"))
        with contextlib.suppress(OSError):
            open(f"{folder}/first.txt")
        with contextlib.suppress(OSError):
            await asyncio.to_thread(Path(folder, "second.txt").write_text, "x")
        with contextlib.suppress(OSError):
            open(ctx.data_dir / "missing.txt")
        raise SkillError("Nothing found.")
"""


def test_debug_shows_prints_refusals_that_were_caught_and_the_line_that_raised(home):
    needs_sandbox()
    home.env["TOKEN"] = "a-secret-value"
    home.skill("quiet", SWALLOWS, parameters=params(folder="string"), permissions={"secrets": ["TOKEN"]})
    home.config(grants={"quiet": {"secrets": ["TOKEN"]}})
    home.write(home.user / "first.txt", "x")
    call = ("call", "quiet", "--args", f'{{"folder": "{home.user}"}}')
    plain = home.cli(*call, status=1)
    assert "first.txt" not in plain.stderr

    done = home.cli(*call, "--debug", status=1)
    assert done.stdout == plain.stdout
    first, second = [line for line in done.stderr.splitlines() if "refused:" in line]
    assert f"may not open {home.user}/first.txt" in first
    assert f"may not write to or run {home.user}/second.txt" in second
    assert 'handler.py", line 8, in run' in done.stderr
    assert 'raise SkillError("Nothing found.")' in done.stderr
    assert "starting with" in done.stderr
    assert "a-secret-value" not in done.stderr


def test_debug_shows_the_traceback_and_no_refusals_of_pythons_own(home):
    code = "from skillrack import skill\n@skill(description='x')\ndef divide(by: float = 0):\n    1 / by"
    home.write("skills/numbers.skill.py", code)
    stderr = home.cli("call", "divide", "--debug", status=1).stderr
    assert "1 / by" in stderr
    assert "refused" not in stderr
