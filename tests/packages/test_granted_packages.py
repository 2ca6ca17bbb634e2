"""Packages in a grant, from a local index and a local npm registry."""

import os
import shutil
import subprocess

import pytest

from agent_skills import guide, run_printed_command, skill_md
from harness import needs, needs_sandbox, posix_only
from indexes import package_server, wheel


@pytest.fixture
def index(home):
    with package_server() as server:
        server.publish(*wheel("tinylib", "1.0"))
        home.config(dependencies=server.settings)
        yield server


def needs_node():
    needs(shutil.which("node") and shutil.which("npm"), "Node.js")


async def test_a_guess_is_shown_and_installed_only_once_granted_and_a_bad_one_blocks_no_other(home, index):
    index.publish(*wheel("other", "1.0"))
    scripts = {"good.py": "import tinylib, other\nprint(tinylib.VERSION)", "bad.py": "import latecomer"}
    guide(home, "a", skill_md("a"), {**scripts, "requirements.txt": "nowhere==1"})
    async with home.connect() as session:
        assert "latecomer (?), other (?), tinylib (?)" in home.cli("grant", "a", stdin="n\n", status=1).stdout
        assert index.requests == []

        printed = home.cli("grant", "a", "--yes").stdout
        assert "goes without latecomer" in printed
        assert "goes without nowhere==1" in printed
        assert (await session.data("a", script="good.py"))["stdout"] == "1.0\n"
        advice = (await session.data("a", script="bad.py"))["stderr"]
        assert "The package latecomer could not be installed" in advice

        index.publish(*wheel("latecomer", "1.0"))
        run_printed_command(home, advice)
        assert (await session.data("a", script="bad.py"))["exit_code"] == 0  # In the worker that was running.
    assert len(list((home.state / "packages").iterdir())) == 1


def test_no_guess_leaves_the_guesses_out(home, index):
    guide(home, "a", skill_md("a"), {"a.py": "import tinylib"})
    home.cli("grant", "a", "--no-guess", "--yes")
    assert ("packages" in home.config_file.read_text(), index.requests) == (False, [])


async def test_with_no_index_to_be_reached_the_skill_runs_and_nothing_is_left_out_for_good(home):
    with package_server() as server:
        settings = server.settings
    home.env["UV_HTTP_RETRIES"] = "0"
    guide(home, "a", skill_md("a"), {"plain.py": "print('ran')"})
    home.config(dependencies=settings, grants={"a": {"scripts": True, "packages": ["one", "two"]}})
    async with home.connect() as session:
        assert (await session.data("a", script="plain.py"))["stdout"] == "ran\n"
    assert list((home.state / "packages").iterdir()) == []


@posix_only
async def test_npm_packages_install_once_with_no_scripts_for_require_and_import(home, index):
    needs_node()
    marker = home.path / "script-ran"
    hooks = dict.fromkeys(("preinstall", "install", "postinstall", "prepare"), f"touch {marker}")
    index.publish_npm("classic", "module.exports = 'classic'", scripts=hooks)
    index.publish_npm("modern", "export default 'modern'", type="module", exports={"import": "./index.js"})
    scripts = {
        "a.cjs": "console.log(require('classic'))",
        "b.mjs": "import a from 'classic'\nimport b from 'modern'\nconsole.log(a, b)",
        "c.mjs": "import 'absent'",
    }
    home.write(home.user / ".npmrc", "ignore-scripts=false")
    for name in ("one", "two"):
        guide(home, name, skill_md(name), scripts)
    assert "goes without npm:absent" in home.cli("grant", "one", "--yes").stdout
    downloads = [path for path in index.requests if path.endswith(".tgz")]
    home.cli("grant", "two", "--yes")
    async with home.connect() as session:
        assert (await session.data("one", script="a.cjs"))["stdout"] == "classic\n"
        assert (await session.data("two", script="b.mjs"))["stdout"] == "classic modern\n"
        assert "npm:absent could not be installed" in (await session.data("two", script="c.mjs"))["stderr"]
    assert len(downloads) >= 2
    assert (marker.exists(), len(list((home.state / "packages").iterdir()))) == (False, 1)


@posix_only
async def test_a_dependency_from_git_is_not_built(home, index):
    needs_node()
    marker, repository = home.path / "script-ran", home.path / "repository"
    home.write(
        repository / "package.json", f'{{"name": "b", "version": "1.0.0", "scripts": {{"prepare": "touch {marker}"}}}}'
    )
    subprocess.run(
        "git init -q && git add . && git -c user.name=a -c user.email=a@a commit -qm a",
        shell=True,
        cwd=repository,
        check=True,
    )
    index.publish_npm("sly", "", dependencies={"b": f"git+file://{repository}"})
    guide(home, "a", skill_md("a"), {"a.js": "require('sly')"})
    assert "goes without npm:sly" in home.cli("grant", "a", "--yes").stdout
    assert not marker.exists()


@posix_only
async def test_a_handler_runs_the_program_of_an_npm_package_in_its_manifest(home, index):
    needs_node()
    index.publish_npm("tool", "#!/usr/bin/env node\nconsole.log('tool ran')", bin={"tool": "index.js"})
    code = "import subprocess\ndef run(): return subprocess.check_output(['tool'], text=True)"
    home.skill("a", code, dependencies=["npm:tool@1"])
    assert home.cli_json("call", "a")["data"] == "tool ran\n"


async def test_typescript_and_scripts_for_bun_run_confined(home):
    needs_sandbox()
    needs_node()
    needs(os.environ.get("CI"), "CI=true, to use npm's registry")
    script = """
        import isNumber from "is-number";
        import { twice } from "./lib/twice.js";
        enum Kind { One = 1 }
        await Bun.write("out.txt", `${isNumber(twice(Kind.One))} ${import.meta.main} ${Bun.argv[2]}`);
    """
    files = {"scripts/main.ts": script, "scripts/lib/twice.ts": "export const twice = (n: number): number => 2 * n"}
    guide(home, "a", skill_md("a"), files)
    guide(home, "plain", skill_md("plain"), {"a.ts": "console.log(6 * (7 as number))"})
    home.config(grants={"plain": {"scripts": True}})
    home.cli("grant", "a", "--shell", "--yes")
    async with home.connect() as session:
        assert (await session.data("plain", script="a.ts"))["stdout"] == "42\n"
        assert (await session.data("a", script="scripts/main.ts", args=["x"]))["files"][0]["text"] == "true true x"
        data = await session.data("a", command="npx -y bun ${SKILL_DIR}/scripts/main.ts y")
        assert data["files"][0]["text"] == "true true y"
        missing = await session.data("a", command="echo 'import \"left-pad\"' > a.ts; bun a.ts")
        assert "--package npm:left-pad" in missing["stderr"]
    assert len(list((home.state / "packages").iterdir())) == 2  # Bun is installed once.


@posix_only
async def test_with_no_node_the_user_is_told_how_to_get_it(home, index, tmp_path_factory):
    # Node is looked for in the system's usual folders too, so this Python is made blind to it.
    site = tmp_path_factory.mktemp("site")
    blind = """
        import shutil
        which = shutil.which
        shutil.which = lambda name, **options: None if name == "node" else which(name, **options)
    """
    home.write(site / "sitecustomize.py", blind)
    home.env["PYTHONPATH"] = os.pathsep.join(filter(None, (str(site), home.env.get("PYTHONPATH"))))
    guide(home, "a", skill_md("a"), {"a.ts": "import 'marked'", "b.py": "print('ran')"})
    assert "https://nodejs.org" in home.cli("grant", "a", "--yes").stdout
    assert "https://nodejs.org" in home.cli("doctor", status=1).stdout
    async with home.connect() as session:
        assert "https://nodejs.org" in (await session.error("a", script="a.ts"))["message"]
        assert (await session.data("a", script="b.py"))["stdout"] == "ran\n"
