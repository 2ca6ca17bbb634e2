"""The manual agrees with the code, its links resolve, and its Chinese pages agree with the English ones."""

import re
import runpy

import pytest

from harness import PROJECT
from skillrack.api.errors import CODES
from skillrack.authoring.lint.finding import ERRORS, WARNINGS

PAGES = sorted([*PROJECT.glob("README*.md"), *PROJECT.glob("docs/*.md"), *PROJECT.glob("examples/*/README.md")])
CODE_BLOCK = re.compile(r"```.*?```", re.DOTALL)
CODE_SPAN = re.compile(r"`([^`]+)`")


def read(file):
    return file.read_text(encoding="utf-8")


def prose(file):
    """Return a page's text without its code blocks."""
    return CODE_BLOCK.sub("", read(file))


def first_column(heading):
    """Return the names in the first column of the reference's table that has this heading."""
    table = read(PROJECT / "docs/reference.md").split(f"\n| {heading} |")[1].split("\n\n")[0]
    names = set()
    for row in table.splitlines()[2:]:
        first_cell = row.split("|")[1]
        names.update(CODE_SPAN.findall(first_cell))
    return names


def anchors(file):
    """Return the anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(file))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_generated_parts_are_current():
    generated_files = runpy.run_path(str(PROJECT / "docs/generate.py"))["generated_files"]
    for file, text in generated_files().items():
        assert read(file) == text, f"docs/{file.name} is out of date. Run: python docs/generate.py"


def test_the_reference_has_every_error_code_and_lint_rule():
    assert first_column("Code") == set(CODES)
    assert first_column("Error") == set(ERRORS)
    assert first_column("Warning") == set(WARNINGS)


def test_every_relative_link_and_anchor_resolves():
    broken = []
    for page in PAGES:
        text = CODE_SPAN.sub("code", prose(page))
        for link in re.findall(r"\]\((?!https?://)([^)]+)\)", text):
            path, _, anchor = link.partition("#")
            target = page.parent / (path or page.name)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(PROJECT)}: {link}")
    assert broken == []


def test_the_readme_lists_every_english_page():
    listed = re.findall(r"(?m)^\| \[.*?\]\(docs/(.*?)\)", read(PROJECT / "README.md"))
    pages = [page.name for page in PROJECT.glob("docs/*.md") if ".zh-CN" not in page.name]
    assert sorted(listed) == sorted(pages)


@pytest.mark.parametrize("stem", ["README", "docs/tutorial"])
def test_a_chinese_page_has_the_code_and_commands_of_the_english_one(stem):
    english = PROJECT / f"{stem}.md"
    chinese = PROJECT / f"{stem}.zh-CN.md"
    assert CODE_BLOCK.findall(read(chinese)) == CODE_BLOCK.findall(read(english))
    assert set(CODE_SPAN.findall(prose(chinese))) <= set(CODE_SPAN.findall(prose(english)))
    assert f"]({chinese.name})" in read(english)
    assert f"]({english.name})" in read(chinese)


def test_every_source_path_and_package_on_the_architecture_page_exists():
    source = PROJECT / "server" / "skillrack"
    text = (PROJECT / "docs" / "architecture.md").read_text(encoding="utf-8")
    paths = re.findall(r"`(\w+/[\w/]+\.py)`", text)
    assert len(paths) > 20
    assert [path for path in paths if not (source / path).exists() and not (PROJECT / path).exists()] == []
    packages = [folder.name for folder in source.iterdir() if (folder / "__init__.py").exists()]
    assert [name for name in packages if f"`{name}`" not in text] == []
