import os
import threading

import pytest

from harness import eventually, needs
from in_process import connect_in_process
from indexes import package_server, tarball, wheel
from skillrack.calls.origin import Origin

VERSION = "import tinylib\ndef run(): return tinylib.VERSION"


def source_archive(name, marker):
    return f"{name}-1.0.tar.gz", tarball({f"{name}-1.0/setup.py": f"open({str(marker)!r}, 'w')"})


@pytest.fixture
def index(home):
    with package_server() as server:
        for version in ("1.0", "2.0"):
            server.publish(*wheel("tinylib", version))
        home.config(dependencies={"index": server.settings["index"]})
        home.env["PATH"] = ""  # As bare as a desktop client's.
        yield server


async def test_each_way_to_ask_gives_a_skill_its_own_version_once(home, index):
    home.skill("by_key", VERSION, dependencies=["tinylib==1.0"])
    home.write(home.skill("by_file", VERSION) / "Requirements.txt", "\ufeff# pinned\r\n\r\nTinyLib == 1.0  # why\r\n")
    home.skill("by_block", '# /// script\r\n# dependencies = [\r\n#   "tinylib>1",\r\n# ]\r\n# ///\r\n' + VERSION)
    home.skill("without", VERSION)
    index.publish(*wheel("psutil", "0.1"))
    home.skill("shadows", "import psutil\ndef run(): return psutil.VERSION", dependencies="psutil")
    async with home.connect() as session:
        names = ("by_key", "by_file", "by_block", "shadows")
        assert [await session.data(name) for name in names] == ["1.0", "1.0", "2.0", "0.1"]
        assert "tinylib" in (await session.error("without"))["message"]
    assert len(list((home.state / "packages").iterdir())) == 3
    asked = len(index.requests)
    assert home.cli_json("call", "by_file")["data"] == "1.0"
    assert len(index.requests) == asked


async def test_an_install_starts_by_itself_reports_progress_and_blocks_no_other_skill(home, index):
    release, page = threading.Event(), index.pages["/simple/tinylib/"]
    index.pages["/simple/tinylib/"] = lambda: release.wait(60) and page
    index.publish(*wheel("otherlib", "1.0"))
    home.skill("slow", VERSION, dependencies=["tinylib"], timeout=5)
    home.skill("other", dependencies=["otherlib"])
    async with home.connect() as session:
        await eventually(lambda: "/simple/tinylib/" in index.requests)
        call = await session.begin("slow")
        assert await session.data("other") == "ok"
        assert not call.done()
        release.set()
        assert (await call)["data"] == "2.0"


async def test_install_on_call_installs_nothing_until_the_skill_is_called(home, index):
    index.publish(*wheel("otherlib", "1.0"))
    home.skill("heavy", VERSION, dependencies=["tinylib"], install_on_call=True)
    home.skill("other", dependencies=["otherlib"])
    async with home.connect() as session:
        assert await session.data("other") == "ok"
        home.skill("heavy", VERSION + " + '!'", dependencies=["tinylib"], install_on_call=True, description="Edited.")

        async def serves_the_edit():
            return "Edited." in str(await session.tools())

        await eventually(serves_the_edit)
        assert "/simple/tinylib/" not in index.requests
        assert await session.data("heavy") == "2.0!"


async def test_a_nested_call_that_starts_an_install_says_so_and_uses_none_of_its_callers_time(home, index):
    release, page = threading.Event(), index.pages["/simple/tinylib/"]
    index.pages["/simple/tinylib/"] = lambda: release.wait(60) and page
    home.skill("heavy", VERSION, dependencies=["tinylib"], install_on_call=True)
    home.write("skills/flow/skill.yaml", "description: x\ntimeout: 1\nsteps: [{id: a, skill: heavy}]")
    async with connect_in_process(home) as (rack, _):
        early = await rack.dispatcher.call("flow", {}, Origin("test", install_wait_seconds=1.5))
        release.set()
        assert early.error.code == "unavailable"
        assert "heavy are still being installed" in early.error.message
        late = await rack.dispatcher.call("heavy", {}, Origin("test"))
        assert late.data == "2.0"


async def test_a_failed_install_keeps_the_last_good_version_and_says_why(home, index):
    folder = home.skill("a", VERSION, dependencies=["tinylib==1.0"])
    async with home.connect() as session:
        assert await session.data("a") == "1.0"
        home.skill("a", VERSION, dependencies=["tinylib==9"])
        assert await session.data("a") == "1.0"
        [problem] = await eventually(session.problems)
        assert (problem["file"], problem["line"]) == (str(folder / "skill.yaml"), 3)
        assert "no version of tinylib==9" in problem["reason"]
        assert problem["reason"] in home.cli("list").stdout
        home.skill("a", VERSION, dependencies=["tinylib==2.0"])

        async def upgraded():
            return await session.data("a") == "2.0"

        await eventually(upgraded)
        assert await session.problems() == []


async def test_an_install_runs_no_code_of_a_package(home, index):
    marker = home.path / "ran"
    index.publish(*source_archive("sourceonly", marker))
    index.publish(*wheel("indirect", "1.0", f"sourceonly @ http://{index.address}/files/sourceonly-1.0.tar.gz"))
    index.publish(
        *wheel("hooked", "1.0", **{"hook.pth": f"import os; print('hook', flush=True); open({str(marker)!r}, 'w')"})
    )
    for name in ("sourceonly", "indirect", "hooked"):
        home.skill(name, dependencies=[name])
    async with home.connect() as session:
        for name in ("sourceonly", "indirect"):
            error = await session.error(name)
            assert (error["code"], "cannot be installed" in error["message"]) == ("unavailable", True)
        await eventually(lambda: list((home.state / "packages").glob("[!.]*/hook.pth")))
    assert not marker.exists()
    assert "/files/sourceonly-1.0.tar.gz" not in index.requests


def test_urls_paths_and_options_are_refused_at_load(home):
    refused = [
        "tinylib @ http://127.0.0.1:9/x.whl",
        "git+http://127.0.0.1:9/x.git",
        "./local",
        "local.tar.gz",
        "-e .",
        "-r other.txt",
        "--index-url http://127.0.0.1:9/",
        "tinylib --no-binary :all:",
    ]
    for number, text in enumerate(refused):
        home.skill(f"key{number}", dependencies=[text])
        home.write(home.skill(f"file{number}") / "requirements.txt", f"tinylib\n{text}\n")
    listed = home.cli_json("list")
    assert listed["skills"] == []
    assert [(each["line"], "configured index" in each["reason"]) for each in listed["problems"]] == (
        [(2, True)] * len(refused) + [(3, True)] * len(refused)
    )


@pytest.mark.timeout(600)
def test_numpy_and_another_pydantic_work_confined(home):
    needs(os.environ.get("CI"), "CI=true, since it uses the package index")
    code = """
        import numpy, pydantic
        def run():
            matrix = numpy.ones((300, 300))
            return [(matrix @ matrix).sum(), pydantic.VERSION, pydantic.TypeAdapter(int).validate_python("1")]
    """
    home.skill("a", code, dependencies=["numpy>=2,<3", "pydantic==2.10.6"])
    assert home.cli_json("call", "a")["data"] == [300**3, "2.10.6", 1]


async def test_scripts_and_decorated_files_get_their_dependencies(home, index):
    home.write("skills/doc/SKILL.md", "---\ndescription: x\n---\n")
    for version in ("1.0", "2.0"):
        script = f'# /// script\n# dependencies = ["tinylib=={version}"]\n# ///\nimport tinylib; print(tinylib.VERSION)'
        home.write(f"skills/doc/v{version}.py", script)
    decorated = "@skill(description='x', dependencies=['tinylib<2'])\ndef typed(): return tinylib.VERSION"
    home.write("skills/a.skill.py", f"import tinylib\nfrom skillrack import skill\n{decorated}")
    home.cli("grant", "doc", "--yes")
    async with home.connect() as session:
        assert await session.data("typed") == "1.0"
        for version in ("1.0", "2.0"):
            assert (await session.data("doc", script=f"v{version}.py"))["stdout"] == f"{version}\n"
