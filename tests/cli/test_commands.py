"""The everyday commands, and what all commands share. The others are tested beside the packages that they drive."""

import os
import signal
import subprocess
import sys
import tomllib

from harness import params, posix_only
from skillrack.cli.main import cli


def test_new_makes_a_skill_that_lists_and_runs(home):
    home.cli("new", "count", "--category", "文本")
    [entry] = home.cli_json("list")["skills"]
    assert (entry["name"], entry["category"], entry["status"]) == ("count", "文本", "ready")
    assert home.cli("call", "count", "--args", '{"text": "a b"}').stdout == '[skill:count@0.1.0]\n{"words": 2}\n'
    assert "exists" in home.cli("new", "count", status=1).stderr
    home.cli("new", "../out", status=2)


def test_exit_codes_tell_failure_from_wrong_usage(home):
    home.skill("echo", "def run(text): return text", parameters=params(text="string"))
    home.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    home.write("arguments.json", '\ufeff{"text": "界\\u001b[2J"}')
    assert home.cli("call", "echo", "--args", "@arguments.json").stdout.endswith("界\\x1b[2J\n")
    assert home.cli_json("call", "echo", status=1)["error"]["fields"] == ["text"]
    assert home.cli_json("call", "ehco", status=1)["error"]["code"] == "unknown_skill"
    assert "not valid JSON" in home.cli("call", "echo", "--args", "{text: 1}", status=2).stderr
    assert "no file" in home.cli("list", "--config", "missing.toml", status=2).stderr
    home.write(home.config_file, 'skills = ["C:\\Users\\me"]')
    for command in ("list", "serve"):
        assert "skillrack.toml:1: not valid TOML" in home.cli(command, status=1).stderr


def test_init_overwrites_nothing(home):
    home.cli("init", "fresh")
    edited = home.write("fresh/skills/time/time_convert/handler.py", "def run(**_): return 'mine'")
    assert "made" not in home.cli("init", "fresh").stdout
    assert "mine" in edited.read_text()
    listed = home.cli_json("list", "--config", "fresh/skillrack.toml")
    assert [entry["status"] for entry in listed["skills"]] == ["ready"] * 3


def test_grant_shows_asks_confirms_and_keeps_comments(home):
    home.skill("shop/a", permissions={"secrets": ["TOKEN"], "read": ["${workspace}", "../data"]})
    before = '# My notes\r\nstate = "state"  # here\r\n\r\n[grants.other]\r\n# why\r\nsecrets = ["X"]\r\n'
    home.write(home.config_file, before)
    for answer in ("n\n", ""):
        declined = home.cli("grant", "a", stdin=answer, status=1)
        assert "TOKEN" in declined.stdout
        assert str(home.work) in declined.stdout
        assert home.config_file.read_bytes().decode() == before
    home.cli("grant", "a", stdin="y\n")
    after = home.config_file.read_bytes().decode()
    assert after.startswith(before)
    granted = {"path": "skills/shop/a", "secrets": ["TOKEN"], "read": ["${workspace}", "skills/shop/data"]}
    assert tomllib.loads(after)["grants"]["a"] == granted
    home.env["TOKEN"] = "dummy-value"
    assert home.cli_json("list", "a")["skills"][0]["status"] == "ready"


@posix_only
def test_ctrl_c_at_a_question_ends_the_command_without_waiting_for_a_line(home):
    home.skill("wipe", "def run(): return 'wiped'", tags=["destructive"])
    keyboard, terminal = os.openpty()
    command = [*home.command, "call", "wipe"]
    with subprocess.Popen(command, stdin=terminal, stderr=subprocess.PIPE, cwd=home.path, env=home.env) as process:
        try:
            printed = b""
            while not printed.endswith(b"[y/N] "):
                character = process.stderr.read(1)
                assert character, printed
                printed += character
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=30) == 1
            assert process.stderr.read().strip() == b"Aborted!"
        finally:
            process.kill()
            os.close(keyboard)
            os.close(terminal)


def test_each_command_is_registered_under_its_own_name():
    assert [command.name for command in cli.commands.values()] == list(cli.commands)


def test_an_error_raised_while_skills_run_reaches_the_user_without_a_traceback(home):
    script = """
        import os

        import click

        from skillrack.cli.session import run_with_rack
        from skillrack.config.source import ConfigSource

        async def work(rack):
            raise click.ClickException("It went wrong.")

        @click.command()
        def command():
            run_with_rack(ConfigSource(os.getcwd()), work, serving=False)

        command()
    """
    home.command = [sys.executable, str(home.write("command.py", script))]
    stderr = home.cli(status=1).stderr
    assert stderr.endswith("Error: It went wrong.\n")
    assert "Traceback" not in stderr
