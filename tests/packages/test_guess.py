"""What `grant` proposes for a SKILL.md folder."""

import json

import pytest

from agent_skills import guide, skill_md
from catalogs import load
from skillrack.packages.guess import guess_needs
from skillrack.packages.install_lines import installed_by, runs_installer
from skillrack.packages.names import python_package_for


def guessed(home, files, body="Do it.", has_shell=False):
    guide(home, "a", skill_md("a", body), files)
    return guess_needs(load(home).skills["a"], has_shell=has_shell)


@pytest.mark.parametrize(
    ("text", "specs"),
    [
        ("Run `pip install Pillow pypdf` first.", ["pillow", "pypdf"]),
        ('python3 -m pip install -U "markitdown[pptx]" a>=1  # why', ["markitdown[pptx]", "a>=1"]),
        ("uv pip install c \\\r\n  b && python x.py", ["c", "b"]),
        ("pip install c to read PDFs. Then `pip install b`. Or pip install d. Done", ["c", "b", "d"]),
        ("npm install -g docx @scope/pkg@^2; bun add zod", ["npm:docx", "npm:@scope/pkg@^2", "npm:zod"]),
        ("先运行 pip install jieba，然后继续", ["jieba"]),
        ("pip install -r requirements.txt", []),
        ("pip install -e . | tail", []),
        ("pip install git+https://a.example/b.git", []),
        ("pip install private --index-url https://a.example/simple", []),
        ("pip install <package>\nnpm install\nnpm init -y\npip installs it", []),
    ],
)
def test_install_lines(text, specs):
    assert installed_by(text) == specs


@pytest.mark.parametrize(
    ("command", "is_run"),
    [
        ("python -m pip install six", True),
        ("cd x && /usr/bin/python3.11 -m pip install six", True),
        ("true\nuv pip install six", True),
        ("echo 'pip install six' > README", False),
    ],
)
def test_running_an_installer_is_told_from_mentioning_one(command, is_run):
    assert runs_installer(command) == is_run


def test_a_placeholder_gets_no_guess_and_a_real_name_that_starts_like_one_does():
    assert list(map(python_package_for, ("my_module", "mymodule", "mygene"))) == [None, None, "mygene"]


def test_python_imports_are_named_by_distribution_without_the_skills_own_modules(home):
    main = "\ufeffimport os, PIL.Image\r\nimport docx, sibling\r\nfrom google.cloud import storage\r\nimport shared\r\n"
    files = {
        "scripts/main.py": main + "def later():\r\n    import cv2\r\n'import in_a_string'\r\n",
        "scripts/sibling.py": "from . import relative\nimport yaml\nimport pinned",
        "scripts/checks/__init__.py": "",
        "scripts/checks/docx.py": "",
        "scripts/own_block.py": '# /// script\n# dependencies = ["rich"]\n# ///\nimport rich',
        "scripts/old.py": "import requests\nprint 'no longer Python'",
        "lib/shared.py": "",
        "requirements.txt": "pinned==1",
    }
    assert guessed(home, files, "pip install pyyaml==6 opencv-python").packages == [
        "google-cloud-storage",
        "opencv-python",
        "pillow",
        "python-docx",
        "pyyaml==6",
        "requests",
    ]


def test_a_skill_with_a_shell_and_no_scripts_gets_its_requirements(home):
    assert guessed(home, {"requirements.txt": "six==1.16  # why\r\n\r\n-e ."}, has_shell=True).packages == ["six==1.16"]


def test_javascript_imports_and_package_json(home):
    source = """import fs from "fs"; import path from "node:path";
        import {
          a,
        } from "@scope/pkg/sub";
        import type { T } from "only-types";
        import own from "./own.ts";
        // import old from "commented";
        const b = require('marked'), c = await import("sharp"), text = "taken from 'prose'";
    """
    manifest = {"dependencies": {"marked": "^15.0.0", "local": "file:../x"}, "devDependencies": {"eslint": "9"}}
    files = {"scripts/main.ts": source, "scripts/package.json": "\ufeff" + json.dumps(manifest), "b/package.json": "["}
    assert guessed(home, files).packages == ["npm:@scope/pkg", "npm:bun", "npm:marked@^15.0.0", "npm:sharp"]
    assert "b/package.json cannot be read (Invalid JSON" in home.cli("grant", "a", stdin="n\n", status=1).stdout


@pytest.mark.parametrize(("has_shell", "packages"), [(True, ["npm:docx", "reportlab", "rich"]), (False, [])])
def test_examples_count_only_where_the_model_can_run_them(home, has_shell, packages):
    body = "```Python\nfrom reportlab.lib import colors\nimport my_module\n...etc\n```\nConvert with `pandoc`, not git."
    needs = guessed(
        home,
        {"a.py": '# /// script\n# dependencies = ["rich"]\n# ///', "more.md": "```js\nrequire('docx')\n```"},
        body,
        has_shell,
    )
    assert (needs.packages, needs.programs) == (packages, ["pandoc"])
