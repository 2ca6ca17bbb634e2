"""text_search finds text that looks the same, reads globs as they are typed, and names what it left out."""

import os
import shutil
import unicodedata

import pytest

from harness import linux_only, posix_only
from skillrack import SkillError
from starter import starter_rack


@pytest.fixture(scope="module")
def rack_and_workspace(tmp_path_factory):
    with starter_rack(tmp_path_factory.mktemp("search"), "files/text_search") as opened:
        yield opened


@pytest.fixture
def workspace(rack_and_workspace):
    _, workspace = rack_and_workspace
    for entry in workspace.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()
    return workspace


@pytest.fixture
def search(rack_and_workspace, workspace):
    rack, _ = rack_and_workspace

    def search(files, query, **arguments):
        for name, content in files.items():
            (workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (workspace / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return rack.call("text_search", {"query": query, **arguments})

    return search


def decomposed(text):
    return unicodedata.normalize("NFD", text)


def paths(result):
    return [match["path"] for match in result["matches"]]


@pytest.mark.parametrize(
    ("plain", "lookalike"),
    [
        ("café menu", "café\u00a0menu"),
        ("café menu", decomposed("café menu")),
        ("café menu", "CAFÉ \t menu"),
        ("10 kg", "10\u202fkg"),
        ("退款 政策", "退款\u3000政策"),
        ("订单(A-12):已退款,谢谢", "订单（Ａ－１２）：已退款，谢谢"),
        ("用户长度", "⽤户⻓度"),
        ("ガイド", "ｶﾞｲﾄﾞ"),
        ("한글", decomposed("한글")),
        ("office file", "oﬃce ﬁle"),
        ("refund", "re\u00adfu\u200bn\ufeffd"),
        ('it\'s "fine"', "it’s “fine”"),
        ("e-mail 1-2 -5", "e‑mail 1–2 −5"),
        ("wait...", "wait…"),
        ("1/2 µm", "½ μm"),
        ("STRASSE", "Straße"),
        ("istanbul", "İSTANBUL"),
        ("ΟΔΟΣ", "οδος"),
        ("❤ it", "❤\ufe0f it"),
        ("ERROR disk", "\x1b[31mERROR\x1b[0m disk"),
    ],
)
def test_text_that_looks_the_same_matches_both_ways(search, plain, lookalike):
    files = {"a.txt": f"ﬁrst\u2028line\r\n\r{plain}\n{lookalike}\nother"}
    expected = [{"path": "a.txt", "line": 3, "text": plain}, {"path": "a.txt", "line": 4, "text": lookalike}]
    assert search(files, plain)["matches"] == expected
    assert search(files, lookalike)["matches"] == expected


@pytest.mark.parametrize(
    ("query", "arguments", "lines"),
    [
        ("cafe", {}, [4]),
        ("Café menu", {"case_sensitive": True}, [2]),
        ("café menu", {"exact": True}, [1]),
        ("\u00a0", {}, [2]),
        ("\u200b", {}, [3]),
        (r"^café menu$", {"regex": True}, [1, 2]),
        (r"^café menu$", {"regex": True, "exact": True}, [1]),
        (r"\u00a0", {"regex": True}, [2]),
        (r"（\d+）", {"regex": True}, [3, 4]),
        (r"[（）]", {"regex": True}, [3]),
        (r"(?P<编号>\(12\))", {"regex": True}, [3, 4]),
    ],
)
def test_what_the_options_tell_apart(search, query, arguments, lines):
    files = {"a.txt": "café menu\nCafe\u0301\u00a0menu\n\u200b（１２）\ncafe (12)\n12\n"}
    assert [match["line"] for match in search(files, query, **arguments)["matches"]] == lines


@pytest.mark.parametrize("filler", ["ﬃ", "e\u0301", "\u200b", "ß", "\x1b[31mx", decomposed("한"), "ｶﾞ", "a"])
def test_the_excerpt_of_a_long_line_is_around_the_match(search, filler):
    before, after = filler * 9000 + " ", "café\u00a0menu" + "." * 900
    [match] = search({"a.txt": before + after}, "café menu")["matches"]
    assert match["text"] == before[-150:] + after[:300]


FILES = ["a.md", "b.TXT", "c.log", "my notes 2.txt", "r [1].csv", "docs/d.md", "docs/old/e.md", "src/docs/f.py"]


@pytest.mark.parametrize(
    ("globs", "expected"),
    [
        (
            ["*.{md,txt}", "**/*.{md, txt}", "*.md,*.txt", "*.md; *.txt", "*.md *.txt", "*.md|*.txt", "*.@(md|txt)"],
            ["a.md", "b.TXT", "my notes 2.txt", "docs/d.md", "docs/old/e.md"],
        ),
        (["*.log", ".log", "log", " *.LOG ", "./*.log", "＊．log", "*.{log}", "[^a-b].???", "/c.log"], ["c.log"]),
        (["docs/**/*.md", "docs/*.md", "docs\\*.md", "docs/**", "./docs/**/*"], ["docs/d.md", "docs/old/e.md"]),
        (["docs", "docs/", "**/docs/**"], ["docs/d.md", "docs/old/e.md", "src/docs/f.py"]),
        (["{a,{c,x}}.{md,log}", "{a.md,*.log}", "a.md, c.log"], ["a.md", "c.log"]),
        (["my notes*", "*my notes*", "*{1..3}.txt"], ["my notes 2.txt"]),
        (["r [1].csv", "r [[]1].csv"], ["r [1].csv"]),
        (["!*.{md,txt,csv}", "*.log *.py *.md !*.md"], ["c.log", "src/docs/f.py"]),
        (["*.md !docs/"], ["a.md"]),
        (["*", "", "**", "**/*", "*.*"], FILES),
    ],
)
def test_globs_as_people_type_them(search, globs, expected):
    for glob in globs:
        assert paths(search(dict.fromkeys(FILES, "x"), "x", glob=glob)) == expected, glob


def test_a_glob_may_start_at_the_folder_searched_or_be_absolute(search, workspace):
    files = dict.fromkeys(FILES, "x")
    assert paths(search(files, "x", path="docs", glob="old/*.md")) == ["docs/old/e.md"]
    assert paths(search(files, "x", glob=str(workspace.resolve() / "*.log"))) == ["c.log"]


def test_a_name_with_braces_is_found_as_it_is(search):
    assert paths(search({"{id}.md": "x", "{a,b}.md": "x"}, "x", glob="{id}*")) == ["{id}.md"]
    assert paths(search({}, "x", glob="{a,b}.md")) == ["{a,b}.md"]


def test_a_glob_that_matches_no_file_is_noted(search):
    assert "no file" in search({"a.md": "x"}, "x", glob="*.rst")["notes"][0]
    assert "notes" not in search({"a.md": "x"}, "y")


@pytest.mark.parametrize(
    "arguments", [{"glob": "{a,b}" * 30}, {"glob": "{1..999999999}"}, {"glob": "**/a" * 40}, {"encoding": "klingon"}]
)
def test_an_unusable_argument_is_refused(search, arguments):
    with pytest.raises(SkillError) as refusal:
        search({}, "x", **arguments)
    assert (refusal.value.code, refusal.value.fields) == ("invalid_arguments", list(arguments))


def test_file_names_in_decomposed_form(search):
    files = {decomposed("café/résumé.md"): "x"}
    assert paths(search(files, "x", path="café", glob="r?sumé.*")) == list(files)


def test_a_byte_order_mark_or_the_encoding_says_how_to_read_a_file(search):
    text = "first\r\n申请退款\r\n"
    files = {
        "be.txt": b"\xfe\xff" + text.encode("utf-16-be"),
        "gbk.txt": text.encode("gbk"),
        "le.txt": text.encode("utf-16"),
    }
    result = search(files, "退款")
    assert result["matches"] == [{"path": name, "line": 2, "text": "申请退款"} for name in ("be.txt", "le.txt")]
    assert result["skipped"] == ["gbk.txt: its encoding is not UTF-8"]
    assert paths(search(files, "退款", encoding="gbk")) == list(files)


def test_hidden_files_are_named_and_can_be_asked_for(search):
    files = dict.fromkeys([".env", ".github/ci.yml", "node_modules/a.js"], "x")
    result = search(files, "x")
    assert result["matches"] == []
    assert [entry.partition(":")[0] for entry in result["skipped"]] == [".env", ".github", "node_modules"]
    assert paths(search(files, "x", glob=".github/**/*.yml")) == [".github/ci.yml"]
    assert paths(search(files, "x", glob=".env")) == [".env"]
    assert paths(search(files, "x", path="node_modules")) == ["node_modules/a.js"]
    assert paths(search(files, "x", glob="n*")) == []


def test_a_long_list_of_skipped_files_says_how_many_more_there_are(search):
    skipped = search({f"{number:02}.bin": b"x\0" for number in range(25)}, "x")["skipped"]
    assert skipped[0] == "00.bin: binary, or its encoding is not UTF-8"
    assert skipped[20].startswith("and 5 more")


@posix_only
def test_links_and_pipes_are_named(search, workspace):
    (workspace / "link").symlink_to("docs")
    (workspace / "loop").symlink_to("loop")
    os.mkfifo(workspace / "pipe")
    result = search({"docs/a.md": "x"}, "x")
    assert paths(result) == ["docs/a.md"]
    assert [entry.partition(":")[0] for entry in result["skipped"]] == ["loop", "pipe", "link"]


@linux_only
def test_a_file_whose_name_is_not_utf8_is_searched(search):
    assert paths(search({os.fsdecode(b"caf\xe9.txt"): "x"}, "x")) == ["caf?.txt"]
