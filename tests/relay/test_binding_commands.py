"""Binding a secret in the config and with commands, and what `grant` and `doctor` say of it."""

import os
import re
import shlex
import subprocess
import tomllib

import pytest

from agent_skills import guide, skill_md
from guarded_hosts import TOKEN, bound, evaluator
from harness import posix_only
from skillrack.config.source import parse
from skillrack.problems import ProblemError

SHOP = "shop.example:443"


def entry(home):
    return tomllib.loads(home.config_file.read_text(encoding="utf-8"))["secrets"]["TOKEN"]


def in_terminal(home, *arguments, answers):
    """Run a command on a terminal. `answers` has a part of each prompt, with what to type there."""
    ours, theirs = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    command = [*home.command, *arguments]
    with subprocess.Popen(command, cwd=home.path, env=home.env, start_new_session=True, **streams) as process:
        os.close(theirs)
        with open(ours, "r+b", buffering=0) as terminal:
            for prompt, answer in answers:
                shown = b""
                while prompt.encode() not in shown:
                    shown += terminal.read(4096)
                terminal.write(answer.encode() + b"\n")
            assert process.wait() == 0


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('host = ["a:1"]', 'Did you mean "hosts"?'),
        ("hosts = []", "needs `hosts`"),
        ('headers = ["X-Key"]', "needs `hosts`"),
        ('hosts = ["https://a"]', "must be host:port"),
        ('hosts = "a:1"\nheaders = []', "at least one name"),
        ('hosts = "a:1"\nheaders = ["Host"]', "carries a credential"),
        (f'hosts = "a:1"\nheaders = ["Authorization: Bearer {TOKEN}"]', "only the name of a header"),
    ],
)
def test_a_mistake_in_a_binding_is_refused_and_never_leaves_the_secret_plain(keys, words):
    with pytest.raises(ProblemError, match=re.escape(words)) as raised:
        parse(f'[secrets.TOKEN]\nsource = "env:TOKEN"\n{keys}', "skillrack.toml")
    assert TOKEN not in str(raised.value)


def test_secret_set_offers_hosts_and_keeps_them_for_a_new_value(home):
    assert "secret bind TOKEN --host HOST:PORT" in home.cli("secret", "set", "TOKEN", "--file", stdin="old").stderr
    source = entry(home)
    said = home.cli("secret", "set", "TOKEN", "--file", "--host", SHOP, "--header", "X-Key", stdin="new").stdout
    assert f"only to {SHOP}, in X-Key" in said
    home.cli("secret", "set", "TOKEN", stdin=TOKEN)
    for flags, value, status in ((["--host", "shop"], "x", 2), (["--header", "X-Key"], "x", 2), ([], "a\nb", 1)):
        home.cli("secret", "set", "TOKEN", *flags, stdin=value, status=status)
    assert entry(home) == {"source": source, "hosts": [SHOP], "headers": ["X-Key"]}
    assert (home.path / source.removeprefix("file:")).read_text() == TOKEN


@posix_only
def test_grant_prints_the_command_that_binds_a_plain_secret(home):
    evaluator(home, [SHOP])
    home.config(secrets={"TOKEN": "env:ELSEWHERE"})
    command = re.search(r"skillrack (secret bind .*)", home.cli("grant", "a", stdin="y\n").stdout)
    home.cli(*shlex.split(command[1]))
    assert entry(home) == {"source": "env:ELSEWHERE", "hosts": [SHOP]}
    said = home.cli("grant", "a", "--yes").stdout
    assert f"TOKEN  (a placeholder: the value is sent only to {SHOP}, in Authorization)" in said
    assert "secret bind" not in said and "warning" not in said


@posix_only
def test_secret_set_asks_for_the_hosts_in_a_terminal(home):
    answers = [("Value of", TOKEN), ("[none]", "shop"), ("Headers", ""), ("[none]", SHOP), ("Headers", "X-Key")]
    in_terminal(home, "secret", "set", "TOKEN", "--file", answers=answers)
    assert (entry(home)["hosts"], entry(home)["headers"]) == ([SHOP], ["X-Key"])


@posix_only
def test_grant_asks_for_the_hosts_in_a_terminal(home):
    evaluator(home, [SHOP])
    in_terminal(home, "grant", "a", answers=[("Grant this?", "y"), (f"[{SHOP}]", ""), ("Headers", "")])
    assert (entry(home)["source"], entry(home)["hosts"]) == ("keyring:TOKEN", [SHOP])


def test_grant_and_doctor_say_when_no_host_of_a_secret_is_granted(home):
    home.write("token", TOKEN)
    evaluator(home, ["other.example:443"])
    guide(home, "shell", skill_md("shell"))
    home.config(secrets=bound([SHOP]), grants={"shell": {"shell": "unconfined", "secrets": ["TOKEN"]}})
    warning = f"it is sent only to {SHOP}, which the skill may not reach"
    assert warning in home.cli("grant", "a", "--yes").stdout
    said = " ".join(home.cli("doctor").stdout.split())
    assert said.count(warning) == 2 and f"grant shell --network {SHOP}" in said and "runs without" not in said
