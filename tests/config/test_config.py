"""Where settings and secrets come from. Reloading the config is tested in `catalog/`."""

import os


def test_no_config_is_fine_and_flags_override_one(home):
    home.skill("../other/where", "def run(ctx): return ctx.workspace")
    flags = ("--skills", "other", "--workspace", "files")
    assert home.cli_json("call", "where", *flags)["data"] == str(home.path / "files")
    home.config_file.unlink()
    assert home.cli_json("call", "where", *flags)["data"] == str(home.path / "files")
    assert [home.cli_json("list")[key] for key in ("skills", "problems", "warnings")] == [[], [], []]


KEYRING = """
    import json, pathlib
    from keyring.backend import KeyringBackend
    FILE = pathlib.Path(__file__).with_suffix(".json")
    if not FILE.exists(): FILE.write_text("{}")
    class Ring(KeyringBackend):
        priority = 1
        def set_password(self, service, name, value): FILE.write_text(json.dumps({f"{service}/{name}": value}))
        def get_password(self, service, name): return json.loads(FILE.read_text()).get(f"{service}/{name}")
"""


def test_the_keyring_keeps_a_value_for_one_principal_alone(home):
    home.config(grants={"a": {"secrets": ["TOKEN"]}}, auth={"tokens": {"ada": {"source": "env:ADA"}}})
    home.skill("a", "def run(ctx): return len(ctx.secret('TOKEN'))", permissions={"secrets": ["TOKEN"]})
    home.write("ring.py", KEYRING)
    home.env["PYTHON_KEYRING_BACKEND"] = "ring.Ring"
    home.cli("secret", "set", "TOKEN", "--principal", "ada", stdin="dummy")
    assert "TOKEN/ada" in (home.path / "ring.json").read_text()
    assert home.cli_json("call", "a", status=1)["error"]["code"] == "unavailable"
    home.cli("secret", "set", "TOKEN", stdin="my-own")
    assert home.cli_json("call", "a")["data"] == 6


def test_secret_set_uses_the_keyring_or_a_private_file(home):
    home.config(grants={"a": {"secrets": ["TOKEN"]}})
    home.skill("a", "def run(ctx): return len(ctx.secret('TOKEN'))", permissions={"secrets": ["TOKEN"]})
    assert "--file" in home.cli("secret", "set", "TOKEN", stdin="dummy", status=1).stderr
    home.write("ring.py", KEYRING)
    home.env["PYTHON_KEYRING_BACKEND"] = "ring.Ring"
    home.cli("secret", "set", "TOKEN", stdin="dummy\n")
    assert home.cli_json("call", "a")["data"] == 5
    for value, flags in (("dummy-2", ["--file"]), ("dummy-two", []), ("dummy-three", ["--file"])):
        home.cli("secret", "set", "TOKEN", *flags, stdin=value)
        assert home.cli_json("call", "a")["data"] == len(value)
    [file] = (home.state / "secrets").iterdir()
    assert os.name == "nt" or file.stat().st_mode & 0o077 == 0
    assert "dummy" not in home.config_file.read_text()
    assert "empty" in home.cli("secret", "set", "TOKEN", status=1).stderr
