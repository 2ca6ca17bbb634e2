import ctypes
import sqlite3
import uuid
from contextlib import closing

import pytest

from harness import PROJECT, windows_only

pytestmark = windows_only

NOTES = """
    def run(ctx):
        with open(ctx.data_dir / "notes", "a+") as file:
            file.write("x")
            file.seek(0)
            return file.read()
"""
STORE_COPY = "AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Local"


async def test_the_first_launch_and_the_doctor_say_that_nothing_is_confined(home):
    words = "Windows has no file or network confinement yet"
    home.skill("a")
    async with home.connect() as session:
        assert await session.data("a") == "ok"
    assert home.stderr.count(words) == 1
    assert words in " ".join(home.cli("doctor").stdout.split())
    home.config(sandbox="require")
    assert words in home.cli_json("call", "a", status=1)["error"]["message"]


def test_the_job_of_a_worker_has_its_memory_limit(home):
    if hasattr(ctypes.windll.ntdll, "wine_get_version"):
        pytest.skip("Wine neither keeps nor enforces a job's memory limit")
    code = """
        from win32job import JobObjectExtendedLimitInformation, QueryInformationJobObject
        def run():
            return QueryInformationJobObject(None, JobObjectExtendedLimitInformation)["JobMemoryLimit"]
    """
    home.config(limits={"max_memory_mb": 300})
    home.skill("a", code)
    assert home.cli_json("call", "a")["data"] == 300 << 20


def test_a_server_with_its_own_app_data_shares_the_state_folder(home):
    home.write(home.config_file, "")
    home.skill("a", NOTES)
    assert home.cli_json("call", "a")["data"] == "x"
    home.env["WIN_PD_OVERRIDE_LOCAL_APPDATA"] = str(home.user / STORE_COPY)
    assert home.cli_json("call", "a")["data"] == "xx"
    assert len(home.cli_json("log")) == 2


def test_state_in_app_data_and_in_the_stores_copy_is_still_found(home):
    home.skill("a", NOTES)
    desktops, own = home.user / STORE_COPY / "skillrack", home.user / "AppData/Local/skillrack"
    home.config(state=str(desktops))
    home.cli("call", "a")
    own.mkdir(parents=True)
    with closing(sqlite3.connect(own / "calls.sqlite")) as log:
        log.executescript((PROJECT / "tests/logs/0001.sql").read_text(encoding="utf-8"))
    before = (own / "calls.sqlite").read_bytes()

    home.write(home.config_file, "log.keep_days = 36500")
    assert home.cli_json("call", "a")["data"] == "xx"
    assert home.cli_json("call", "a")["data"] == "xxx"
    assert [record["skill"] for record in home.cli_json("log")] == ["echo", "echo", "a", "a", "a"]
    assert (own / "calls.sqlite").read_bytes() == before
    assert (desktops / "data/a/notes").read_text() == "x"


def test_a_secret_longer_than_the_credential_manager_takes_is_stored(home):
    import win32cred

    def credentials():
        return [each for each in win32cred.CredEnumerate() if each["UserName"] == name]

    name = f"TEST_{uuid.uuid4().hex.upper()}"  # The Credential Manager is the real one.
    asks = {"secrets": [name]}
    home.env["PYTHON_KEYRING_BACKEND"] = "keyring.backends.Windows.WinVaultKeyring"
    home.config(grants={"a": asks})
    home.skill("a", f"def run(ctx): return ctx.secret({name!r}).encode().hex()[::-1]", permissions=asks)
    try:
        for value in ("dummy-" * 900, "假🔑" * 700, "short-dummy"):
            home.cli("secret", "set", name, stdin=value)
            assert home.cli_json("call", "a")["data"] == value.encode().hex()[::-1]
            has_parts = any("-part-" in each["TargetName"] for each in credentials())
            assert has_parts == (value != "short-dummy")
    finally:
        for credential in credentials():
            win32cred.CredDelete(credential["TargetName"], credential["Type"])
