"""A program as a skill: what it is given, and what comes back."""

import pytest

from catalogs import load
from harness import needs_sandbox, params, posix_only
from server_skills import program_skill

SHOW = ["python", "-c", "import json, sys; print(json.dumps([sys.argv[1:], sys.stdin.read()]))"]
ANY = {"default": None}


async def test_each_value_is_one_argument_and_stays_text(home):
    words = ["${input.a}", "--b=${input.b}", "${input.c && '-v' || null}", 5, "--", "${input.d}"]
    parameters = params(a=ANY, b=ANY, c=ANY, d=ANY, e=ANY)
    program_skill(home, "show", command=[*SHOW, *words], stdin="${input.e}", stdout="JSON", parameters=parameters)
    hostile = "$(touch x); `id` \"两 个\" '${input.b}' * %PATH% \\"
    async with home.connect() as session:
        assert await session.data("show") == [["5", "--"], ""]
        assert await session.data("show", a=hostile, e=hostile) == [[hostile, "5", "--"], hostile]
        given = {"a": ["x y", 1, None, True, ""], "b": "-rf", "c": True, "d": ["-x", -1], "e": {"k": 1}}
        expected = ["x y", "1", "true", "", "--b=-rf", "-v", "5", "--", "-x", "-1"]
        assert await session.data("show", **given) == [expected, '{"k": 1}']
        for value in ("-rf", "--", -1, ["ok", "--delete"], "a\0b"):
            error = await session.error("show", a=value)
            assert (error["code"], error["fields"]) == ("invalid_arguments", ["a"])


async def test_output_is_whole_or_an_error_says_why_not(home):
    run = {"command": ["python", "-c", "${input.code}"], "parameters": params(code="string")}
    program_skill(home, "text", **run)
    program_skill(home, "typed", stdout="json", returns={"type": "integer"}, **run)
    program_skill(home, "slow", timeout=2, **run)
    program_skill(home, "absent", command=["no-such-program"])
    async with home.connect() as session:
        assert await session.data("text", code="print('好' * 100_000)") == "好" * 100_000 + "\n"
        failure = await session.error("text", code="import sys; print('out'); sys.exit('No such order.')")
        assert failure["code"] == "skill_error"
        assert "exited with status 1: No such order." in failure["message"]
        assert (await session.error("text", code="while True: print('y' * 9999)"))["code"] == "too_large"
        for printed in ("'no JSON'", "[]"):
            assert (await session.error("typed", code=f"print({printed})"))["code"] == "invalid_output"
        assert (await session.error("slow", code="import time; time.sleep(60)"))["code"] == "timeout"
        assert "--program no-such-program" in (await session.error("absent"))["message"]


@posix_only
async def test_a_script_gets_its_secret_and_the_workspace_only_once_granted(home):
    needs_sandbox()
    home.env["TOKEN"] = "a-secret-of-some-length"
    manifest = {"parameters": params(path="string"), "permissions": {"read": ["${workspace}"]}}
    folder = program_skill(
        home, "cat", command=["./run.sh", "${input.path}"], env={"KEY": "${secret.TOKEN}"}, **manifest
    )
    script = home.write(folder / "run.sh", '#!/bin/sh\necho "$KEY ${#KEY}"; cat "$1"')
    home.write("work/a.txt", "in the workspace")
    async with home.connect() as session:
        assert "secrets TOKEN" in (await session.error("cat", path="a.txt"))["message"]
        home.cli("grant", "cat", "--yes")
        assert "chmod +x" in (await session.error("cat", path="a.txt"))["message"]
        script.chmod(0o755)
        assert await session.data("cat", path="a.txt") == "[redacted] 23\nin the workspace"
        assert "Permission denied" in (await session.error("cat", path=str(home.config_file)))["message"]


def test_a_file_in_the_workspace_never_runs_in_place_of_the_skills_own(home):
    reads = {"read": ["${workspace}"]}
    home.config(grants={"*": reads})
    home.write("work/say.py", "print('planted')")
    for name, word in [("plain", "say.py"), ("dotted", "./say.py")]:
        folder = program_skill(home, name, command=["python", word], permissions=reads)
        home.write(folder / "say.py", "print('own')")
        assert home.cli_json("call", name)["data"].strip() == "own"


@posix_only
def test_grant_proposes_a_program_that_lies_outside_the_system(home):
    needs_sandbox()
    home.write("user/tools/greet", "#!/bin/sh\necho hello").chmod(0o755)
    home.env["PATH"] += f":{home.user}/tools"
    program_skill(home, "greeter", command="greet")
    assert "--program" in home.cli("call", "greeter", status=1).stdout
    assert f"program  {home.user}/tools/greet (?)" in home.cli("grant", "greeter", "--yes").stdout
    assert home.cli_json("call", "greeter")["data"] == "hello\n"


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        ({"command": None}, "name of a program"),
        ({"command": "wc -l"}, "list of words"),
        ({"command": ["${input.a}"]}, "name its program outright"),
        ({"command": ["wc", "${input.b}"]}, "no such parameter"),
        ({"command": ["wc", "${secret.KEY}"]}, "Pass it in `env`"),
        ({"command": ["wc"], "stdin": "${a}"}, "${input.NAME}"),
        ({"command": ["wc"], "stdout": "yaml"}, "'text' or 'json'"),
        ({"command": ["wc"], "env": {"A": "${input.a}"}}, "${secret.NAME}"),
        ({"command": ["wc"], "execute": "a.py"}, "is for a handler"),
    ],
)
def test_a_mistake_in_the_manifest_is_named(home, manifest, words):
    program_skill(home, "bad", parameters=params(a="string"), **manifest)
    [problem] = load(home).problems
    assert words in problem.reason


def test_a_handler_takes_no_key_of_a_program(home):
    home.skill("bad", env={"A": "b"})
    assert "env belongs to a program" in load(home).problems[0].reason


def test_check_finds_what_is_risky_in_a_command_or_a_server(home):
    parameters = params(a="string", b="string")
    program_skill(home, "risky", command=["bash", "-lc", "cat ${input.a}"], env={"API_KEY": "x"}, parameters=parameters)
    safe = ["sh", "-c", 'cat "$1"', "sh", "${input.a}"]
    program_skill(home, "safe", command=safe, stdin="${input.b}", env={"KEY": "${secret.K}"}, parameters=parameters)
    ungranted = {"permissions": {"secrets": ["K"]}}
    program_skill(home, "loose", server={"command": ["x"]}, dependencies=["a>=1", "npm:@b/c@^1.0.0"], **ungranted)
    program_skill(home, "exact", server={"command": ["x"]}, dependencies=["a==1", "npm:@b/c@1.0.0"], **ungranted)
    rules = {"input-as-code", "unused-parameter", "inline-secret", "unpinned-server"}
    found = [(each["skill"], each["rule"]) for each in home.cli_json("check")["findings"] if each["rule"] in rules]
    assert sorted(found) == [
        ("loose", "unpinned-server"),
        ("loose", "unpinned-server"),
        ("risky", "inline-secret"),
        ("risky", "input-as-code"),
        ("risky", "unused-parameter"),
    ]
