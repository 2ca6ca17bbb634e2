"""`skillrack bundle`, and the server that a bundle starts."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import zipfile
from contextlib import asynccontextmanager

import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from uv import find_uv_bin

from harness import PROJECT, Session, needs

TYPESCRIPT = PROJECT / "tests" / "typescript"
MCPB = TYPESCRIPT / "node_modules" / "@anthropic-ai" / "mcpb" / "dist" / "cli" / "cli.js"
# The bundle's script, in the tests' own Python.
START = [sys.executable, "-c", "from skillrack.cli.bundle_start import start; start()"]
STARTER_SKILLS = ["csv_query", "text_search", "time_convert"]
COUNT_SALES = {"path": "sales.csv", "sql": "SELECT count(*) FROM data"}


def output_of(*command, **options):
    return subprocess.check_output(command, encoding="utf-8", **options)


@asynccontextmanager
async def connect(home, program, *arguments):
    """A client of a server that is started as Claude Desktop does it, in the root folder."""
    launch = StdioServerParameters(command=program, args=list(arguments), cwd=home.path.anchor, env=home.env)
    with home.stderr_file.open("a") as stderr:
        async with Client(stdio_client(launch, errlog=stderr)) as client:
            yield Session(client)


def use_uv(home):
    """Put uv alone on the PATH, with this Python and the real user's cache, which saves the downloads."""
    uv = find_uv_bin()
    programs = home.path / "programs"
    programs.mkdir()
    shutil.copy(uv, programs)
    home.env["PATH"] = str(programs)
    home.env["UV_CACHE_DIR"] = output_of(uv, "cache", "dir").strip()
    home.env["UV_PYTHON"] = sys.executable
    home.env["UV_PYTHON_DOWNLOADS"] = "never"


def wheel_contents(bundle):
    """The files of a bundle's wheel. The lines of RECORD may come in any order."""
    with zipfile.ZipFile(bundle) as archive:
        [wheel_path] = [name for name in archive.namelist() if name.endswith(".whl")]
        with zipfile.ZipFile(archive.open(wheel_path)) as wheel:
            files = {name: wheel.read(name) for name in wheel.namelist()}
    [record] = [name for name in files if name.endswith("/RECORD")]
    return files | {record: sorted(files[record].splitlines())}


@pytest.mark.timeout(600)
async def test_a_bundle_is_valid_serves_a_skill_and_can_bundle_itself(home):
    needs(os.environ.get("CI"), "CI=true, since it uses the package index")
    needs(shutil.which("node") and MCPB.is_file(), "npm install --prefix tests/typescript")
    use_uv(home)
    bundle = home.path / "skillrack.mcpb"
    bundle.write_text("an older bundle")
    assert str(bundle) in home.cli("bundle").stdout

    folder = home.user / "Claude Extensions" / "技能 #1"
    output_of("node", MCPB, "unpack", bundle, folder)
    assert "validation passes" in output_of("node", MCPB, "validate", folder / "manifest.json")
    for name in ("manifest.json", "pyproject.toml"):
        assert PROJECT.as_posix() not in (folder / name).read_text(encoding="utf-8")

    home.skill("where", "import skillrack\ndef run(): return skillrack.__file__")
    settings = json.dumps({"skills": str(home.skills), "workspace": str(home.work)})
    launch = json.loads(output_of("node", TYPESCRIPT / "bundle_command.js", folder, settings))
    async with connect(home, launch["command"], *launch["args"]) as session:
        assert await session.names() == ["get_result", "where"]
        assert (await session.data("where")).startswith(str(folder))

    # The bundle's own skillrack is an installed wheel, where the tests' is a checkout.
    home.command = [find_uv_bin(), "run", "--no-sync", "--project", str(folder), "skillrack"]
    home.cli("bundle", "again.mcpb")
    again = home.path / "again.mcpb"
    assert wheel_contents(again) == wheel_contents(bundle)

    # As an update, it is unpacked over the first.
    output_of("node", MCPB, "unpack", again, folder)
    async with connect(home, launch["command"], *launch["args"]) as session:
        assert await session.names() == ["get_result", "where"]

    # Even when uv is told to ignore the project's sources, it looks for the wheel and asks no registry for it.
    shutil.rmtree(folder / "wheels")
    locking = [find_uv_bin(), "lock", "--no-sources", "--offline"]
    refused = subprocess.run(locking, cwd=folder, env=home.env, capture_output=True, encoding="utf-8")
    assert refused.returncode != 0
    assert "not found at: file:" in " ".join(refused.stderr.split())  # uv wraps its lines.


async def test_with_no_settings_servers_that_start_at_once_set_up_the_starter_skills(home):
    async def count_sales(*flags):
        async with connect(home, *START, *flags) as session:
            assert await session.names() == sorted(["get_result", *STARTER_SKILLS])
            return (await session.data("csv_query", **COUNT_SALES))["rows"]

    empty = count_sales("--skills=", "--workspace=", "--config=")
    unfilled = count_sales("--skills=${user_config.skills}", "--config=${user_config.config}")
    assert await asyncio.gather(empty, unfilled) == [[[8]], [[8]]]
    assert sorted(os.listdir(home.user / "skillrack")) == ["skillrack.toml", "skills", "work"]


async def test_a_chosen_config_gives_its_grants_on_the_chosen_workspace(home):
    home.cli("init", "mine")
    home.write(home.work / "sales.csv", "amount\n1\n2\n")
    flags = [f"--config={home.path / 'mine' / 'skillrack.toml'}", f"--workspace={home.work}"]
    async with connect(home, *START, *flags) as session:
        assert (await session.data("csv_query", **COUNT_SALES))["rows"] == [[2]]
    assert not (home.user / "skillrack").exists()


async def test_the_first_start_keeps_the_skills_that_are_there(home):
    home.skill(home.user / "skillrack" / "skills" / "mine")
    async with connect(home, *START) as session:
        assert await session.names() == ["get_result", "mine"]


def test_a_file_in_the_way_of_the_first_start_is_named(home):
    file = home.write(home.user / "skillrack", "mine")
    done = subprocess.run(START, env=home.env, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stdout) == (1, "")
    assert f"{file} cannot be set up" in done.stderr
    assert file.read_text() == "mine"


@pytest.mark.parametrize(
    ("file", "cause"),
    [("skillrack.toml", "must end in .mcpb"), ("work", "is a folder"), ("gone/a.mcpb", "there is no folder")],
)
def test_a_bad_name_is_refused_and_nothing_is_written(home, file, cause):
    before = (sorted(os.listdir(home.path)), home.config_file.read_bytes())
    assert cause in home.cli("bundle", file, status=2).stderr
    assert (sorted(os.listdir(home.path)), home.config_file.read_bytes()) == before
